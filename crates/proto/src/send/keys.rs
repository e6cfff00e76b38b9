//! A lane's state at the sender: each key's newest value, and the line in which keys wait.

use std::collections::VecDeque;
use std::time::Duration;

use super::packet::Version;
use crate::entry::{Entry, Op};
use crate::window::pinned_bytes;
use crate::{Key, KeyMap, Payload, Stamp};

/// How much state a lane, or a whole channel, holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub(super) keys: usize,
    pub(super) bytes: usize,
    /// Removed keys that the peer does not know to be removed yet.
    pub(super) removals: usize,
}

/// Slots are reused, and the lines hold their numbers, so the flags outlive any one key.
#[derive(Debug)]
struct Slot {
    value: Entry,
    /// The peer has, or the log holds, this version or a newer one.
    settled_version: u64,
    /// The time between the last two writes; `None` before the first.
    interval: Option<Duration>,
    in_line: bool,
    /// Whether it is in [`Keys::written`].
    is_listed: bool,
    /// Its share of [`Keys::changed_bytes`], or 0 if it is unchanged since the last pin.
    charge: usize,
}

impl Slot {
    fn is_settled(&self) -> bool {
        self.settled_version >= self.value.version
    }
}

#[derive(Debug, Default)]
pub(super) struct Keys {
    index: KeyMap<usize>,
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    /// All writes so far. A new key's versions start above it, and so above any earlier key's.
    pub(super) writes: u64,
    line: VecDeque<usize>,
    /// Keys that reached the front of the line with a value larger than a packet.
    large_line: VecDeque<usize>,
    repeats: VecDeque<Version>,
    changed: Vec<usize>,
    /// The slots that may be unsettled, so that a flush need not look at the rest.
    written: Vec<usize>,
    /// What the next event is charged for the state that it pins.
    pub(super) changed_bytes: usize,
    pub(super) usage: Usage,
}

impl Keys {
    /// The slot of a key that has a value, or whose removal is under way.
    #[inline]
    pub(super) fn find(&mut self, key: &Key) -> Option<usize> {
        self.index.get(key).copied()
    }

    #[inline]
    pub(super) fn value(&self, slot: usize) -> &Entry {
        &self.slots[slot].value
    }

    pub(super) fn version(&self, slot: usize) -> Version {
        Version { slot, number: self.slots[slot].value.version }
    }

    pub(super) fn interval(&self, slot: usize) -> Duration {
        self.slots[slot].interval.unwrap_or(Duration::MAX)
    }

    pub(super) fn is_settled(&self, version: Version) -> bool {
        self.slots[version.slot].settled_version >= version.number
    }

    /// Whether this is its key's newest version, and nothing but an acknowledgement is awaited.
    pub(super) fn is_in_doubt(&self, version: Version) -> bool {
        let slot = &self.slots[version.slot];
        slot.value.version == version.number && !slot.is_settled() && !slot.in_line
    }

    /// The newest version of each key that is neither acknowledged nor pinned.
    pub(super) fn unsettled_versions(&self) -> impl Iterator<Item = Version> {
        self.written.iter().map(|&slot| self.version(slot)).filter(|&it| !self.is_settled(it))
    }

    /// Strikes the settled keys off the list of written ones, and returns whether that was all.
    pub(super) fn forget_settled(&mut self) -> bool {
        self.written.retain(|&slot| {
            let slot = &mut self.slots[slot];
            slot.is_listed = !slot.is_settled();
            slot.is_listed
        });
        self.written.is_empty()
    }

    /// Gives a new key a slot, in which it counts as removed until it is written.
    pub(super) fn add(&mut self, key: &Key, stamp: Stamp) -> usize {
        let mut value = Entry::new(Op::Removal, key.clone(), stamp, Payload::EMPTY);
        value.version = self.writes;
        let mut new = Slot {
            value,
            settled_version: self.writes,
            interval: None,
            in_line: false,
            is_listed: false,
            charge: 0,
        };
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        match self.slots.get_mut(slot) {
            Some(old) => {
                (new.in_line, new.is_listed, new.charge) = (old.in_line, old.is_listed, old.charge);
                *old = new;
            }
            None => self.slots.push(new),
        }
        self.index.get_or_insert(key, slot);
        self.usage.removals += 1;
        slot
    }

