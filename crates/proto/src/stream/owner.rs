//! What the engine and the owner of a stream's memory tell each other.

use std::fmt;

use bytes::Bytes;
use thiserror::Error;

use crate::{Closed, Payload, Priority, Stamp};

/// One stream of one direction: a serial that is never reused, and the priority in the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(pub(crate) u64);

impl StreamId {
    pub(super) fn new(serial: u64, priority: Priority) -> Self {
        Self(serial << 2 | priority as u64)
    }

    pub(super) fn serial(self) -> u64 {
        self.0 >> 2
    }

    /// The priority that the stream was opened with.
    #[inline]
    pub fn priority(self) -> Priority {
        Priority::ALL[(self.0 & 3) as usize]
    }
}

/// What a sender offers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The largest frame.
    pub frame_bytes: usize,
    /// How many frames may be on their way, at least one. The engine borrows this many buffers
    /// from the sink at once, and holds one more than this of the source's frames.
    pub window: usize,
    /// Whether frames never expire, and wait for the sink to have room.
    pub is_lossless: bool,
    /// What else the two owners need to agree on, in up to
    /// [`MAX_LABEL_BYTES`](crate::MAX_LABEL_BYTES).
    pub description: Vec<u8>,
}

impl Terms {
    /// How many items may be on their way: a gap before each frame, and a few more.
    pub(super) fn most_items(&self) -> usize {
        const SPARE_ITEMS: usize = 16;
        self.window.saturating_mul(2).saturating_add(SPARE_ITEMS)
    }
}

/// All of a frame but its bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameHead {
    /// Its position in the stream, later than that of the frame before.
    pub virtual_time: u64,
    /// Its times, on the clock of the side that holds it.
    pub stamp: Stamp,
    /// Whether it is useless without the frame before it.
    pub is_dependent: bool,
    /// The producer's own, in up to [`MAX_LABEL_BYTES`](crate::MAX_LABEL_BYTES).
    pub metadata: Payload,
}

/// Frames in a row that the reader will not get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The virtual time of the first.
    pub first: u64,
    /// The virtual time of the last.
    pub last: u64,
    /// How many they are.
    pub frames: u64,
    /// Why the first is missing.
    pub cause: GapCause,
}

impl Gap {
    pub(super) fn of(head: &FrameHead, cause: GapCause) -> Self {
        Self { first: head.virtual_time, last: head.virtual_time, frames: 1, cause }
    }
}

/// Why frames are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// They could not arrive while they were valid.
    Expired,
    /// Newer frames took their place.
    Overrun,
    /// The producer took them back.
    Retracted,
    /// The reader asked for later ones.
    Skipped,
    /// The link dropped a part, and it was too late to repair.
    Lost,
}

/// Why a receiver does not take a stream, or takes no more of it.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
pub enum Refusal {
    /// The reader has gone.
    #[error("the reader has closed the stream")]
    ReaderLeft,
    /// The receiver has as many streams as it allows.
    #[error("the receiver allows {limit} streams; close one, or raise its limit")]
    TooManyStreams {
        /// How many it allows.
        limit: u64,
    },
    /// The stream would take the receiver past the memory that it allows.
    #[error(
        "the stream needs {needed} bytes at the receiver, which has {available} left; use smaller or fewer frames, or raise its limit"
    )]
    TooMuchMemory {
        /// The bytes that it needs.
        needed: u64,
        /// The bytes that are left.
        available: u64,
    },
    /// Something else, in words.
    #[error("{0}")]
    Failed(String),
}

/// How a stream ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The producer closed it, and every frame has arrived or is in a gap.
    Complete,
    /// The receiver ended it. The channel and its other streams go on.
    Refused(Refusal),
    /// The channel ended first.
    Closed(Closed),
}

/// What a [`FrameSource`] has next.
#[derive(Debug)]
pub enum Next {
    /// A frame, in pieces. They are dropped when it has arrived or is given up.
    Frame(FrameHead, Vec<Bytes>),
    /// Frames that were gone before the engine could take them.
    Gap(Gap),
    /// No more will come.
    End,
}

/// Where a stream's frames come from. No call may block or reach back into the engine.
pub trait FrameSource: Send {
    /// After a `None` the engine waits for [`Engine::poll_source`](crate::Engine::poll_source).
    fn next(&mut self) -> Option<Next>;

    /// The virtual time through which the producer has taken its frames back, if that is new.
    fn take_retraction(&mut self) -> Option<u64>;

    /// All that was taken so far has arrived or is in a gap that has.
    fn on_delivered(&mut self);

    /// The reader wants nothing before this virtual time.
    fn on_skip(&mut self, virtual_time: u64);

    /// After a gap, the reader can use nothing until an independent frame.
    fn on_need_of_independent(&mut self);

    /// The last call.
    fn on_end(&mut self, ending: Ending);
}

/// What a stream's reader asks of the sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// How many more buffers a lossless stream could borrow now.
    pub free_buffers: usize,
    /// Frames before this virtual time are of no use.
    pub skip_to: u64,
    /// Since the last call, the reader has come to need an independent frame.
    pub needs_independent: bool,
    /// The reader has gone.
    pub has_left: bool,
}

/// Where a stream's frames go. No call may block or reach back into the engine.
///
/// A buffer is known by the `number` that it was borrowed for, until it is published or given back.
pub trait FrameSink: Send {
    /// Sets a buffer of `bytes` aside, which is within the terms. False if there is none.
    fn borrow(&mut self, number: u64, bytes: usize) -> bool;

    /// Copies a slice into a buffer, within its size. The same slice may come twice.
    fn write(&mut self, number: u64, offset: usize, bytes: &[u8]);

    /// Hands a buffer that is whole to the reader. Its stamp may have expired.
    fn publish(&mut self, number: u64, head: FrameHead);

    /// Takes back a buffer that will never be whole.
    fn give_back(&mut self, number: u64);

    /// Tells the reader of a gap, in its place among the frames.
    fn publish_gap(&mut self, gap: Gap);

    /// Takes back the unread frames up to and including this virtual time.
    fn retract(&mut self, through: u64);

    /// Asked after frames are published, and at [`Engine::poll_sink`](crate::Engine::poll_sink).
    fn wishes(&mut self) -> Wishes;

    /// The last call. Buffers that are still borrowed are given back by it.
    fn on_end(&mut self, ending: Ending);
}

impl fmt::Debug for dyn FrameSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("FrameSource")
    }
}

impl fmt::Debug for dyn FrameSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("FrameSink")
    }
}
