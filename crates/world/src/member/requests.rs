//! What a member asks of the world. Each request is checked here first, by the hub's own rules, so
//! that a mistake is an error at the call.

use std::collections::BTreeSet;
use std::time::Duration;

use freshwire::{Call, Outgoing};

use super::builder::Start;
use super::holdings::Holdings;
use super::session::Session;
use crate::clock::Time;
use crate::error::not_owner;
use crate::link::Link;
use crate::map::RoomId;
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::wire::Record;
use crate::{Audience, Error, Event, Object, Place, Position, RefusalKind};

impl Session {
    /// Leaves alone what is `None`.
    pub(super) fn update_avatar(
        &mut self,
        place: Option<Place>,
        payload: Option<&[u8]>,
    ) -> Result<(), Error> {
        self.terms()?;
        let (id, Some(Object { value, .. })) =
            (self.avatar.clone(), self.holdings.get(&self.avatar))
        else {
            let text = "an observer has no avatar; join as a member to have one";
            return Err(RefusalKind::BadPlace.because(text).into());
        };
        let kept = payload.is_none().then(|| value.payload.clone());
        let spot = self.locate(&id, place.unwrap_or(Place::At(value.position)))?;
        let changes_room = self.holdings.get(&id).is_some_and(|old| old.value.room != spot.0);
        self.set(&id, spot, payload.or(kept.as_deref()).unwrap_or_default())?;
        if changes_room {
            let (objects, bytes) = self.holdings.load();
            self.terms()?.allowance.charge(objects, bytes);
        }
        if place.is_some() {
            self.change(|holdings, feed| holdings.carry(&id, feed));
        }
        self.flush();
        Ok(())
    }

    pub(super) fn put(&mut self, id: &str, place: Place, payload: &[u8]) -> Result<(), Error> {
        let id = Name::of_object(id)?;
        if self.view.get(&id).is_some_and(|seen| !seen.about.owner.yields_to(self.name())) {
            return Err(not_owner(&id).into());
        }
        let spot = match self.holdings.get(&self.avatar) {
            Some(avatar) if place == Place::Carried => (avatar.value.room, avatar.position()),
            _ => self.locate(&id, place)?,
        };
        self.set(&id, spot, payload)?;
        self.holdings.set_carried(&id, place == Place::Carried);
        self.flush();
        Ok(())
    }

    pub(super) fn locate(&mut self, id: &str, place: Place) -> Result<(RoomId, Position), Error> {
        let was_in = self.holdings.get(id).map(|object| object.value.room);
        Ok(self.terms()?.map.locate(id, place, was_in)?)
    }

    pub(super) fn set(
        &mut self,
        id: &Name,
        (room, position): (RoomId, Position),
        payload: &[u8],
    ) -> Result<(), Error> {
        let quota = self.terms()?.quota;
        self.holdings.check(&quota, id, payload.len())?;
        let was_in = self.holdings.get(id).map(|object| object.value.room);
        if was_in != Some(room) {
            self.spend(payload.len())?;
        }
        let value = Value { room, position, payload: payload.into(), born: Time::now() };
        if was_in.is_some() {
            self.change(|holdings, feed| holdings.set_value(id, value, feed));
        } else {
            // An object that the hub has kept for this member goes on staying.
            let stays = self.view.get(id).is_some_and(Object::stays);
            let about = About { id: id.clone(), owner: Owner::Member(self.name().clone()), stays };
            self.change(|holdings, feed| {
                holdings.insert(Object { about: about.into(), value }, feed)
            });
        }
        Ok(())
    }

    pub(super) fn set_stays(&mut self, id: &str, stays: bool) -> Result<(), Error> {
        let (id, bytes) = self.own(id)?;
        self.spend(bytes)?;
        self.change(|holdings, feed| holdings.set_stays(&id, stays, feed));
        self.flush();
        Ok(())
    }

    pub(super) fn remove(&mut self, id: &str) -> Result<(), Error> {
        let (id, _) = self.own(id)?;
        self.change(|holdings, feed| holdings.remove(&id, feed));
        self.flush();
        Ok(())
    }

    pub(super) fn hand_over(&mut self, id: &str, to: Option<&str>) -> Result<(), Error> {
        let ((id, _), to) = (self.own(id)?, to.map(Name::of_member).transpose()?);
        if to.as_ref() == Some(self.name()) {
            return Err(RefusalKind::BadName.because("that is this member; name another").into());
        }
        let record = Record::HandOver { from: Some(self.name().clone()), id, to };
        self.request(&record)
    }

