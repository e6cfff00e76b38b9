//! Traffic on lanes that come and go, and the checks that its reader makes.
//!
//! Each event carries its number and a digest of its lane's state. So the reader can tell, with no
//! other link to the sender, that none was lost, repeated or reordered, and that each pin holds.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use freshwire::{Key, Lane, Message, Priority, PublisherLane, SendError};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;

use crate::role::{self, Fault};
use crate::stamp;

const OPEN_LANES: usize = 2;
const MOST_KEYS: usize = 8;
const PRIORITIES: [Priority; 4] =
    [Priority::Urgent, Priority::High, Priority::Normal, Priority::Bulk];

/// A lane of a channel or of a publisher.
pub(crate) trait Outlet {
    fn put(&mut self, key: &Key, value: Option<&[u8]>) -> Result<(), SendError>;
    fn event(&mut self, event: &[u8]) -> Result<(), SendError>;
    fn lossy(&mut self, unit: &[u8]) -> Result<(), SendError>;
    fn end(self) -> Result<(), SendError>;
}

macro_rules! outlet {
    ($lane:ty, $event:ident, $lossy:ident) => {
        impl Outlet for $lane {
            fn put(&mut self, key: &Key, value: Option<&[u8]>) -> Result<(), SendError> {
                match value {
                    Some(value) => self.set(key, value),
                    None => self.remove(key),
                }
            }

            fn event(&mut self, event: &[u8]) -> Result<(), SendError> {
                self.$event(event)
            }

            fn lossy(&mut self, unit: &[u8]) -> Result<(), SendError> {
                self.$lossy(unit)
            }

            fn end(self) -> Result<(), SendError> {
                self.close()
            }
        }
    };
}

outlet!(Lane, try_send, try_send_lossy);
outlet!(PublisherLane, send, send_lossy);

