//! The sending half: takes messages within their budgets, and keeps them until a packet is filled.

mod credit;
mod flush;
mod keys;
mod lane;
mod log;
mod packet;
mod progress;
mod repeats;
mod schedule;
mod transfers;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;

use self::credit::Credit;
use self::keys::Usage;
use self::lane::{Lane, Wire};
pub(crate) use self::packet::{Carried, NoRoom, Packet};
pub(crate) use self::progress::Progress;
use self::repeats::Repeats;
use self::schedule::Schedule;
use crate::entry::{Entry, Op};
use crate::stream::Outgoing;
use crate::window::{Levels, Load, Window};
use crate::{Key, LaneError, LaneId, Limits, Occupancy, Payload, Priority, SendError, Stamp, Time};

/// About what an entry adds to its payload on the wire.
const TYPICAL_HEADER_BYTES: usize = 6;

/// A command in its lane's queue, by which it can be withdrawn.
#[derive(Clone, Copy, Debug)]
pub struct Queued {
    lane: LaneId,
    place: u64,
}

/// How far one open lane is ahead of its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneLoad {
    /// Its number.
    pub number: u32,
    /// Its priority.
    pub priority: Priority,
    /// How long its oldest event, command or lossy unit has waited.
    pub backlog: Duration,
}

#[derive(Debug)]
pub(crate) struct Sender {
    pub(crate) limits: Limits,
    pub(crate) streams: Outgoing,
    wire: Wire,
    lanes: HashMap<LaneId, Lane>,
    /// The newest opening of each number, until its close is acknowledged.
    numbers: HashMap<u32, LaneId>,
    open_lanes: usize,
    next_serial: u64,
    marks: u64,
    usage: Usage,
    credit: Credit,
    schedule: Schedule,
    repeats: Repeats,
    /// The lanes that a flush may still be waiting for.
    flushing: Vec<LaneId>,
    /// The lanes that have come to rest with memory to give back.
    untrimmed: BTreeSet<LaneId>,
    /// About how much was queued since the lanes last ran dry.
    pub(crate) fresh_bytes: usize,
    pub(crate) messages: u64,
    pub(crate) replaced_values: u64,
    pub(crate) repeated_bytes: u64,
}

impl Sender {
    /// `frame_bytes` is the room for frames that an empty packet is sure to have, most of the time.
    pub(crate) fn new(origin: Time, limits: Limits, frame_bytes: usize) -> Self {
        let lanes = [LaneId::DEFAULT, LaneId::NOTES].map(|id| (id, Lane::new(id, 0, origin)));
        Self {
            limits,
            streams: Outgoing::new(origin),
            wire: Wire {
                origin,
                whole_bytes: frame_bytes.saturating_sub(Entry::MOST_HEADER_BYTES),
            },
            lanes: lanes.into_iter().collect(),
            numbers: [(0, LaneId::DEFAULT)].into_iter().collect(),
            open_lanes: 1,
            marks: 0,
            next_serial: LaneId::FIRST_FREE_SERIAL,
            usage: Usage::default(),
            credit: Credit::default(),
            schedule: Schedule::default(),
            repeats: Repeats::new(),
            flushing: Vec::new(),
            untrimmed: BTreeSet::new(),
            fresh_bytes: 0,
            messages: 0,
            replaced_values: 0,
            repeated_bytes: 0,
        }
    }

    pub(crate) fn start_counters_at(&mut self, count: u64) {
        self.next_serial = self.next_serial.max(count / 4);
        self.lanes.values_mut().for_each(|lane| lane.keys.writes = count);
    }

    pub(crate) fn open_lane(
        &mut self,
        number: u32,
        priority: Priority,
    ) -> Result<LaneId, LaneError> {
        let earlier = self.numbers.get(&number).and_then(|id| Some((*id, self.lanes.get_mut(id)?)));
        match earlier {
            Some((id, Lane { is_closed: false, .. })) if id.priority() == priority => {
                return Ok(id);
            }
            Some((id, Lane { is_closed: false, .. })) => {
                return Err(LaneError::PriorityFixed { lane: number, priority: id.priority() });
            }
            _ => {}
        }
        let unread_closes = self.credit.used(Window::CLOSED_LANES).count;
        if self.open_lanes.saturating_add(unread_closes) >= self.limits.lanes {
            return Err(LaneError::TooMany { limit: self.limits.lanes });
        }
        let id = LaneId::new(self.next_serial, priority);
        let mut lane = Lane::new(id, number, self.wire.origin);
        if let Some((_, earlier)) = earlier {
            (earlier.successor, lane.is_held_back) = (Some(id), true);
        }
        let stamp = Stamp::lasting(self.wire.origin);
        let open = Entry::new(Op::Open, u64::from(number).into(), stamp, Payload::EMPTY);
        lane.push_barrier(open, Window::of(id), Load::default());
        self.schedule.wake(id, &mut lane);
        self.lanes.insert(id, lane);
        self.numbers.insert(number, id);
        self.open_lanes += 1;
        self.next_serial += 1;
        Ok(id)
    }

