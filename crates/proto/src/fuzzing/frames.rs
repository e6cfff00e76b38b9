//! The two owners of a stream's memory, which check what the engine promises them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::{Ending, FrameHead, FrameSink, FrameSource, Gap, Next, Terms, Wishes};

/// What a producer has made and the engine has not taken.
#[derive(Default)]
pub(super) struct Supply {
    pub(super) queue: VecDeque<Next>,
    pub(super) retraction: Option<u64>,
    pub(super) next_time: u64,
    pub(super) is_closed: bool,
}

pub(super) struct Source(pub(super) Arc<Mutex<Supply>>);

impl FrameSource for Source {
    fn next(&mut self) -> Option<Next> {
        self.0.lock().unwrap().queue.pop_front()
    }

    fn take_retraction(&mut self) -> Option<u64> {
        self.0.lock().unwrap().retraction.take()
    }

    fn on_delivered(&mut self) {}

    fn on_skip(&mut self, _: u64) {}

    fn on_need_of_independent(&mut self) {}

    fn on_end(&mut self, _: Ending) {}
}

pub(super) struct Sink {
    terms: Terms,
    wishes: Arc<Mutex<Wishes>>,
    /// The size of each borrowed buffer.
    buffers: BTreeMap<u64, usize>,
    latest: Option<u64>,
}

impl Sink {
    pub(super) fn new(terms: Terms, wishes: Arc<Mutex<Wishes>>) -> Self {
        Self { terms, wishes, buffers: BTreeMap::new(), latest: None }
    }
}

impl FrameSink for Sink {
    fn borrow(&mut self, number: u64, bytes: usize) -> bool {
        assert!(bytes <= self.terms.frame_bytes && self.buffers.len() < self.terms.window);
        assert_eq!(self.buffers.insert(number, bytes), None);
        true
    }

    fn write(&mut self, number: u64, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.buffers[&number]);
    }

    fn publish(&mut self, number: u64, head: FrameHead) {
        self.buffers.remove(&number).unwrap();
        assert!(head.metadata.len() <= crate::MAX_LABEL_BYTES);
        assert!(self.latest.replace(head.virtual_time) < Some(head.virtual_time));
    }

    fn give_back(&mut self, number: u64) {
        self.buffers.remove(&number).unwrap();
    }

    fn publish_gap(&mut self, gap: Gap) {
        assert!(self.latest.replace(gap.last) < Some(gap.first) && gap.first <= gap.last);
    }

    fn retract(&mut self, _: u64) {}

    fn wishes(&mut self) -> Wishes {
        let wishes = &mut *self.wishes.lock().unwrap();
        let needs_independent = std::mem::take(&mut wishes.needs_independent);
        Wishes { needs_independent, ..*wishes }
    }

    fn on_end(&mut self, _: Ending) {}
}
