//! A frame that a reader holds, and the memory that it keeps mapped.

use std::borrow::Cow;
use std::fmt;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use freshwire_proto::{Stamp, Time};
use freshwire_shm::Corrupt;
use freshwire_shm::frames::{Area, Descriptor, Gap, Holds, MAX_METADATA_BYTES, MAX_PIECES, Span};

use super::OpenError;
use crate::clock;
use crate::message::remaining;

/// What comes next in a stream.
#[derive(Debug)]
pub enum Item {
    /// A whole frame.
    Frame(Frame),
    /// Frames that will never come.
    Gap(Gap),
}

/// What a reader shares with its frames. It lasts until the last of them is dropped.
pub(super) struct View {
    pub(super) holds: Holds,
    /// For each hold, how many clones its frame has beyond the first.
    pub(super) clones: Box<[AtomicUsize]>,
    /// The producer's data area, then those of the stages before it.
    pub(super) areas: Vec<Area>,
    /// While these are open, no producer up the chain reuses what its reader held, even if that
    /// reader has died.
    pub(super) leases: Vec<OwnedFd>,
    pub(super) frame_bytes: usize,
    /// Wakes the producer's watchers.
    pub(super) doorbell: Waker,
}

impl View {
    /// Whether the producer, or any of the `hops` stages before it, has retracted this time.
    #[inline]
    pub(super) fn has_retracted(&self, time: u64, hops: u8) -> bool {
        self.areas.iter().take(usize::from(hops) + 1).any(|area| area.has_retracted(time))
    }

    /// Whether a stream that forwards these frames may keep `needed` of them.
    pub(super) fn check_holds(&self, needed: usize) -> Result<(), OpenError> {
        let holds = self.clones.len();
        if needed <= holds { Ok(()) } else { Err(OpenError::TooFewHolds { needed, holds }) }
    }

    /// Asks the producer for an independent frame after `time`.
    pub(super) fn ask_for_independent(&self, time: u64) {
        if self.holds.ask_for_independent(time) {
            self.doorbell.wake_by_ref();
        }
    }

    #[inline]
    fn get(&self, span: Span) -> Option<&[u8]> {
        self.areas.get(span.area as usize)?.get(span.start, span.bytes.into())
    }
}

/// A frame, read in place. Its bytes stay as they are until it is dropped: past its expiry, and
/// after its stream, its channel and its producer have gone.
///
/// A clone is another handle on the same frame, and does not count as one more that is held.
pub struct Frame {
    view: Arc<View>,
    hold: usize,
    descriptor: Descriptor,
}

impl Frame {
    /// Takes charge of `hold`. Until [`check`](Self::check) has passed, it may only be dropped.
    #[inline]
    pub(super) fn new(view: Arc<View>, hold: usize, descriptor: Descriptor) -> Self {
        Self { view, hold, descriptor }
    }

    #[inline]
    pub(super) fn check(&self) -> Result<(), Corrupt> {
        let Descriptor { start, bytes, annex, metadata_bytes, pieces, hops, .. } = self.descriptor;
        let own = &self.view.areas[0];
        if bytes > self.view.frame_bytes as u64 || usize::from(metadata_bytes) > MAX_METADATA_BYTES
        {
            return Err(Corrupt::FrameSize);
        }
        let is_inside = usize::from(hops) < self.view.areas.len()
            && own.get(annex, metadata_bytes.into()).is_some()
            && if pieces == 0 { own.get(start, bytes).is_some() } else { self.pieces_add_up() };
        is_inside.then_some(()).ok_or(Corrupt::Descriptor)
    }

    fn pieces_add_up(&self) -> bool {
        let (count, bytes) = self.pieces().fold((0, 0), |(n, sum), it| (n + 1, sum + it.len()));
        count <= MAX_PIECES && (count, bytes) == (self.descriptor.pieces.into(), self.len())
    }

    /// Its virtual time.
    #[inline]
    pub fn time(&self) -> u64 {
        self.descriptor.time
    }

