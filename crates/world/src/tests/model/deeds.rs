//! What members and the hub's application do.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::Rng;

use super::actor::Actor;
use super::ledger::{Look, Message, Run, VETTED, is_denied, is_shared, looks};
use super::{Model, NAMES, ROOMS};
use crate::tests::stage::HUB;
use crate::{Audience, Error, Member, Place, Position, RefusalKind, wire};

const GROUPS: [&str; 2] = ["red", "blue"];
const COMMAND_TIMEOUT: Duration = Duration::from_secs(20);

impl Model {
    pub(super) fn do_something(&mut self) {
        let seat = self.random.random_range(0..=NAMES.len());
        if seat == NAMES.len() {
            return self.act_as_hub();
        }
        match (self.actors[seat].take(), self.random.random_range(0..100)) {
            (None, 0..30) => self.join(seat),
            (None, _) => {}
            (Some(actor), 0..2) => self.leave(actor),
            (Some(mut actor), _) => {
                if actor.member.map().is_some() {
                    allow(self.act_as(&mut actor));
                }
                self.actors[seat] = Some(actor);
            }
        }
    }

    pub(super) fn join(&mut self, seat: usize) {
        let tickets = *self.pick(&[&[HUB][..], &[1], &[2], &[3], &[3], &[1, HUB], &[3, 2, HUB]]);
        let (link, run) = (self.link(), self.ledger.now());
        let builder = Member::builder("", NAMES[seat]).timeout(Duration::from_secs(3600));
        let builder = match NAMES[seat].starts_with("owl") {
            true => builder.observer(true),
            false => builder.at(self.position(None)).payload(self.payload(run)),
        };
        let party = self.stage.add(tickets, link);
        self.actors[seat] = Some(Actor::new(self.stage.start_member(party, builder), party, run));
    }

    pub(super) fn leave(&mut self, actor: Actor) {
        let mut owned = looks(&actor.member.owned());
        owned.retain(|id, look| look.stays && !is_shared(id));
        self.ledger.round.kept.extend(owned);
        self.ledger.departed.insert(actor.name().into());
        // Leaving cancels its commands.
        let messages = &mut self.ledger.messages;
        self.ledger.calls.retain(|(sent, _)| {
            let own = messages.get_mut(sent).filter(|message| message.sender == actor.run);
            own.map(|message| message.owed_to.clear()).is_none()
        });
    }

    fn act_as(&mut self, actor: &mut Actor) -> Result<(), Error> {
        let (payload, id) = (self.payload(actor.run), self.id(actor.name()));
        let is_observer = actor.watched.is_some();
        match self.random.random_range(0..100) {
            0..25 if !is_observer => {
                actor.member.move_with(self.position(actor.room()), payload)?
            }
            25..32 if !is_observer => {
                actor.member.move_with(self.position(None), payload)?;
                actor.note_change(&mut self.ledger);
            }
            0..8 => {
                let rooms = BTreeSet::from_iter((0..ROOMS).filter(|_| self.random.random()));
                actor.member.watch(rooms.iter().map(usize::to_string))?;
                actor.watched = Some(rooms);
                actor.note_change(&mut self.ledger);
                if actor.is_connected {
                    actor.note_sync();
                }
            }
            8..50 => {
                if is_shared(&id) && !actor.member.owned().iter().any(|own| own.id() == id) {
                    self.ledger.round.contested.insert(id.clone());
                }
                let is_carried = !is_observer && self.random.random_bool(0.2);
                let place = if is_carried { Place::Carried } else { self.position(None).into() };
                actor.member.put(&id, place, payload)?;
                self.ledger.round.kept.remove(&id);
            }
            50..55 => actor.member.remove(&id)?,
            55..60 => {
                actor.member.set_stays(&id, self.random.random_bool(0.8))?;
                self.ledger.may_stay.insert(id);
            }
            60..67 => {
                let owned = actor.member.owned();
                if let Some(id) = owned.iter().map(|own| own.id()).find(|id| is_shared(id)) {
                    self.ledger.round.contested.insert(id.into());
                    actor.member.hand_over(id, self.somebody())?;
                }
            }
            67..70 => {
                let group = *self.pick(&GROUPS);
                if actor.groups.remove(group) {
                    actor.member.leave_group(group)?;
                } else {
                    actor.groups.insert(group.into());
                    actor.member.join_group(group)?;
                }
                actor.note_change(&mut self.ledger);
            }
            70..78 => {
                actor.member.sync()?;
                actor.note_sync();
            }
            78..83 => {
                let (to, now) =
                    (self.somebody().filter(|to| *to != actor.name()), self.ledger.now());
                let call = actor.member.try_command(to, wire::encode(&now), COMMAND_TIMEOUT)?;
                let to = to.map_or(Audience::Hub, Audience::member);
                self.record(now, actor.run, to, looks(&actor.member.owned()));
                self.ledger.calls.push((now, call));
            }
            _ => {
                let (to, topic) = (self.audience(), *self.pick(&["plain", "plain", VETTED]));
                let now = self.ledger.now();
                actor.member.try_send(to.clone(), topic, wire::encode(&now))?;
                let message = self.record(now, actor.run, to, looks(&actor.member.owned()));
                message.is_denied = topic == VETTED && is_denied(now);
            }
        }
        Ok(())
    }

