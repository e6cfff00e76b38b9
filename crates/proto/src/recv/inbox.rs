//! The records that wait for the reader: a line for each priority, in which a value can be replaced.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::window::{Level, Levels, Load, Window};
use crate::{Kind, LaneId, Payload, Priority, Record, Stamp, Time, Turns};

/// A line that has run empty keeps this many places for reuse.
const SPARE_PLACES: usize = 16;

/// A record in line.
#[derive(Debug)]
struct Waiting {
    lane: LaneId,
    record: Record,
    /// What it counts for in its window, with the state that it pins. Values count for nothing.
    charge_bytes: usize,
}

#[derive(Debug)]
enum Item {
    Record(Waiting),
    /// A reopened lane starts here, and must not overtake its close at that place of another line.
    Fence(Priority, u64),
    /// A value that was removed before the reader saw it.
    Hole,
}

#[derive(Debug, Default)]
struct Line {
    /// With their places, which only grow.
    items: VecDeque<(u64, Item)>,
    last_place: u64,
    holes: usize,
}

impl Line {
    #[inline]
    fn push(&mut self, item: Item) -> u64 {
        self.last_place += 1;
        self.items.push_back((self.last_place, item));
        self.last_place
    }

    #[inline]
    fn get_mut(&mut self, place: u64) -> Option<&mut Item> {
        let guess = place.checked_sub(self.items.front()?.0)? as usize;
        let index = match self.items.get(guess) {
            Some(&(found, _)) if found == place => guess,
            _ => self.items.binary_search_by_key(&place, |&(place, _)| place).ok()?,
        };
        Some(&mut self.items[index].1)
    }
}

/// What waits in one window.
#[derive(Debug, Default)]
struct Tally {
    load: Load,
    births: VecDeque<Time>,
}

impl Tally {
    #[inline]
    fn add(&mut self, born: Time, bytes: usize) {
        self.load += Load::one(bytes);
        self.births.push_back(born);
    }

    #[inline]
    fn subtract(&mut self, bytes: usize) {
        self.load -= Load::one(bytes);
        self.births.pop_front();
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    lines: [Line; 4],
    turns: Turns,
    notes: VecDeque<Payload>,
    tallies: [Tally; Window::COUNT],
    /// Lossy units that wait for their lane's log, by window.
    pub(super) held: [Load; Window::COUNT],
    /// Where each lane number's unread close waits.
    closes: HashMap<u32, (Priority, u64)>,
    payload_bytes: usize,
    pub(super) has_new_record: bool,
    pub(super) has_new_note: bool,
}

impl Inbox {
    pub(super) fn weight(&self) -> usize {
        let items =
            self.lines.iter().map(|line| line.items.len()).sum::<usize>() + self.notes.len();
        self.payload_bytes + items * size_of::<Item>()
    }

    pub(super) fn trim(&mut self) {
        for line in self.lines.iter_mut().filter(|line| line.items.is_empty()) {
            line.items.shrink_to(SPARE_PLACES);
        }
        for tally in self.tallies.iter_mut().filter(|tally| tally.births.is_empty()) {
            tally.births.shrink_to(SPARE_PLACES);
        }
    }

    pub(super) fn levels(&self) -> Levels {
        std::array::from_fn(|window| Level {
            load: self.tallies[window].load + self.held[window],
            oldest: self.tallies[window].births.front().copied().unwrap_or_default(),
        })
    }

    #[inline]
    pub(super) fn load(&self, window: Window) -> Load {
        self.tallies[window.index()].load + self.held[window.index()]
    }

    /// Puts a record at the end of its line, and returns its place.
    #[inline]
    pub(super) fn push(&mut self, lane: LaneId, record: Record, charge_bytes: usize) -> u64 {
        if let Some(window) = window_of(lane, record.kind) {
            self.tallies[window.index()].add(record.stamp.born, charge_bytes);
        }
        self.payload_bytes += record.payload.len();
        self.has_new_record = true;
        let (number, kind) = (record.lane, record.kind);
        let item = Item::Record(Waiting { lane, record, charge_bytes });
        let place = self.lines[lane.priority() as usize].push(item);
        if kind == Kind::LaneClosed {
            self.closes.insert(number, (lane.priority(), place));
        }
        place
    }

    /// As [`Inbox::push`], but builds the record in its place.
    #[inline]
    pub(super) fn push_event(
        &mut self,
        (lane, number): (LaneId, u32),
        born: Time,
        data: &[u8],
        charge_bytes: usize,
    ) -> u64 {
        self.tallies[Window::of(lane).index()].add(born, charge_bytes);
        self.payload_bytes += data.len();
        self.has_new_record = true;
        let line = &mut self.lines[lane.priority() as usize];
        let (stamp, payload) = (Stamp::lasting(born), Payload::EMPTY);
        let (kind, priority) = (Kind::Event, lane.priority());
        let record =
            Record { kind, lane: number, priority, key: 0.into(), stamp, replaced: 0, payload };
        let place = line.push(Item::Record(Waiting { lane, record, charge_bytes }));
        if let Some((_, Item::Record(waiting))) = line.items.back_mut() {
            waiting.record.payload.assign(data);
        }
        place
    }

