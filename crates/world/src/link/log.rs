//! The records that wait for a link's channel, in batches that each become one event.

use std::collections::VecDeque;

use crate::clock::Time;
use crate::wire::{self, Record};

/// A batch takes further records up to this size. A larger record has one to itself.
const BATCH_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Log {
    batches: VecDeque<Batch>,
    position: u64,
    waiting_bytes: usize,
}

/// For each record: the microseconds from `born` to its own birth, its length, and its bytes.
struct Batch {
    bytes: Vec<u8>,
    born: Time,
}

impl Log {
    pub(crate) fn push(&mut self, record: &Record, born: Time) {
        self.push_encoded(&wire::encode(record), born);
    }

    /// For a record that goes to many links.
    pub(crate) fn push_encoded(&mut self, record: &[u8], born: Time) {
        if self.batches.back().is_none_or(|last| last.bytes.len() + record.len() > BATCH_BYTES) {
            self.batches.push_back(Batch { bytes: Vec::new(), born: Time::now() });
        }
        let batch = self.batches.back_mut().expect("one was just added");
        let before = batch.bytes.len();
        wire::append(&mut batch.bytes, &(born.micros_since(batch.born), record.len()));
        batch.bytes.extend_from_slice(record);
        self.waiting_bytes += batch.bytes.len() - before;
        self.position += 1;
    }

    /// How many records there have ever been.
    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn waiting_bytes(&self) -> usize {
        self.waiting_bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn front(&self) -> Option<(&[u8], Time)> {
        self.batches.front().map(|batch| (&batch.bytes[..], batch.born))
    }

    /// Drops the first batch, and returns its size.
    pub(super) fn pop(&mut self) -> usize {
        let bytes = self.batches.pop_front().map_or(0, |batch| batch.bytes.len());
        self.waiting_bytes -= bytes;
        bytes
    }
}
