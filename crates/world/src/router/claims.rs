//! What a router makes of the objects that its neighbours show it.
//!
//! The hub settles who owns an object, so what the upstream shows always wins, unless it only tells
//! a relay what one of that relay's members has already taken up.

use std::sync::Arc;

use super::Router;
use super::objects::Held;
use super::peer::PeerId;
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

    pub(super) fn show_from_below(&mut self, id: PeerId, owner: &Name, mut object: Object) {
        match self.check_claim(owner, &object) {
            Ok(()) => {
                if object.stays() && !self.may_stay(id, owner, &object) {
                    object.about = unmarked(&object.about);
                }
                let held = self.ids.get(object.id()).map(|&key| &self.objects[key]);
                let is_same =
                    |held: &Held| held.source == Some(id) && *held.about() == object.about;
                let is_marked_again = object.stays() && held.is_some_and(is_same);
                if let Some(held) = held.filter(|held| self.is_from_upstream(held)) {
                    self.masked.insert(object.about.id.clone(), held.replica.object.clone());
                }
                let key = self.store(Some(id), object);
                // That is no news here, but the hub may have refused the mark the last time.
                if let Some(above) =
                    self.upstream_peer().filter(|_| is_marked_again && !self.is_hub)
                {
                    self.review(above, key, true);
                }
            }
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
        if existing.is_none() && !object.is_avatar() {
            self.check_place_for_object()?;
        }
        if self.is_grant(object) { Ok(()) } else { self.check_quota(owner, existing, object) }
    }

    /// Whether `object` only takes up what was handed to its owner. The hub has counted that
    /// against the quota, and a refusal now would leave it with nobody to change it.
    pub(super) fn is_grant(&self, object: &Object) -> bool {
        self.ids.get(object.id()).map(|&key| &self.objects[key]).is_some_and(|held| {
            (held.source.is_none() || self.is_from_upstream(held))
                && held.about().owner == object.about.owner
                && held.value().payload.len() >= object.payload().len()
        })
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
        self.show_again(id, member, object);
    }

    /// A peer ignores an object that `member` may take while that member claims it. So once the
    /// claim has failed, it needs to be shown the object again.
    pub(super) fn show_again(&mut self, id: PeerId, member: &Name, object: &Name) {
        if let Some(&key) = self.ids.get(object)
            && self.objects[key].about().owner.yields_to(member)
            && self.peers.contains(id)
        {
            self.review(id, key, true);
        }
    }

    pub(super) fn change_from_below(&mut self, id: PeerId, owner: &Name, object: Object) {
        let Some(key) = self.fed_by(id, &object.about) else { return };
        let (old, new) = (self.objects[key].value(), &object.value);
        let mut checked = self.map.check(new.room, new.position);
        let grows = new.payload.len() > old.payload.len();
        if grows {
            checked = checked.and_then(|()| self.check_quota(owner, Some(key), &object));
        }
        // A refusal fills the sender's log, and a new room puts the whole value in others' logs.
        if let Some(peer) =
            self.peers.get_mut(id).filter(|_| checked.is_err() || new.room != old.room)
        {
            let _ = peer.allowance.check(new.born);
            peer.allowance.charge(1, new.payload.len());
        }
        match checked {
            Ok(())
                if grows
                    && self.objects[key].about().stays
                    && !self.may_stay(id, owner, &object) =>
            {
                self.store(Some(id), Object { about: unmarked(&object.about), ..object });
            }
            Ok(()) => self.set_value(key, object.value),
            Err(refusal) => self.refuse(id, owner, refusal),
        }
    }

    pub(super) fn hide_from_below(&mut self, id: PeerId, about: &About) {
        let Some(key) = self.fed_by(id, about) else { return };
        self.withdraw(key);
        // Only an observer may see without being seen.
        if about.id.avatar_of().is_some() && self.peers.get(id).is_some_and(|p| !p.is_relay()) {
            self.watch(id, Vec::new());
        }
    }

    /// Removes a member's object. If its claim has never reached the upstream, what that shows
    /// under the same id still stands.
    pub(super) fn withdraw(&mut self, key: usize) {
        let id = self.objects[key].about().id.clone();
        let unaware = self.upstream_peer().filter(|&above| {
            self.peers.get(above).is_some_and(|peer| peer.link.feed.slot_of(key).is_none())
        });
        self.remove_object(key);
        if let (Some(object), Some(above)) = (self.masked.remove(&id), unaware) {
            self.store(Some(above), object);
        }
    }

    pub(super) fn hide_from_upstream(&mut self, id: PeerId, about: &About) {
        self.masked.remove(&about.id);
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
                self.masked.insert(object.about.id.clone(), object);
                return;
            }
            self.revoke(below, &owner, &object.about.id);
        }
        self.masked.remove(object.id());
        self.store(Some(id), object);
    }

    pub(super) fn change_from_upstream(&mut self, id: PeerId, object: Object) {
        self.stats.updates_received += 1;
        if let Some(key) = self.fed_by(id, &object.about) {
            self.set_value(key, object.value);
        } else if let Some(masked) = self.masked.get_mut(object.id()) {
            *masked = object;
        }
    }

    pub(super) fn revoke_from_upstream(&mut self, member: &Name, object: &Name) {
        let Some(below) = self.members.get(member).map(|guest| guest.peer) else { return };
        let about =
            About { id: object.clone(), owner: Owner::Member(member.clone()), stays: false };
        self.hide_from_below(below, &about);
        self.revoke(below, member, object);
    }
}

fn unmarked(about: &About) -> Arc<About> {
    About { stays: false, ..about.clone() }.into()
}