    pub(super) fn on_open(&mut self, lane: LaneId, number: u32) {
        if let Some((priority, place)) = self.closes.remove(&number)
            && priority != lane.priority()
        {
            self.lines[lane.priority() as usize].push(Item::Fence(priority, place));
        }
    }

    /// The record at `place`, unless the reader has taken it.
    #[inline]
    pub(super) fn get(&mut self, lane: LaneId, place: u64) -> Option<&Record> {
        match self.lines[lane.priority() as usize].get_mut(place)? {
            Item::Record(waiting) => Some(&waiting.record),
            _ => None,
        }
    }

    /// Replaces the waiting value at `place` with another, or with nothing.
    pub(super) fn replace(&mut self, lane: LaneId, place: u64, record: Option<Record>) {
        let line = &mut self.lines[lane.priority() as usize];
        let Some(item) = line.get_mut(place) else { return };
        let is_hole = record.is_none();
        self.payload_bytes += record.as_ref().map_or(0, |record| record.payload.len());
        let new = record.map(|record| Item::Record(Waiting { lane, record, charge_bytes: 0 }));
        if let Item::Record(old) = std::mem::replace(item, new.unwrap_or(Item::Hole)) {
            self.payload_bytes -= old.record.payload.len();
        }
        line.holes += usize::from(is_hole);
        if line.holes * 2 > line.items.len() {
            line.items.retain(|(_, item)| !matches!(item, Item::Hole));
            line.holes = 0;
        }
    }

    /// The next record, after `visit` has seen it with its place. A record is large, so it is
    /// worked on where it lies and moved only once.
    #[inline]
    pub(super) fn pop(&mut self, visit: impl FnOnce(u64, LaneId, &mut Record)) -> Option<Record> {
        let line = self.next_line()?;
        let line = &mut self.lines[line as usize];
        let Some(&mut (place, Item::Record(ref mut waiting))) = line.items.front_mut() else {
            unreachable!("the next line begins with a record")
        };
        let Waiting { lane, record, charge_bytes } = waiting;
        self.payload_bytes -= record.payload.len();
        if let Some(window) = window_of(*lane, record.kind) {
            self.tallies[window.index()].subtract(*charge_bytes);
        }
        if record.kind == Kind::LaneClosed
            && self.closes.get(&record.lane) == Some(&(lane.priority(), place))
        {
            self.closes.remove(&record.lane);
        }
        visit(place, *lane, record);
        match line.items.pop_front() {
            Some((_, Item::Record(waiting))) => Some(waiting.record),
            _ => None,
        }
    }

    /// A short cut for [`Inbox::pop`] when only one line waits, and an event is first in it.
    /// Returns its window, lane number and birth, and swaps its bytes into `payload`.
    #[inline]
    pub(super) fn pop_event(
        &mut self,
        payload: &mut Payload,
    ) -> Option<(Window, u32, Priority, Time)> {
        let mut waiting = self.lines.iter_mut().filter(|line| !line.items.is_empty());
        let (Some(line), None) = (waiting.next(), waiting.next()) else { return None };
        let (_, Item::Record(Waiting { lane, record, charge_bytes })) = line.items.front_mut()?
        else {
            return None;
        };
        if record.kind != Kind::Event {
            return None;
        }
        let (window, number, born) = (Window::of(*lane), record.lane, record.stamp.born);
        let priority = record.priority;
        self.payload_bytes -= record.payload.len();
        self.tallies[window.index()].subtract(*charge_bytes);
        std::mem::swap(payload, &mut record.payload);
        line.items.pop_front();
        Some((window, number, priority, born))
    }

    /// The line whose turn it is, cleared up to its first record.
    #[inline]
    fn next_line(&mut self) -> Option<Priority> {
        loop {
            let waiting = std::array::from_fn(|line| !self.lines[line].items.is_empty());
            let first = self.turns.pick(waiting)?;
            let priority = self.behind_fences(first);
            let line = &mut self.lines[priority as usize];
            match line.items.front()?.1 {
                Item::Record(_) => return Some(priority),
                Item::Fence(..) => {}
                Item::Hole => line.holes -= 1,
            }
            line.items.pop_front();
        }
    }

    pub(super) fn push_note(&mut self, born: Time, note: Payload) {
        self.tallies[Window::NOTES.index()].add(born, note.len());
        self.payload_bytes += note.len();
        self.notes.push_back(note);
        self.has_new_note = true;
    }

    pub(super) fn pop_note(&mut self) -> Option<Payload> {
        let note = self.notes.pop_front()?;
        self.tallies[Window::NOTES.index()].subtract(note.len());
        self.payload_bytes -= note.len();
        Some(note)
    }

    /// A line that is fenced lends its turn to the line that it waits for.
    #[inline]
    fn behind_fences(&self, mut priority: Priority) -> Priority {
        let front = |priority: Priority| self.lines[priority as usize].items.front();
        while let Some(&(_, Item::Fence(other, place))) = front(priority)
            && front(other).is_some_and(|&(first, _)| first <= place)
        {
            priority = other;
        }
        priority
    }
}

#[inline]
pub(super) fn window_of(lane: LaneId, kind: Kind) -> Option<Window> {
    match kind {
        Kind::State | Kind::Removal | Kind::Mark => None,
        Kind::LaneClosed => Some(Window::CLOSED_LANES),
        Kind::Event | Kind::Command | Kind::Lossy => Some(Window::of(lane)),
    }
}
