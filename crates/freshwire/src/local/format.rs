//! How a channel uses its segment: which queue carries what, and how records are written.

use freshwire_proto::{Key, Kind, Limits, MAX_NAME_BYTES, Stamp};
use freshwire_shm::{Capacity, Draft, Header, QUEUES};

/// Queues 0 to 3 carry the priorities, highest first.
pub(super) const PRIORITIES: usize = 4;
pub(super) const NOTES: usize = PRIORITIES;
/// By how much a note may exceed the message limit.
pub(super) const NOTE_EXTRA_BYTES: usize = 64;
/// What a pinned record costs beyond its body, so that empty values cannot be pinned without end.
pub(super) const PIN_BYTES: usize = 64;

/// The values of [`Header::kind`].
pub(super) mod kind {
    pub(crate) const STATE: u8 = 1;
    pub(crate) const REMOVAL: u8 = 2;
    pub(crate) const EVENT: u8 = 3;
    pub(crate) const COMMAND: u8 = 4;
    pub(crate) const LOSSY: u8 = 5;
    pub(crate) const LANE_CLOSED: u8 = 6;
    /// A key that came and went unseen. The reader skips it.
    pub(crate) const VOID: u8 = 7;
    /// Holds this queue back until queue `lane` has given up `key` records.
    pub(crate) const FENCE: u8 = 8;
    pub(crate) const NOTE: u8 = 9;
    /// Follows a snapshot. `key` is the number of queues that have one.
    pub(crate) const MARK: u8 = 10;
    /// A flag: the key is a name, which ends the body, and `key` is its length.
    pub(crate) const NAMED: u8 = 0x80;
    pub(crate) const NAMED_STATE: u8 = NAMED | STATE;
}

#[inline]
pub(super) fn encode_kind(kind: Kind) -> u8 {
    match kind {
        Kind::State => kind::STATE,
        Kind::Removal => kind::REMOVAL,
        Kind::Event => kind::EVENT,
        Kind::Command => kind::COMMAND,
        Kind::Lossy => kind::LOSSY,
        Kind::LaneClosed => kind::LANE_CLOSED,
        Kind::Mark => kind::MARK,
    }
}

#[inline(always)]
pub(super) fn decode_kind(kind: u8) -> Option<Kind> {
    Some(match kind {
        kind::STATE => Kind::State,
        kind::REMOVAL => Kind::Removal,
        kind::EVENT => Kind::Event,
        kind::COMMAND => Kind::Command,
        kind::LOSSY => Kind::Lossy,
        kind::LANE_CLOSED => Kind::LaneClosed,
        kind::MARK => Kind::Mark,
        _ => return None,
    })
}

/// A record whose key is an integer.
#[inline(always)]
pub(super) fn draft(kind: u8, lane: u32, key: u64, data: &[u8], stamp: Stamp) -> Draft<'_> {
    let (born, expires) = (stamp.born.as_nanos(), stamp.expires.as_nanos());
    Draft { header: Header { kind, lane, key, born, expires, replaced: 0 }, data, suffix: &[] }
}

/// A record under any key.
#[inline(always)]
pub(super) fn keyed_draft<'a>(
    kind: u8,
    lane: u32,
    key: &'a Key,
    data: &'a [u8],
    stamp: Stamp,
) -> Draft<'a> {
    match key.as_integer() {
        Some(integer) => draft(kind, lane, integer, data, stamp),
        None => {
            let suffix = key.as_name().unwrap_or_default().as_bytes();
            Draft { suffix, ..draft(kind | kind::NAMED, lane, suffix.len() as u64, data, stamp) }
        }
    }
}

/// The most that can wait in each queue while the sender keeps to `limits`.
pub(super) fn capacities(limits: &Limits) -> [Capacity; QUEUES] {
    let floating_bytes = limits.state_bytes + limits.keys * MAX_NAME_BYTES;
    // An event that exceeds the window may go alone. It can pin all the state, and one more value
    // that the reader is busy with.
    let body_bytes = limits.message_bytes + MAX_NAME_BYTES;
    let pinned = (limits.event_bytes / PIN_BYTES).max(limits.keys + 1);
    let window_bytes = limits.event_bytes.max(floating_bytes + 2 * body_bytes);
    // Each lane may have a fence and a close, and the queue one mark.
    let records = limits.keys + limits.events + pinned + 2 * limits.lanes + 1;
    let mut queues =
        [Capacity { records, bytes: floating_bytes + window_bytes, body_bytes }; QUEUES];
    let body_bytes = limits.message_bytes + NOTE_EXTRA_BYTES;
    queues[NOTES] =
        Capacity { records: limits.events, bytes: limits.event_bytes.max(body_bytes), body_bytes };
    queues
}
