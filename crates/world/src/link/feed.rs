//! The objects that one neighbour is shown, and which of them it has yet to get.
//!
//! A key of the channel for each object would cost a crowded hub most of its time. So the objects
//! sit in *pages*. When most of a page has changed it goes whole, under the page's key; otherwise
//! each changed object goes under its own. Either way a value that replaces another under the same
//! key covers the same objects, so the last value of each always arrives.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use foldhash::HashMap;

use super::entry;
use super::log::Log;
use crate::Object;
use crate::clock::Time;
use crate::object::Value;
use crate::wire::{Bytes, Entry, Record, Slot};

/// A page of 76-byte payloads then fits the smallest packet, however long its counters grow.
pub(super) const PAGE_SEATS: usize = 10;

/// An object as its holder shows it to others.
#[derive(Debug)]
pub(crate) struct Replica {
    pub(crate) object: Object,
    version: u64,
}

impl Replica {
    pub(crate) fn new(object: Object) -> Self {
        Self { object, version: 0 }
    }

    pub(crate) fn set(&mut self, value: Value) {
        self.object.value = value;
        self.version += 1;
    }

    fn fits_a_page(&self) -> bool {
        self.object.payload().len() <= Bytes::INLINE
    }
}

/// Objects are known here by a `key` of the holder's choosing.
#[derive(Default)]
pub(crate) struct Feed {
    pages: Vec<Page>,
    changed_pages: Vec<usize>,
    pub(crate) log: Log,
    slots: HashMap<usize, Slot>,
    /// The lowest is taken first, which keeps the pages full.
    free: BinaryHeap<Reverse<Slot>>,
    /// Slots whose own key holds a large value that is no longer needed.
    spent: Vec<Slot>,
    shown_bytes: usize,
}

#[derive(Default)]
struct Page {
    /// A bit for each seat, as are the next two.
    changed: u16,
    taken: u16,
    sent_large: u16,
    is_listed: bool,
    seats: [Seat; PAGE_SEATS],
}

#[derive(Clone, Copy, Default)]
struct Seat {
    key: usize,
    after: u64,
    logged_version: u64,
    shown_bytes: usize,
}

impl Feed {
    /// Shows an object, or tells of a change in its owner or terms.
    pub(crate) fn show(&mut self, key: usize, replica: &Replica) -> Slot {
        let next = self.slots.len() as Slot;
        let free = &mut self.free;
        let slot = *self.slots.entry(key).or_insert_with(|| free.pop().map_or(next, |free| free.0));
        if page_of(slot) == self.pages.len() {
            self.pages.push(Page::default());
        }
        let Replica { object: Object { about, value }, version } = replica;
        let (about, version) = (about.clone(), *version);
        self.log.push(&Record::Show { slot, about, version, value: value.clone() }, value.born);

        let page = &mut self.pages[page_of(slot)];
        let shown_bytes = value.payload.len();
        let seat = Seat { key, after: self.log.position(), logged_version: version, shown_bytes };
        self.shown_bytes += shown_bytes;
        self.shown_bytes -= mem::replace(&mut page.seats[seat_of(slot)], seat).shown_bytes;
        page.taken |= bit_of(slot);
        page.changed &= !bit_of(slot);
        slot
    }

    pub(crate) fn hide(&mut self, key: usize) {
        let Some(slot) = self.slots.remove(&key) else { return };
        self.log.push(&Record::Hide { slot }, Time::now());
        self.free.push(Reverse(slot));
        let page = &mut self.pages[page_of(slot)];
        self.shown_bytes -= mem::take(&mut page.seats[seat_of(slot)]).shown_bytes;
        if page.sent_large & bit_of(slot) != 0 {
            self.spent.push(slot);
        }
        for bits in [&mut page.changed, &mut page.taken, &mut page.sent_large] {
            *bits &= !bit_of(slot);
        }
    }

    pub(crate) fn slot_of(&self, key: usize) -> Option<Slot> {
        self.slots.get(&key).copied()
    }