/// Whether something was sent. A full queue is no failure.
pub(crate) fn fitted(outcome: Result<(), SendError>) -> Result<bool, SendError> {
    match outcome {
        Err(SendError::Full) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Of the version of each key's value, in whatever order.
fn digest<'a>(versions: impl Iterator<Item = (&'a Key, &'a u64)>) -> u64 {
    versions.map(stamp::hash).fold(0, u64::wrapping_add)
}

/// The sending side. Keys and lane numbers are ever new, so what is kept for old ones shows.
pub(crate) struct Talker<L> {
    lanes: Vec<Spoken<L>>,
    opened: u32,
    pub(crate) events: u64,
}

struct Spoken<L> {
    lane: L,
    keys: VecDeque<(Key, u64)>,
    version: u64,
    events: u64,
}

impl<L: Outlet> Talker<L> {
    pub(crate) fn new() -> Self {
        Self { lanes: Vec::new(), opened: 0, events: 0 }
    }

    pub(crate) fn talk(
        &mut self,
        random: &mut Pcg64Mcg,
        mut open: impl FnMut(u32, Priority) -> Result<L>,
    ) -> Result<()> {
        while self.lanes.len() < OPEN_LANES {
            self.opened += 1;
            let lane = open(self.opened, *PRIORITIES.choose(random).unwrap())?;
            self.lanes.push(Spoken { lane, keys: VecDeque::new(), version: 0, events: 0 });
        }
        let index = random.random_range(0..OPEN_LANES);
        for _ in 0..random.random_range(1..12) {
            self.events += u64::from(self.lanes[index].say_something(random)?);
        }
        if random.random_ratio(1, 8) && self.lanes[index].send_event(true, random)? {
            self.events += 1;
            self.lanes.swap_remove(index).lane.end()?;
        }
        Ok(())
    }
}

impl<L: Outlet> Spoken<L> {
    /// True if it was an event.
    fn say_something(&mut self, random: &mut Pcg64Mcg) -> Result<bool> {
        self.version += 1;
        let version = self.version;
        match random.random_range(0..10) {
            0..3 => return self.send_event(false, random),
            3 => _ = fitted(self.lane.lossy(&stamp::write([version, self.events], 40)))?,
            4..8 if !self.keys.is_empty() => {
                self.set(random.random_range(0..self.keys.len()), random)?
            }
            _ if self.keys.len() == MOST_KEYS => {
                let (oldest, _) = self.keys.pop_front().unwrap();
                self.lane.put(&oldest, None)?;
            }
            _ => {
                let is_named = random.random();
                let key = if is_named { format!("key/{version}").into() } else { version.into() };
                self.keys.push_back((key, 0));
                self.set(self.keys.len() - 1, random)?;
            }
        }
        Ok(false)
    }

    fn set(&mut self, index: usize, random: &mut Pcg64Mcg) -> Result<()> {
        let (key, version) = &mut self.keys[index];
        *version = self.version;
        if !commits(Fault::BreakPin, random) {
            self.lane.put(key, Some(&stamp::write([*version], stamp::some_padding(random))))?;
        }
        Ok(())
    }

    fn send_event(&mut self, is_last: bool, random: &mut Pcg64Mcg) -> Result<bool> {
        let pinned = digest(self.keys.iter().map(|(key, version)| (key, version)));
        let event =
            stamp::write([self.events, pinned, is_last.into()], stamp::some_padding(random));
        if commits(Fault::RepeatEvent, random) {
            self.lane.event(&event)?;
        }
        let is_sent = commits(Fault::LoseEvent, random) || fitted(self.lane.event(&event))?;
        self.events += u64::from(is_sent);
        Ok(is_sent)
    }
}

fn commits(fault: Fault, random: &mut Pcg64Mcg) -> bool {
    role::has_fault(fault) && random.random_ratio(1, 10)
}

/// The receiving side.
pub(crate) struct Checker {
    lanes: HashMap<u32, Heard>,
    /// A subscriber, or the next peer of a redialling channel, starts in the middle.
    joined_late: bool,
    pub(crate) events: u64,
}

struct Heard {
    versions: HashMap<Key, u64>,
    next_event: Option<u64>,
    /// The lossy units since the last event.
    units: HashSet<u64>,
    may_close: bool,
}

impl Checker {
    pub(crate) fn new(joined_late: bool) -> Self {
        Self { lanes: HashMap::new(), joined_late, events: 0 }
    }

    pub(crate) fn check(&mut self, message: &Message) -> Result<()> {
        let Some(number) = message.lane() else { return Ok(()) };
        let lane = self.lanes.entry(number).or_insert_with(|| Heard {
            versions: HashMap::new(),
            next_event: (!self.joined_late).then_some(0),
            units: HashSet::new(),
            may_close: self.joined_late,
        });
        lane.check(message).with_context(|| format!("on lane {number}"))?;
        match message {
            Message::Event(_) => self.events += 1,
            Message::LaneClosed(_) => drop(self.lanes.remove(&number)),
            _ => {}
        }
        Ok(())
    }
}

impl Heard {
    fn check(&mut self, message: &Message) -> Result<()> {
        match message {
            Message::State(state) => {
                let [version] = stamp::read(state.data())?;
                let before = self.versions.insert(state.key().clone(), version);
                ensure!(before < Some(version), "{} went back from {before:?}", state.key());
                role::count("values");
            }
            Message::Removed(removed) => drop(self.versions.remove(removed.key())),
            Message::Event(event) => {
                let [number, pinned, is_last] = stamp::read(event.data())?;
                let due = self.next_event.replace(number + 1).unwrap_or(number);
                ensure!(number == due, "event {number} came where {due} was due");
                ensure!(pinned == digest(self.versions.iter()), "the pin of event {number} broke");
                self.units.clear();
                self.may_close = is_last == 1;
                role::count("events");
            }
            Message::Lossy(unit) => {
                let [serial, before_event] = stamp::read(unit.data())?;
                let due = *self.next_event.get_or_insert(before_event);
                ensure!(before_event == due, "a lossy unit came between the wrong events");
                ensure!(self.units.insert(serial), "a lossy unit came twice");
                role::count("lossy units");
            }
            Message::LaneClosed(_) => {
                ensure!(self.may_close, "it closed before its last event came");
                role::count("lanes");
            }
            other => bail!("nobody sent {other:?}"),
        }
        Ok(())
    }
}
