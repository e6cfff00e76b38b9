//! A borrowed buffer, and the pieces that a frame can be made of.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::time::Duration;

use freshwire_proto::{Stamp, Time};
use freshwire_shm::frames::{Descriptor, Loan, MAX_PIECES, Span};

use super::{Frame, WriteError};
use crate::clock;

/// In nanoseconds: no birth so far, no expiry, or no limit on validity.
pub(super) const NEVER: i64 = Time::NEVER.as_nanos();

/// A buffer to fill and [publish](super::Writer::publish). It is a slice of bytes that starts on a
/// page boundary, at first of the stream's full frame size. It may still hold an earlier frame.
///
/// Dropping it gives it back. It stays usable after its stream and its channel have gone. In the
/// child of a fork it holds zeros in memory of the child's own, and cannot be published.
pub struct Buffer {
    pub(super) loan: Loan,
}

/// A part of a frame that is [forwarded](super::Writer::forward_pieces).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// These bytes of the stage's own buffer.
    Own(Range<usize>),
    /// These bytes of the frame that it has received.
    Forwarded(Range<usize>),
}

impl Buffer {
    /// The largest size that it can have.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.loan.bytes().len()
    }

    /// Sets the frame's size. No byte is changed.
    #[inline]
    pub fn set_len(&mut self, bytes: usize) -> Result<(), WriteError> {
        if bytes > self.capacity() {
            return Err(WriteError::TooLarge { bytes, limit: self.capacity() });
        }
        self.loan.draft_mut().bytes = bytes as u64;
        Ok(())
    }

    /// Makes it a copy of `data`, of that size.
    #[inline]
    pub fn copy_from(&mut self, data: &[u8]) -> Result<(), WriteError> {
        self.set_len(data.len())?;
        self.copy_from_slice(data);
        Ok(())
    }

    /// Sets up to 512 bytes that travel with the frame: a format, a shape, a pose.
    pub fn set_metadata(&mut self, metadata: &[u8]) -> Result<(), WriteError> {
        let bytes = metadata.len();
        let room = self.loan.metadata_mut().get_mut(..bytes);
        room.ok_or(WriteError::MetadataTooLarge { bytes })?.copy_from_slice(metadata);
        self.loan.draft_mut().metadata_bytes = bytes as u16;
        Ok(())
    }

    /// Says whether the frame is of no use without the one before it, as most of a video's are.
    /// After a gap, a reader gets nothing until an independent frame. Default: independent.
    #[inline]
    pub fn set_dependent(&mut self, dependent: bool) {
        self.loan.draft_mut().dependent = dependent;
    }

    /// Says how old the frame is now, if it was captured a while ago. Its age and its validity
    /// count from then, and otherwise from when it is published.
    pub fn set_age(&mut self, age: Duration) {
        self.loan.draft_mut().born = (clock::now() - age).as_nanos();
    }

    /// Says that the frame is made from `source`: it is as old, and expires no later.
    pub fn inherit_age(&mut self, source: &Frame) {
        self.set_stamp(source.stamp());
    }

    /// The stream's own validity still counts from `stamp.born`.
    pub(crate) fn set_stamp(&mut self, stamp: Stamp) {
        let draft = self.loan.draft_mut();
        (draft.born, draft.expires) = (stamp.born.as_nanos(), stamp.expires.as_nanos());
    }

    /// Takes over all that a forwarded frame keeps. Metadata that the stage has set stays.
    pub(super) fn stand_for(&mut self, source: &Frame) -> Result<(), WriteError> {
        self.inherit_age(source);
        self.loan.draft_mut().dependent |= source.is_dependent();
        match self.loan.draft().metadata_bytes {
            0 if !source.metadata().is_empty() => self.set_metadata(source.metadata()),
            _ => Ok(()),
        }
    }

    /// The whole buffer as a frame of one piece.
    #[inline(always)]
    pub(super) fn describe(&self, time: u64, validity_nanos: i64) -> Descriptor {
        let Descriptor { born, expires, start, bytes, annex, metadata_bytes, dependent, .. } =
            *self.loan.draft();
        let born = if born == NEVER { clock::now().as_nanos() } else { born };
        let valid_until =
            if validity_nanos == NEVER { NEVER } else { born.saturating_add(validity_nanos) };
        let (expires, pieces, hops) = (expires.min(valid_until), 0, 0);
        Descriptor {
            time,
            born,
            expires,
            start,
            bytes,
            annex,
            metadata_bytes,
            pieces,
            hops,
            dependent,
        }
    }

    /// Makes `frame` consist of `pieces`, which are listed in the buffer's annex.
    pub(super) fn list_pieces(
        &mut self,
        frame: &mut Descriptor,
        pieces: impl Iterator<Item = Piece>,
        source: Option<&Frame>,
    ) -> Result<(), WriteError> {
        frame.bytes = 0;
        for piece in pieces {
            match piece {
                Piece::Own(range) => {
                    check_within(&range, self.len())?;
                    let whole = Span { start: frame.start, bytes: self.len() as u32, area: 0 };
                    self.list_part(frame, [whole].into_iter(), range)?;
                }
                Piece::Forwarded(range) => {
                    let source = source.ok_or(WriteError::ForeignFrame)?;
                    check_within(&range, source.len())?;
                    let spans = source.spans().map(|span| Span { area: span.area + 1, ..span });
                    self.list_part(frame, spans, range)?;
                }
            }
        }
        Ok(())
    }

    /// Lists the bytes in `range` of what `spans` make up.
    fn list_part(
        &mut self,
        frame: &mut Descriptor,
        spans: impl Iterator<Item = Span>,
        range: Range<usize>,
    ) -> Result<(), WriteError> {
        let mut passed = 0;
        for span in spans {
            let first = range.start.saturating_sub(passed);
            let end = range.end.saturating_sub(passed).min(span.bytes as usize);
            passed += span.bytes as usize;
            if first >= end {
                continue;
            }
            if usize::from(frame.pieces) == MAX_PIECES {
                return Err(WriteError::TooManyPieces);
            }
            let part = Span { start: span.start + first as u64, bytes: (end - first) as _, ..span };
            self.loan.set_span(frame.pieces.into(), part);
            frame.pieces += 1;
            frame.bytes += u64::from(part.bytes);
        }
        Ok(())
    }
}

fn check_within(&Range { start, end }: &Range<usize>, bytes: usize) -> Result<(), WriteError> {
    let is_within = start <= end && end <= bytes;
    is_within.then_some(()).ok_or(WriteError::PieceOutside { start, end, bytes })
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.loan.bytes()[..self.loan.draft().bytes as usize]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let len = self.loan.draft().bytes as usize;
        &mut self.loan.bytes_mut()[..len]
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len()).finish_non_exhaustive()
    }
}
