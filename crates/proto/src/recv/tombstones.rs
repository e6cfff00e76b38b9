//! Removed keys, remembered for as long as an older value could still arrive and bring one back.
//!
//! An older value was sent in an earlier packet than its removal. So a key can be forgotten at the
//! price of refusing all packets from before that moment, which then count as lost.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Key, LaneId, Time};

/// No link worth waiting for delays one packet this much longer than another.
const KEPT_FOR: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub(super) struct Tombstone {
    pub(super) lane: LaneId,
    pub(super) key: Key,
    pub(super) version: u64,
    /// The newest packet that had arrived when the key was removed.
    pub(super) packet: u64,
    since: Time,
}

#[derive(Debug, Default)]
pub(super) struct Tombstones {
    line: VecDeque<Tombstone>,
    newest_packet: u64,
    now: Time,
}

impl Tombstones {
    #[inline]
    pub(super) fn on_packet(&mut self, now: Time, number: u64) {
        (self.now, self.newest_packet) = (now, self.newest_packet.max(number));
    }

    pub(super) fn push(&mut self, lane: LaneId, key: Key, version: u64) {
        let (packet, since) = (self.newest_packet, self.now);
        self.line.push_back(Tombstone { lane, key, version, packet, since });
    }

    /// The oldest, if it is old enough or there are more than `most`.
    #[inline]
    pub(super) fn take_due(&mut self, most: usize) -> Option<Tombstone> {
        let is_due = self.line.front()?.since + KEPT_FOR <= self.now || self.line.len() > most;
        if is_due { self.line.pop_front() } else { None }
    }
}
