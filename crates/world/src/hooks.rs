//! How an application takes part in its hub.

use std::fmt;
use std::time::Duration;

use freshwire::{Call, Command};

use crate::error::no_such_member;
use crate::name::Name;
use crate::router::Router;
use crate::wire::Application;
use crate::{Audience, Error, Event, Map, Object, Place, RefusalKind};

/// An application's part in a hub. Every method has a default, so write only those that you need.
///
/// They run on the hub's thread, and the world waits for them. A slow job belongs on another
/// thread, to which a [`Command`] can be moved.
#[allow(unused_variables)]
pub trait Hooks: Send + 'static {
    /// Decides on a login whose token is good, also at a relay and on each reconnection. An
    /// error's text goes to the member. A login that passes may yet be refused, as when its name is
    /// taken, so grant nothing here: look at [`World::login`] later.
    fn check_login(&mut self, world: &World, login: &Login) -> Result<(), String> {
        Ok(())
    }

    /// The topics of the events that must pass [`vet`](Self::vet). It is asked once, at the start.
    ///
    /// Behind a relay each such event holds up its sender for one round trip to the hub.
    fn vetted_topics(&self) -> Vec<String> {
        Vec::new()
    }

    /// Decides on an event before anyone gets it. An error's text goes to its sender.
    fn vet(&mut self, world: &World, event: &Event) -> Result<(), String> {
        Ok(())
    }

    /// A member has logged in. Its avatar follows.
    fn joined(&mut self, world: &mut World, member: &str) {}

    /// A member has gone, if only to connect again. This does not run when the hub itself stops.
    fn left(&mut self, world: &mut World, member: &str) {}

    /// An event for [`Audience::Hub`]. Its sender's objects are as they were when it was sent.
    fn event(&mut self, world: &mut World, event: Event) {}

    /// A member's command to the hub. Answer with [`Command::try_reply`], which never waits.
    fn command(&mut self, world: &mut World, member: &str, command: Command) {
        let _ = command.try_reply(freshwire::Answer::error("this hub answers no commands"));
    }
}

impl Hooks for () {}

/// What the hooks are told of, once the router is between two changes.
pub(crate) enum Happening {
    Joined(Name),
    Left(Name),
    Event(Event),
    Command(Name, Box<Command>),
}

impl Happening {
    pub(crate) fn tell(self, hooks: &mut dyn Hooks, world: &mut World) {
        match self {
            Self::Joined(member) => hooks.joined(world, &member),
            Self::Left(member) => hooks.left(world, &member),
            Self::Event(event) => hooks.event(world, event),
            Self::Command(member, command) => hooks.command(world, &member, *command),
        }
    }
}

/// A request to become a member.
#[derive(Debug)]
pub struct Login<'a>(pub(crate) &'a Application);

impl Login<'_> {
    /// The name that it asks for.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it gave as its [`credential`](crate::MemberBuilder::credential). Relays see this too.
    pub fn credential(&self) -> &[u8] {
        &self.0.credential.0
    }

    /// Whether it wants to watch rooms of its choice, with no avatar.
    pub fn is_observer(&self) -> bool {
        self.0.is_observer
    }

    /// Whether it has this hub's [`Invitation`](crate::Invitation) for this very name.
    pub fn is_invited(&self) -> bool {
        self.0.token.is_some()
    }
}

/// The world as its hub has it, for the hub's application to read and change.
pub struct World<'a>(pub(crate) &'a mut Router);

impl World<'_> {
    /// The map.
    pub fn map(&self) -> &Map {
        &self.0.map
    }

    /// The names of the members, in order.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.0.member_names().map(|name| &**name)
    }

    /// The login by which a member got in.
    pub fn login(&self, member: &str) -> Option<Login<'_>> {
        self.0.application_of(member).map(Login)
    }

    /// The object with this id.
    pub fn object(&self, id: &str) -> Option<&Object> {
        self.0.object(id)
    }

    /// All objects.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.0.all_objects()
    }

    /// Makes or changes an object of the hub's. It is marked to stay.
    pub fn put<'p>(
        &mut self,
        id: &str,
        place: impl Into<Place<'p>>,
        payload: impl AsRef<[u8]>,
    ) -> Result<(), Error> {
        Ok(self.0.put(id, place.into(), payload.as_ref())?)
    }

    /// Gives anyone's object to a member, or with `None` takes it for the hub.
    pub fn hand_over(&mut self, id: &str, to: Option<&str>) -> Result<(), Error> {
        Ok(self.0.hand_over(id, to)?)
    }

    /// Removes anyone's object.
    pub fn remove(&mut self, id: &str) -> Result<(), Error> {
        Ok(self.0.remove(id)?)
    }

    /// Sends an event, which pins the hub's objects. If some of the members that it names are not
    /// there, the others get it and this says so.
    pub fn send(&mut self, to: Audience, topic: &str, data: impl AsRef<[u8]>) -> Result<(), Error> {
        Ok(self.0.send_own(to, topic, data.as_ref())?)
    }

    /// Sends a member a command, or is refused as [`Full`](Error::Full). Do not wait for its outcome
    /// on the hub's thread: poll it.
    pub fn command(
        &mut self,
        to: &str,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Call, Error> {
        self.0.call_member(to, data.as_ref(), timeout)
    }

    /// Puts a member out, and tells it `why`. It does not come back by itself.
    pub fn dismiss(&mut self, member: &str, why: &str) -> Result<(), Error> {
        if !self.0.has_member(member) {
            return Err(no_such_member(member).into());
        }
        self.0.dismiss(&Name::of_member(member)?, RefusalKind::Denied.because(why));
        Ok(())
    }
}

impl fmt::Debug for World<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("World").field(&self.0.stats()).finish()
    }
}
