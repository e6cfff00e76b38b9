//! A frame that a reader holds, and the memory that it keeps mapped.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, AtomicU16, AtomicU64, AtomicUsize};
use std::task::Waker;
use std::time::Duration;
use std::{fmt, mem};

use bytes::Bytes;
use freshwire_proto::{Stamp, Time};
use freshwire_shm::frames::{Area, Descriptor, Gap, Holds, MAX_METADATA_BYTES, MAX_PIECES, Span};
use freshwire_shm::{Corrupt, Handle};

use super::OpenError;
use crate::fork::Unshared;
use crate::message::remaining;
use crate::{ForkGuard, clock};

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
    /// By hold.
    pub(super) held: Box<[Held]>,
    /// The producer's data area, then those of the stages before it.
    pub(super) areas: Vec<Area>,
    /// While these are open, no producer up the chain reuses what its reader held, even if that
    /// reader has died.
    pub(super) leases: Vec<Unshared<Handle>>,
    pub(super) frame_bytes: usize,
    /// Wakes the producer's watchers.
    pub(super) doorbell: Waker,
    pub(super) guard: ForkGuard,
}

/// The reader's own copy of a held frame's descriptor, on its own clock. It is here, and not in
/// the [`Frame`], so that a frame moves in registers. It is written only while the hold is free.
#[derive(Default)]
pub(super) struct Held {
    time: AtomicU64,
    born: AtomicI64,
    expires: AtomicI64,
    start: AtomicU64,
    bytes: AtomicU64,
    annex: AtomicU64,
    metadata_bytes: AtomicU16,
    pieces: AtomicU8,
    hops: AtomicU8,
    dependent: AtomicBool,
    /// How many handles the frame has beyond the first.
    clones: AtomicUsize,
}

impl Held {
    /// `clock_lead` is our clock minus the producer's. They differ only across time namespaces.
    #[inline(always)]
    pub(super) fn set(&self, frame: Descriptor, clock_lead: i64) {
        let lead = if frame.expires == Time::NEVER.as_nanos() { 0 } else { clock_lead };
        self.time.store(frame.time, Relaxed);
        self.born.store(frame.born.saturating_add(clock_lead), Relaxed);
        self.expires.store(frame.expires.saturating_add(lead), Relaxed);
        self.start.store(frame.start, Relaxed);
        self.bytes.store(frame.bytes, Relaxed);
        self.annex.store(frame.annex, Relaxed);
        self.metadata_bytes.store(frame.metadata_bytes, Relaxed);
        self.pieces.store(frame.pieces, Relaxed);
        self.hops.store(frame.hops, Relaxed);
        self.dependent.store(frame.dependent, Relaxed);
    }
}

impl View {
    /// Whether the producer, or any of the `hops` stages before it, has retracted this time.
    #[inline]
    pub(super) fn has_retracted(&self, time: u64, hops: u8) -> bool {
        self.areas[0].has_retracted(time)
            || hops > 0 && self.areas[1..].iter().take(hops.into()).any(|it| it.has_retracted(time))
    }

