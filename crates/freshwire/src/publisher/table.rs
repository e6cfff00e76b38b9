//! A publisher's open lanes and current values: what a joiner starts from.

use std::collections::BTreeMap;

use foldhash::HashMap;
use freshwire_proto::{Interest, Key, LaneError, Limits, Priority, SendError};

use super::change::{Action, Change, Stamped};

/// Tells one opening of a lane from the others of its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Opening(u64);

pub(super) struct Table {
    limits: Limits,
    lanes: BTreeMap<u32, Lane>,
    last_opening: Opening,
    keys: usize,
    bytes: usize,
}

#[derive(Default)]
struct Lane {
    opening: Opening,
    priority: Priority,
    values: HashMap<Key, Stamped>,
}

/// A copy of the table that shares its payloads.
pub(super) struct Snapshot(Vec<Change>);

impl Table {
    /// Lane 0 is open from the start, with the default [`Opening`].
    pub(super) fn new(limits: Limits) -> Self {
        let lanes = [(0, Lane::default())].into();
        Self { limits, lanes, last_opening: Opening::default(), keys: 0, bytes: 0 }
    }

    /// Opens a lane or finds it open, and returns whether it is new.
    pub(super) fn open(
        &mut self,
        number: u32,
        priority: Priority,
    ) -> Result<(Opening, bool), LaneError> {
        match self.lanes.get(&number) {
            Some(lane) if lane.priority == priority => Ok((lane.opening, false)),
            Some(lane) => Err(LaneError::PriorityFixed { lane: number, priority: lane.priority }),
            None if self.lanes.len() >= self.limits.lanes => {
                Err(LaneError::TooMany { limit: self.limits.lanes })
            }
            None => {
                self.last_opening.0 += 1;
                let opening = self.last_opening;
                self.lanes.insert(number, Lane { opening, priority, ..Lane::default() });
                Ok((opening, true))
            }
        }
    }

    /// Records a change to an open lane, or refuses it and changes nothing.
    #[inline]
    pub(super) fn apply(&mut self, opening: Opening, change: &Change) -> Result<(), SendError> {
        let lane = self.lanes.get_mut(&change.lane).filter(|lane| lane.opening == opening);
        let values = &mut lane.ok_or(SendError::LaneClosed)?.values;
        match &change.action {
            Action::Set { key, value, .. } => {
                let old = values.get_mut(key);
                let keys = self.keys + usize::from(old.is_none());
                let old_bytes = old.as_ref().map_or(0, |old| old.payload.len());
                let bytes = self.bytes + value.payload.len() - old_bytes;
                self.limits.check_state(keys, bytes)?;
                (self.keys, self.bytes) = (keys, bytes);
                match old {
                    Some(old) => *old = value.clone(),
                    None => drop(values.insert(key.clone(), value.clone())),
                }
            }
            Action::Remove(key) => {
                let old = values.remove(key);
                self.give_back(old);
            }
            Action::Close => {
                let lane = self.lanes.remove(&change.lane).unwrap_or_default();
                self.give_back(lane.values.into_values());
            }
            Action::Open(_) | Action::Push(..) | Action::Tell(..) | Action::Dismiss(_) => {}
        }
        Ok(())
    }

    pub(super) fn snapshot(&self, interest: &Interest) -> Snapshot {
        let mut changes = Vec::new();
        for (&number, lane) in self.lanes.iter().filter(|(number, _)| interest.has_lane(**number)) {
            let opening = (number != 0).then_some(Action::Open(lane.priority));
            let values = lane.values.iter().map(|(key, value)| Action::Set {
                key: key.clone(),
                value: value.clone(),
                replaced: 0,
            });
            let actions = opening.into_iter().chain(values);
            changes.extend(actions.map(|action| Change { lane: number, action }));
        }
        Snapshot(changes)
    }

    fn give_back(&mut self, values: impl IntoIterator<Item = Stamped>) {
        for value in values {
            self.keys -= 1;
            self.bytes -= value.payload.len();
        }
    }
}

impl Snapshot {
    /// The changes that make it: each lane's opening, then its values in the order of their keys.
    pub(super) fn into_changes(mut self) -> Vec<Change> {
        fn place(change: &Change) -> (u32, Option<&Key>) {
            match &change.action {
                Action::Set { key, .. } => (change.lane, Some(key)),
                _ => (change.lane, None),
            }
        }
        self.0.sort_unstable_by(|a, b| place(a).cmp(&place(b)));
        self.0
    }
}
