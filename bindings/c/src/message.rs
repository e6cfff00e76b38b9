//! A received message, as C sees it.

use std::ffi::c_void;
use std::time::Duration;

use freshwire::{Event, State};

use crate::boundary::{Record, nanos, remaining};
use crate::command::Command;
use crate::library::FOREVER;
use crate::options::priority_number;
use crate::send::Key;
use crate::stream::Reader;

/// A key's newest value.
pub const KIND_STATE: u32 = 1;
/// A key no longer has a value.
pub const KIND_REMOVED: u32 = 2;
/// A key's value has outlived its lifetime, and must not be acted on.
pub const KIND_STALE: u32 = 3;
/// An event. Its lane's state, as received so far, is what the sender had set when it sent it.
pub const KIND_EVENT: u32 = 4;
/// An event that wants a reply, through `command`.
pub const KIND_COMMAND: u32 = 5;
/// A unit that could have been lost, but was not.
pub const KIND_LOSSY: u32 = 6;
/// The peer closed a lane, and that lane's keys are gone.
pub const KIND_LANE_CLOSED: u32 = 7;
/// The peer has opened a frame stream, named in `data`. Keep `reader`, or the stream is refused.
pub const KIND_STREAM: u32 = 8;
/// All the state that a publisher had when this side joined has been handed over.
pub const KIND_SYNCED: u32 = 9;
/// The peer has fallen silent. Nothing is lost yet.
pub const KIND_UNREACHABLE: u32 = 10;
/// The peer has been heard again, or a redialling channel has its next connection.
pub const KIND_REACHABLE: u32 = 11;
/// A redialling channel has lost its connection, and the peer's keys. `data` says why, in words.
pub const KIND_RESET: u32 = 12;
/// Right after a reset: one of this side's own events, which the peer may not have read.
pub const KIND_UNACKNOWLEDGED: u32 = 13;
/// A publisher has admitted a subscriber.
pub const KIND_JOINED: u32 = 14;
/// A subscriber's channel has ended. `data` says why, in words.
pub const KIND_LEFT: u32 = 15;

const KIND_UNKNOWN: u32 = 0;

/// Something that the peer sent, or a notice about it. Fields that its kind lacks are zero.
/// Its pointers and handles are lent until the next receive on the same handle, or its free.
#[repr(C)]
pub struct Message {
    size: usize,
    /// A FRESHWIRE_KIND_ constant. Ignore kinds that you do not know.
    pub(crate) kind: u32,
    pub(crate) lane: u32,
    /// The bytes, with no alignment and no NUL. Never null.
    pub(crate) data: *const c_void,
    pub(crate) len: usize,
    pub(crate) key: Key,
    /// The time since the sender made it, as of the receive.
    pub(crate) age_ns: i64,
    /// What was left of its lifetime or deadline then, or FRESHWIRE_FOREVER.
    pub(crate) remaining_ns: i64,
    /// How many earlier writes to its key it replaced.
    pub(crate) replaced: u64,
    /// At a publisher, whom it is from or about.
    pub(crate) subscriber: u64,
    /// For FRESHWIRE_KIND_COMMAND. See freshwire_keep.
    pub(crate) command: *mut Command,
    /// For FRESHWIRE_KIND_STREAM. See freshwire_keep.
    pub(crate) reader: *mut Reader,
    /// For a reset or a subscriber that left: a FRESHWIRE_CLOSE_ constant.
    pub(crate) close_reason: u32,
    /// The FRESHWIRE_PRIORITY_ of its lane. A stale notice has none.
    priority: u32,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for Message {}

impl Message {
    #[inline(always)]
    pub(crate) fn notice(kind: u32) -> Self {
        Self { kind, data: c"".as_ptr().cast(), remaining_ns: FOREVER, ..Self::zeroed() }
    }

    #[inline(always)]
    pub(crate) fn on_lane(kind: u32, lane: u32, age: Duration) -> Self {
        Self { lane, age_ns: nanos(age), ..Self::notice(kind) }
    }

    #[inline(always)]
    pub(crate) fn with_data(self, data: &[u8]) -> Self {
        Self { data: data.as_ptr().cast(), len: data.len(), ..self }
    }

    #[inline(always)]
    fn with_priority(self, priority: freshwire::Priority) -> Self {
        Self { priority: priority_number(priority), ..self }
    }

    #[inline(always)]
    fn with_key(self, key: &freshwire::Key, replaced: u64) -> Self {
        Self { key: Key::lent(key), replaced, ..self }
    }

    #[inline(always)]
    pub(crate) fn with_remaining(self, left: Option<Duration>) -> Self {
        Self { remaining_ns: remaining(left), ..self }
    }

    #[inline(always)]
    pub(crate) fn of_state(state: &State) -> Self {
        Self::on_lane(KIND_STATE, state.lane(), state.age())
            .with_priority(state.priority())
            .with_key(state.key(), state.replaced())
            .with_data(state.data())
            .with_remaining(state.remaining())
    }

    #[inline(always)]
    pub(crate) fn of_event(kind: u32, event: &Event) -> Self {
        Self::on_lane(kind, event.lane(), event.age())
            .with_priority(event.priority())
            .with_data(event.data())
    }

    /// Points into `message`. A command or a stream is described without its handle.
    #[inline(always)]
    pub(crate) fn of(message: &freshwire::Message) -> Self {
        match message {
            freshwire::Message::State(state) => Self::of_state(state),
            freshwire::Message::Event(event) => Self::of_event(KIND_EVENT, event),
            other => Self {
                priority: other.priority().map_or(0, priority_number),
                ..Self::of_rarer(other)
            },
        }
    }

    fn of_rarer(message: &freshwire::Message) -> Self {
        use freshwire::Message as From;
        match message {
            From::Removed(removed) => Self::on_lane(KIND_REMOVED, removed.lane(), removed.age())
                .with_key(removed.key(), removed.replaced()),
            From::Stale(stale) => {
                Self::on_lane(KIND_STALE, stale.lane(), stale.age()).with_key(stale.key(), 0)
            }
            From::Lossy(unit) => Self::on_lane(KIND_LOSSY, unit.lane(), unit.age())
                .with_data(unit.data())
                .with_remaining(unit.remaining()),
            From::Command(command) => Self::on_lane(KIND_COMMAND, command.lane(), command.age())
                .with_data(command.data())
                .with_remaining(Some(command.remaining())),
            From::LaneClosed(end) => Self::on_lane(KIND_LANE_CLOSED, end.lane(), end.age()),
            From::Stream(reader) => Self::notice(KIND_STREAM).with_data(reader.name().as_bytes()),
            From::Synced => Self::notice(KIND_SYNCED),
            From::Unreachable => Self::notice(KIND_UNREACHABLE),
            From::Reachable => Self::notice(KIND_REACHABLE),
            _ => Self::notice(KIND_UNKNOWN),
        }
    }
}
