//! Turns a channel's messages back into the changes that the neighbour's feed made, in an order
//! that keeps every pin.

use std::collections::{BTreeMap, VecDeque};
use std::hint::black_box;
use std::sync::Arc;

use freshwire::stream::Reader;
use freshwire::{Command, Message};
use thiserror::Error;

use super::feed::PAGE_SEATS;
use super::{LOG_LANE, PARCEL_LANE, VALUE_LANE, entry};
use crate::clock::Time;
use crate::map::RoomId;
use crate::name::Name;
use crate::object::{About, Value};
use crate::parcel::Parcel;
use crate::wire::{Entry, Record, Slot};
use crate::{Map, Object};

const MAX_SLOTS: usize = 500_000;
/// As much as the channel's state can hold, so no correct neighbour comes near it.
const MAX_HELD_BYTES: usize = 256 << 20;
/// Decoded, the smallest records and values take a hundred times their size. A feed's batches and
/// pages hold fewer than this.
const MAX_ITEMS_PER_MESSAGE: usize = 8192;
/// For a record from below that holds no payload. The largest is a relay's report.
const MAX_REQUEST_BYTES: usize = 128 << 10;

/// One thing that the neighbour has said or done.
#[derive(Debug)]
pub(crate) enum Incoming {
    /// The object is new in this slot, or has a new owner or terms.
    Shown {
        slot: Slot,
        object: Object,
    },
    Changed {
        slot: Slot,
        object: Object,
        is_pin: bool,
    },
    Hidden {
        slot: Slot,
        about: Arc<About>,
    },
    Command {
        from: Option<Name>,
        to: Option<Name>,
        command: Box<Command>,
    },
    /// Any other record, with the time at which it was made.
    Record(Box<Record>, Time),
    Parcel(Box<Parcel>),
    Stream(Reader),
    Unreachable,
    Reachable,
}

