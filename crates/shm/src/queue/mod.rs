//! The updatable queue: one producer, one consumer, and records that can be replaced in place.
//!
//! Each record has a slot, and each slot one atomic word that says where the record's bytes are.
//! The producer never writes to published bytes. To replace a record it writes the new one
//! elsewhere and swings the word with one compare-and-swap; the consumer claims a record by
//! setting a bit in that word. So neither ever waits or retries, and either may die at any instruction.
//!
//! Slots come in blocks that the producer links as it goes, most recently freed first. A queue
//! whose reader keeps up therefore cycles through a few pages, however much it could hold.

mod consumer;
mod format;
mod heap;
mod ledger;
mod producer;

use thiserror::Error;

pub use consumer::{Consumer, Taken};
pub(crate) use format::Place;
pub use format::{Capacity, Draft, Header, INLINE_BYTES};
pub use producer::{Producer, Progress, Recall};

/// The part of shared memory that holds something which no correct peer writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum Corrupt {
    /// The start of the segment.
    #[error("its first bytes were overwritten")]
    Mark,
    /// A board's last word.
    #[error("the reason for closing is unreadable")]
    Farewell,
    /// A slot's word.
    #[error("a slot is out of sequence")]
    Sequence,
    /// A record's length.
    #[error("a record is larger than its place")]
    Size,
    /// A record's place.
    #[error("a record lies outside the heap")]
    Cell,
    /// A block's link.
    #[error("a link leads to no block")]
    Link,
    /// The count of records taken.
    #[error("the reader's position is outside the queue")]
    Tail,
    /// The claims on slots.
    #[error("the reader has claimed records and not released them")]
    Hoarding,
    /// A record's kind.
    #[error("a record is of no kind")]
    Kind,
    /// A record's key.
    #[error("a key's name is malformed")]
    Name,
    /// The order between queues.
    #[error("lanes wait for each other")]
    Fences,
    /// A stream's cursor.
    #[error("the cursor is outside the ring")]
    Cursor,
    /// A gap, or a summary of gaps.
    #[error("a gap is malformed")]
    Gap,
    /// The order of frames and gaps.
    #[error("the virtual time goes back")]
    Time,
    /// A frame's size.
    #[error("a frame is larger than its stream allows")]
    FrameSize,
    /// A frame's place.
    #[error("a frame's descriptor points outside the pool")]
    Descriptor,
}