    /// The id and size of an object that it owns, and that is not its avatar.
    fn own(&mut self, id: &str) -> Result<(Name, usize), Error> {
        self.terms()?;
        let id = Name::of_object(id)?;
        let bytes = self.holdings.get(&id).ok_or_else(|| not_owner(&id))?.payload().len();
        Ok((id, bytes))
    }

    pub(super) fn watch(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), Error> {
        if !matches!(self.identity.start, Start::Observer) {
            return Err(crate::error::not_an_observer().into());
        }
        let names: BTreeSet<String> = names.into_iter().map(|name| name.as_ref().into()).collect();
        let map = &self.terms()?.map;
        let rooms = names.iter().map(|name| map.id_of(name)).collect::<Result<Vec<_>, _>>()?;
        self.spend(rooms.len())?;
        self.terms()?.allowance.charge(1, 0);
        self.watched = names;
        self.tell(&Record::Watch { rooms });
        self.tell(&Record::Sync);
        self.flush();
        Ok(())
    }

    pub(super) fn set_group(&mut self, group: &str, is_in: bool) -> Result<(), Error> {
        let (group, quota) = (Name::new("a group's name", group)?, self.terms()?.quota);
        if self.groups.contains(&group) == is_in {
            return Ok(());
        }
        quota.check_groups(if is_in { self.groups.len() + 1 } else { 0 })?;
        self.spend(0)?;
        if !self.groups.remove(&group) {
            self.groups.insert(group.clone());
        }
        self.tell(&Record::Group { group, is_in });
        self.flush();
        Ok(())
    }

    pub(super) fn sync(&mut self) -> Result<(), Error> {
        self.request(&Record::Sync)
    }

    pub(super) fn send(&mut self, to: &Audience, topic: &str, data: &[u8]) -> Result<(), Error> {
        let (from, topic) = (Some(self.name().clone()), Name::new("a topic", topic)?);
        let (terms, bytes) = (self.terms()?, to.bytes() + data.len());
        to.check(&terms.map)?;
        terms.quota.check_event(bytes)?;
        self.check_room_to_send()?;
        let (serial, born) = (self.serial.wrapping_add(1), Time::now());
        let event = Event { from, serial, to: to.clone(), topic, data: data.into(), born };
        self.barrier(bytes, |link| {
            link.feed.log.push(&Record::Event(event), born);
            Ok(())
        })?;
        self.serial = serial;
        Ok(())
    }

    pub(super) fn command(
        &mut self,
        to: Option<&str>,
        data: &[u8],
        timeout: Duration,
    ) -> Result<Call, Error> {
        let parties = (Some(self.name().clone()), to.map(Name::of_member).transpose()?);
        self.terms()?.quota.check_event(data.len())?;
        crate::Quota::check_command(data.len())?;
        self.check_room_to_send()?;
        let waker = self.waker.clone();
        self.barrier(data.len(), |link| {
            link.call(parties, Outgoing::new(data), timeout, Some(&waker)).map_err(Error::unsent)
        })
    }

    /// These need no room: they are small, and the quota's rate bounds their number.
    fn request(&mut self, record: &Record) -> Result<(), Error> {
        self.barrier(0, |link| {
            link.feed.log.push(record, Time::now());
            Ok(())
        })
    }

    /// If there is none, the bell rings when there may be.
    fn check_room_to_send(&mut self) -> Result<(), Error> {
        if self.open_link()?.1.feed.log.is_empty() {
            return Ok(());
        }
        self.flush();
        self.open_link()?.1.feed.log.is_empty().then_some(()).ok_or(Error::Full)
    }

    fn open_link(&mut self) -> Result<(&mut Holdings, &mut Link), Error> {
        let (holdings, link) = self.parts();
        let link = link.filter(|link| link.channel.closed().is_none());
        Ok((holdings, link.ok_or(Error::Disconnected)?))
    }

    /// Runs `log`, whose records will be taken with this member's objects exactly as they are now.
    fn barrier<T>(
        &mut self,
        bytes: usize,
        log: impl FnOnce(&mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.terms()?.allowance.check(Time::now())?;
        let (holdings, link) = self.open_link()?;
        let pinned = holdings.pin(&mut link.feed);
        let outcome = log(link);
        holdings.fence(&mut link.feed);
        let (requests, bytes) = if outcome.is_ok() { (1, bytes) } else { (0, 0) };
        self.terms()?.allowance.charge(requests, bytes + pinned);
        self.flush();
        outcome
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        let allowance = &mut self.terms()?.allowance;
        allowance.check(Time::now())?;
        allowance.charge(1, bytes);
        Ok(())
    }
}