    /// Writes a value or a removal, and returns whether it replaced one that was still waiting.
    #[inline]
    pub(super) fn write(&mut self, at: usize, op: Op, stamp: Stamp, payload: Payload) -> bool {
        let slot = &mut self.slots[at];
        let replaced = slot.in_line && !slot.is_settled();
        let (was_set, is_set) =
            (usize::from(slot.value.op == Op::State), usize::from(op == Op::State));
        self.usage.keys = self.usage.keys + is_set - was_set;
        self.usage.removals = self.usage.removals + was_set - is_set;
        self.usage.bytes = self.usage.bytes + payload.len() - slot.value.payload.len();

        if !slot.is_listed {
            slot.is_listed = true;
            self.written.push(at);
        }
        if slot.charge == 0 {
            self.changed.push(at);
        }
        let charge = pinned_bytes(&slot.value.key, payload.len());
        self.changed_bytes = self.changed_bytes + charge - slot.charge;
        slot.charge = charge;

        self.writes += 1;
        slot.value.version += 1;
        (slot.interval, slot.value.earlier_writes) = match slot.interval {
            None => (Some(Duration::MAX), Some(0)),
            Some(_) => (
                Some(stamp.born - slot.value.stamp.born),
                slot.value.earlier_writes.map(|count| count + 1),
            ),
        };
        (slot.value.op, slot.value.stamp, slot.value.payload) = (op, stamp, payload);
        if !slot.in_line {
            slot.in_line = true;
            self.line.push_back(at);
        }
        replaced
    }

    /// Says that the value just written stands for `count` more, which never came this far.
    pub(super) fn count_earlier_writes(&mut self, slot: usize, count: u64) {
        let value = &mut self.slots[slot].value;
        self.writes += count;
        value.version += count;
        value.earlier_writes = value.earlier_writes.map(|earlier| earlier + count);
    }

    /// Hands `log` every value that is not yet settled, those that have waited longest first.
    #[inline]
    pub(super) fn pin(&mut self, mut log: impl FnMut(Entry)) {
        if self.is_pinned() {
            return;
        }
        let mut changed = std::mem::take(&mut self.changed);
        while let Some(slot) = self.line.pop_front().or_else(|| self.large_line.pop_front()) {
            self.slots[slot].in_line = false;
            self.pin_one(slot, &mut log);
        }
        for slot in changed.drain(..) {
            self.slots[slot].charge = 0;
            self.pin_one(slot, &mut log);
        }
        (self.changed, self.changed_bytes) = (changed, 0);
        self.repeats.clear();
    }

    /// Whether [`Keys::pin`] has nothing to do.
    #[inline]
    pub(super) fn is_pinned(&self) -> bool {
        self.changed.is_empty() && self.line.is_empty()
    }

    /// Frees the values of a lane that has just been pinned for the last time.
    pub(super) fn drop_values(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.value.payload = Payload::EMPTY);
    }

    fn pin_one(&mut self, slot: usize, log: &mut impl FnMut(Entry)) {
        if !self.slots[slot].is_settled() {
            log(self.value(slot).clone());
            self.on_settled(self.version(slot));
        }
    }

    pub(super) fn on_settled(&mut self, version: Version) {
        if self.is_settled(version) {
            return;
        }
        let slot = &mut self.slots[version.slot];
        slot.settled_version = version.number;
        slot.value.earlier_writes = None;
        if slot.is_settled() && slot.value.op == Op::Removal {
            self.index.remove(&slot.value.key);
            self.vacant.push(version.slot);
            self.usage.removals -= 1;
        }
    }

    /// A lost value goes to the front of the line, if it is still the newest.
    pub(super) fn on_lost(&mut self, version: Version) {
        if self.is_in_doubt(version) {
            self.slots[version.slot].in_line = true;
            self.line.push_front(version.slot);
        }
    }

    pub(super) fn repeat(&mut self, version: Version) {
        self.repeats.push_back(version);
    }

    /// The key whose turn it is, among those whose values `fit` a packet.
    #[inline]
    pub(super) fn next_small(&mut self, fits: impl Fn(&Entry) -> bool) -> Option<usize> {
        loop {
            let slot = first_unsettled(&mut self.line, &mut self.slots)?;
            if fits(self.value(slot)) {
                return Some(slot);
            }
            self.large_line.extend(self.line.pop_front());
        }
    }

    pub(super) fn next_large(&mut self) -> Option<usize> {
        first_unsettled(&mut self.large_line, &mut self.slots)
    }

    pub(super) fn next_repeat(&mut self) -> Option<usize> {
        while !self.is_in_doubt(*self.repeats.front()?) {
            self.repeats.pop_front();
        }
        Some(self.repeats[0].slot)
    }

    /// Takes the key that one of the `next_*` calls gave out of its line.
    pub(super) fn on_sent(&mut self, slot: usize) {
        if !std::mem::take(&mut self.slots[slot].in_line) {
            self.repeats.pop_front();
        } else if self.line.front() == Some(&slot) {
            self.line.pop_front();
        } else {
            self.large_line.pop_front();
        }
    }
}

/// A key can be settled while it waits, when a copy that seemed lost is acknowledged.
#[inline]
fn first_unsettled(line: &mut VecDeque<usize>, slots: &mut [Slot]) -> Option<usize> {
    loop {
        let slot = *line.front()?;
        if !slots[slot].is_settled() {
            return Some(slot);
        }
        slots[slot].in_line = false;
        line.pop_front();
    }
}
