//! What a router makes of the objects that its neighbours show it.
//!
//! The hub settles who owns an object, so what the upstream shows always wins, unless it only tells
//! a relay what one of that relay's members has already taken up.

use super::Router;
use super::peer::PeerId;
use crate::clock::Time;
use crate::error::not_owner;
use crate::name::Name;
use crate::object::{About, Owner};
use crate::wire::Record;
use crate::{Object, Quota, Refusal};

impl Router {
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
    pub(super) fn check_quota(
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
}
