//! Plays the recording of a world. Each member of it is played by a member of the same name, so
//! objects have their owners, and events pin their senders' objects.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire::Options;
use freshwire_world::{Audience, Error, Member, Position, RefusalKind, Update};

use super::pace::{Pace, Stage};
use crate::flags::RouteFlags;
use crate::mistakes;
use crate::recording::{self, Entry, Moment};

/// The member that owns the hub's objects, and sends its events.
const HUB: &str = "recorded-hub";
/// No member has this name, so the hub itself ends a command to it.
const NOBODY: &str = "recorded-nobody";
/// Between tries of what the world cannot take yet.
const PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Cast<'a> {
    target: String,
    route: &'a RouteFlags,
    options: Options,
    prefix: &'a str,
    pace: &'a Pace,
    actors: HashMap<String, Actor>,
    /// Of the objects that are no avatars.
    owners: HashMap<String, String>,
    /// The names that have been ours. One that has just left may not be free yet.
    names: HashSet<String>,
    /// The ids that have been removed, each with its last owner.
    released: HashMap<String, String>,
    refusals: u64,
}

struct Actor {
    member: Member,
    has_avatar: bool,
    awaits_sync: bool,
}

impl<'a> Cast<'a> {
    /// The hub's stand-in joins at once, so that a bad target shows before the first entry is due.
    pub(super) fn new(
        target: String,
        route: &'a RouteFlags,
        options: Options,
        prefix: &'a str,
        pace: &'a Pace,
    ) -> Result<Self> {
        let (actors, owners, names, released) = Default::default();
        let mut cast = Self {
            target,
            route,
            options,
            prefix,
            pace,
            actors,
            owners,
            names,
            released,
            refusals: 0,
        };
        cast.actor_for(None)?;
        Ok(cast)
    }

    /// Fails unless the world has taken everything.
    pub(super) fn leave(mut self, timeout: Duration) -> Result<()> {
        let (began, mut outcome) = (Instant::now(), self.attend().map(drop));
        for Actor { member, .. } in self.actors.values() {
            let closed = member.close(timeout.saturating_sub(began.elapsed()));
            outcome = outcome.and(closed.context("the world may not have everything"));
        }
        ensure!(self.refusals == 0, "the world refused {} changes; see above", self.refusals);
        outcome
    }

