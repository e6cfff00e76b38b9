//! The objects that a router holds, and who may change them.
//!
//! Each object has one source: the link that its values come through, or the hub itself. The hub
//! settles who owns it, so what the upstream shows always wins, unless it only tells a relay what
//! one of that relay's members has already taken up.

use std::sync::Arc;

use super::Router;
use super::peer::PeerId;
use super::views::Viewer;
use crate::clock::Time;
use crate::error::{no_such_member, not_owner};
use crate::link::Replica;
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::wire::Record;
use crate::{Object, Place, Quota, Refusal, RefusalKind};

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
        self.owned.get(&owner.cloned()).into_iter().flatten().copied().collect()
    }

    /// The object that `about` describes, if its values come through the peer `id`.
    fn fed_by(&self, id: PeerId, about: &About) -> Option<usize> {
        let key = *self.ids.get(&about.id)?;
        let held = &self.objects[key];
        (held.source == Some(id) && held.about().owner == about.owner).then_some(key)
    }

    pub(super) fn show_from_below(&mut self, id: PeerId, owner: &Name, object: Object) {
        match self.check_claim(owner, &object) {
            Ok(()) => self.store(Some(id), object),
            Err(refusal) => {
                self.refuse(id, owner, refusal);
                self.revoke(id, owner, &object.about.id);
            }
        }
    }

    fn check_claim(&self, owner: &Name, object: &Object) -> Result<(), Refusal> {
        let (about, existing) = (&object.about, self.ids.get(object.id()).copied());
        let is_observer = self.members.get(owner).is_some_and(|g| g.application.is_observer);
        let is_false_avatar =
            about.id.avatar_of().is_some_and(|name| name != &**owner || about.stays || is_observer);
        let holder = existing.map(|key| &self.objects[key].about().owner);
        if is_false_avatar || holder.is_some_and(|holder| !holder.yields_to(owner)) {
            return Err(not_owner(&about.id));
        }
        self.map.check(object.value.room, object.value.position)?;
        self.check_quota(owner, existing, object)
    }

    /// Checks what `owner` would have with `object` in place of the one at `replacing`.
    fn check_quota(
        &self,
        owner: &Name,
        replacing: Option<usize>,
        object: &Object,
    ) -> Result<(), Refusal> {
        Quota::check_payload(object.payload().len())?;
        let others = self.keys_of(Some(owner)).into_iter().filter(|&key| Some(key) != replacing);
        let all = others.map(|key| &self.objects[key].replica.object).chain([object]);
        let (count, bytes) = all.fold((0, 0), |(count, bytes), object| {
            (count + usize::from(!object.is_avatar()), bytes + object.payload().len())
        });
        self.quota.check_state(count, bytes)
    }

    /// Tells `member`, who is behind the peer `id`, that an object is not its own.
    pub(super) fn revoke(&mut self, id: PeerId, member: &Name, object: &Name) {
        self.tell(id, &Record::Revoke { member: member.clone(), id: object.clone() });
    }

    pub(super) fn change_from_below(&mut self, id: PeerId, owner: &Name, object: Object) {
        let Some(key) = self.fed_by(id, &object.about) else { return };
        let (old, new) = (self.objects[key].value(), &object.value);
        let mut checked = self.map.check(new.room, new.position);
        if new.payload.len() > old.payload.len() {
            checked = checked.and_then(|()| self.check_quota(owner, Some(key), &object));
        }
        // A refusal fills the sender's log, and a new room puts the whole value in others' logs.
        if let Some(peer) =
            self.peers.get_mut(id).filter(|_| checked.is_err() || new.room != old.room)
        {
            let _ = peer.allowance.check(Time::now());
            peer.allowance.charge(1, new.payload.len());
        }
        match checked {
            Ok(()) => self.set_value(key, object.value),
            Err(refusal) => self.refuse(id, owner, refusal),
        }
    }

    pub(super) fn hide_from(&mut self, id: PeerId, about: &About) {
        if let Some(key) = self.fed_by(id, about) {
            self.remove_object(key);
        }
    }

    pub(super) fn show_from_upstream(&mut self, id: PeerId, object: Object) {
        let held = self.ids.get(object.id()).map(|&key| &self.objects[key]);
        if let Some(held) = held.filter(|held| held.source != Some(id))
            && let (Some(below), Some(owner)) = (held.source, held.about().owner.member().cloned())
        {
            if object.about.owner.yields_to(&owner) {
                return;
            }
            self.revoke(below, &owner, &object.about.id);
        }
        self.store(Some(id), object);
    }

    pub(super) fn change_from_upstream(&mut self, id: PeerId, object: Object) {
        self.stats.updates_received += 1;
        if let Some(key) = self.fed_by(id, &object.about) {
            self.set_value(key, object.value);
        }
    }

    pub(super) fn revoke_from_upstream(&mut self, member: &Name, object: &Name) {
        let Some(below) = self.members.get(member).map(|guest| guest.peer) else { return };
        let about =
            About { id: object.clone(), owner: Owner::Member(member.clone()), stays: false };
        self.hide_from(below, &about);
        self.revoke(below, member, object);
    }

    /// Adds an object, or gives the one with its id a new source, owner and value.
    fn store(&mut self, source: Option<PeerId>, object: Object) {
        let (owner, room) = (object.about.owner.member().cloned(), object.value.room);
        let (key, is_news) = match self.ids.get(object.id()) {
            Some(&key) => {
                self.disown(key);
                let held = &mut self.objects[key];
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
        self.owned.entry(owner).or_default().insert(key);
        self.review_object(key, is_news);
        self.follow_avatar(key);
    }

    #[inline]
    fn set_value(&mut self, key: usize, value: Value) {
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
        self.disown(key);
        let held = self.objects.remove(key);
        self.ids.remove(&held.about().id);
        self.rooms[usize::from(held.value().room)].objects.remove(&key);
    }

    fn disown(&mut self, key: usize) {
        let owner = self.objects[key].about().owner.member().cloned();
        if self.owned.get_mut(&owner).is_some_and(|keys| keys.remove(&key) && keys.is_empty()) {
            self.owned.remove(&owner);
        }
    }

    /// Removes a leaver's objects. The hub keeps those that stay, and shows them to relays again.
    pub(super) fn release_objects(&mut self, member: &Name) {
        for key in self.keys_of(Some(member)) {
            let held = &self.objects[key];
            if self.is_hub && held.about().stays {
                self.assign(key, Owner::KeptFor(member.clone()));
            } else if !self.is_from_upstream(held) {
                self.remove_object(key);
            }
        }
    }

    /// Holds an object at the hub, until its new owner takes it up.
    fn assign(&mut self, key: usize, owner: Owner) {
        let Object { about, value } = self.objects[key].replica.object.clone();
        self.store(None, Object { about: About { owner, ..About::clone(&about) }.into(), value });
    }

    pub(super) fn ask_to_hand_over(
        &mut self,
        id: PeerId,
        from: &Name,
        object: Name,
        to: Option<Name>,
    ) {
        let checked = match self.object(&object).filter(|held| held.owner() == Some(from)) {
            None => Err(not_owner(&object)),
            Some(_) if self.is_hub => self.hand_over(&object, to.as_deref()),
            Some(_) => self.pass_hand_over_up(self.ids[&object], to),
        };
        checked.unwrap_or_else(|refusal| self.refuse(id, from, refusal));
    }

    fn pass_hand_over_up(&mut self, key: usize, to: Option<Name>) -> Result<(), Refusal> {
        self.check_upstream()?;
        let about = self.objects[key].about().clone();
        let (from, id) = (about.owner.member().cloned(), about.id.clone());
        self.pin_upstream(from.as_ref());
        self.tell_upstream(&Record::HandOver { from, id, to });
        Ok(())
    }

    /// Takes in an object that another hub has handed to a member here.
    pub(super) fn adopt_object(&mut self, mut object: Object) {
        if self.map.check(object.value.room, object.value.position).is_err() {
            return;
        }
        let (id, owner) = (object.about.id.clone(), object.about.owner.member().cloned());
        let can_take =
            |to: &Name| self.has_member(to) && self.check_quota(to, None, &object).is_ok();
        if let Some(to) = owner.filter(|to| !can_take(to)) {
            object.about = About { id, owner: Owner::KeptFor(to), stays: true }.into();
        }
        object.value.born = Time::now();
        self.store(None, object);
    }

    pub(super) fn discard(&mut self, id: &str) {
        let _ = self.remove(id); // it may have gone already, or have come back from its new hub
    }

    /// Gives an object to a member, or with `None` to the hub.
    pub(crate) fn hand_over(&mut self, id: &str, to: Option<&str>) -> Result<(), Refusal> {
        let key = self.key_of_plain(id)?;
        let owner = match to.map(|to| self.members.get_key_value(to).ok_or(to)) {
            None => Owner::Hub,
            Some(Ok((to, _))) => Owner::Member(to.clone()),
            Some(Err(to)) if self.upstream.is_none() => return Err(no_such_member(to)),
            Some(Err(to)) => return self.pass_hand_over_up(key, Some(Name::of_member(to)?)),
        };
        let object = &self.objects[key].replica.object;
        let before = object.about.clone();
        if before.owner != owner {
            owner.member().map(|to| self.check_quota(to, Some(key), object)).transpose()?;
            self.assign(key, owner);
            self.tell_former_owner(&before);
        }
        Ok(())
    }

    /// Makes or changes an object of the hub's own.
    pub(crate) fn put(&mut self, id: &str, place: Place, payload: &[u8]) -> Result<(), Refusal> {
        let (id, existing) = (Name::of_object(id)?, self.ids.get(id).copied());
        Quota::check_payload(payload.len())?;
        let was_in = existing.map(|key| self.objects[key].value().room);
        let (room, position) = self.map.locate(&id, place, was_in)?;
        let value = Value { room, position, payload: payload.into(), born: Time::now() };
        match existing {
            Some(key)
                if self.objects[key].about().owner.member().is_some()
                    || self.objects[key].source.is_some() =>
            {
                return Err(not_owner(&id));
            }
            Some(key) => self.set_value(key, value),
            None => {
                let about = About { id, owner: Owner::Hub, stays: true }.into();
                self.store(None, Object { about, value });
            }
        }
        Ok(())
    }

    /// Removes anyone's object.
    pub(crate) fn remove(&mut self, id: &str) -> Result<(), Refusal> {
        let key = self.key_of_plain(id)?;
        let about = self.objects[key].about().clone();
        self.remove_object(key);
        self.tell_former_owner(&about);
        Ok(())
    }

    fn tell_former_owner(&mut self, about: &About) {
        if let Some((owner, guest)) =
            about.owner.member().and_then(|m| Some((m, self.members.get(m)?)))
        {
            self.revoke(guest.peer, owner, &about.id);
        }
    }

    /// An object that exists, is no avatar, and is not another hub's.
    fn key_of_plain(&self, id: &str) -> Result<usize, Refusal> {
        let key = self.ids.get(&Name::of_object(id)?).copied();
        if key.is_some_and(|key| self.is_from_upstream(&self.objects[key])) {
            return Err(not_owner(id));
        }
        key.ok_or_else(|| {
            RefusalKind::NotFound.because(format!("no object has the id {id:?}; put it first"))
        })
    }
}
