//! How objects change hands, and what the hub does with its own.

use super::Router;
use super::peer::PeerId;
use crate::clock::Time;
use crate::error::{no_such_member, not_owner};
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::wire::Record;
use crate::{Object, Place, Quota, Refusal, RefusalKind};

impl Router {
    /// Removes a leaver's objects. The hub keeps those that stay, and shows them to relays again.
    pub(super) fn release_objects(&mut self, member: &Name) {
        for key in self.keys_of(Some(member)) {
            let held = &self.objects[key];
            if self.is_hub && held.about().stays {
                self.assign(key, Owner::KeptFor(member.clone()));
            } else if self.is_from_upstream(held) {
                self.review_object(key, false);
            } else {
                self.withdraw(key);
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
            Some(held) if self.is_hub && to.is_none() => {
                self.check_place_to_keep(held, true).and_then(|()| self.hand_over(&object, None))
            }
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
    pub(super) fn adopt_object(&mut self, mut object: Object, giver: Option<Name>) {
        if self.map.check(object.value.room, object.value.position).is_err() {
            return;
        }
        let (id, owner) = (object.about.id.clone(), object.about.owner.member().cloned());
        let can_take =
            |to: &Name| self.has_member(to) && self.check_quota(to, None, &object).is_ok();
        let unable = owner.filter(|to| !can_take(to));
        if let Some(to) = unable.clone() {
            if giver.is_none() && !object.stays() && !self.has_member(&to) {
                return; // it goes, as all that its owner had
            }
            object.about =
                About { owner: Owner::KeptFor(to), ..About::clone(&object.about) }.into();
        }
        object.value.born = Time::now();
        self.store(None, object);
        if let (Some(_), Some(giver)) = (unable, giver) {
            self.tell_upstream(&Record::HandOver { from: None, id, to: Some(giver) });
        }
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
            Some(key) => {
                self.kept.remove(&self.objects[key]);
                self.set_value(key, value);
                self.kept.add(&self.objects[key]);
            }
            None => {
                self.check_place_for_object()?;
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
