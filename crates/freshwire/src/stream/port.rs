//! The producer's side of one reader.

use std::sync::Arc;
use std::task::Waker;

use freshwire_proto::CloseReason;
use freshwire_shm::Corrupt;
use freshwire_shm::frames::{Descriptor, Farewell, Feed, Gap, GapCause, Pool, Unread};

use super::{Courier, Ended, Frame, Signal};

/// What the ports of a producer work on together.
pub(super) struct Stock {
    /// A buffer that stands for a forwarded frame keeps that frame held.
    pub(super) pool: Pool<Frame>,
    /// To be woken once the producer is unlocked.
    pub(super) wakers: Vec<Waker>,
    pub(super) taken_back: u64,
}

pub(super) struct Port {
    pub(super) feed: Feed,
    pub(super) signal: Arc<Signal>,
    pub(super) courier: Option<Arc<dyn Courier>>,
    pub(super) holds: usize,
    /// Whether the reader is in this process.
    pub(super) is_inside: bool,
    /// Wakes the reader's watchers. `None` once the port is retired: it has no buffer any more.
    doorbell: Option<Waker>,
    /// Frames were still waiting when the reader could no longer take them.
    stranded: bool,
}

/// How far one reader is from having everything.
pub(super) struct Progress {
    pub(super) signal: Arc<Signal>,
    courier: Option<Arc<dyn Courier>>,
    is_drained: bool,
}

impl Port {
    pub(super) fn new(feed: Feed, signal: Arc<Signal>, doorbell: Waker, holds: usize) -> Self {
        let doorbell = Some(doorbell);
        Self { feed, signal, courier: None, holds, is_inside: false, doorbell, stranded: false }
    }

    /// Whether the reader takes further frames.
    #[inline(always)]
    pub(super) fn is_live(&self) -> bool {
        self.signal.ended().is_none() && !self.feed.reader_has_left()
    }

    pub(super) fn is_retired(&self) -> bool {
        self.doorbell.is_none()
    }

    /// Why it is not live.
    pub(super) fn ending(&self) -> Ended {
        self.signal.ended().cloned().unwrap_or(Ended::ReaderLeft)
    }

    #[inline(always)]
    pub(super) fn push(&mut self, frame: &Descriptor, buffer: u32, stock: &mut Stock) {
        stock.pool.share(buffer);
        self.feed.push(frame, buffer);
        self.ring(stock);
    }

    pub(super) fn push_gap(&mut self, gap: Gap, stock: &mut Stock) {
        self.collect(stock);
        if self.is_live() {
            self.feed.push_gap(gap);
            self.ring(stock);
        }
    }

    pub(super) fn finish(&mut self, stock: &mut Stock) {
        if self.is_live() {
            self.feed.finish(Farewell::Finished);
            self.ring(stock);
        }
    }

    /// Ends the stream for this reader alone. Frames cannot be left to wait for it, since the pool
    /// has buffers only for the newest.
    pub(super) fn withdraw(&mut self, stock: &mut Stock) {
        self.take_back(|_, _| Some(GapCause::Retracted), stock);
        self.finish(stock);
        if self.signal.end_quietly(Ended::Finished) {
            stock.wakers.push(Arc::clone(&self.signal).into());
        }
    }

    #[inline(always)]
    pub(super) fn ring(&mut self, stock: &mut Stock) {
        if self.feed.ring() {
            stock.wakers.extend(self.doorbell.clone());
        }
    }

    /// Frees what the reader has finished with.
    #[inline]
    pub(super) fn collect(&mut self, stock: &mut Stock) {
        if !self.is_retired()
            && let Err(fault) = self.feed.collect(|buffer| stock.pool.release(buffer))
        {
            self.fail(fault, stock);
        }
    }

    /// Takes back the oldest frames while `judge` gives a cause, and returns how many.
    pub(super) fn take_back(
        &mut self,
        judge: impl Fn(&Unread, usize) -> Option<GapCause>,
        stock: &mut Stock,
    ) -> usize {
        if self.is_retired() {
            return 0;
        }
        let taken = self.feed.take_back(judge, |buffer| stock.pool.release(buffer));
        let taken = taken.map_err(|fault| self.fail(fault, stock)).unwrap_or(0);
        if taken > 0 {
            stock.taken_back += taken as u64;
            self.ring(stock);
        }
        taken
    }

    /// For a port that is not live: takes back all that waits, and retires it if nothing is held.
    #[cold]
    pub(super) fn drain(&mut self, stock: &mut Stock) {
        self.stranded |= self.take_back(|_, _| Some(GapCause::Overrun), stock) > 0;
        self.settle(stock);
    }

    /// Retires the port if its reader can touch no buffer any more.
    pub(super) fn settle(&mut self, stock: &mut Stock) {
        // Read before the holds, which a reader that has left only releases.
        let (is_gone, has_left) = (self.signal.reader_is_gone(), self.feed.reader_has_left());
        self.collect(stock);
        if is_gone || has_left && self.feed.held() == 0 {
            let died = Ended::Channel(CloseReason::PeerDied.into());
            self.retire(if has_left { Ended::ReaderLeft } else { died }, stock);
        }
    }

    #[cold]
    fn fail(&mut self, fault: Corrupt, stock: &mut Stock) {
        self.feed.finish(Farewell::Broken);
        self.ring(stock);
        self.retire(Ended::corrupt(fault), stock);
    }

    fn retire(&mut self, reason: Ended, stock: &mut Stock) {
        if self.signal.end_quietly(reason) {
            stock.wakers.push(Arc::clone(&self.signal).into());
        }
        self.stranded |= self.feed.waiting() > 0;
        self.feed.abandon(|buffer| stock.pool.release(buffer));
        self.doorbell = None;
    }

    pub(super) fn progress(&mut self, stock: &mut Stock) -> Progress {
        if self.feed.reader_has_left() {
            self.signal.end_quietly(Ended::ReaderLeft);
        }
        self.collect(stock);
        let is_drained = !self.stranded
            && if self.courier.is_some() {
                self.feed.is_drained()
            } else {
                self.feed.waiting() == 0
            };
        Progress { signal: Arc::clone(&self.signal), courier: self.courier.clone(), is_drained }
    }
}

impl Progress {
    /// Whether the reader's side has everything. Call it with the producer unlocked.
    pub(super) fn is_flushed(&self) -> Result<bool, Ended> {
        let ended = self.signal.ended();
        let is_flushed = match (&self.courier, ended) {
            (Some(courier), _) => self.is_drained && courier.has_delivered(),
            // What is published is in a local reader's memory at once.
            (None, None) => true,
            (None, Some(Ended::Channel(closed))) if *closed.reason() == CloseReason::Locally => {
                true
            }
            (None, Some(_)) => self.is_drained,
        };
        ended.filter(|_| !is_flushed).map_or(Ok(is_flushed), |ended| Err(ended.clone()))
    }
}
