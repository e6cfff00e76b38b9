//! The objects that a router holds. Each has one source: the link that its values come through,
//! or the hub itself.

use std::sync::Arc;

use super::Router;
use super::peer::PeerId;
use super::views::Viewer;
use crate::Object;
use crate::link::Replica;
use crate::name::Name;
use crate::object::{About, Value};

pub(super) struct Held {
    pub(super) replica: Replica,
    /// `None` is the hub itself.
    pub(super) source: Option<PeerId>,
    pub(super) viewers: Vec<Viewer>,
}

impl Held {
    pub(super) fn about(&self) -> &Arc<About> {
        &self.replica.object.about
    }

    pub(super) fn value(&self) -> &Value {
        &self.replica.object.value
    }
}

impl Router {
    pub(crate) fn object(&self, id: &str) -> Option<&Object> {
        self.ids.get(id).map(|&key| &self.objects[key].replica.object)
    }

    pub(crate) fn all_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|(_, held)| &held.replica.object)
    }

    pub(super) fn keys_of(&self, owner: Option<&Name>) -> Vec<usize> {
        self.owned.of(owner).copied().collect()
    }

    /// Adds an object, or gives the one with its id a new source, owner and value. Returns its key.
    pub(super) fn store(&mut self, source: Option<PeerId>, object: Object) -> usize {
        let room = object.value.room;
        let (key, is_news) = match self.ids.get(object.id()) {
            Some(&key) => {
                self.owned.remove(self.objects[key].about(), &key);
                let held = &mut self.objects[key];
                self.kept.remove(held);
                let is_news = *held.about() != object.about;
                (held.source, held.replica.object.about) = (source, object.about);
                if *held.value() != object.value {
                    self.set_value(key, object.value);
                }
                (key, is_news)
            }
            None => {
                self.ids.insert(object.about.id.clone(), self.objects.vacant_key());
                let replica = Replica::new(object);
                let key = self.objects.insert(Held { replica, source, viewers: Vec::new() });
                self.rooms[usize::from(room)].objects.insert(key);
                (key, false)
            }
        };
        self.owned.insert(self.objects[key].about(), key);
        self.kept.add(&self.objects[key]);
        self.review_object(key, is_news);
        self.follow_avatar(key);
        key
    }

    #[inline]
    pub(super) fn set_value(&mut self, key: usize, value: Value) {
        let held = &mut self.objects[key];
        let (from, to) = (held.value().room, value.room);
        held.replica.set(value);
        self.touch(key);
        if from != to {
            self.rooms[usize::from(from)].objects.remove(&key);
            self.rooms[usize::from(to)].objects.insert(key);
            self.review_object(key, false);
            self.follow_avatar(key);
        }
    }

    pub(super) fn remove_object(&mut self, key: usize) {
        self.hide_from_all(key);
        self.owned.remove(self.objects[key].about(), &key);
        let held = self.objects.remove(key);
        self.kept.remove(&held);
        self.ids.remove(&held.about().id);
        self.rooms[usize::from(held.value().room)].objects.remove(&key);
    }
}
