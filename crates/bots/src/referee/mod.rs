//! Knows what each bot has done, and judges what each is told.
//!
//! While the bots walk, a view is always a little behind, so only a difference that lasts is a
//! fault. Once they stand still, every view must become exactly right.

mod outages;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use freshwire_world::{Map, Position};
pub(crate) use outages::Cut;
use outages::Outages;

use crate::Verdict;
use crate::fault::{Fault, Kind};
use crate::stamp::Note;

/// The bots that get each other's events. They are neighbours in number, so on different tickets.
pub(crate) const TEAM_SIZE: usize = 8;

pub(crate) struct Referee {
    map: Arc<Map>,
    patience: Duration,
    bots: Vec<Bot>,
    rooms: Vec<Room>,
    /// Faults that an outage excuses, even one that is yet to be announced, and their times.
    doubts: Vec<(Fault, Duration)>,
    verdict: Verdict,
}

#[derive(Default)]
struct Room {
    occupants: HashSet<usize>,
}

struct Bot {
    room: usize,
    step: u32,
    serial: u64,
    last_sent: Duration,
    outages: Outages,
    /// The step at which it sees each other bot.
    view: HashMap<u32, u32>,
    /// The last serial that it got from each of its team.
    heard: [u64; TEAM_SIZE],
    /// What was wrong with its view at the last audit, and since when.
    suspicions: HashMap<Fault, Duration>,
}

impl Referee {
    pub(crate) fn new(map: Arc<Map>, patience: Duration) -> Self {
        let rooms = map.rooms().iter().map(|_| Room::default()).collect();
        Self {
            map,
            patience,
            bots: Vec::new(),
            rooms,
            doubts: Vec::new(),
            verdict: Verdict::default(),
        }
    }

    pub(crate) fn add_bot(&mut self, position: Position) {
        let room = self.room_at(position);
        self.rooms[room].occupants.insert(self.bots.len());
        self.bots.push(Bot {
            room,
            step: 0,
            serial: 0,
            last_sent: Duration::ZERO,
            outages: Outages::new(),
            view: HashMap::default(),
            heard: [0; TEAM_SIZE],
            suspicions: HashMap::default(),
        });
    }

    fn room_at(&self, position: Position) -> usize {
        self.map.room_at(position).expect("walkers stay on the map")
    }

    /// Returns the move's step, and how many others should see it.
    pub(crate) fn moved(&mut self, bot: usize, position: Position) -> (u32, usize) {
        let was_in = self.bots[bot].room;
        if !self.map.rooms()[was_in].contains(position) {
            let room = self.room_at(position);
            self.rooms[was_in].occupants.remove(&bot);
            self.rooms[room].occupants.insert(bot);
            self.bots[bot].room = room;
        }
        self.bots[bot].step += 1;
        let in_reach = self.rooms_in_reach(bot).map(|room| room.occupants.len()).sum::<usize>();
        (self.bots[bot].step, in_reach - 1)
    }

    fn rooms_in_reach(&self, bot: usize) -> impl Iterator<Item = &Room> {
        self.map.seen_from(self.bots[bot].room).map(|room| &self.rooms[room])
    }

    pub(crate) fn next_note(&self, bot: usize) -> Note {
        let Bot { serial, step, last_sent, .. } = self.bots[bot];
        Note { bot, serial: serial + 1, step, previous_sent: last_sent }
    }

    pub(crate) fn sent(&mut self, note: Note, now: Duration) {
        let bot = &mut self.bots[note.bot];
        (bot.serial, bot.last_sent) = (note.serial, now);
    }

    pub(crate) fn cut_off(&mut self, bot: usize, cut: Cut, now: Duration) {
        self.verdict.outages += u64::from(!self.is_away(bot));
        self.bots[bot].outages.begin(cut, now);
    }

    pub(crate) fn restored(&mut self, bot: usize, cut: Cut, may_have_lost: bool, now: Duration) {
        self.bots[bot].outages.end(cut, may_have_lost, now);
    }

    pub(crate) fn is_away(&self, bot: usize) -> bool {
        self.bots[bot].outages.is_away()
    }

    pub(crate) fn entered(&mut self, viewer: usize, other: u32, step: u32, now: Duration) {
        if self.bots[viewer].view.insert(other, step).is_some() {
            self.verdict.add(Fault { viewer, other: other as usize, kind: Kind::Muddled }, now);
        }
    }

    /// Returns whether the move is new to the viewer.
    #[inline]
    pub(crate) fn changed(&mut self, viewer: usize, other: u32, step: u32, now: Duration) -> bool {
        let fault = |kind| Fault { viewer, other: other as usize, kind };
        match self.bots[viewer].view.get_mut(&other).map(|seen| std::mem::replace(seen, step)) {
            Some(before) if before < step => return true,
            Some(before) if before == step => {} // as after its owner's next login
            Some(_) => self.doubts.push((fault(Kind::Backwards), now)),
            None => self.verdict.add(fault(Kind::Muddled), now),
        }
        false
    }

