//! Why a stream has ended, or has refused something.

use std::{fmt, io};

use freshwire_proto::Closed;
use freshwire_shm::Corrupt;
use freshwire_shm::frames::{MAX_METADATA_BYTES, MAX_PIECES};
use thiserror::Error;

use super::{Buffer, MAX_HOPS};
use crate::OptionsError;

/// Why a stream has ended.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum Ended {
    /// Its producer closed it. Every frame was handed over, or is covered by a gap.
    #[error("the stream was closed by its producer")]
    Finished,
    /// Its reader was dropped.
    #[error("the stream's reader has left")]
    ReaderLeft,
    /// The peer would not take it, for the reason given.
    #[error("the peer refused the stream: {0}")]
    Refused(String),
    /// The other end did what no correct one does. The channel and its other streams go on.
    #[error("the stream is broken ({0}); check that both sides run Freshwire unmodified")]
    Broken(String),
    /// Its channel ended.
    #[error("the stream has ended, as {0}")]
    Channel(Closed),
}

impl Ended {
    #[cold]
    pub(super) fn corrupt(fault: Corrupt) -> Self {
        Self::Broken(fault.to_string())
    }
}

/// Why a stream could not be opened.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum OpenError {
    /// A setting is out of range.
    #[error(transparent)]
    Options(#[from] OptionsError),
    /// There is not enough memory, even with all that is optional given back.
    #[error(
        "the stream needs {needed} bytes for {buffers} buffers, but only {available} are available {within}; lower its frame size, depth or holds, or close another stream"
    )]
    Memory {
        /// The bytes that it would reserve.
        needed: usize,
        /// The buffers that those are for.
        buffers: usize,
        /// The bytes that were to be had.
        available: usize,
        /// Which limit that is, in words.
        within: &'static str,
    },
    /// The stream whose frames it would forward lets its reader hold too few.
    #[error(
        "forwarding can keep {needed} frames, but the stream that they come from allows {holds}; raise its `holds`, or lower this one's depth and holds"
    )]
    TooFewHolds {
        /// How many forwarding can keep.
        needed: usize,
        /// How many the source allows.
        holds: usize,
    },
    /// Its frames would be forwarded too many times.
    #[error("a frame can be forwarded {MAX_HOPS} times at most; let one stage copy it")]
    ChainTooLong,
    /// It has all the readers that it has room for.
    #[error("the stream has no room for another reader; try again once one has left")]
    TooManyReaders,
    /// It was opened on one channel, and so can have no other reader.
    #[error("the stream belongs to one channel; open it with `Writer::new` to offer it to several")]
    NotShared,
    /// The channel, or the stream that it would forward, has ended.
    #[error(transparent)]
    Ended(#[from] Ended),
    /// The system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
}

impl OpenError {
    /// For `map_err`; `action` completes "cannot ...".
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { action: action.into(), cause }
    }
}

/// Why a producer was refused. A refusal changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The stream has ended.
    #[error(transparent)]
    Ended(#[from] Ended),
    /// The producer has all the buffers that it may borrow.
    #[error("{limit} buffers are borrowed already; publish or drop one, or raise `borrows`")]
    TooManyBorrowed {
        /// How many it may.
        limit: usize,
    },
    /// The frame is larger than the stream was opened for.
    #[error("the frame has {bytes} bytes, but the stream takes {limit}; open it for larger frames")]
    TooLarge {
        /// Its size.
        bytes: usize,
        /// The largest size.
        limit: usize,
    },
    /// The metadata is too large.
    #[error(
        "the metadata has {bytes} bytes, but {MAX_METADATA_BYTES} is the most; put it in the frame"
    )]
    MetadataTooLarge {
        /// Its size.
        bytes: usize,
    },
    /// The virtual time is not after the last one.
    #[error("the virtual time {time} is not after {latest}; give each frame a later one")]
    TimeGoesBack {
        /// The time that was given.
        time: u64,
        /// The time that it must come after.
        latest: u64,
    },
    /// A piece does not lie within what it is a piece of.
    #[error("the piece {start}..{end} is not within the {bytes} bytes that it is taken from")]
    PieceOutside {
        /// Where it starts.
        start: usize,
        /// Where it ends.
        end: usize,
        /// The size of the buffer or frame.
        bytes: usize,
    },
    /// The frame would have too many pieces.
    #[error("a frame can have {MAX_PIECES} pieces at most; copy small ones into one")]
    TooManyPieces,
    /// The buffer was borrowed from another stream.
    #[error("the buffer was borrowed from another stream; publish it there")]
    ForeignBuffer,
    /// The frame is not from the reader that this stream forwards.
    #[error("the stream was not opened to forward that frame; name its reader in `forwarding`")]
    ForeignFrame,
}

/// Why a buffer was not published, with the buffer.
#[derive(Debug)]
pub struct PublishError(pub(super) Box<(WriteError, Buffer)>);

impl PublishError {
    /// Why.
    pub fn reason(&self) -> &WriteError {
        &self.0.0
    }

    /// The buffer, with what was written to it.
    pub fn into_buffer(self) -> Buffer {
        self.0.1
    }
}

impl fmt::Display for PublishError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason().fmt(f)
    }
}

impl std::error::Error for PublishError {}

impl From<PublishError> for WriteError {
    fn from(error: PublishError) -> Self {
        error.0.0
    }
}

/// Why a reader gets no frame.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum RecvError {
    /// The stream has ended, and all that had arrived has been handed over.
    #[error(transparent)]
    Ended(#[from] Ended),
    /// The reader holds all the frames that it may.
    #[error("{limit} frames are held already; drop one, or open the stream with more `holds`")]
    TooManyHeld {
        /// How many it may.
        limit: usize,
    },
}

/// Why a flush or close cannot say that the reader's side has everything.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum FlushError {
    /// The time ran out first.
    #[error(
        "the stream's frames had not all arrived in time; allow longer, or check the link and that the peer reads"
    )]
    TimedOut,
    /// The stream ended first.
    #[error("some frames may not have been read: {0}")]
    Ended(Ended),
}
