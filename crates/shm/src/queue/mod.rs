//! The updatable queue: one producer, one consumer, and records that can be replaced in place.
//!
//! Each record has a slot, and each slot one atomic word that says where the record's bytes are.
//! The producer never writes to published bytes. To replace a record it writes the new one
//! elsewhere and swings the word with one compare-and-swap; the consumer claims a record with one
//! swap of the same word. So neither ever waits or retries, and either may die at any instruction.
//!
//! Slots come in blocks that the producer links as it goes, most recently freed first. A queue
//! whose reader keeps up therefore cycles through a few pages, however much it could hold.

mod consumer;
mod format;
mod heap;
mod producer;

use thiserror::Error;

pub use consumer::{Consumer, Taken};
pub(crate) use format::Place;
pub use format::{Capacity, Draft, Header, INLINE_BYTES};
pub use producer::{Producer, Progress, Recall};

/// Shared memory holds something that no correct peer writes. The text names the fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[error("shared memory is corrupt: {0}")]
pub struct Corrupt(pub &'static str);
