//! One lane at the sender: what it sends next, and what an acknowledgement or a loss means to it.

use std::ops::Range;

use super::credit::Credit;
use super::keys::Keys;
use super::log::{Log, Mark};
use super::packet::{NoRoom, Packet, Part, Version};
use super::transfers::Transfers;
use crate::entry::Entry;
use crate::window::{Load, Window};
use crate::{LaneId, Time};

/// A copy of this much of the log goes ahead of fresh values; a larger one waits for spare room.
const SMALL_REPEAT_BYTES: u64 = 256;

/// What a lane needs to know of its channel in order to send.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wire {
    /// The zero of the clock on the wire.
    pub(super) origin: Time,
    /// A floating value with a longer body goes in pieces.
    pub(super) whole_bytes: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    FreshLog,
    LostLog(Range<u64>),
    RepeatedLog(Range<u64>),
    Lossy,
    Value(usize),
    RepeatedValue(usize),
    Piece,
}

/// What a flush still waits for in one lane.
#[derive(Debug)]
struct Flush {
    log: Mark,
    values: Vec<Version>,
}

#[derive(Debug)]
pub(super) struct Lane {
    id: LaneId,
    pub(super) number: u32,
    pub(super) log: Log,
    pub(super) keys: Keys,
    pub(super) transfers: Transfers,
    flush: Option<Flush>,
    /// Rotates, so that small values, large values and lossy units share the lane.
    pub(super) turn: u8,
    /// The birth of its newest event, command or lossy unit.
    pub(super) last_queued: Option<Time>,
    pub(super) is_closed: bool,
    /// Whether it is in its priority's line.
    pub(super) is_scheduled: bool,
    /// Whether it is among the schedule's active lanes.
    pub(super) is_active: bool,
    /// An earlier opening of its number has not finished closing.
    pub(super) is_held_back: bool,
    /// The next opening of its number.
    pub(super) successor: Option<LaneId>,
}

impl Lane {
    pub(super) fn new(id: LaneId, number: u32, origin: Time) -> Self {
        Self {
            id,
            number,
            log: Log::new(id, origin),
            keys: Keys::default(),
            transfers: Transfers::default(),
            flush: None,
            turn: 0,
            last_queued: None,
            is_closed: false,
            is_scheduled: false,
            is_active: false,
            is_held_back: false,
            successor: None,
        }
    }

    /// Queues an entry that ends the epoch, behind every value that the peer may lack.
    /// Returns its place in the log.
    #[inline]
    pub(super) fn push_barrier(&mut self, entry: Entry, window: Window, load: Load) -> u64 {
        self.keys.pin(|value| _ = self.log.push(value));
        self.transfers.end_all();
        let place = self.log.push_barrier(entry, window, load);
        // The values that a flush waits for will now arrive through the log.
        if let Some(flush) = self.flush.as_mut().filter(|flush| !flush.values.is_empty()) {
            *flush = Flush { log: self.log.mark(), values: Vec::new() };
        }
        place
    }

    /// Whether [`Lane::push_barrier`] would do no more for an event of this size than log it.
    #[inline]
    pub(super) fn takes_directly(&self, bytes: usize) -> bool {
        self.keys.is_pinned()
            && self.transfers.is_empty()
            && self.flush.is_none()
            && self.log.takes_directly(bytes)
    }

    /// Stops being active if the peer has all that it ever queued, and returns whether it has.
    pub(super) fn try_rest(&mut self) -> bool {
        let is_delivered = self.keys.forget_settled() && self.log.has_passed(self.log.mark());
        if is_delivered && !self.is_scheduled {
            (self.is_active, self.flush) = (false, None);
        }
        !self.is_active
    }

    pub(super) fn begin_flush(&mut self) {
        let values = self.keys.unsettled_versions().collect();
        self.flush = Some(Flush { log: self.log.mark(), values });
    }

    pub(super) fn is_flushed(&mut self) -> bool {
        self.flush.take_if(|flush| {
            while flush.values.pop_if(|version| self.keys.is_settled(*version)).is_some() {}
            flush.values.is_empty() && self.log.has_passed(flush.log)
        });
        self.flush.is_none()
    }

    /// Whether it is closed, and the peer knows.
    pub(super) fn is_finished(&self) -> bool {
        self.is_closed && self.log.has_passed(self.log.mark())
    }

