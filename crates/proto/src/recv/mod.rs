//! The receiving half: turns frames into records for the reader.

mod held;
mod inbox;
mod lane;
mod reassembly;
mod tombstones;

use std::collections::hash_map::Entry as Slot;
use std::time::Duration;

use foldhash::HashMap;
use rangemap::RangeSet;

use self::lane::{Lane, Outputs};
use crate::entry::Entry;
use crate::frame::{END_OF_FLOATS, Whole};
use crate::window::{Levels, Window};
use crate::wire::{Malformed, Reader};
use crate::{LaneId, Limits, Payload, Priority, Record, Stamp, Time};

/// Reports that follow each other this closely cost a reader more time than its messages do.
const BRISK_INTERVAL: Duration = Duration::from_micros(200);
/// What a run of closed lanes' serials costs to keep, roughly.
const CLOSED_RUN_BYTES: usize = 32;

#[derive(Debug)]
pub(crate) struct Receiver {
    pub(crate) limits: Limits,
    lanes: HashMap<LaneId, Lane>,
    /// The serial numbers of closed lanes, whose late frames are ignored.
    closed: RangeSet<u64>,
    lane_bytes: usize,
    out: Outputs,
    /// The levels as the peer last heard them.
    reported: Levels,
    reported_at: Option<Time>,
    /// Whether that report came within [`BRISK_INTERVAL`] of the one before.
    is_brisk: bool,
    /// The reader has taken so much since then that the peer should hear of it.
    pub(crate) owes_report: bool,
}

