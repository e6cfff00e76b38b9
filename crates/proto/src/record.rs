//! A message as both paths hand it to the reader.

use crate::{Key, Payload, Priority, Time};

/// What a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A key's value. One that has expired may have lost its bytes on the way.
    State,
    /// A key no longer has a value.
    Removal,
    /// Delivered once, in order, pinning its lane's state.
    Event,
    /// An event that wants a reply; the key is its id. An expired one may have lost its bytes.
    Command,
    /// Delivered at most once, between the same two events as it was sent.
    Lossy,
    /// The lane's last record, which pins its state and then drops its keys.
    LaneClosed,
    /// Follows a snapshot, which is complete once as many marks have come as the key says.
    Mark,
}

/// When a message was made and when it stops being true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// When it was made.
    pub born: Time,
    /// From when it must not be handed over; [`Time::NEVER`] if it has no lifetime.
    pub expires: Time,
}

impl Stamp {
    /// Made at `born`, with no lifetime.
    #[inline]
    pub const fn lasting(born: Time) -> Self {
        Self { born, expires: Time::NEVER }
    }
}

/// One received message. Its times are on the reader's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// What it is.
    pub kind: Kind,
    /// The number of its lane.
    pub lane: u32,
    /// Its lane's priority.
    pub priority: Priority,
    /// The key of a value or removal, the id of a command, a count of marks, and otherwise 0.
    pub key: Key,
    /// Its times.
    pub stamp: Stamp,
    /// How many earlier writes to its key the reader never saw.
    pub replaced: u64,
    /// Its bytes.
    pub payload: Payload,
}
