//! Floating entries that arrived before the log reached their epoch.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::Key;
use crate::entry::{Entry, Op};
use crate::window::pinned_bytes;

#[derive(Debug, Default)]
struct Epoch {
    entries: Vec<Entry>,
    index: HashMap<Key, usize>,
}

/// Keeps the newest value by epoch and key: each was acknowledged, so each must be applied.
#[derive(Debug, Default)]
pub(super) struct Held {
    epochs: BTreeMap<u64, Epoch>,
    pub(super) weight: usize,
}

impl Held {
    pub(super) fn insert(&mut self, epoch: u64, mut entry: Entry) {
        let Epoch { entries, index } = self.epochs.entry(epoch).or_default();
        let place = match entry.op {
            Op::Lossy => entries.len(),
            _ => *index.entry(entry.key.clone()).or_insert(entries.len()),
        };
        match entries.get_mut(place) {
            None => {
                self.weight += weight(&entry);
                entries.push(entry);
            }
            Some(old) if old.version < entry.version => {
                let since = entry.version - old.version;
                let inherited = old.earlier_writes.map(|count| count.saturating_add(since));
                entry.earlier_writes = entry.earlier_writes.or(inherited);
                self.weight = self.weight + weight(&entry) - weight(old);
                *old = entry;
            }
            Some(_) => {}
        }
    }

    #[inline]
    pub(super) fn take(&mut self, epoch: u64) -> Vec<Entry> {
        let entries = self.epochs.remove(&epoch).map(|epoch| epoch.entries).unwrap_or_default();
        self.weight -= entries.iter().map(weight).sum::<usize>();
        entries
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.epochs.is_empty()
    }
}

fn weight(entry: &Entry) -> usize {
    pinned_bytes(&entry.key, entry.payload.len())
}
