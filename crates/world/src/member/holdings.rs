//! The objects that a member owns, and their way to its link.

use std::collections::BTreeSet;

use foldhash::HashMap;
use slab::Slab;

use crate::link::{Feed, Replica};
use crate::name::Name;
use crate::object::{About, Value};
use crate::{Object, Quota, Refusal};

/// Each change takes the feed of the link, if the member is logged in.
#[derive(Default)]
pub(super) struct Holdings {
    replicas: Slab<Replica>,
    ids: HashMap<Name, usize>,
    /// Those that go where the avatar goes.
    carried: BTreeSet<usize>,
    payload_bytes: usize,
}

impl Holdings {
    pub(super) fn get(&self, id: &str) -> Option<&Object> {
        self.ids.get(id).map(|&key| &self.replicas[key].object)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.replicas.iter().map(|(_, replica)| &replica.object)
    }

    pub(super) fn replica(&self, key: usize) -> &Replica {
        &self.replicas[key]
    }

    /// Checks what there would be if the object `id` had a payload of `bytes`.
    pub(super) fn check(&self, quota: &Quota, id: &Name, bytes: usize) -> Result<(), Refusal> {
        Quota::check_payload(bytes)?;
        let (objects, replaced) = match self.get(id) {
            Some(old) => (0, old.payload().len()),
            None if id.avatar_of().is_some() => (0, 0),
            None => (1 + self.objects().filter(|object| !object.is_avatar()).count(), 0),
        };
        quota.check_state(objects, self.payload_bytes - replaced + bytes)
    }

    pub(super) fn insert(&mut self, object: Object, feed: Option<&mut Feed>) {
        self.payload_bytes += object.payload().len();
        self.ids.insert(object.about.id.clone(), self.replicas.vacant_key());
        let key = self.replicas.insert(Replica::new(object));
        feed.map(|feed| feed.show(key, &self.replicas[key]));
    }

    pub(super) fn set_value(&mut self, id: &str, value: Value, feed: Option<&mut Feed>) {
        let key = self.ids[id];
        self.payload_bytes += value.payload.len();
        self.payload_bytes -= self.replicas[key].object.payload().len();
        self.set(key, value, feed);
    }

    fn set(&mut self, key: usize, value: Value, feed: Option<&mut Feed>) {
        self.replicas[key].set(value);
        if let Some((slot, feed)) = feed.and_then(|feed| Some((feed.slot_of(key)?, feed))) {
            feed.touch(slot);
        }
    }

    pub(super) fn set_carried(&mut self, id: &str, is_carried: bool) {
        match is_carried {
            true => self.carried.insert(self.ids[id]),
            false => self.carried.remove(&self.ids[id]),
        };
    }

    /// The number and the bytes of the carried objects.
    pub(super) fn load(&self) -> (u32, usize) {
        let payloads = self.carried.iter().map(|&key| self.replicas[key].object.payload());
        payloads.fold((0, 0), |(objects, bytes), payload| (objects + 1, bytes + payload.len()))
    }

    /// Brings the carried objects to where the object `carrier` is.
    pub(super) fn carry(&mut self, carrier: &str, mut feed: Option<&mut Feed>) {
        let Some(&Value { room, position, born, .. }) = self.get(carrier).map(|c| &c.value) else {
            return;
        };
        for key in self.carried.clone() {
            let payload = self.replicas[key].object.value.payload.clone();
            self.set(key, Value { room, position, payload, born }, feed.as_deref_mut());
        }
    }

    pub(super) fn set_stays(&mut self, id: &str, stays: bool, feed: Option<&mut Feed>) {
        let key = self.ids[id];
        let about = &mut self.replicas[key].object.about;
        *about = About { stays, ..About::clone(about) }.into();
        feed.map(|feed| feed.show(key, &self.replicas[key]));
    }

    pub(super) fn remove(&mut self, id: &str, feed: Option<&mut Feed>) -> Option<Object> {
        let key = self.ids.remove(id)?;
        feed.into_iter().for_each(|feed| feed.hide(key));
        self.carried.remove(&key);
        let object = self.replicas.remove(key).object;
        self.payload_bytes -= object.payload().len();
        Some(object)
    }

    pub(super) fn show_all(&self, feed: &mut Feed) {
        self.replicas.iter().for_each(|(key, replica)| _ = feed.show(key, replica));
    }

    /// Logs every value that the log lacks, and returns their bytes.
    pub(super) fn pin(&self, feed: &mut Feed) -> usize {
        let mut pin = |(key, replica)| Some(feed.pin(feed.slot_of(key)?, replica));
        self.replicas.iter().filter_map(&mut pin).sum()
    }

    /// Keeps later values from overtaking what is in the log now.
    pub(super) fn fence(&self, feed: &mut Feed) {
        for (key, _) in &self.replicas {
            feed.slot_of(key).into_iter().for_each(|slot| feed.fence(slot));
        }
    }
}
