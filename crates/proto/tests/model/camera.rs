//! Both owners of one stream, which check the stream's promises as the engines call them.
//!
//! A frame's virtual time is its index, and its bytes and metadata follow from that.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use freshwire_proto::{
    Ending, FrameHead, FrameSink, FrameSource, Gap, GapCause, Next, Priority, Stamp, StreamId,
    Terms, Time, Wishes,
};

use crate::pair::{End, MS, Pair};

pub(crate) fn timed(frame_bytes: usize, window: usize) -> Terms {
    Terms { frame_bytes, window, is_lossless: false, description: b"camera".into() }
}

pub(crate) fn lossless(frame_bytes: usize, window: usize) -> Terms {
    Terms { is_lossless: true, ..timed(frame_bytes, window) }
}

/// What has happened at the sender.
#[derive(Default)]
pub(crate) struct Made {
    queue: VecDeque<Next>,
    /// Each frame's size, and whether it is dependent.
    frames: Vec<(usize, bool)>,
    is_closed: bool,
    retraction: Option<u64>,
    pub(crate) is_delivered: bool,
    pub(crate) skip_to: u64,
    pub(crate) needs_independent: bool,
    pub(crate) ending: Option<Ending>,
}

/// What has happened at the receiver.
#[derive(Default)]
pub(crate) struct Seen {
    buffers: BTreeMap<u64, Vec<u8>>,
    is_damaged: bool,
    pub(crate) is_accepted: bool,
    /// Frames that were published and not read.
    unread: usize,
    pub(crate) wishes: Wishes,
    /// How many frames have arrived or are in a gap.
    pub(crate) covered: u64,
    pub(crate) frames: Vec<FrameHead>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) retracted: Option<u64>,
    pub(crate) ending: Option<Ending>,
}

struct Shared {
    terms: Terms,
    made: Mutex<Made>,
    seen: Mutex<Seen>,
    /// Cloned into each frame, to count those that are alive.
    alive: Arc<()>,
}

#[derive(Clone)]
pub(crate) struct Camera {
    pub(crate) id: StreamId,
    shared: Arc<Shared>,
}

struct Owner(Arc<Shared>);

struct Memory {
    bytes: Vec<u8>,
    _alive: Arc<()>,
}

impl AsRef<[u8]> for Memory {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A period of 11 bytes shows a slice that is put in the wrong place.
fn content(index: u64, size: usize) -> Vec<u8> {
    let mut bytes = [&index.to_le_bytes()[..], b"abc"].concat().repeat(size / 11 + 1);
    bytes.truncate(size);
    bytes
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Camera {
    pub(crate) fn offer(sender: &mut End, priority: Priority, terms: Terms) -> Self {
        let (made, seen, alive) = Default::default();
        let shared = Arc::new(Shared { terms: terms.clone(), made, seen, alive });
        let source = Box::new(Owner(Arc::clone(&shared)));
        Self { id: sender.engine.open_stream(sender.now, priority, terms, source).unwrap(), shared }
    }

    pub(crate) fn accept(&self, receiver: &mut End, offered: &Terms) {
        assert_eq!(offered, &self.shared.terms);
        self.seen().is_accepted = true;
        receiver.engine.accept_stream(self.id, Box::new(Owner(Arc::clone(&self.shared))));
    }

    /// A stream from `a` to `b` that has been accepted.
    pub(crate) fn connect(pair: &mut Pair, priority: Priority, terms: Terms) -> Self {
        let camera = Self::offer(&mut pair.a, priority, terms);
        while !camera.seen().is_accepted {
            pair.run(MS);
            if let Some((_, terms)) = pair.b.engine.take_offer() {
                camera.accept(&mut pair.b, &terms);
            }
        }
        pair.run(20 * MS);
        camera
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.shared.terms
    }

    pub(crate) fn made(&self) -> MutexGuard<'_, Made> {
        lock(&self.shared.made)
    }

    pub(crate) fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.shared.seen)
    }

    pub(crate) fn published(&self) -> u64 {
        self.made().frames.len() as u64
    }

    /// How many frames the engine has yet to take.
    pub(crate) fn untaken(&self) -> usize {
        self.made().queue.len()
    }

    /// How many frames the engine has taken and not let go of.
    pub(crate) fn held(&self) -> usize {
        let untaken = self.made().queue.iter().filter(|it| matches!(it, Next::Frame(..))).count();
        Arc::strong_count(&self.shared.alive) - 1 - untaken
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.made().is_closed
    }

    /// Leaves only the checks that protect memory.
    pub(crate) fn expect_damage(&self) {
        self.seen().is_damaged = true;
    }

    pub(crate) fn shoot(&self, sender: &mut End, size: usize, validity: Duration) {
        self.publish(sender, size, validity, false);
    }

    /// Publishes a frame in three pieces, of which some may be empty.
    pub(crate) fn publish(
        &self,
        sender: &mut End,
        size: usize,
        validity: Duration,
        is_dependent: bool,
    ) {
        let virtual_time = self.published();
        let stamp = Stamp { born: sender.now, expires: sender.now + validity };
        let metadata = virtual_time.to_le_bytes()[..].into();
        let (bytes, _alive) = (content(virtual_time, size), Arc::clone(&self.shared.alive));
        let whole = Bytes::from_owner(Memory { bytes, _alive });
        let (first, second) = (size / 100, size / 3);
        let mut pieces = [0..first, first..second, second..size].map(|it| whole.slice(it)).to_vec();
        if size == 0 {
            // An empty slice lets go of its owner, which would spoil the count.
            pieces.push(whole);
        } else {
            drop(whole);
        }
        let head = FrameHead { virtual_time, stamp, is_dependent, metadata };
        self.made().frames.push((size, is_dependent));
        self.made().needs_independent &= is_dependent;
        self.supply(sender, Next::Frame(head, pieces));
    }

    /// Publishes frames that are gone before the engine sees them.
    pub(crate) fn overrun(&self, sender: &mut End, frames: u64) {
        let first = self.published();
        self.made().frames.extend((0..frames).map(|_| (0, false)));
        let gap = Gap { first, last: first + frames - 1, frames, cause: GapCause::Overrun };
        self.supply(sender, Next::Gap(gap));
    }

    pub(crate) fn retract(&self, sender: &mut End, through: u64) {
        self.made().retraction = Some(through);
        sender.engine.poll_source(sender.now, self.id);
    }

    pub(crate) fn close(&self, sender: &mut End) {
        self.made().is_closed = true;
        self.supply(sender, Next::End);
    }

    pub(crate) fn supply(&self, sender: &mut End, next: Next) {
        self.made().queue.push_back(next);
        self.made().is_delivered = false;
        sender.engine.poll_source(sender.now, self.id);
        assert!(self.held() <= self.terms().window);
    }

    /// Frees the buffers of up to `most` frames.
    pub(crate) fn read(&self, receiver: &mut End, most: usize) {
        self.wish(receiver, |seen| seen.unread = seen.unread.saturating_sub(most));
    }

    pub(crate) fn wish(&self, receiver: &mut End, change: impl FnOnce(&mut Seen)) {
        change(&mut self.seen());
        receiver.engine.poll_sink(self.id);
    }
}

