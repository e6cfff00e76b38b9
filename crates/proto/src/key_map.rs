//! A map by key, for the paths that every value takes.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::Key;

/// Programs tend to write their keys in the same order at every tick. So the entries lie in the
/// order of their making, and a search first tries the one after the last. That needs no hash, and
/// no cache miss among many keys.
#[derive(Debug)]
pub struct KeyMap<V> {
    entries: IndexMap<Key, V, RandomState>,
    last_found: usize,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { entries: IndexMap::default(), last_found: 0 }
    }
}

impl<V> KeyMap<V> {
    #[inline(always)]
    fn find(&mut self, key: &Key) -> Option<usize> {
        let next = if self.last_found + 1 < self.entries.len() { self.last_found + 1 } else { 0 };
        self.last_found = match self.entries.get_index(next) {
            Some((expected, _)) if expected == key => next,
            _ => self.entries.get_index_of(key)?,
        };
        Some(self.last_found)
    }

    /// The key's value.
    #[inline(always)]
    pub fn get(&mut self, key: &Key) -> Option<&mut V> {
        self.find(key).map(|index| &mut self.entries[index])
    }

    /// The key's value, which is `value` if it had none.
    #[inline]
    pub fn get_or_insert(&mut self, key: &Key, value: V) -> &mut V {
        let index =
            self.find(key).unwrap_or_else(|| self.entries.insert_full(key.clone(), value).0);
        &mut self.entries[index]
    }

    /// Forgets the key.
    pub fn remove(&mut self, key: &Key) {
        self.entries.swap_remove(key);
    }

    /// Every value, in no promised order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.entries.values()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// With so few keys, the entry that is tried first is often right, wrong, moved or gone.
        #[test]
        fn it_agrees_with_a_plain_map(steps in prop::collection::vec((0..3, 0..5_usize), 0..99)) {
            let keys = [Key::from(0), Key::from(1), Key::from(2), Key::from("0"), Key::from("a")];
            let (mut map, mut plain) = (KeyMap::default(), BTreeMap::new());
            for (value, (action, which)) in steps.into_iter().enumerate() {
                let key = keys[which].clone();
                match action {
                    0 => prop_assert_eq!(map.get(&key), plain.get_mut(&key)),
                    1 => {
                        let found = map.get_or_insert(&key, value);
                        prop_assert_eq!(found, plain.entry(key).or_insert(value));
                    }
                    _ => {
                        map.remove(&key);
                        plain.remove(&key);
                    }
                }
                prop_assert_eq!(map.values().len(), plain.len());
            }
        }
    }
}
