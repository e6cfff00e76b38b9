//! The changes that the driver has yet to pass on to the network's subscribers.
//!
//! Changes are numbered for the publisher's whole life, so that a joiner can tell which of them
//! its snapshot holds already.

use std::collections::BTreeMap;

use foldhash::HashMap;
use freshwire_proto::{Key, Time};

use super::SubscriberId;
use super::change::{Action, Change};
use super::subscriber::Subscriber;

/// Beyond either, the application writes faster than the driver relays, and has to help.
const MAX_CHANGES: usize = 4096;
const MAX_BYTES: usize = 32 << 20;

/// Consecutive changes.
#[derive(Default)]
pub(super) struct Batch {
    /// The number of the first.
    first: u64,
    changes: Vec<Change>,
    /// What is for one subscriber alone, so that the others need not look at it. Each has the index
    /// of the change that it precedes, and no number.
    letters: BTreeMap<SubscriberId, Vec<(usize, Change)>>,
}

impl Batch {
    /// The number of the change that follows it.
    pub(super) fn end(&self) -> u64 {
        self.first + self.changes.len() as u64
    }

    /// Gives a subscriber what is addressed to it, each in its place among the changes from number
    /// `first` on.
    pub(super) fn deliver(&self, subscriber: &mut Subscriber, first: u64) {
        let mut next = (first.saturating_sub(self.first) as usize).min(self.changes.len());
        crate::gather(|| {
            for (place, letter) in self.letters.get(&subscriber.id).into_iter().flatten() {
                let earlier = &self.changes[next..next.max(*place)];
                earlier.iter().chain([letter]).for_each(|change| subscriber.apply(change));
                next += earlier.len();
            }
            self.changes[next..].iter().for_each(|change| subscriber.apply(change));
        });
    }

    /// The first subscriber from `id` on that it may have something for.
    pub(super) fn next_addressee(&self, id: SubscriberId) -> Option<SubscriberId> {
        match self.changes.is_empty() {
            true => self.letters.range(id..).next().map(|(&id, _)| id),
            false => Some(id),
        }
    }

    /// Lets go of the payloads, and keeps the room.
    pub(super) fn clear(&mut self) {
        self.changes.clear();
        self.letters.clear();
    }
}

#[derive(Default)]
pub(super) struct Journal {
    batch: Batch,
    letters: usize,
    bytes: usize,
    /// The index of each key's newest value.
    newest: HashMap<(u32, Key), usize>,
    /// Values before this index can no longer be replaced.
    pinned: usize,
    /// When the driver is to take it.
    due: Option<Time>,
    /// How many subscribers follow it. With none, nothing is written.
    pub(super) followers: usize,
}

impl Journal {
    pub(super) fn batch(&self) -> &Batch {
        &self.batch
    }

    pub(super) fn due(&self) -> Option<Time> {
        self.due
    }

    pub(super) fn is_full(&self) -> bool {
        self.batch.changes.len() + self.letters >= MAX_CHANGES || self.bytes >= MAX_BYTES
    }

    /// Adds a follower, and returns the number of the first change that it needs.
    pub(super) fn follow(&mut self) -> u64 {
        self.followers += 1;
        self.pinned = self.batch.changes.len();
        self.batch.end()
    }

    /// Asks for it to be taken by `time`, and returns whether that is sooner than before.
    pub(super) fn bring_forward(&mut self, time: Time) -> bool {
        let is_sooner = self.due.is_none_or(|due| time < due);
        if is_sooner {
            self.due = Some(time);
        }
        is_sooner
    }

    pub(super) fn write(&mut self, mut change: Change) {
        let changes = &mut self.batch.changes;
        self.bytes += change.bytes();
        if let Some(id) = change.addressee() {
            (self.pinned, self.letters) = (changes.len(), self.letters + 1);
            return self.batch.letters.entry(id).or_default().push((changes.len(), change));
        }
        let Action::Set { key, value, replaced } = &mut change.action else {
            changes.push(change);
            self.pinned = changes.len();
            return;
        };
        let newest = self.newest.entry((change.lane, key.clone())).or_insert(changes.len());
        match changes.get(*newest).map(|old| &old.action) {
            // A larger value keeps its own place, as it may need room that a later change frees.
            Some(Action::Set { value: old, replaced: earlier, .. })
                if *newest >= self.pinned && value.payload.len() <= old.payload.len() =>
            {
                *replaced = earlier + 1;
                self.bytes -= old.payload.len();
                changes[*newest] = change;
            }
            _ => {
                *newest = changes.len();
                changes.push(change);
            }
        }
    }

    /// Swaps what it holds for the room of a `batch` that is done with.
    pub(super) fn take(&mut self, batch: &mut Batch) {
        batch.clear();
        batch.first = self.batch.end();
        std::mem::swap(batch, &mut self.batch);
        self.newest.clear();
        (self.letters, self.bytes, self.pinned, self.due) = (0, 0, 0, None);
    }
}
