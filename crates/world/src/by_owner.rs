//! Finds the objects of one owner, which is what an event pins and a leaver takes along.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::name::Name;
use crate::object::About;

/// The keys of each member's objects, and under `None` those of the hub's.
pub(crate) struct ByOwner<K>(HashMap<Option<Name>, BTreeSet<K>>);

impl<K: Ord> ByOwner<K> {
    pub(crate) fn new() -> Self {
        Self(HashMap::default())
    }

    pub(crate) fn of(&self, owner: Option<&Name>) -> impl Iterator<Item = &K> + use<'_, K> {
        self.0.get(&owner.cloned()).into_iter().flatten()
    }

    pub(crate) fn insert(&mut self, about: &About, key: K) {
        self.0.entry(about.owner.member().cloned()).or_default().insert(key);
    }

    pub(crate) fn remove(&mut self, about: &About, key: &K) {
        let owner = about.owner.member().cloned();
        if self.0.get_mut(&owner).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
            self.0.remove(&owner);
        }
    }

    #[cfg(test)]
    pub(crate) fn owners(&self) -> usize {
        self.0.len()
    }
}
