//! What a receiver is handed.

use std::fmt;
use std::time::Duration;

use freshwire_proto::{Key, Priority, Record, Stamp, Time};

use crate::link::Body;
use crate::{Command, Outgoing, Reset, clock, stream};

/// Something that the peer sent, or a notice about it.
///
/// A message owns its bytes. Up to 88 of them are stored inline, with no allocation.
#[derive(Debug)]
#[non_exhaustive]
pub enum Message {
    /// A key's newest value.
    State(State),
    /// A key no longer has a value.
    Removed(Removed),
    /// A key's value has outlived its lifetime, and must not be acted on.
    Stale(Stale),
    /// An event. Its lane's state, as received so far, is what the sender had set when it sent it.
    Event(Event),
    /// An event that wants a reply.
    Command(Command),
    /// A unit that could have been lost, but was not.
    Lossy(Lossy),
    /// The peer closed a lane, and that lane's keys are gone.
    LaneClosed(LaneClosed),
    /// The peer has opened a frame stream. Dropping this refuses it.
    Stream(stream::Reader),
    /// All the state that a publisher had when this side joined has been handed over, or newer
    /// values have. It comes once.
    Synced,
    /// The peer has fallen silent. Nothing is lost yet.
    Unreachable,
    /// The peer has been heard again, or a redialling channel has its next connection.
    Reachable,
    /// A redialling channel has lost its connection, and the peer's keys with it.
    Reset(Reset),
}

impl Message {
    /// The number of its lane, unless it is about the whole channel.
    pub fn lane(&self) -> Option<u32> {
        self.origin().map(|(lane, _)| lane)
    }

    /// The priority of its lane, unless it is a notice that the peer did not send.
    pub fn priority(&self) -> Option<Priority> {
        self.record().map(|record| record.priority)
    }

    /// The time since the sender made it, unless it is about the whole channel.
    pub fn age(&self) -> Option<Duration> {
        self.origin().map(|(_, born)| clock::now() - born)
    }

    fn origin(&self) -> Option<(u32, Time)> {
        match self {
            Self::Stale(stale) => Some((stale.lane, stale.born)),
            _ => self.record().map(|record| (record.lane, record.stamp.born)),
        }
    }

    fn record(&self) -> Option<&Record> {
        match self {
            Self::State(State(record))
            | Self::Event(Event(record))
            | Self::Lossy(Lossy(record))
            | Self::Removed(Removed(record))
            | Self::LaneClosed(LaneClosed(record))
            | Self::Command(Command { record, .. }) => Some(record),
            Self::Stale(_)
            | Self::Stream(_)
            | Self::Synced
            | Self::Unreachable
            | Self::Reachable
            | Self::Reset(_) => None,
        }
    }
}

/// A key's value.
#[derive(Clone)]
pub struct State(pub(crate) Record);

/// The removal of a key.
#[derive(Clone)]
pub struct Removed(pub(crate) Record);

/// An event: received exactly once, in order.
#[derive(Clone)]
pub struct Event(pub(crate) Record);

/// A lossy unit: received whole, at most once.
#[derive(Clone)]
pub struct Lossy(pub(crate) Record);

/// The end of a lane. Like an event, it comes after the lane's last values.
#[derive(Clone)]
pub struct LaneClosed(pub(crate) Record);

/// The accessors that every record has, and a `Debug` that shows the fields named.
macro_rules! received {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl $name {
            /// The number of its lane.
            #[inline]
            pub fn lane(&self) -> u32 {
                self.0.lane
            }

            /// The priority of its lane.
            #[inline]
            pub fn priority(&self) -> Priority {
                self.0.priority
            }

            /// The time since the sender made it, as of this call. Over a network it is right to
            /// within [`Stats::clock_error`](crate::Stats::clock_error).
            #[inline]
            pub fn age(&self) -> Duration {
                clock::now() - self.0.stamp.born
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("lane", &self.0.lane)
                    $(.field(stringify!($field), &self.0.$field))*
                    .finish_non_exhaustive()
            }
        }
    )*};
}

macro_rules! with_key {
    ($($name:ident)*) => {$(
        impl $name {
            /// Its key.
            #[inline]
            pub fn key(&self) -> &Key {
                &self.0.key
            }

            /// How many earlier writes to its key it replaced before this side could read them.
            #[inline]
            pub fn replaced(&self) -> u64 {
                self.0.replaced
            }
        }
    )*};
}

macro_rules! with_data {
    ($($name:ident)*) => {$(
        impl $name {
            /// Its bytes.
            #[inline]
            pub fn data(&self) -> &[u8] {
                &self.0.payload
            }

            /// Its bytes with their age and any remaining lifetime, to send on another channel.
            /// They are [shared](Outgoing::shared).
            pub fn forward(&self) -> Outgoing<'_> {
                let outgoing = Outgoing::of(Body::shared(&self.0.payload)).age(self.age());
                remaining(self.0.stamp).map_or(outgoing, |left| outgoing.lifetime(left))
            }
        }
    )*};
}

macro_rules! with_lifetime {
    ($($name:ident)*) => {$(
        impl $name {
            /// What is left of its lifetime, if it has one.
            #[inline]
            pub fn remaining(&self) -> Option<Duration> {
                remaining(self.0.stamp)
            }
        }
    )*};
}

received! {
    State { key, payload, replaced }
    Removed { key, replaced }
    Event { payload }
    Lossy { payload }
    LaneClosed {}
}
with_key!(State Removed);
with_data!(State Event Lossy);
with_lifetime!(State Lossy);

#[inline]
pub(crate) fn remaining(stamp: Stamp) -> Option<Duration> {
    (stamp.expires != Time::NEVER).then(|| stamp.expires - clock::now())
}

/// Reads the clock only for a stamp that has a lifetime.
#[inline]
pub(crate) fn has_expired(stamp: Stamp) -> bool {
    stamp.expires != Time::NEVER && stamp.expires <= clock::now()
}

/// Tells, once, that a key's value has expired: on its way, or after it was received.
#[derive(Clone, Debug)]
pub struct Stale {
    pub(crate) lane: u32,
    pub(crate) key: Key,
    pub(crate) born: Time,
}

impl Stale {
    /// The number of the key's lane.
    pub fn lane(&self) -> u32 {
        self.lane
    }

    /// The key.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The age of the value that expired.
    pub fn age(&self) -> Duration {
        clock::now() - self.born
    }
}