impl Receiver {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            limits,
            lanes: HashMap::default(),
            closed: RangeSet::new(),
            lane_bytes: 0,
            out: Outputs::default(),
            reported: Levels::default(),
            reported_at: None,
            is_brisk: false,
            owes_report: false,
        }
    }

    /// Gives back the memory of empty queues.
    pub(crate) fn trim(&mut self) {
        self.out.inbox.trim();
    }

    pub(crate) fn begin_packet(&mut self, now: Time, number: u64) {
        self.out.message_bytes = self.limits.message_bytes;
        self.out.tombstones.on_packet(now, number);
    }

    /// Returns the packet number below which nothing may be accepted from now on, if it has risen.
    pub(crate) fn end_packet(&mut self) -> Result<Option<u64>, Malformed> {
        let mut floor = None;
        while let Some(tombstone) = self.out.tombstones.take_due(self.limits.keys) {
            floor = Some(tombstone.packet);
            self.with_lane(tombstone.lane, |lane, _| {
                lane.forget(&tombstone.key, tombstone.version);
                Ok(())
            })?;
        }
        let held = self.lane_bytes + self.out.inbox.weight() + self.closed.len() * CLOSED_RUN_BYTES;
        if held.max(self.out.state_bytes) > most_bytes(&self.limits) {
            return Err(Malformed("it sent far more than the limits allow"));
        }
        Ok(floor)
    }

    pub(crate) fn on_log(
        &mut self,
        id: LaneId,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Malformed> {
        self.with_lane(id, |lane, out| lane.on_log(offset, bytes, out))
    }

    pub(crate) fn on_piece(
        &mut self,
        of: Whole,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Malformed> {
        self.with_lane(of.lane, |lane, out| lane.on_piece(of, offset, bytes, out))
    }

    /// Reads the entries of a floats frame. Their times count from `base`.
    pub(crate) fn on_floats(
        &mut self,
        (id, epoch): (LaneId, u64),
        mut base: Time,
        reader: &mut Reader,
    ) -> Result<(), Malformed> {
        while !reader.is_empty() && !reader.skip_if(END_OF_FLOATS) {
            let entry = Entry::read(reader, &mut base)?;
            self.with_lane(id, |lane, out| lane.on_float(epoch, entry, out))?;
        }
        Ok(())
    }

    /// The next record, with its times taken from the peer's wire clock to ours by `convert`.
    #[inline]
    pub(crate) fn pop(&mut self, convert: impl FnOnce(Stamp) -> Stamp) -> Option<Record> {
        let mut drained = None;
        let record = self.out.inbox.pop(|place, id, record| {
            record.stamp = convert(record.stamp);
            drained = inbox::window_of(id, record.kind);
            if drained.is_none()
                && let Some(lane) = self.lanes.get_mut(&id)
            {
                lane.on_taken(place, record);
            }
        });
        if let Some(window) = drained {
            self.on_drained(window);
        }
        record
    }

    #[inline]
    pub(crate) fn pop_event(&mut self, payload: &mut Payload) -> Option<(u32, Priority, Time)> {
        let (window, lane, priority, born) = self.out.inbox.pop_event(payload)?;
        self.on_drained(window);
        Some((lane, priority, born))
    }

    pub(crate) fn take_note(&mut self) -> Option<Payload> {
        let note = self.out.inbox.pop_note()?;
        self.on_drained(Window::NOTES);
        Some(note)
    }

    /// The levels, for a packet that is about to go.
    pub(crate) fn report(&mut self, now: Time) -> &Levels {
        let previous = self.reported_at.replace(now);
        self.is_brisk = previous.is_some_and(|previous| now - previous < BRISK_INTERVAL);
        (self.reported, self.owes_report) = (self.out.inbox.levels(), false);
        &self.reported
    }

    /// Whether a record, and whether a note, has come in since the last call.
    pub(crate) fn take_news(&mut self) -> (bool, bool) {
        let inbox = &mut self.out.inbox;
        (std::mem::take(&mut inbox.has_new_record), std::mem::take(&mut inbox.has_new_note))
    }

    /// The peer is told when a quarter of what it last heard of has been taken. While reports
    /// are brisk, it is told when a quarter of the limit has been taken, or all.
    #[inline]
    fn on_drained(&mut self, window: Window) {
        let (now, then) = (self.out.inbox.load(window), self.reported[window.index()].load);
        let has_fallen = |now: usize, then: usize, limit: usize| {
            let whole = if self.is_brisk { limit } else { then };
            now < then && (now == 0 || then - now > whole / 4)
        };
        self.owes_report |= has_fallen(now.count, then.count, self.limits.events)
            || has_fallen(now.bytes, then.bytes, self.limits.event_bytes);
    }

    #[inline]
    fn with_lane(
        &mut self,
        id: LaneId,
        act: impl FnOnce(&mut Lane, &mut Outputs) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let (lane, before) = match self.lanes.entry(id) {
            Slot::Occupied(slot) => {
                let before = slot.get().weight();
                (slot.into_mut(), before)
            }
            Slot::Vacant(_) if self.closed.contains(&id.serial()) => return Ok(()),
            Slot::Vacant(slot) => (slot.insert(Lane::new(id)), 0),
        };
        act(lane, &mut self.out)?;
        self.lane_bytes -= before;
        if lane.is_closed {
            self.out.state_bytes -= lane.state_bytes();
            self.lanes.remove(&id);
            self.closed.insert(id.serial()..id.serial() + 1);
        } else {
            self.lane_bytes += lane.weight();
        }
        Ok(())
    }
}

/// More memory than a correct peer can make us hold: every window full, each with one oversized
/// message and all the state pinned, and the state a few more times over in held and partial values.
fn most_bytes(limits: &Limits) -> usize {
    const COPIES: u128 = 10;
    const BYTES_EACH: u128 = 512;
    const IN_FLIGHT_BYTES: u128 = 1 << 20;
    let Limits { message_bytes, keys, state_bytes, lanes, events, event_bytes } = *limits;
    let sum = |sizes: [usize; 3]| sizes.into_iter().map(|size| size as u128).sum::<u128>();
    let once =
        sum([message_bytes, state_bytes, event_bytes]) + sum([keys, lanes, events]) * BYTES_EACH;
    (COPIES * (once + IN_FLIGHT_BYTES)).try_into().unwrap_or(usize::MAX)
}