    /// The log comes first, since the receiver holds all else back behind a gap in it.
    pub(super) fn next_work(&mut self, now: Time, wire: Wire) -> Option<Work> {
        if let Some(lost) = self.log.progress.lost.first() {
            return Some(Work::LostLog(lost.clone()));
        }
        if self.log.has_fresh() {
            return Some(Work::FreshLog);
        }
        let repeat = self.log.progress.repeats.first().cloned();
        if repeat.as_ref().is_some_and(|bytes| bytes.end - bytes.start <= SMALL_REPEAT_BYTES) {
            return repeat.map(Work::RepeatedLog);
        }
        self.next_float(now, wire)
            .or(repeat.map(Work::RepeatedLog))
            .or_else(|| self.keys.next_repeat().map(Work::RepeatedValue))
    }

    fn next_float(&mut self, now: Time, wire: Wire) -> Option<Work> {
        let lossy = self.log.has_lossy().then_some(Work::Lossy);
        if !self.log.is_written() {
            return lossy;
        }
        while let Some(version) = self.transfers.take_expired(now) {
            self.keys.on_lost(version);
        }
        let value = self.keys.next_small(|value| value.body_bytes(now) <= wire.whole_bytes);
        let value = value.map(Work::Value);
        let has_piece = self.transfers.is_busy() || self.keys.next_large().is_some();
        let piece = has_piece.then_some(Work::Piece);
        match self.turn {
            0 => value.or(lossy).or(piece),
            1 => lossy.or(piece).or(value),
            _ => piece.or(value).or(lossy),
        }
    }

    pub(super) fn put(
        &mut self,
        work: Work,
        wire: Wire,
        packet: &mut Packet,
    ) -> Result<(), NoRoom> {
        match work {
            Work::FreshLog => self.log.put_fresh(packet),
            Work::LostLog(bytes) | Work::RepeatedLog(bytes) => self.log.put_again(bytes, packet),
            Work::Lossy => self.log.put_lossy(packet),
            Work::Value(slot) | Work::RepeatedValue(slot) => {
                packet.put_float(self.id, self.log.epoch(), self.keys.value(slot))?;
                packet.carries(self.id, Part::Value(self.keys.version(slot)));
                self.keys.on_sent(slot);
                Ok(())
            }
            Work::Piece => {
                if !self.transfers.is_busy()
                    && let Some(slot) = self.keys.next_large()
                {
                    let (version, value) = (self.keys.version(slot), self.keys.value(slot));
                    self.transfers.begin(packet.now, wire.origin, version, value);
                    self.keys.on_sent(slot);
                }
                self.transfers.put_piece(self.id, self.log.epoch(), packet)
            }
        }
    }

    pub(super) fn on_arrived(&mut self, part: Part, credit: &mut Credit) {
        let settled = match part {
            Part::Log(bytes) => {
                return self.log.on_arrived(bytes, |it| credit.release(it.window, it.load));
            }
            Part::Value(version) => Some(version),
            Part::Piece { transfer, bytes } => self.transfers.on_arrived(transfer, bytes),
            Part::Lossy { .. } => None,
        };
        if let Some(version) = settled {
            self.keys.on_settled(version);
            self.transfers.end_through(version);
        }
    }

    pub(super) fn on_lost(&mut self, part: Part) {
        match part {
            Part::Log(bytes) => self.log.progress.on_lost(bytes),
            Part::Value(version) => self.keys.on_lost(version),
            Part::Piece { transfer, bytes } => self.transfers.on_lost(transfer, bytes),
            Part::Lossy { .. } => {}
        }
    }

    /// Whether a copy of this part could still be of use.
    pub(super) fn is_in_doubt(&self, part: &Part) -> bool {
        match part {
            Part::Log(bytes) => bytes.end > self.log.progress.arrived,
            Part::Value(version) => self.keys.is_in_doubt(*version),
            Part::Piece { .. } | Part::Lossy { .. } => false,
        }
    }

    /// Asks for a copy of a part that is in doubt, and returns its size.
    pub(super) fn repeat(&mut self, part: &Part, now: Time) -> usize {
        match *part {
            Part::Log(ref bytes) => self.log.progress.repeat(bytes.clone()),
            Part::Value(version) => {
                self.keys.repeat(version);
                self.keys.value(version.slot).body_bytes(now)
            }
            Part::Piece { .. } | Part::Lossy { .. } => 0,
        }
    }
}