/// The neighbour has broken the protocol.
#[derive(Debug, Error)]
#[error(
    "the peer broke the world's protocol ({0}); check that both sides run Freshwire unmodified"
)]
pub(crate) struct Violation(pub(crate) &'static str);

const UNDECODABLE: Violation = Violation("a message cannot be decoded");
const CROWDED: Violation = Violation("a message has too many parts");

#[inline]
pub(crate) fn check_room(map: &Map, room: RoomId) -> Result<(), Violation> {
    if usize::from(room) < map.rooms().len() { Ok(()) } else { Err(Violation::OFF_THE_MAP) }
}

impl Violation {
    pub(crate) const OFF_THE_MAP: Self = Self("a room is not on the map");
    pub(crate) const BROKEN_MAP: Self = Self("the map is broken");
    pub(crate) const OUT_OF_PLACE: Self = Self("a record is out of place");
}

impl From<postcard::Error> for Violation {
    fn from(_: postcard::Error) -> Self {
        UNDECODABLE
    }
}

#[derive(Default)]
pub(crate) struct Intake {
    ready: VecDeque<Incoming>,
    /// The records so far.
    position: u64,
    slots: Vec<Option<Known>>,
    /// The newest value of each slot that has overtaken the log.
    held: BTreeMap<Slot, Entry<Value>>,
    held_bytes: usize,
    /// Only a link from below has one.
    max_held: Option<usize>,
    calling: Option<(Option<Name>, Option<Name>)>,
}

struct Known {
    about: Arc<About>,
    /// The position of its `Show`. Values from before that belong to the slot's earlier object.
    since: u64,
    version: u64,
}

impl Intake {
    #[inline]
    pub(crate) fn next(&mut self) -> Option<Incoming> {
        self.ready.pop_front()
    }

    /// Takes the next thing, if it is a new value that `accept` accepts.
    #[inline(always)]
    pub(crate) fn next_change(
        &mut self,
        accept: impl FnOnce(Slot, &Object) -> bool,
    ) -> Option<Object> {
        let Incoming::Changed { slot, object, .. } = self.ready.front()? else { return None };
        match accept(*slot, object).then(|| self.ready.pop_front())?? {
            Incoming::Changed { object, .. } => Some(object),
            _ => None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ready.is_empty()
    }

    /// Bounds the values that may wait for the log, each of which costs time with every batch.
    pub(crate) fn limit_held(&mut self, values: usize) {
        self.max_held = Some(values);
    }

    /// Takes in a message of the channel, and returns its size.
    pub(crate) fn take(&mut self, message: Message) -> Result<usize, Violation> {
        match message {
            Message::State(state) if state.lane() == VALUE_LANE => {
                self.take_values(state.data(), Time::now() - state.age())?;
                return Ok(state.data().len());
            }
            Message::Event(batch) if batch.lane() == LOG_LANE => {
                self.take_batch(batch.data(), Time::now() - batch.age())?;
                return Ok(batch.data().len());
            }
            Message::Event(parcel) if parcel.lane() == PARCEL_LANE => {
                self.ready.push_back(Incoming::Parcel(postcard::from_bytes(parcel.data())?));
                return Ok(parcel.data().len());
            }
            Message::Stream(reader) => self.ready.push_back(Incoming::Stream(reader)),
            Message::Command(command) => {
                let (from, to) = self.calling.take().ok_or(Violation("a command has no caller"))?;
                self.ready.push_back(Incoming::Command { from, to, command: Box::new(command) });
            }
            Message::Unreachable => self.ready.push_back(Incoming::Unreachable),
            Message::Reachable => self.ready.push_back(Incoming::Reachable),
            _ => {}
        }
        Ok(0)
    }

    fn take_values(&mut self, mut bytes: &[u8], sent: Time) -> Result<(), Violation> {
        if self.ready.is_empty() {
            self.ready.clear(); // back to the ring's start, which is still in the cache
        }
        self.warm_page(bytes);
        for _ in 0..MAX_ITEMS_PER_MESSAGE {
            if bytes.is_empty() {
                break;
            }
            let entry = entry::read(&mut bytes, sent).ok_or(UNDECODABLE)?;
            if entry.after <= self.position {
                self.apply(entry, false);
            } else {
                self.hold(entry)?;
            }
        }
        if bytes.is_empty() { Ok(()) } else { Err(CROWDED) }
    }

    /// Reads what a page's entries will need all at once, so that the cache misses overlap.
    fn warm_page(&self, mut bytes: &[u8]) {
        if bytes.len() > entry::SMALL_BYTES
            && let Some(first) = entry::take_number(&mut bytes)
        {
            let seats = self.slots.iter().skip(first as usize).take(PAGE_SEATS).flatten();
            black_box(seats.map(|known| Arc::strong_count(&known.about)).sum::<usize>());
        }
    }

    #[inline]
    fn apply(&mut self, Entry { slot, after, version, value, .. }: Entry<Value>, is_pin: bool) {
        let Some(Some(known)) = self.slots.get_mut(slot as usize) else { return };
        if after >= known.since && version > known.version {
            known.version = version;
            let object = Object { about: known.about.clone(), value };
            self.ready.push_back(Incoming::Changed { slot, object, is_pin });
        }
    }

    /// An older held value can go: the record that the newer one follows has pinned it or a later.
    fn hold(&mut self, entry: Entry<Value>) -> Result<(), Violation> {
        let order = |entry: &Entry<Value>| (entry.after, entry.version);
        if self.held.get(&entry.slot).is_some_and(|held| order(held) >= order(&entry)) {
            return Ok(());
        }
        self.held_bytes += footprint(&entry);
        self.held_bytes -= self.held.insert(entry.slot, entry).as_ref().map_or(0, footprint);
        if self.held_bytes > MAX_HELD_BYTES
            || self.max_held.is_some_and(|max| self.held.len() > max)
        {
            return Err(Violation("too many values wait for records that do not come"));
        }
        Ok(())
    }

    fn take_batch(&mut self, mut bytes: &[u8], begun: Time) -> Result<(), Violation> {
        let (now, last) = (Time::now(), self.position + MAX_ITEMS_PER_MESSAGE as u64);
        while !bytes.is_empty() {
            let (offset, record): (i64, &[u8]);
            ((offset, record), bytes) = postcard::take_from_bytes(bytes)?;
            self.position += 1;
            if self.position > last {
                return Err(CROWDED);
            }
            if record.first().is_none_or(|&kind| kind < Record::FIRST_OPTIONAL) {
                self.check_size(record)?;
                let born = begun.plus_micros(offset).min(now);
                self.take_record(postcard::from_bytes(record)?, born)?;
            }
        }
        let due = self.held.iter().filter(|(_, entry)| entry.after <= self.position);
        for slot in due.map(|(&slot, _)| slot).collect::<Vec<_>>() {
            let entry = self.held.remove(&slot).expect("it was just listed");
            self.held_bytes -= footprint(&entry);
            self.apply(entry, false);
        }
        Ok(())
    }

    fn check_size(&self, record: &[u8]) -> Result<(), Violation> {
        let is_limited = || self.max_held.is_some() && !Record::WITH_PAYLOAD.contains(&record[0]);
        match record.len() > MAX_REQUEST_BYTES && is_limited() {
            true => Err(Violation("a request is too large")),
            false => Ok(()),
        }
    }

    fn take_record(&mut self, record: Record, born: Time) -> Result<(), Violation> {
        match record {
            Record::Show { slot, about, version, value } => {
                if slot as usize == self.slots.len() && self.slots.len() < MAX_SLOTS {
                    self.slots.push(None);
                }
                let known =
                    self.slots.get_mut(slot as usize).ok_or(Violation("a slot is skipped"))?;
                if known.as_ref().is_some_and(|known| known.about.id != about.id) {
                    return Err(Violation("a slot is used twice"));
                }
                *known = Some(Known { about: about.clone(), since: self.position, version });
                let object = Object { about, value: Value { born, ..value } };
                self.ready.push_back(Incoming::Shown { slot, object });
            }
            Record::Pin { slot, version, value } => {
                let (after, value) = (self.position, Value { born, ..value });
                self.apply(Entry { slot, after, version, age_micros: 0, value }, true);
            }
            Record::Hide { slot } => {
                let known = self.slots.get_mut(slot as usize).and_then(Option::take);
                let about = known.ok_or(Violation("an empty slot is hidden"))?.about;
                self.ready.push_back(Incoming::Hidden { slot, about });
            }
            Record::Calling { from, to } => self.calling = Some((from, to)),
            Record::Called => self.calling = None,
            Record::Event(mut event) => {
                event.born = born;
                self.ready.push_back(Incoming::Record(Box::new(Record::Event(event)), born));
            }
            record => self.ready.push_back(Incoming::Record(Box::new(record), born)),
        }
        Ok(())
    }
}

fn footprint(entry: &Entry<Value>) -> usize {
    size_of_val(entry) + entry.value.payload.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_values_than_the_limit_wait_for_the_log() {
        let born = Time::default();
        let value = Value { room: 0, position: [0.0; 3], payload: Default::default(), born };
        let mut intake = Intake::default();
        intake.limit_held(2);
        let mut park = |slot, version| {
            let mut bytes = Vec::new();
            entry::write(
                &mut bytes,
                Entry { slot, after: 1, version, age_micros: 0, value: &value },
            );
            intake.take_values(&bytes, born).is_ok()
        };
        assert!(park(0, 1) && park(1, 1));
        assert!(park(1, 2), "a newer value takes the older one's place");
        assert!(!park(2, 1));
    }
}
