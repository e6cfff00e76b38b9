//! The queue that a careful user writes above a socket: only each key's newest value waits.

use std::collections::{HashMap, VecDeque};

use links_workload::EVENT;

#[derive(Debug, Default)]
pub(super) struct Newest {
    /// Events, and the values that must come before them. These go first.
    fixed: VecDeque<Vec<u8>>,
    /// A replaced value keeps its place, so no key starves.
    turns: VecDeque<u32>,
    values: HashMap<u32, Vec<u8>>,
}

impl Newest {
    /// A pinned event goes behind all waiting values, which can then no longer be replaced.
    pub(super) fn push(&mut self, key: u32, payload: &[u8], pinned: bool) {
        if key == EVENT {
            if pinned {
                self.fixed.extend(self.turns.drain(..).filter_map(|key| self.values.remove(&key)));
            }
            self.fixed.push_back(payload.to_vec());
        } else if self.values.insert(key, payload.to_vec()).is_none() {
            self.turns.push_back(key);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.turns.is_empty()
    }

    /// As many whole messages as fit.
    pub(super) fn take(&mut self, max_bytes: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while self.peek().is_some_and(|next| bytes.len() + next.len() <= max_bytes) {
            let next =
                self.fixed.pop_front().or_else(|| self.values.remove(&self.turns.pop_front()?));
            bytes.extend(next.unwrap_or_default());
        }
        bytes
    }

    fn peek(&self) -> Option<&Vec<u8>> {
        self.fixed.front().or_else(|| self.values.get(self.turns.front()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_replaced_in_place_unless_an_event_pins_them() {
        for (pinned, expected) in [(true, b"cbEd".as_slice()), (false, b"Edb")] {
            let mut queue = Newest::default();
            for (key, payload) in [(0, b"a"), (1, b"b"), (0, b"c"), (EVENT, b"E"), (0, b"d")] {
                queue.push(key, payload, pinned);
            }
            assert_eq!([queue.take(2), queue.take(9)], [&expected[..2], &expected[2..]]);
            assert!(queue.is_empty());
        }
    }
}