    /// Its size, over all pieces.
    #[inline]
    pub fn len(&self) -> usize {
        self.descriptor.bytes as usize
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its bytes: in place if it has one piece, and otherwise joined in a copy.
    #[inline]
    pub fn data(&self) -> Cow<'_, [u8]> {
        match self.descriptor.pieces {
            0 | 1 => Cow::Borrowed(self.piece(0).unwrap_or_default()),
            _ => Cow::Owned(self.pieces().collect::<Vec<_>>().concat()),
        }
    }

    /// Its pieces, each in place. A frame that came over a network has one.
    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|piece| self.piece(piece))
    }

    /// What the producer [set](super::Buffer::set_metadata) with it.
    #[inline]
    pub fn metadata(&self) -> &[u8] {
        let Descriptor { annex, metadata_bytes, .. } = self.descriptor;
        self.view.areas[0].get(annex, metadata_bytes.into()).unwrap_or_default()
    }

    /// Whether it needs the frame before it. If so, that one was handed over.
    #[inline]
    pub fn is_dependent(&self) -> bool {
        self.descriptor.dependent
    }

    /// The time since the first producer in its chain made it, as of this call.
    #[inline]
    pub fn age(&self) -> Duration {
        clock::now() - self.stamp().born
    }

    /// What is left of its validity, unless it does not expire.
    #[inline]
    pub fn remaining(&self) -> Option<Duration> {
        remaining(self.stamp())
    }

    /// Whether a producer on this host has retracted it since it was handed over. Its bytes are
    /// intact all the same, but work on it may be wasted.
    #[inline]
    pub fn is_retracted(&self) -> bool {
        self.view.has_retracted(self.time(), self.descriptor.hops)
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Stamp {
        let Descriptor { born, expires, .. } = self.descriptor;
        Stamp { born: Time::from_nanos(born), expires: Time::from_nanos(expires) }
    }

    /// Its pieces, with no copy. Each keeps the frame held.
    pub(crate) fn shared_pieces(&self) -> impl Iterator<Item = Bytes> {
        self.spans().map(|span| Bytes::from_owner(HeldPiece { frame: self.clone(), span }))
    }

    pub(super) fn hops(&self) -> u8 {
        self.descriptor.hops
    }

    pub(super) fn view(&self) -> &Arc<View> {
        &self.view
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = Span> {
        (0..).map_while(|piece| self.span(piece).filter(|&span| self.view.get(span).is_some()))
    }

    /// The list is in the producer's memory, so each piece is checked whenever it is read.
    #[inline]
    fn piece(&self, piece: usize) -> Option<&[u8]> {
        self.view.get(self.span(piece)?)
    }

    #[inline]
    fn span(&self, piece: usize) -> Option<Span> {
        let Descriptor { start, bytes, annex, pieces, .. } = self.descriptor;
        match usize::from(pieces) {
            0 => (piece == 0).then_some(Span { start, bytes: bytes as u32, area: 0 }),
            pieces if piece < pieces => self.view.areas[0].span(annex, piece),
            _ => None,
        }
    }
}

impl Clone for Frame {
    fn clone(&self) -> Self {
        self.view.clones[self.hold].fetch_add(1, Relaxed);
        Self::new(Arc::clone(&self.view), self.hold, self.descriptor)
    }
}

impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        // A frame with no clone has nobody to race, and so needs no atomic step.
        let clones = &self.view.clones[self.hold];
        if clones.load(Acquire) == 0 || clones.fetch_sub(1, AcqRel) == 0 {
            clones.store(0, Relaxed);
            self.view.holds.release(self.hold);
        }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut frame = f.debug_struct("Frame");
        frame.field("time", &self.time()).field("len", &self.len()).finish_non_exhaustive()
    }
}

struct HeldPiece {
    frame: Frame,
    span: Span,
}

impl AsRef<[u8]> for HeldPiece {
    fn as_ref(&self) -> &[u8] {
        self.frame.view.get(self.span).unwrap_or_default()
    }
}
