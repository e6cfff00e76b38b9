//! A lane's keys. Integers have a map of their own, which is smaller and quicker to search.

use foldhash::HashMap;
use freshwire_proto::Key;

use super::state::Latest;

#[derive(Default)]
pub(super) struct Keys {
    integers: HashMap<u64, Latest>,
    names: HashMap<Key, Latest>,
}

impl Keys {
    #[inline(always)]
    pub(super) fn get(&mut self, key: &Key) -> Option<&mut Latest> {
        match key.as_integer() {
            Some(integer) => self.integers.get_mut(&integer),
            None => self.names.get_mut(key),
        }
    }

    pub(super) fn get_or_insert(&mut self, key: &Key, latest: Latest) -> &mut Latest {
        match key.as_integer() {
            Some(integer) => self.integers.entry(integer).or_insert(latest),
            None => self.names.entry(key.clone()).or_insert(latest),
        }
    }

    pub(super) fn remove(&mut self, key: &Key) {
        match key.as_integer() {
            Some(integer) => self.integers.remove(&integer),
            None => self.names.remove(key),
        };
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = Latest> {
        self.integers.into_values().chain(self.names.into_values())
    }
}
