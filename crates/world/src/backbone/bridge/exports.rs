//! This hub's objects on their way to the others. What comes into a hub's view goes in its trunk.
//! Later values go once to the room's subject, in batches, however many hubs watch that room.

use std::collections::BTreeSet;
use std::mem;

use super::{Action, Bridge};
use crate::Object;
use crate::backbone::sibling::Sibling;
use crate::backbone::wire::{Body, Entry, HubId, Note, Subject};
use crate::clock::Time;
use crate::link::{Violation, check_room};
use crate::map::RoomId;
use crate::name::Name;
use crate::wire;

/// The most that an entry takes beside its payload.
const ENTRY_BYTES: usize = 64;

pub(super) struct Export {
    pub(super) object: Object,
    number: u64,
    version: u64,
}

#[derive(Default)]
pub(super) struct RoomExports {
    objects: BTreeSet<Name>,
    changed: BTreeSet<Name>,
    published: Time,
}

impl Export {
    /// Shows it to a hub, or hides it, as that hub's rooms require. `is_news` shows it again.
    fn review(&self, sibling: &mut Sibling, is_news: bool) {
        let Self { object: Object { about, value }, number, version } = self;
        match (sibling.shown.contains_key(&about.id), sibling.watches(value.room)) {
            (is_shown, true) if is_news || !is_shown => {
                sibling.shown.insert(about.id.clone(), *version);
                let note = Note::Show {
                    number: *number,
                    about: about.clone(),
                    version: *version,
                    value: value.clone(),
                };
                sibling.tell_born(&note, value.born);
            }
            (true, false) => self.hide(sibling),
            _ => {}
        }
    }

    fn hide(&self, sibling: &mut Sibling) {
        if sibling.shown.remove(self.object.id()).is_some() {
            sibling.tell(&Note::Hide { number: self.number });
        }
    }

    /// Puts its value in the trunk of a hub that sees it, unless it is there already.
    fn pin(&self, sibling: &mut Sibling) {
        let Self { object: Object { about, value }, number, version } = self;
        if sibling
            .shown
            .get_mut(&about.id)
            .is_some_and(|pinned| mem::replace(pinned, *version) != *version)
        {
            sibling.tell_born(
                &Note::Pin { number: *number, version: *version, value: value.clone() },
                value.born,
            );
        }
    }
}

impl Bridge {
    pub(super) fn show_export(&mut self, object: Object) {
        let id = object.about.id.clone();
        let (number, version) = match self.unlist(&id) {
            Some(old) => (old.number, old.version + 1),
            None => (self.next_number(), 0),
        };
        self.rooms[object.room()].objects.insert(id.clone());
        self.exports_owned.insert(&object.about, id.clone());
        let export = Export { object, number, version };
        self.siblings.values_mut().for_each(|sibling| export.review(sibling, true));
        self.exports.insert(id, export);
    }

    pub(super) fn change_export(&mut self, Object { about, value }: Object) {
        let Some(export) = self.exports.get_mut(&about.id) else { return };
        let (from, to) = (export.object.room(), value.room);
        (export.object.value, export.version) = (value, export.version + 1);
        if from != usize::from(to) {
            self.rooms[from].objects.remove(&about.id);
            self.rooms[from].changed.remove(&about.id);
            self.rooms[usize::from(to)].objects.insert(about.id.clone());
            self.siblings.values_mut().for_each(|sibling| export.review(sibling, false));
        }
        if self.siblings.values().any(|sibling| sibling.watches(to)) {
            self.rooms[usize::from(to)].changed.insert(about.id.clone());
            self.changed_rooms.insert(to);
        }
    }

    pub(super) fn hide_export(&mut self, id: &Name) {
        if let Some(export) = self.unlist(id) {
            self.siblings.values_mut().for_each(|sibling| export.hide(sibling));
        }
    }

