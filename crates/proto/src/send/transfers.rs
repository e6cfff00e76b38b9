//! Floating values that are larger than a packet, on their way in pieces.
//!
//! A transfer that has begun goes on even if its value is replaced, or a busy key would never
//! arrive. Of one key's transfers only the oldest and the newest are repaired.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::packet::{NoRoom, Packet, Part, Version};
use super::progress::Progress;
use crate::entry::Entry;
use crate::frame::{Frame, Whole};
use crate::{LaneId, Payload, Time};

/// This much of a payload is copied behind its entry's head, so that the two can share a piece.
const FIRST_PIECE_BYTES: usize = 1200;

#[derive(Debug)]
struct Transfer {
    version: Version,
    expires: Time,
    /// The entry's first bytes, up to `payload[copied..]`. The rest is never copied, since many
    /// transfers may share it.
    start: Vec<u8>,
    payload: Payload,
    copied: usize,
    progress: Progress,
}

impl Transfer {
    fn len(&self) -> u64 {
        (self.start.len() + self.payload.len() - self.copied) as u64
    }

    /// As much of `range` as lies in one piece of memory.
    fn bytes(&self, range: Range<u64>) -> &[u8] {
        let head = self.start.len() - self.copied;
        let (from, to) = (range.start as usize, range.end as usize);
        match from.checked_sub(head) {
            Some(from) => &self.payload[from..to - head],
            None => &self.start[from..to.min(self.start.len())],
        }
    }

    fn wanted(&self) -> Option<Range<u64>> {
        let unsent = self.progress.sent..self.len();
        self.progress.lost.first().cloned().or((!unsent.is_empty()).then_some(unsent))
    }
}

#[derive(Debug, Default)]
pub(super) struct Transfers {
    live: BTreeMap<u64, Transfer>,
    /// The live transfers again, by slot.
    by_key: BTreeSet<(usize, u64)>,
    /// Those that have bytes to send. The oldest goes first, so repairs come before fresh pieces.
    busy: BTreeSet<u64>,
    begun: u64,
}

impl Transfers {
    pub(super) fn is_busy(&self) -> bool {
        !self.busy.is_empty()
    }

    pub(super) fn begin(&mut self, now: Time, mut origin: Time, version: Version, value: &Entry) {
        let mut start = Vec::with_capacity(Entry::MOST_HEADER_BYTES + FIRST_PIECE_BYTES);
        let payload = value.write_head(now, &mut origin, &mut start).clone();
        let copied = payload.len().min(FIRST_PIECE_BYTES);
        start.extend_from_slice(&payload[..copied]);
        // One that is written already expired is only a marker, which must get through.
        let expires = if value.stamp.expires <= now { Time::NEVER } else { value.stamp.expires };
        let id = self.begun;
        self.begun += 1;
        let progress = Progress::default();
        self.live.insert(id, Transfer { version, expires, start, payload, copied, progress });
        self.by_key.insert((version.slot, id));
        self.busy.insert(id);
    }

    /// Abandons the transfer whose turn it is if its value has expired, and returns its version.
    pub(super) fn take_expired(&mut self, now: Time) -> Option<Version> {
        let id = *self.busy.first()?;
        (self.live[&id].expires <= now).then(|| self.end(id))
    }

    pub(super) fn put_piece(
        &mut self,
        lane: LaneId,
        epoch: u64,
        packet: &mut Packet,
    ) -> Result<(), NoRoom> {
        let (Some(&id), Some(&oldest_transfer)) = (self.busy.first(), self.live.keys().next())
        else {
            return Ok(());
        };
        let transfer = self.live.get_mut(&id).expect("a busy transfer is live");
        let Range { start: offset, end } = transfer.wanted().expect("a busy transfer wants bytes");
        let of = Whole { lane, epoch, transfer: id, oldest_transfer, bytes: transfer.len() };
        let wanted = transfer.bytes(offset..end);
        let bytes =
            offset..offset + packet.put_cut(wanted, |bytes| Frame::Piece { of, offset, bytes })?;
        transfer.progress.sent = transfer.progress.sent.max(bytes.end);
        transfer.progress.on_resent(bytes.clone());
        if transfer.wanted().is_none() {
            self.busy.remove(&id);
        }
        packet.carries(lane, Part::Piece { transfer: id, bytes });
        Ok(())
    }

    /// Returns the value's version once all of it has arrived.
    pub(super) fn on_arrived(&mut self, id: u64, bytes: Range<u64>) -> Option<Version> {
        let transfer = self.live.get_mut(&id)?;
        transfer.progress.on_arrived(bytes);
        if transfer.wanted().is_none() {
            self.busy.remove(&id);
        }
        (transfer.progress.arrived == transfer.len()).then_some(transfer.version)
    }

    pub(super) fn on_lost(&mut self, id: u64, bytes: Range<u64>) {
        let Some(slot) = self.live.get(&id).map(|transfer| transfer.version.slot) else { return };
        if ![self.of_key(slot).next(), self.of_key(slot).next_back()].contains(&Some(id)) {
            self.end(id);
            return;
        }
        let transfer = self.live.get_mut(&id).expect("it was found above");
        transfer.progress.on_lost(bytes);
        if transfer.wanted().is_some() {
            self.busy.insert(id);
        }
    }

    /// Ends the transfers of this version and of older ones.
    #[inline]
    pub(super) fn end_through(&mut self, version: Version) {
        while !self.live.is_empty()
            && let Some(id) = { self.of_key(version.slot).next() }
            && self.live[&id].version.number <= version.number
        {
            self.end(id);
        }
    }

    #[inline]
    pub(super) fn end_all(&mut self) {
        if !self.live.is_empty() {
            *self = Self { begun: self.begun, ..Self::default() };
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    fn of_key(&self, slot: usize) -> impl DoubleEndedIterator<Item = u64> {
        self.by_key.range((slot, 0)..=(slot, u64::MAX)).map(|&(_, id)| id)
    }

    fn end(&mut self, id: u64) -> Version {
        let version = self.live.remove(&id).expect("only live transfers are ended").version;
        self.by_key.remove(&(version.slot, id));
        self.busy.remove(&id);
        version
    }
}
