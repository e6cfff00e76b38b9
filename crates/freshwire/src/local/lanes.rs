//! Which lanes one side has open, over all priorities.

use std::collections::VecDeque;

use foldhash::HashMap;
use freshwire_proto::Priority;
use freshwire_shm::Progress;

use super::format::PRIORITIES;
use super::send_queue::LaneRef;

pub(super) struct LaneTable {
    open: HashMap<u32, (Priority, LaneRef)>,
    /// For each queue, the closes that the reader may not have reached, oldest first.
    closing: [VecDeque<(u32, Close)>; PRIORITIES],
    /// The last of those for each number.
    last_close: HashMap<u32, Close>,
    progress: [Progress; PRIORITIES],
}

/// A lane has ended for the reader once it has taken `records` from `queue`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Close {
    pub(super) queue: usize,
    pub(super) records: u64,
}

impl LaneTable {
    pub(super) fn new(progress: [Progress; PRIORITIES]) -> Self {
        let (open, last_close) = Default::default();
        Self { open, closing: Default::default(), last_close, progress }
    }

    pub(super) fn get(&self, number: u32) -> Option<(Priority, LaneRef)> {
        self.open.get(&number).copied()
    }

    pub(super) fn open(&mut self, number: u32, priority: Priority, lane: LaneRef) {
        self.open.insert(number, (priority, lane));
    }

    pub(super) fn close(&mut self, number: u32, close: Close) {
        self.open.remove(&number);
        self.closing[close.queue].push_back((number, close));
        self.last_close.insert(number, close);
    }

    /// The close that a new lane of this number must not overtake.
    pub(super) fn last_close(&self, number: u32) -> Option<Close> {
        self.last_close.get(&number).copied()
    }

    /// How many lanes are open, or closed but not yet for the reader.
    pub(super) fn count(&mut self) -> usize {
        for (closing, progress) in self.closing.iter_mut().zip(&self.progress) {
            let taken = progress.taken();
            while let Some(&(number, close)) = closing.front().filter(|it| it.1.records <= taken) {
                closing.pop_front();
                if self.last_close.get(&number) == Some(&close) {
                    self.last_close.remove(&number);
                }
            }
        }
        self.open.len() + self.closing.iter().map(VecDeque::len).sum::<usize>()
    }
}
