//! Which of the values that the reader holds have a lifetime, and when each runs out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use freshwire_proto::{Key, Stamp, Time};

use crate::Stale;

/// Reminders beyond twice the watched keys and this many are garbage worth collecting.
const SPARE_REMINDERS: usize = 64;

/// Every key whose last value had a lifetime.
///
/// A refresh only moves the key's expiry. Its reminder stays in the heap at the older time, and is
/// put right when it reaches the top, so a busy key costs a lookup and allocates nothing.
#[derive(Default)]
pub(crate) struct Freshness {
    lanes: HashMap<u32, HashMap<Key, Held>>,
    keys: usize,
    reminders: BinaryHeap<Reverse<(Time, u32, Key)>>,
}

#[derive(Clone, Copy)]
enum Held {
    /// The key's one valid reminder is at `reminder`, no later than the expiry.
    Fresh { stamp: Stamp, reminder: Time },
    /// The reader has been told.
    Stale,
}

impl Freshness {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.keys == 0
    }

    /// The reader is handed a value that has not expired.
    pub(crate) fn hold(&mut self, lane: u32, key: &Key, stamp: Stamp) {
        if stamp.expires == Time::NEVER {
            return self.forget(lane, key);
        }
        if let Some(Held::Fresh { stamp: held, reminder }) = self.get(lane, key)
            && *reminder <= stamp.expires
        {
            *held = stamp;
            return;
        }
        self.insert(lane, key, Held::Fresh { stamp, reminder: stamp.expires });
        self.reminders.push(Reverse((stamp.expires, lane, key.clone())));
        if self.reminders.len() > 2 * self.keys + SPARE_REMINDERS {
            self.rebuild_reminders();
        }
    }

    /// Marks a key stale, and returns the notice unless the reader has had one.
    pub(crate) fn expire(&mut self, lane: u32, key: Key, born: Time) -> Option<Stale> {
        match self.insert(lane, &key, Held::Stale) {
            Some(Held::Stale) => None,
            _ => Some(Stale { lane, key, born }),
        }
    }

    pub(crate) fn forget(&mut self, lane: u32, key: &Key) {
        if self.lanes.get_mut(&lane).and_then(|keys| keys.remove(key)).is_some() {
            self.keys -= 1;
        }
    }

    pub(crate) fn forget_lane(&mut self, lane: u32) {
        self.keys -= self.lanes.remove(&lane).map_or(0, |keys| keys.len());
    }

    /// When the next held value expires; [`Time::NEVER`] if none will.
    pub(crate) fn next_expiry(&mut self) -> Time {
        self.first().map_or(Time::NEVER, |stamp| stamp.expires)
    }

    /// Whether a held value has run out. No reminder is late, so mostly the first one tells.
    pub(crate) fn has_expired(&mut self, now: Time) -> bool {
        self.reminders.peek().is_some_and(|Reverse((at, ..))| *at <= now)
            && self.next_expiry() <= now
    }

    /// The notice for a held value that has expired by `now`.
    pub(crate) fn pop_expired(&mut self, now: Time) -> Option<Stale> {
        let stamp = self.first().filter(|stamp| stamp.expires <= now)?;
        let Reverse((_, lane, key)) = self.reminders.pop()?;
        self.expire(lane, key, stamp.born)
    }

    /// Brings the value that expires first to the top of the heap, and returns its stamp.
    fn first(&mut self) -> Option<Stamp> {
        loop {
            let Reverse((at, lane, key)) = self.reminders.peek()?;
            let postponed = match self.lanes.get_mut(lane).and_then(|keys| keys.get_mut(key)) {
                Some(Held::Fresh { stamp, reminder }) if reminder == at => {
                    if stamp.expires == *at {
                        return Some(*stamp);
                    }
                    *reminder = stamp.expires;
                    Some(stamp.expires)
                }
                _ => None,
            };
            let Reverse((_, lane, key)) = self.reminders.pop()?;
            self.reminders.extend(postponed.map(|at| Reverse((at, lane, key))));
        }
    }

    fn get(&mut self, lane: u32, key: &Key) -> Option<&mut Held> {
        self.lanes.get_mut(&lane)?.get_mut(key)
    }

    fn insert(&mut self, lane: u32, key: &Key, held: Held) -> Option<Held> {
        let before = self.lanes.entry(lane).or_default().insert(key.clone(), held);
        self.keys += usize::from(before.is_none());
        before
    }

    fn rebuild_reminders(&mut self) {
        self.reminders.clear();
        for (&lane, keys) in &self.lanes {
            self.reminders.extend(keys.iter().filter_map(|(key, held)| match held {
                Held::Fresh { reminder, .. } => Some(Reverse((*reminder, lane, key.clone()))),
                Held::Stale => None,
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn until(nanos: i64) -> Stamp {
        Stamp { born: Time::ZERO, expires: Time::from_nanos(nanos) }
    }

    #[test]
    fn the_newest_lifetime_counts_whether_longer_or_shorter() {
        let (mut freshness, key) = (Freshness::default(), Key::from(1));
        for expiry in [10, 30, 20, 5, 40] {
            freshness.hold(0, &key, until(expiry));
            assert_eq!(freshness.next_expiry(), Time::from_nanos(expiry));
        }
        assert!(freshness.pop_expired(Time::from_nanos(39)).is_none());
        assert!(freshness.pop_expired(Time::from_nanos(40)).is_some());
        assert!(freshness.pop_expired(Time::from_nanos(99)).is_none());
    }

    #[test]
    fn keys_that_come_and_go_leave_no_pile_of_reminders() {
        let mut freshness = Freshness::default();
        freshness.hold(0, &Key::from("stays"), until(7));
        for key in (0..10_000).map(Key::from) {
            freshness.hold(1, &key, until(1000));
            freshness.forget(1, &key);
        }
        assert!(freshness.reminders.len() <= 4 + SPARE_REMINDERS);
        assert_eq!(freshness.next_expiry(), Time::from_nanos(7));
    }
}