    pub(crate) fn left(&mut self, viewer: usize, other: u32, now: Duration) {
        if self.bots[viewer].view.remove(&other).is_none() {
            self.verdict.add(Fault { viewer, other: other as usize, kind: Kind::Muddled }, now);
        }
    }

    pub(crate) fn heard(&mut self, viewer: usize, note: Note, now: Duration) {
        let fault = |kind| Fault { viewer, other: note.bot, kind };
        let Bot { heard, view, .. } = &mut self.bots[viewer];
        let last = &mut heard[note.bot % TEAM_SIZE];
        self.verdict.events_received += 1;
        if note.serial <= *last {
            return self.verdict.add(fault(Kind::Repeated), now);
        }
        if let events @ 1.. = note.serial - std::mem::replace(last, note.serial) - 1 {
            self.doubts.push((fault(Kind::Lost { events }), note.previous_sent));
        }
        if view.get(&(note.bot as u32)).is_some_and(|&seen| seen != note.step) {
            self.doubts.push((fault(Kind::Unpinned), now));
        }
    }

    /// Compares a walking bot's view with the truth. It may be `lag` steps behind.
    pub(crate) fn audit(&mut self, viewer: usize, lag: u32, now: Duration) {
        let before = std::mem::take(&mut self.bots[viewer].suspicions);
        for fault in self.view_faults(viewer, lag) {
            let since = before.get(&fault).copied().unwrap_or(now);
            if now - since >= self.patience {
                self.verdict.add(fault, now);
            } else {
                self.bots[viewer].suspicions.insert(fault, since);
            }
        }
    }

    /// Leaves out the bots that are cut off.
    fn view_faults(&self, viewer: usize, lag: u32) -> Vec<Fault> {
        let Bot { room, view, .. } = &self.bots[viewer];
        let in_reach = self.rooms_in_reach(viewer).flat_map(|room| &room.occupants).copied();
        let unseen =
            in_reach.filter(|&other| other != viewer && !view.contains_key(&(other as u32)));
        let wrong = view.iter().filter_map(|(&other, &seen)| {
            let Bot { room: theirs, step, .. } = self.bots[other as usize];
            let is_behind = step.saturating_sub(seen) > lag;
            let kind = if self.map.sees(*room, theirs) {
                is_behind.then_some(Kind::Behind)?
            } else {
                Kind::Seen
            };
            Some((other as usize, kind))
        });
        let faults = unseen.map(|other| (other, Kind::Unseen)).chain(wrong);
        let faults = faults.filter(|&(other, _)| !self.is_away(viewer) && !self.is_away(other));
        faults.map(|(other, kind)| Fault { viewer, other, kind }).collect()
    }

    fn team_of(&self, bot: usize) -> Range<usize> {
        let first = bot - bot % TEAM_SIZE;
        first..self.bots.len().min(first + TEAM_SIZE)
    }

    /// The last events of its team that a bot has not got, and when they were sent.
    fn unheard(&self, viewer: usize) -> impl Iterator<Item = (Fault, Duration)> {
        self.team_of(viewer).filter(move |&other| other != viewer).filter_map(move |other| {
            let Bot { serial, last_sent, .. } = self.bots[other];
            let events = serial.saturating_sub(self.bots[viewer].heard[other % TEAM_SIZE]);
            (events > 0)
                .then_some((Fault { viewer, other, kind: Kind::Lost { events } }, last_sent))
        })
    }

    fn is_excused(&self, &(fault, time): &(Fault, Duration)) -> bool {
        [fault.viewer, fault.other]
            .iter()
            .any(|&bot| self.bots[bot].outages.excuses(time, self.patience))
    }

    /// What keeps bots that stand still from having all that they should.
    fn unsettled(&self) -> impl Iterator<Item = Fault> {
        (0..self.bots.len()).flat_map(|viewer| {
            let away =
                self.is_away(viewer).then_some(Fault { viewer, other: viewer, kind: Kind::Away });
            let unheard = self.unheard(viewer).filter(|doubt| !self.is_excused(doubt));
            away.into_iter()
                .chain(self.view_faults(viewer, 0))
                .chain(unheard.map(|(fault, _)| fault))
        })
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.unsettled().next().is_none()
    }

    /// The bots must have stood still for long enough.
    pub(crate) fn verdict(&self, now: Duration) -> Verdict {
        let mut verdict = self.verdict.clone();
        self.unsettled().for_each(|fault| verdict.add(fault, now));
        for &(fault, time) in self.doubts.iter().filter(|doubt| !self.is_excused(doubt)) {
            verdict.add(fault, time);
        }
        let unheard = (0..self.bots.len()).flat_map(|viewer| self.unheard(viewer));
        for doubt in self.doubts.iter().copied().chain(unheard) {
            if let (Kind::Lost { events }, true) = (doubt.0.kind, self.is_excused(&doubt)) {
                verdict.events_excused += events;
            }
        }
        verdict
    }
}
