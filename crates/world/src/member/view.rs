//! What a member has been told of others.

use std::time::Duration;

use foldhash::HashMap;

use super::Update;
use crate::clock::Time;
use crate::name::Name;
use crate::wire::Slot;
use crate::{Event, Object};

/// No event is under way for longer than a silent channel lives.
const SENDER_MEMORY: Duration = Duration::from_secs(120);
/// A serial that is behind by more than this belongs to another run of its sender.
const MAX_SERIAL_LAG: u64 = 1 << 32;

/// The objects in view.
#[derive(Default)]
pub(super) struct View {
    slots: Vec<Option<Object>>,
    ids: HashMap<Name, Slot>,
}

impl View {
    pub(super) fn get(&self, id: &str) -> Option<&Object> {
        self.slots[*self.ids.get(id)? as usize].as_ref()
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.slots.iter().flatten()
    }

    /// Returns whether the object is new.
    pub(super) fn insert(&mut self, slot: Slot, object: Object) -> bool {
        if self.slots.len() <= slot as usize {
            self.slots.resize(slot as usize + 1, None);
        }
        self.ids.insert(object.about.id.clone(), slot);
        self.slots[slot as usize].replace(object).is_none()
    }

    /// Returns whether the object is in view.
    #[inline]
    pub(super) fn change(&mut self, slot: Slot, object: &Object) -> bool {
        let seen = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
        seen.map(|seen| seen.value.copy_from(&object.value)).is_some()
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Object> {
        let slot = self.ids.remove(id)?;
        self.slots[slot as usize].take()
    }

    pub(super) fn remove_slot(&mut self, slot: Slot) -> Option<Object> {
        let object = self.slots.get_mut(slot as usize)?.take()?;
        self.ids.remove(object.id());
        Some(object)
    }

    pub(super) fn clear(&mut self) -> impl Iterator<Item = Object> {
        self.ids.clear();
        self.slots.drain(..).flatten()
    }
}

/// Joining takes the first snapshot into view, ahead of the updates that made it. An event among
/// those must still be received with the state that it pins, so this follows them a second time.
#[derive(Default)]
pub(super) struct Replay {
    objects: HashMap<Name, Object>,
    is_at_event: bool,
}

impl Replay {
    /// Follows an update that is handed over, and returns whether it was the snapshot's last.
    pub(super) fn ends_with(&mut self, update: &Update) -> bool {
        match update {
            Update::Entered(object) | Update::Changed(object) => {
                self.objects.insert(object.about.id.clone(), object.clone());
            }
            Update::Left(object) => _ = self.objects.remove(object.id()),
            _ => {}
        }
        self.is_at_event = matches!(update, Update::Event(_) | Update::Command { .. });
        matches!(update, Update::Synced)
    }

    /// The view as it was then, if the last update was an event or a command.
    pub(super) fn pinned(&self) -> Option<&HashMap<Name, Object>> {
        self.is_at_event.then_some(&self.objects)
    }
}

/// The last event of each recent sender. An event can reach a member at its relay, and then again
/// at the hub to which it has fallen back.
#[derive(Default)]
pub(super) struct Senders {
    last: HashMap<Option<Name>, (u64, Time)>,
    tidied: Time,
}

impl Senders {
    pub(super) fn is_new(&mut self, event: &Event) -> bool {
        let now = Time::now();
        if now - self.tidied > SENDER_MEMORY {
            self.tidied = now;
            self.last.retain(|_, (_, heard)| now - *heard < SENDER_MEMORY);
        }
        let last = self.last.get(&event.from);
        let is_new = last.is_none_or(|(last, _)| last.wrapping_sub(event.serial) > MAX_SERIAL_LAG);
        if is_new {
            self.last.insert(event.from.clone(), (event.serial, now));
        }
        is_new
    }
}