impl Seen {
    /// The virtual times of the frames that arrived.
    pub(crate) fn times(&self) -> Vec<u64> {
        self.frames.iter().map(|head| head.virtual_time).collect()
    }

    pub(crate) fn missing(&self, cause: GapCause) -> u64 {
        self.gaps.iter().filter(|gap| gap.cause == cause).map(|gap| gap.frames).sum()
    }
}

impl FrameSource for Owner {
    fn next(&mut self) -> Option<Next> {
        lock(&self.0.made).queue.pop_front()
    }

    fn take_retraction(&mut self) -> Option<u64> {
        lock(&self.0.made).retraction.take()
    }

    fn on_delivered(&mut self) {
        lock(&self.0.made).is_delivered = true;
    }

    fn on_skip(&mut self, virtual_time: u64) {
        assert!(std::mem::replace(&mut lock(&self.0.made).skip_to, virtual_time) < virtual_time);
    }

    fn on_need_of_independent(&mut self) {
        lock(&self.0.made).needs_independent = true;
    }

    fn on_end(&mut self, ending: Ending) {
        assert_eq!(lock(&self.0.made).ending.replace(ending), None);
    }
}

impl Owner {
    /// A lossless reader has one buffer more than the window.
    fn free_buffers(&self, seen: &Seen) -> usize {
        let unread = if self.0.terms.is_lossless { seen.unread } else { 0 };
        self.0.terms.window + 1 - unread - seen.buffers.len()
    }
}

impl FrameSink for Owner {
    fn borrow(&mut self, number: u64, bytes: usize) -> bool {
        let seen = &mut *lock(&self.0.seen);
        assert!(bytes <= self.0.terms.frame_bytes && seen.buffers.len() < self.0.terms.window);
        assert!(self.free_buffers(seen) > 0, "the sender went past its credit");
        if seen.wishes.has_left {
            return false;
        }
        assert_eq!(seen.buffers.insert(number, vec![0; bytes]), None);
        true
    }

    fn write(&mut self, number: u64, offset: usize, bytes: &[u8]) {
        let seen = &mut *lock(&self.0.seen);
        seen.buffers.get_mut(&number).unwrap()[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn publish(&mut self, number: u64, head: FrameHead) {
        let seen = &mut *lock(&self.0.seen);
        let bytes = seen.buffers.remove(&number).unwrap();
        if !seen.is_damaged {
            let (size, is_dependent) = lock(&self.0.made).frames[seen.covered as usize];
            assert_eq!((head.virtual_time, head.is_dependent), (seen.covered, is_dependent));
            assert_eq!(head.metadata[..], seen.covered.to_le_bytes());
            assert!(bytes == content(seen.covered, size), "frame {} is damaged", seen.covered);
            assert_eq!(head.stamp.expires == Time::NEVER, self.0.terms.is_lossless);
        }
        (seen.covered, seen.unread) = (head.virtual_time.saturating_add(1), seen.unread + 1);
        seen.frames.push(head);
    }

    fn give_back(&mut self, number: u64) {
        lock(&self.0.seen).buffers.remove(&number).unwrap();
    }

    fn publish_gap(&mut self, gap: Gap) {
        let seen = &mut *lock(&self.0.seen);
        if !seen.is_damaged {
            assert_eq!((gap.first, gap.last + 1), (seen.covered, seen.covered + gap.frames));
            let is_asked_for = matches!(gap.cause, GapCause::Skipped | GapCause::Retracted);
            assert!(is_asked_for || !self.0.terms.is_lossless, "{gap:?} in a lossless stream");
        }
        seen.covered = gap.last.saturating_add(1);
        seen.gaps.push(gap);
    }

    fn retract(&mut self, through: u64) {
        lock(&self.0.seen).retracted = Some(through);
    }

    fn wishes(&mut self) -> Wishes {
        let seen = &mut *lock(&self.0.seen);
        let needs_independent = std::mem::take(&mut seen.wishes.needs_independent);
        Wishes { free_buffers: self.free_buffers(seen), needs_independent, ..seen.wishes }
    }

    fn on_end(&mut self, ending: Ending) {
        assert_eq!(lock(&self.0.seen).ending.replace(ending), None);
    }
}