    pub(crate) fn keys(&self) -> impl ExactSizeIterator<Item = usize> {
        self.slots.keys().copied()
    }

    /// The log's bytes beyond what one snapshot of the shown objects takes.
    pub(crate) fn backlog_bytes(&self) -> usize {
        self.log.waiting_bytes().saturating_sub(self.shown_bytes)
    }

    /// Notes that an object has a new value.
    #[inline]
    pub(crate) fn touch(&mut self, slot: Slot) {
        let page = &mut self.pages[page_of(slot)];
        page.changed |= bit_of(slot);
        if !mem::replace(&mut page.is_listed, true) {
            self.changed_pages.push(page_of(slot));
        }
    }

    /// Puts an object's value in the log, unless it is there already. Returns the bytes logged.
    pub(crate) fn pin(&mut self, slot: Slot, replica: &Replica) -> usize {
        let Replica { object: Object { value, .. }, version } = replica;
        let page = &mut self.pages[page_of(slot)];
        if mem::replace(&mut page.seats[seat_of(slot)].logged_version, *version) == *version {
            return 0;
        }
        page.changed &= !bit_of(slot);
        self.log.push(&Record::Pin { slot, version: *version, value: value.clone() }, value.born);
        value.payload.len()
    }

    /// Keeps an object's later values from overtaking what is in the log now.
    pub(crate) fn fence(&mut self, slot: Slot) {
        self.pages[page_of(slot)].seats[seat_of(slot)].after = self.log.position();
    }

    /// Has `write` set or remove keys of the channel, and returns how many objects had changed.
    pub(super) fn drain<'a, E>(
        &mut self,
        replica: impl Fn(usize) -> &'a Replica,
        scratch: &mut Vec<u8>,
        mut write: impl FnMut(u64, Option<&[u8]>) -> Result<(), E>,
    ) -> Result<u64, E> {
        self.spent.drain(..).try_for_each(|slot| write(own_key(slot), None))?;
        let (now, mut updates) = (Time::now(), 0);
        // The fullest come first, which gives packets of like size.
        self.changed_pages.sort_unstable();
        for number in self.changed_pages.drain(..) {
            let page = &mut self.pages[number];
            page.is_listed = false;
            let mut changed = mem::take(&mut page.changed);
            updates += u64::from(changed.count_ones());

            let slot_of = |seat: usize| (number * PAGE_SEATS + seat) as Slot;
            let encode = |seats: u16, out: &mut Vec<u8>| {
                out.clear();
                for seat in each_bit(seats) {
                    let Seat { key, after, .. } = page.seats[seat];
                    let Replica { object: Object { value, .. }, version } = replica(key);
                    let (slot, age_micros) = (slot_of(seat), now.micros_since(value.born));
                    entry::write(out, Entry { slot, after, version: *version, age_micros, value });
                }
            };
            let is_small = |seat: usize| replica(page.seats[seat].key).fits_a_page();

            if changed.count_ones() > 1 {
                let small = each_bit(page.taken).filter(|&seat| is_small(seat));
                let small = small.fold(0_u16, |bits, seat| bits | 1 << seat);
                let worth = (changed & small).count_ones();
                if worth > 1 && 2 * worth >= small.count_ones() {
                    encode(small, scratch);
                    write(page_key(number), Some(scratch))?;
                    changed &= !small;
                }
            }
            for seat in each_bit(changed) {
                encode(1 << seat, scratch);
                write(own_key(slot_of(seat)), Some(scratch))?;
                page.sent_large |= u16::from(!is_small(seat)) << seat;
            }
        }
        Ok(updates)
    }
}

fn page_of(slot: Slot) -> usize {
    slot as usize / PAGE_SEATS
}

fn seat_of(slot: Slot) -> usize {
    slot as usize % PAGE_SEATS
}

fn bit_of(slot: Slot) -> u16 {
    1 << seat_of(slot)
}

fn own_key(slot: Slot) -> u64 {
    2 * u64::from(slot)
}

fn page_key(page: usize) -> u64 {
    2 * page as u64 + 1
}

fn each_bit(mut bits: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
