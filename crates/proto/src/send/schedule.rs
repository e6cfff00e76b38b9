//! Fills packets from the lanes, by priority and in turn, and tells the lanes what became of them.

use std::collections::VecDeque;
use std::time::Duration;

use super::Sender;
use super::lane::{Lane, Work};
use super::packet::{Carried, NoRoom, Packet, Part};
use crate::transit::{Fate, RepeatAdvice};
use crate::window::{Load, Window};
use crate::{LaneId, Priority, Time, Turns};

/// A lane's turn ends once it has sent this much. The sliver at a packet's end does not use it up.
const TURN_BYTES: usize = 512;
/// How long after its last packet a priority still counts as active.
const ACTIVE_FOR: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
struct Line {
    lanes: VecDeque<LaneId>,
    /// What the first lane has sent in this turn.
    served_bytes: usize,
    active_until: Option<Time>,
    /// Whether the frame streams' place is among `lanes`.
    has_streams: bool,
}

/// The lanes that may have something to send.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    lines: [Line; 4],
    turns: Turns,
    /// Those that may also have something unacknowledged. No other lane costs time.
    pub(super) active: Vec<LaneId>,
}

impl Schedule {
    #[inline]
    pub(super) fn wake(&mut self, id: LaneId, lane: &mut Lane) {
        if lane.is_scheduled {
            return;
        }
        if !std::mem::replace(&mut lane.is_active, true) {
            self.active.push(id);
        }
        if !lane.is_held_back {
            lane.is_scheduled = true;
            self.lines[id.priority() as usize].lanes.push_back(id);
        }
    }
}

impl Sender {
    /// Whether there may be something to send. [`Sender::has_work`] knows for sure.
    #[inline]
    pub(crate) fn may_have_work(&self) -> bool {
        self.schedule.lines.iter().any(|line| !line.lanes.is_empty())
            || self.streams.may_have_work()
    }

    pub(crate) fn has_work(&mut self, now: Time) -> bool {
        self.release_repeats(now);
        let has_work = Priority::ALL.into_iter().any(|priority| self.is_waiting(priority, now));
        if !has_work {
            self.fresh_bytes = 0;
        }
        has_work
    }

    pub(crate) fn next_repeat(&self) -> Time {
        self.repeats.next_due()
    }

    /// Whether a queue built up for a lower priority would delay a higher one.
    pub(crate) fn has_urgent_beside_lower(&self, now: Time) -> bool {
        let is_active = |line: &Line| line.active_until.is_some_and(|until| now < until);
        let [urgent, lower @ ..] = &self.schedule.lines;
        is_active(urgent) && lower.iter().any(is_active)
    }

    pub(crate) fn fill(&mut self, packet: &mut Packet, advice: RepeatAdvice, rtt: Duration) {
        (self.repeats.advice, self.repeats.rtt) = (advice, rtt);
        let waiting = Priority::ALL.map(|priority| self.is_waiting(priority, packet.now));
        let Some(first) = self.schedule.turns.pick(waiting) else { return };
        let (room, repeated) = (packet.room(), self.repeated_bytes);
        let rest = Priority::ALL.into_iter().filter(|&it| it != first && waiting[it as usize]);
        _ = [first].into_iter().chain(rest).try_for_each(|priority| self.serve(priority, packet));
        let fresh =
            (room - packet.room()).saturating_sub((self.repeated_bytes - repeated) as usize);
        if fresh > 0 {
            self.repeats.earn(fresh);
        }
    }

    pub(crate) fn on_fate(&mut self, fate: Fate, id: LaneId, part: Part) {
        if let Part::Lossy { bytes } = part {
            if fate != Fate::Late {
                self.credit.release(Window::of(id), Load::one(bytes));
            }
            return;
        }
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        if fate == Fate::Lost {
            lane.on_lost(part);
            return self.schedule.wake(id, lane);
        }
        let removals = lane.keys.usage.removals;
        lane.on_arrived(part, &mut self.credit);
        self.usage.removals -= removals - lane.keys.usage.removals;
        if lane.is_finished() {
            self.forget(id);
        }
    }

    /// Drops idle lanes from the front of a priority's line, and returns whether a busy one is left.
    fn is_waiting(&mut self, priority: Priority, now: Time) -> bool {
        let line = &mut self.schedule.lines[priority as usize];
        if !line.has_streams && self.streams.busy_streams(priority) > 0 {
            line.has_streams = true;
            line.lanes.push_back(LaneId::of_streams(priority));
        }
        while let Some(id) = line.lanes.front() {
            if *id == LaneId::of_streams(priority) {
                if self.streams.has_work(priority) {
                    return true;
                }
                line.has_streams = false;
            } else if let Some(lane) = self.lanes.get_mut(id) {
                if lane.next_work(now, self.wire).is_some() {
                    return true;
                }
                lane.is_scheduled = false;
            }
            line.lanes.pop_front();
            line.served_bytes = 0;
        }
        false
    }

    fn serve(&mut self, priority: Priority, packet: &mut Packet) -> Result<(), NoRoom> {
        self.schedule.lines[priority as usize].active_until = Some(packet.now + ACTIVE_FOR);
        while self.is_waiting(priority, packet.now) {
            let room = packet.room();
            let id = self.schedule.lines[priority as usize].lanes[0];
            let (result, turn_bytes) = if id == LaneId::of_streams(priority) {
                // The streams take their turns together: about a packet for each.
                let others = self.streams.busy_streams(priority) - 1;
                (self.streams.fill(priority, packet), TURN_BYTES + others * self.wire.whole_bytes)
            } else {
                let result = self.serve_lane(id, packet);
                self.streams.count_lane_bytes(priority, room - packet.room());
                (result, TURN_BYTES)
            };
            let line = &mut self.schedule.lines[priority as usize];
            line.served_bytes += room - packet.room();
            if line.served_bytes >= turn_bytes {
                line.served_bytes = 0;
                line.lanes.rotate_left(1);
                self.lanes.entry(id).and_modify(|lane| lane.turn = (lane.turn + 1) % 3);
            }
            result?;
        }
        Ok(())
    }

    fn serve_lane(&mut self, id: LaneId, packet: &mut Packet) -> Result<(), NoRoom> {
        let lane = self.lanes.get_mut(&id).expect("a waiting lane exists");
        while let Some(work) = lane.next_work(packet.now, self.wire) {
            let room = packet.room();
            let is_repeat = matches!(work, Work::RepeatedLog(_) | Work::RepeatedValue(_));
            lane.put(work, self.wire, packet)?;
            if is_repeat {
                self.repeated_bytes += (room - packet.room()) as u64;
            } else if self.repeats.are_advised() {
                let interval = match packet.cargo.last() {
                    Some(Carried::Part(_, part @ Part::Log(_))) => Some((part, Duration::MAX)),
                    Some(Carried::Part(_, part @ Part::Value(version))) => {
                        Some((part, lane.keys.interval(version.slot)))
                    }
                    _ => None,
                };
                if let Some((part, interval)) = interval {
                    self.repeats.plan(packet.now, id, part.clone(), interval);
                }
            }
        }
        Ok(())
    }

    fn release_repeats(&mut self, now: Time) {
        while let Some(repeat) = self.repeats.take_due(now, |repeat| {
            self.lanes.get(&repeat.lane).is_some_and(|lane| lane.is_in_doubt(&repeat.part))
        }) {
            let lane = self.lanes.get_mut(&repeat.lane).expect("it was found above");
            let bytes = lane.repeat(&repeat.part, now);
            self.schedule.wake(repeat.lane, lane);
            self.repeats.spend(now, repeat, bytes);
        }
    }
}