    pub(crate) fn close_lane(&mut self, id: LaneId, now: Time) -> Result<(), SendError> {
        let lane = open(&mut self.lanes, id)?;
        let load = self.credit.overdraw(Window::CLOSED_LANES, lane.keys.changed_bytes);
        let Usage { keys, bytes, removals } = lane.keys.usage;
        let close = Entry::new(Op::Close, 0.into(), Stamp::lasting(now), Payload::EMPTY);
        lane.push_barrier(close, Window::CLOSED_LANES, load);
        lane.is_closed = true;
        lane.keys.drop_values();
        self.schedule.wake(id, lane);
        self.usage.keys -= keys;
        self.usage.bytes -= bytes;
        self.usage.removals -= removals;
        self.open_lanes -= 1;
        Ok(())
    }

    #[inline]
    pub(crate) fn set(
        &mut self,
        id: LaneId,
        key: &Key,
        (data, stamp): (Payload, Stamp),
        replaced: u64,
    ) -> Result<(), SendError> {
        let lane = open(&mut self.lanes, id)?;
        let found = lane.keys.find(key);
        let old = found.map(|slot| lane.keys.value(slot)).filter(|old| old.op == Op::State);
        let keys = self.usage.keys + usize::from(old.is_none());
        let bytes = self.usage.bytes + data.len() - old.map_or(0, |old| old.payload.len());
        self.limits.check_state(keys, bytes)?;
        if found.is_none() {
            // Removals under way and the state of unread closed lanes get one more budget's worth.
            let closed_bytes = self.credit.used(Window::CLOSED_LANES).bytes;
            self.limits.check_state(self.usage.removals, closed_bytes)?;
            self.usage.removals += 1;
        }
        self.usage.removals -= usize::from(old.is_none());
        (self.usage.keys, self.usage.bytes) = (keys, bytes);

        let slot = found.unwrap_or_else(|| lane.keys.add(key, stamp));
        let wire_bytes = data.len() + TYPICAL_HEADER_BYTES;
        if lane.keys.write(slot, Op::State, stamp, data) {
            self.replaced_values += 1;
        } else {
            self.fresh_bytes += wire_bytes;
        }
        self.messages += 1;
        if replaced > 0 {
            self.messages += replaced;
            lane.keys.count_earlier_writes(slot, replaced);
            self.replaced_values += replaced;
        }
        self.schedule.wake(id, lane);
        Ok(())
    }

    pub(crate) fn remove(&mut self, id: LaneId, key: &Key, now: Time) -> Result<(), SendError> {
        let lane = open(&mut self.lanes, id)?;
        let found = lane.keys.find(key).filter(|&slot| lane.keys.value(slot).op == Op::State);
        let Some(slot) = found else { return Ok(()) };
        self.usage.keys -= 1;
        self.usage.removals += 1;
        self.usage.bytes -= lane.keys.value(slot).payload.len();
        // No piece of an older value may follow the removal, or it could bring the key back.
        lane.transfers.end_through(lane.keys.version(slot));
        let replaced = lane.keys.write(slot, Op::Removal, Stamp::lasting(now), Payload::EMPTY);
        self.messages += 1;
        self.replaced_values += u64::from(replaced);
        self.schedule.wake(id, lane);
        Ok(())
    }

    /// Queues an event, a command or a lossy unit. `payload` is called only if there is room.
    #[inline]
    pub(crate) fn push(
        &mut self,
        id: LaneId,
        (op, key, stamp): (Op, u64, Stamp),
        bytes: usize,
        payload: impl FnOnce() -> Payload,
    ) -> Result<Queued, SendError> {
        let (lane, window) = (open(&mut self.lanes, id)?, Window::of(id));
        let pinned_bytes = if op == Op::Lossy { 0 } else { lane.keys.changed_bytes };
        let load = self.credit.reserve(window, bytes + pinned_bytes, &self.limits)?;
        let entry = Entry::new(op, key.into(), stamp, payload());
        let place = match op {
            Op::Lossy => lane.log.push(entry),
            _ => lane.push_barrier(entry, window, load),
        };
        lane.last_queued = Some(stamp.born);
        self.schedule.wake(id, lane);
        self.messages += u64::from(id != LaneId::NOTES);
        self.fresh_bytes += bytes + TYPICAL_HEADER_BYTES;
        Ok(Queued { lane: id, place })
    }