    /// Whether a stream that forwards these frames may keep `needed` of them.
    pub(super) fn check_holds(&self, needed: usize) -> Result<(), OpenError> {
        let holds = self.held.len();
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
///
/// # Panics
/// In the child of a fork, on asking for the bytes or metadata of a frame of the parent's.
pub struct Frame {
    view: Arc<View>,
    hold: usize,
}

impl Frame {
    /// Takes charge of `hold`. Until [`check`](Self::check) has passed, it may only be dropped.
    #[inline(always)]
    pub(super) fn new(view: Arc<View>, hold: usize) -> Self {
        Self { view, hold }
    }

    #[inline(always)]
    fn held(&self) -> &Held {
        &self.view.held[self.hold]
    }

    #[inline(always)]
    pub(super) fn check(&self) -> Result<(), Corrupt> {
        let (held, own) = (self.held(), &self.view.areas[0]);
        let (bytes, metadata_bytes) = (held.bytes.load(Relaxed), held.metadata_bytes.load(Relaxed));
        if bytes > self.view.frame_bytes as u64 || usize::from(metadata_bytes) > MAX_METADATA_BYTES
        {
            return Err(Corrupt::FrameSize);
        }
        let is_inside = usize::from(held.hops.load(Relaxed)) < self.view.areas.len()
            && own.get(held.annex.load(Relaxed), metadata_bytes.into()).is_some()
            && match held.pieces.load(Relaxed) {
                0 => own.get(held.start.load(Relaxed), bytes).is_some(),
                pieces => self.pieces_add_up(pieces.into()),
            };
        is_inside.then_some(()).ok_or(Corrupt::Descriptor)
    }

    fn pieces_add_up(&self, pieces: usize) -> bool {
        let (count, bytes) = self.pieces().fold((0, 0), |(n, sum), it| (n + 1, sum + it.len()));
        count <= MAX_PIECES && (count, bytes) == (pieces, self.len())
    }

    /// Its virtual time.
    #[inline]
    pub fn time(&self) -> u64 {
        self.held().time.load(Relaxed)
    }

    /// Its size, over all pieces.
    #[inline]
    pub fn len(&self) -> usize {
        self.held().bytes.load(Relaxed) as usize
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its bytes: in place if it has one piece, and otherwise joined in a copy.
    #[inline(always)]
    pub fn data(&self) -> Cow<'_, [u8]> {
        self.view.guard.assert("frame");
        match self.held().pieces.load(Relaxed) {
            0 | 1 => Cow::Borrowed(self.piece(0).unwrap_or_default()),
            _ => Cow::Owned(self.joined()),
        }
    }

    /// Never longer than the size that was checked, whatever the producer has written since.
    fn joined(&self) -> Vec<u8> {
        let mut joined = Vec::with_capacity(self.len());
        for piece in self.pieces() {
            joined.extend_from_slice(&piece[..piece.len().min(self.len() - joined.len())]);
        }
        joined
    }

    /// Its pieces, each in place. A frame that came over a network has one.
    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.view.guard.assert("frame");
        (0..).map_while(|piece| self.piece(piece))
    }

    /// What the producer [set](super::Buffer::set_metadata) with it.
    #[inline]
    pub fn metadata(&self) -> &[u8] {
        self.view.guard.assert("frame");
        let Held { annex, metadata_bytes: bytes, .. } = self.held();
        self.view.areas[0].get(annex.load(Relaxed), bytes.load(Relaxed).into()).unwrap_or_default()
    }

    /// Whether it needs the frame before it. If so, that one was handed over.
    #[inline]
    pub fn is_dependent(&self) -> bool {
        self.held().dependent.load(Relaxed)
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
        self.view.has_retracted(self.time(), self.held().hops.load(Relaxed))
    }

    #[inline]
    pub(crate) fn stamp(&self) -> Stamp {
        let time = |nanos: &AtomicI64| Time::from_nanos(nanos.load(Relaxed));
        Stamp { born: time(&self.held().born), expires: time(&self.held().expires) }
    }

    /// Its pieces, with no copy. Each keeps the frame held.
    pub(crate) fn shared_pieces(&self) -> impl Iterator<Item = Bytes> {
        self.spans().map(|span| Bytes::from_owner(HeldPiece { frame: self.clone(), span }))
    }

    #[inline]
    pub(super) fn hops(&self) -> u8 {
        self.held().hops.load(Relaxed)
    }

    pub(super) fn view(&self) -> &Arc<View> {
        &self.view
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = Span> {
        (0..).map_while(|piece| self.span(piece).filter(|&span| self.view.get(span).is_some()))
    }

    /// The list is in the producer's memory, so each piece is checked whenever it is read.
    #[inline(always)]
    fn piece(&self, piece: usize) -> Option<&[u8]> {
        self.view.get(self.span(piece)?)
    }

    #[inline(always)]
    fn span(&self, piece: usize) -> Option<Span> {
        let Held { start, bytes, annex, pieces, .. } = self.held();
        match usize::from(pieces.load(Relaxed)) {
            0 if piece == 0 => {
                Some(Span { start: start.load(Relaxed), bytes: bytes.load(Relaxed) as _, area: 0 })
            }
            pieces if piece < pieces => self.view.areas[0].span(annex.load(Relaxed), piece),
            _ => None,
        }
    }
}

impl Clone for Frame {
    fn clone(&self) -> Self {
        self.held().clones.fetch_add(1, Relaxed);
        Self::new(Arc::clone(&self.view), self.hold)
    }
}

impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        if self.view.guard.is_inherited() {
            return mem::forget(Arc::clone(&self.view));
        }
        // A frame with no clone has nobody to race, and so needs no atomic step.
        let clones = &self.held().clones;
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