    fn prefixed(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The name of the member who plays this one. Until its avatar is seen, it is an observer.
    fn actor_for(&mut self, recorded: Option<&str>) -> Result<String> {
        let name = self.prefixed(recorded.unwrap_or(HUB));
        if !self.actors.contains_key(&name) {
            self.join(&name, None)?;
        }
        Ok(name)
    }

    fn join(&mut self, name: &str, avatar: Option<(Position, &[u8])>) -> Result<()> {
        let patience =
            if self.names.insert(name.into()) { Duration::ZERO } else { self.route.timeout };
        let member = self.insist(patience, |cast| {
            let builder = Member::builder(&cast.target, name).options(cast.options.clone());
            let builder = builder.path(cast.route.path()).timeout(cast.route.timeout);
            match avatar {
                Some((position, payload)) => builder.at(position).payload(payload).join(),
                None => builder.observer(true).join(),
            }
        });
        let member = member.with_context(|| format!("cannot join as {name:?}"))?;
        self.actors.insert(
            name.into(),
            Actor { member, has_avatar: avatar.is_some(), awaits_sync: false },
        );
        Ok(())
    }

    fn move_avatar(&mut self, name: &str, position: Position, payload: &[u8]) -> Result<()> {
        if self.actors.get(name).is_some_and(|actor| actor.has_avatar) {
            return self.act(name, |member| member.move_with(position, payload));
        }
        // A snapshot may show a member's objects before its avatar.
        let observer = self.actors.remove(name).map(|actor| actor.member);
        let objects = observer.as_ref().map(Member::owned).unwrap_or_default();
        observer.map(|member| member.close(self.route.timeout)).transpose()?;
        self.join(name, Some((position, payload)))?;
        objects.iter().try_for_each(|object| {
            self.act(name, |member| member.put(object.id(), object.position(), object.payload()))
        })
    }

    fn put(&mut self, id: &str, owner: &str, position: Position, payload: &[u8]) -> Result<()> {
        let former = self.owners.insert(id.into(), owner.into());
        if let Some(former) = former.filter(|former| former != owner) {
            self.act(&former, |member| member.hand_over(id, Some(owner)))?;
            let is_granted = |member: &Member| member.owned().iter().any(|own| own.id() == id);
            self.act(owner, |member| is_granted(member).then_some(()).ok_or(Error::TimedOut))?;
        } else if self.released.remove(id).is_some_and(|former| former != owner) {
            // Late news of the former owner would make the new one give the object up.
            self.catch_up(owner)?;
        }
        self.act(owner, |member| member.put(id, position, payload))
    }

    /// Waits until an actor has heard all that the hub had for it.
    fn catch_up(&mut self, name: &str) -> Result<()> {
        // The mark of an earlier snapshot must not pass for this one.
        self.attend()?;
        self.act(name, Member::sync)?;
        self.actors.entry(name.into()).and_modify(|actor| actor.awaits_sync = true);
        let is_synced = |cast: &Self| !cast.actors[name].awaits_sync;
        self.insist(self.route.timeout, |cast| is_synced(cast).then_some(()).ok_or(Error::TimedOut))
            .with_context(|| format!("cannot play {name:?}"))
    }

    /// The recorder saw every room, so what left its view has left the world.
    fn remove(&mut self, recorded_id: &str) -> Result<()> {
        if let Some(name) = recorded_id.strip_prefix('@').map(|name| self.prefixed(name)) {
            let owned = Vec::from_iter(self.owners.extract_if(|_, owner| *owner == name));
            owned.iter().try_for_each(|(id, owner)| self.release(id, owner))?;
            let actor = self.actors.remove(&name);
            actor.map(|actor| actor.member.close(self.route.timeout)).transpose()?;
        } else if let Some((id, owner)) = self.owners.remove_entry(&self.prefixed(recorded_id)) {
            self.release(&id, &owner)?;
        }
        Ok(())
    }

    /// Waits until the hub has removed it, as another actor may put the same id next. The outcome
    /// of any command tells that, since the hub takes a member's requests in order.
    fn release(&mut self, id: &str, owner: &str) -> Result<()> {
        self.act(owner, |member| member.remove(id))?;
        self.released.insert(id.into(), owner.into());
        let timeout = self.route.timeout;
        self.act(owner, |member| {
            member.try_command(Some(NOBODY), "", timeout).map(|call| drop(call.wait()))
        })
    }

    fn act(&mut self, name: &str, deed: impl Fn(&Member) -> Result<(), Error>) -> Result<()> {
        self.insist(self.route.timeout, |cast| deed(&cast.actors[name].member))
            .with_context(|| format!("cannot play {name:?}"))
    }

    /// Tries again, for up to `patience`, what may only have come too early: the replay can be
    /// faster than a quota allows, or than a name or an id becomes free.
    fn insist<T>(
        &mut self,
        patience: Duration,
        attempt: impl Fn(&Self) -> Result<T, Error>,
    ) -> Result<T> {
        use RefusalKind::{BadPlace, NameTaken, NotOwner, OverQuota};
        let began = Instant::now();
        loop {
            let error = match attempt(self) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let kind =
                if let Error::Refused(refusal) = &error { Some(refusal.kind()) } else { None };
            let may_pass = matches!(kind, Some(NameTaken | NotOwner | OverQuota))
                || matches!(error, Error::Full | Error::Disconnected | Error::TimedOut);
            if !may_pass || began.elapsed() >= patience {
                let error = mistakes::explain_world(error, std::slice::from_ref(&self.target));
                return Err(match kind {
                    Some(NameTaken | NotOwner) => error.context("it needs a --prefix"),
                    Some(BadPlace) => error.context("the hub needs the map from --print-map"),
                    _ => error,
                });
            }
            self.pace.check()?;
            self.attend()?;
            thread::sleep(PAUSE);
        }
    }
}

impl Stage for Cast<'_> {
    fn play(&mut self, moment: &Moment) -> Result<()> {
        match &moment.entry {
            Entry::Object { id, owner, position, data, .. } => match id.strip_prefix('@') {
                Some(name) => self.move_avatar(&self.prefixed(name), *position, data.as_ref()),
                None => {
                    let owner = self.actor_for(owner.as_deref())?;
                    self.put(&self.prefixed(id), &owner, *position, data.as_ref())
                }
            },
            Entry::Left { id } => self.remove(id),
            Entry::WorldEvent { sender, audience, topic, data } => {
                let audience = match audience {
                    recording::Audience::Everyone => Audience::Everyone,
                    recording::Audience::Room([room]) => Audience::room(room),
                    recording::Audience::Group([group]) => Audience::group(group),
                    recording::Audience::Members(names) => {
                        Audience::Members(names.iter().map(|name| self.prefixed(name)).collect())
                    }
                };
                let sender = self.actor_for(sender.as_deref())?;
                self.act(&sender, |member| member.try_send(audience.clone(), topic, data))
            }
            _ => Ok(()),
        }
    }

    fn attend(&mut self) -> Result<bool> {
        for (name, Actor { member, awaits_sync, .. }) in &mut self.actors {
            while let Some(update) =
                member.try_recv().with_context(|| format!("{name:?} has left"))?
            {
                match update {
                    Update::Command { command, .. } => command.decline(),
                    Update::Synced => *awaits_sync = false,
                    Update::Refused(refusal) => {
                        self.refusals += 1;
                        status!("{name:?} was refused: {refusal}");
                    }
                    _ => {}
                }
            }
        }
        Ok(true)
    }
}