    /// As [`Sender::push`], with a short cut for a small event that pins nothing.
    #[inline]
    pub(crate) fn push_event(
        &mut self,
        id: LaneId,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), SendError> {
        let (lane, window) = (open(&mut self.lanes, id)?, Window::of(id));
        if !lane.takes_directly(data.len()) {
            return self.push(id, (Op::Event, 0, stamp), data.len(), || data.into()).map(drop);
        }
        let load = self.credit.reserve(window, data.len(), &self.limits)?;
        lane.log.write_event(stamp.born, data, window, load);
        lane.last_queued = Some(stamp.born);
        self.schedule.wake(id, lane);
        self.messages += 1;
        self.fresh_bytes += data.len() + TYPICAL_HEADER_BYTES;
        Ok(())
    }

    pub(crate) fn mark(&mut self, now: Time) {
        self.marks += 1;
        let count = Key::from(self.open_lanes as u64);
        // In order, so that one seed always gives the same packets.
        let mut ids: Vec<_> = self.numbers.values().copied().collect();
        ids.sort_unstable_by_key(|id| id.serial());
        for id in ids {
            let Ok(lane) = open(&mut self.lanes, id) else { continue };
            let mark = Entry::new(Op::Mark, count.clone(), Stamp::lasting(now), Payload::EMPTY);
            lane.push_barrier(mark, Window::of(id), Load::default());
            self.schedule.wake(id, lane);
        }
    }

    pub(crate) fn withdraw(&mut self, command: Queued) -> bool {
        self.lanes.get_mut(&command.lane).is_some_and(|lane| lane.log.withdraw(command.place))
    }

    /// The peer reports by priority, so what waits there counts for each lane that has sent since.
    pub(crate) fn backlog(&self, id: LaneId, now: Time) -> Duration {
        let Some(lane) = self.lanes.get(&id) else { return Duration::ZERO };
        let level = self.credit.reported(Window::of(id));
        let born = self.wire.origin.plus_micros(level.oldest.micros_after(Time::ZERO));
        let unread = (level.load.count > 0 && lane.last_queued >= Some(born)).then_some(born);
        unread.into_iter().chain(lane.log.oldest()).min().map_or(Duration::ZERO, |born| now - born)
    }

    /// Whatever waits at the peer with this priority could be the lane's newest barriers.
    pub(crate) fn unread_barriers(&self, id: LaneId) -> Range<u64> {
        let windows = [Window::of(id), Window::CLOSED_LANES];
        let [waiting, closes] = windows.map(|it| self.credit.reported(it).load.count as u64);
        match self.lanes.get(&id).map(|lane| lane.log.unacknowledged_barriers()) {
            Some(barriers) if waiting == 0 => barriers,
            // A mark is a barrier too, but is not counted in a level.
            Some(barriers) => barriers.start.saturating_sub(waiting + self.marks)..barriers.end,
            None if closes > 0 => 0..u64::MAX,
            None => u64::MAX..u64::MAX,
        }
    }

    pub(crate) fn loads(&self, now: Time) -> Vec<LaneLoad> {
        let mut loads: Vec<_> = (self.numbers.iter())
            .filter(|(_, id)| !self.lanes[id].is_closed)
            .map(|(&number, &id)| LaneLoad {
                number,
                priority: id.priority(),
                backlog: self.backlog(id, now),
            })
            .collect();
        loads.sort_by_key(|load| load.number);
        loads
    }

    pub(crate) fn occupancies(&self) -> [Occupancy; 4] {
        Priority::ALL.map(|priority| {
            let Load { count, bytes } = self.credit.used(Window::of_priority(priority));
            self.limits.occupancy(count, bytes)
        })
    }

    pub(crate) fn on_report(&mut self, now: Time, sent: Time, levels: &Levels) {
        self.credit.on_report(now, sent, levels);
    }

    pub(crate) fn stalled_for(&self) -> Option<Duration> {
        self.credit.stalled_for()
    }

    /// Whether room came free after a refusal, since the last call.
    pub(crate) fn take_eased(&mut self) -> bool {
        std::mem::take(&mut self.credit.has_eased)
    }

    /// Drops a lane whose close is acknowledged, and lets its number's next opening start.
    fn forget(&mut self, id: LaneId) {
        let Some(lane) = self.lanes.remove(&id) else { return };
        match lane.successor.and_then(|next| Some((next, self.lanes.get_mut(&next)?))) {
            Some((next, successor)) => {
                successor.is_held_back = false;
                self.schedule.wake(next, successor);
            }
            None => _ = self.numbers.remove(&lane.number),
        }
    }
}

#[inline]
fn open(lanes: &mut HashMap<LaneId, Lane>, id: LaneId) -> Result<&mut Lane, SendError> {
    lanes.get_mut(&id).filter(|lane| !lane.is_closed).ok_or(SendError::LaneClosed)
}