    fn act_as_hub(&mut self) {
        if !self.stage.is_running(HUB) {
            return;
        }
        let (id, place, payload) = (self.id("hub"), self.position(None), self.payload(0));
        let (somebody, to, now) = (self.somebody(), self.audience(), self.ledger.now());
        let (deed, mut world) = (self.random.random_range(0..10), self.stage.world());
        if deed < 7 && is_shared(&id) {
            self.ledger.round.contested.insert(id.clone());
        }
        match deed {
            0..3 => allow(world.put(&id, place, payload)),
            3..6 if is_shared(&id) => allow(world.hand_over(&id, somebody)),
            6 => allow(world.remove(&id)),
            7.. if to != Audience::Hub => {
                allow(world.send(to.clone(), "plain", wire::encode(&now)));
                let pins = looks(world.objects().filter(|object| object.id().starts_with("hub")));
                self.record(now, 0, to, pins);
            }
            _ => {}
        }
    }

    fn record(
        &mut self,
        now: usize,
        sender: Run,
        to: Audience,
        pins: impl IntoIterator<Item = (String, Look)>,
    ) -> &mut Message {
        let is_by_name = matches!(to, Audience::Everyone | Audience::Members(_));
        let is_owed = |actor: &&Actor| {
            actor.is_in(&to) && if is_by_name { actor.is_connected } else { actor.is_established() }
        };
        let actors = self.actors.iter().flatten().filter(is_owed).map(|actor| actor.run);
        let owed_to = actors.chain((to == Audience::Hub).then_some(0)).collect();
        let (pins, received_by) = (pins.into_iter().collect(), BTreeSet::new());
        let message = Message { sender, to, is_denied: false, pins, owed_to, received_by };
        self.ledger.messages.entry(now).or_insert(message)
    }

    fn position(&mut self, room: Option<usize>) -> Position {
        let room = room.unwrap_or_else(|| self.random.random_range(0..ROOMS));
        [10.0 * room as f32 + self.random.random_range(1.0..9.0), 1.0, 5.0]
    }

    /// Some are too large for a page, and a few for a packet.
    fn payload(&mut self, writer: Run) -> Vec<u8> {
        let mut payload = wire::encode(&(writer, self.ledger.now()));
        payload.resize(*self.pick(&[8, 8, 8, 8, 76, 76, 200, 2000]), 0);
        payload
    }

    fn id(&mut self, owner: &str) -> String {
        format!("{}-{}", self.pick(&[owner, "shared"]), self.random.random_range(0..3))
    }

    /// `None` is the hub.
    fn somebody(&mut self) -> Option<&'static str> {
        NAMES.get(self.random.random_range(0..NAMES.len() + 2)).copied()
    }

    fn audience(&mut self) -> Audience {
        match self.random.random_range(0..9) {
            0..2 => Audience::Everyone,
            2..4 => Audience::room(self.random.random_range(0..ROOMS).to_string()),
            4..6 => Audience::group(*self.pick(&GROUPS)),
            6..8 => Audience::Members((0..2).map(|_| self.pick(&NAMES).to_string()).collect()),
            _ => Audience::Hub,
        }
    }
}

/// Deeds are chosen blindly, so these are to be expected.
#[track_caller]
fn allow(outcome: Result<(), Error>) {
    use RefusalKind::{BadName, NotFound, NotOwner, OverQuota};
    match outcome {
        Ok(()) | Err(Error::Disconnected) => {}
        Err(Error::Refused(r)) if matches!(r.kind(), BadName | NotFound | NotOwner | OverQuota) => {
        }
        Err(error) => panic!("{error}"),
    }
}
