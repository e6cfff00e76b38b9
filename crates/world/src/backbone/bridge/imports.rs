//! The other hubs' objects, in the rooms that this hub's members can see.

use std::sync::Arc;

use super::{Action, Bridge};
use crate::Object;
use crate::backbone::sibling::Sibling;
use crate::backbone::wire::{Entry, HubId, Subject, Tag};
use crate::clock::Time;
use crate::link::{Replica, Violation, check_room};
use crate::map::RoomId;
use crate::object::{About, Value};

/// One more pushes the oldest out, which is then made up for as if NATS had dropped it.
const MAX_HELD_BATCHES: usize = 256;

impl Bridge {
    pub(super) fn watch(&mut self, rooms: Vec<RoomId>) {
        for &room in &rooms {
            if self.subscribed.insert(room) {
                self.outbox.actions.push(Action::Subscribe(Subject::Room(room)));
            }
        }
        self.siblings.values_mut().for_each(|sibling| sibling.tell_watched(&rooms));
        self.watched = rooms;
    }

    /// Waits until the other hubs know, or the batches that they still send would look lost.
    pub(super) fn unsubscribe_unwatched(&mut self) {
        if self.subscribed.len() == self.watched.len()
            || !self.siblings.values().all(Sibling::knows_watched)
        {
            return;
        }
        let watched = self.watched.iter().copied().collect();
        let unwatched = self.subscribed.difference(&watched);
        self.outbox.actions.extend(unwatched.map(|&room| Action::Unsubscribe(Subject::Room(room))));
        self.subscribed = watched;
    }

    pub(super) fn show_import(
        &mut self,
        hub: HubId,
        number: u64,
        about: Arc<About>,
        version: u64,
        value: Value,
    ) -> Result<(), Violation> {
        check_room(&self.map, value.room)?;
        let known = self.siblings.get(&hub).and_then(|sibling| sibling.imports.get(&number));
        let (known, id) = (known.map(|&(key, _)| key), about.id.clone());
        let key = known.unwrap_or(self.imports.vacant_key());
        let claim = self.claim_of(hub, &id).filter(|claim| claim.import == known);
        claim.ok_or(Violation("an object is shown that was not claimed"))?.import = Some(key);
        if known.is_some() {
            self.imports_owned.remove(&self.imports[key].object.about, &key);
            self.imports[key].object.about = about;
            self.imports[key].set(value);
        } else {
            self.imports.insert(Replica::new(Object { about, value }));
        }
        self.imports_owned.insert(&self.imports[key].object.about, key);
        self.siblings.get_mut(&hub).map(|sibling| sibling.imports.insert(number, (key, version)));
        self.review(&id, true);
        Ok(())
    }

    #[inline]
    pub(super) fn change_import(
        &mut self,
        hub: HubId,
        number: u64,
        version: u64,
        value: Value,
    ) -> Result<(), Violation> {
        check_room(&self.map, value.room)?;
        let import =
            self.siblings.get_mut(&hub).and_then(|sibling| sibling.imports.get_mut(&number));
        if let Some((key, known)) = import.filter(|(_, known)| version > *known) {
            *known = version;
            self.imports[*key].set(value);
            self.link.feed.slot_of(*key).into_iter().for_each(|slot| self.link.feed.touch(slot));
        }
        Ok(())
    }

    pub(super) fn drop_import(&mut self, hub: HubId, key: usize) {
        self.link.feed.hide(key);
        self.imports_owned.remove(&self.imports[key].object.about, &key);
        let import = self.imports.remove(key);
        self.claim_of(hub, import.object.id()).into_iter().for_each(|claim| claim.import = None);
    }

    pub(super) fn take_batch(
        &mut self,
        hub: HubId,
        tag: Tag,
        sent: i64,
        entries: &[u8],
    ) -> Result<(), Violation> {
        let Some(sibling) = self.siblings.get_mut(&hub) else { return Ok(()) };
        sibling.tally.hear(tag.batch);
        sibling.acknowledge_soon();
        if tag.after <= sibling.trunk.read() {
            return self.apply_batch(hub, tag, sent, entries);
        }
        if sibling.held.len() == MAX_HELD_BATCHES {
            sibling.held.pop_front();
        }
        sibling.held.push_back((tag, sent, entries.into()));
        Ok(())
    }

    pub(super) fn release_batches(&mut self, hub: HubId) -> Result<(), Violation> {
        let Some(sibling) = self.siblings.get_mut(&hub) else { return Ok(()) };
        let (read, held) = (sibling.trunk.read(), std::mem::take(&mut sibling.held));
        let due: std::collections::VecDeque<_>;
        (due, sibling.held) = held.into_iter().partition(|(tag, ..)| tag.after <= read);
        due.into_iter()
            .try_for_each(|(tag, sent, entries)| self.apply_batch(hub, tag, sent, &entries))
    }

    fn apply_batch(
        &mut self,
        hub: HubId,
        tag: Tag,
        sent: i64,
        mut entries: &[u8],
    ) -> Result<(), Violation> {
        let Some(sibling) = self.siblings.get_mut(&hub) else { return Ok(()) };
        sibling.tally.apply(tag.batch);
        let sent = sibling.offset.ours(sent).min(Time::now());
        while !entries.is_empty() {
            let entry: Entry<Value>;
            (entry, entries) = postcard::take_from_bytes(entries)?;
            let value = Value { born: sent.plus_micros(-entry.age_micros.max(0)), ..entry.value };
            self.change_import(hub, entry.number, entry.version, value)?;
        }
        Ok(())
    }
}