    fn unlist(&mut self, id: &Name) -> Option<Export> {
        let export = self.exports.remove(id)?;
        let room = &mut self.rooms[export.object.room()];
        room.objects.remove(id);
        room.changed.remove(id);
        self.exports_owned.remove(&export.object.about, id);
        Some(export)
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// Tells a hub something that must find the objects of `owner` as they are now.
    pub(super) fn tell_pinned(
        &mut self,
        hub: HubId,
        owner: &Option<Name>,
        note: &Note,
        born: Time,
    ) {
        if let Some(sibling) = self.siblings.get_mut(&hub) {
            self.exports_owned.of(owner.as_ref()).for_each(|id| self.exports[id].pin(sibling));
            sibling.tell_born(note, born);
        }
    }

    /// Another hub has said which rooms it watches.
    pub(super) fn serve_rooms(&mut self, hub: HubId, rooms: Vec<RoomId>) -> Result<(), Violation> {
        let Some(sibling) = self.siblings.get_mut(&hub) else { return Ok(()) };
        if !rooms.is_sorted() {
            return Err(Violation("rooms are out of order"));
        }
        rooms.iter().try_for_each(|&room| check_room(&self.map, room))?;
        let before = BTreeSet::from_iter(mem::replace(&mut sibling.rooms, rooms.clone()));
        for &room in before.symmetric_difference(&rooms.into_iter().collect()) {
            let ids = &self.rooms[usize::from(room)].objects;
            ids.iter().for_each(|id| self.exports[id].review(sibling, false));
        }
        Ok(())
    }

    /// A hub has lost a batch, so any of the values that it has may be out of date.
    pub(super) fn resend(&mut self, hub: HubId) {
        let Some(sibling) = self.siblings.get(&hub) else { return };
        for (id, export) in sibling.shown.keys().map(|id| (id, &self.exports[id])) {
            if sibling.shown[id] != export.version {
                self.rooms[export.object.room()].changed.insert(id.clone());
                self.changed_rooms.insert(export.object.value.room);
            }
        }
    }

    /// Publishes each changed room that its watchers can take, and returns when the next is due.
    pub(super) fn publish_rooms(&mut self, now: Time) -> Option<Time> {
        let mut next = None;
        for room in mem::take(&mut self.changed_rooms) {
            match self.due(room, now) {
                Some(due) if due <= now => self.publish_room(room, now),
                due => {
                    self.changed_rooms.insert(room);
                    next = next.into_iter().chain(due).min();
                }
            }
        }
        next
    }

    /// `None` while a watcher has yet to catch up, or none is heard.
    fn due(&self, room: RoomId, now: Time) -> Option<Time> {
        let mut watchers =
            self.siblings.values().filter(|sibling| sibling.watches(room)).peekable();
        if watchers.peek().is_none() {
            return Some(now);
        }
        let heard = watchers.filter(|sibling| !sibling.is_quiet(now));
        let slowest = heard.map(|sibling| sibling.interval(now)).reduce(|a, b| Some(a?.max(b?)));
        Some(self.rooms[usize::from(room)].published + slowest??)
    }

    fn publish_room(&mut self, room: RoomId, now: Time) {
        let state = &mut self.rooms[usize::from(room)];
        state.published = now;
        let mut watchers: Vec<_> =
            self.siblings.iter_mut().filter(|(_, s)| s.watches(room)).collect();
        let max_bytes = self.outbox.room_for(watchers.len());
        let mut batches: Vec<Vec<u8>> = Vec::new();
        for id in mem::take(&mut state.changed)
            .iter()
            .filter(|_| !watchers.is_empty())
            .collect::<Vec<_>>()
        {
            let export @ &Export { ref object, number, version } = &self.exports[id];
            let bytes = ENTRY_BYTES + object.payload().len();
            if bytes > max_bytes {
                // Only the trunk can cut it up. It waits here for its turn, where it can be replaced.
                if watchers.iter().all(|(_, sibling)| sibling.trunk.backlog_bytes() < bytes) {
                    watchers.iter_mut().for_each(|(_, sibling)| export.pin(sibling));
                } else {
                    state.changed.insert(id.clone());
                    self.changed_rooms.insert(room);
                }
                continue;
            }
            if batches.last().is_none_or(|batch| batch.len() + bytes > max_bytes) {
                batches.push(Vec::new());
            }
            let entry = Entry {
                number,
                version,
                age_micros: now.micros_since(object.value.born),
                value: &object.value,
            };
            batches.last_mut().into_iter().for_each(|batch| wire::append(batch, &entry));
        }
        for batch in batches {
            let tags = watchers.iter_mut().map(|(hub, sibling)| sibling.tag(**hub, now)).collect();
            let mut message = self.outbox.message(&Body::Values { tags }, now);
            message.extend(batch);
            self.outbox.actions.push(Action::Publish(Subject::Room(room), message));
        }
    }
}
