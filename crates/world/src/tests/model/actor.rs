//! A member of the model, which checks each update as it receives it.

use std::collections::{BTreeMap, BTreeSet};

use super::ROOMS;
use super::ledger::{Delivery, Ledger, Look, Run, echo, is_shared};
use crate::tests::stage::Party;
use crate::{Audience, Error, Member, Object, RefusalKind, Update};

pub(super) struct Actor {
    pub(super) member: Member,
    pub(super) party: Party,
    pub(super) run: Run,
    /// The rooms that an observer watches.
    pub(super) watched: Option<BTreeSet<usize>>,
    pub(super) groups: BTreeSet<String>,
    /// The view, as the updates tell it.
    pub(super) seen: BTreeMap<String, Object>,
    pub(super) is_connected: bool,
    pub(super) is_unreachable: bool,
    pub(super) is_isolated: bool,
    /// A grant has crossed one of its claims, and taken the last place.
    pub(super) was_over_quota: bool,
    /// When its rooms or groups last changed.
    pub(super) changed: usize,
    /// The answers that are still to come.
    pub(super) syncs: usize,
    /// Whether it has asked for a sync since its rooms or groups last changed.
    pub(super) has_asked: bool,
    /// The rooms and groups that it has been in since the world was last at rest.
    pub(super) audiences: Vec<Audience>,
}

impl Actor {
    pub(super) fn new(member: Member, party: Party, run: Run) -> Self {
        Self {
            watched: member.name().starts_with("owl").then(BTreeSet::new),
            member,
            party,
            run,
            groups: BTreeSet::new(),
            seen: BTreeMap::new(),
            is_connected: false,
            is_unreachable: false,
            is_isolated: false,
            was_over_quota: false,
            changed: run,
            syncs: 0,
            has_asked: false,
            audiences: Vec::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.member.name()
    }

    pub(super) fn room(&self) -> Option<usize> {
        self.member.object(&format!("@{}", self.name())).map(|avatar| avatar.room())
    }

    /// The rule, stated apart from the map's own.
    pub(super) fn sees(&self, room: usize) -> bool {
        match &self.watched {
            Some(watched) => watched.contains(&room),
            None => self.room().is_some_and(|own| own.abs_diff(room) <= 1),
        }
    }

    /// Whether every router on its way knows its rooms and groups.
    pub(super) fn is_established(&self) -> bool {
        self.is_connected && self.has_asked && self.syncs == 0
    }

    pub(super) fn is_in(&self, audience: &Audience) -> bool {
        match audience {
            Audience::Everyone => true,
            Audience::Room(room) if self.watched.is_some() => self.sees(room.parse().unwrap()),
            Audience::Room(room) => self.room() == room.parse().ok(),
            Audience::Group(group) => self.groups.contains(group),
            Audience::Members(names) => names.iter().any(|name| name == self.name()),
            Audience::Hub => false,
        }
    }

    pub(super) fn note_change(&mut self, ledger: &mut Ledger) {
        (self.changed, self.has_asked) = (ledger.now(), false);
        self.note_audiences();
    }

    pub(super) fn note_sync(&mut self) {
        (self.syncs, self.has_asked) = (self.syncs + 1, true);
    }

    pub(super) fn note_audiences(&mut self) {
        let rooms = (0..ROOMS).map(|room| Audience::room(room.to_string()));
        let all = rooms.chain(self.groups.iter().map(Audience::group));
        let new: Vec<_> = all.filter(|to| self.is_in(to) && !self.audiences.contains(to)).collect();
        self.audiences.extend(new);
    }

    /// Takes all that waits. Returns whether the member goes on.
    pub(super) fn receive(&mut self, ledger: &mut Ledger) -> bool {
        loop {
            match self.member.try_recv() {
                Ok(Some(update)) => self.take(update, ledger),
                Ok(None) => return true,
                Err(Error::Refused(why)) if self.may_end(why.kind(), ledger) => return false,
                Err(error) => panic!("{} has ended: {error}", self.name()),
            }
        }
    }

    /// An earlier member of its name may be slow to log out, or be brought back by a relay.
    fn may_end(&self, kind: RefusalKind, ledger: &Ledger) -> bool {
        let is_possible = kind == RefusalKind::NameTaken
            || kind == RefusalKind::Replaced && ledger.round.has_faults;
        is_possible && ledger.departed.contains(self.name())
    }

    fn take(&mut self, update: Update, ledger: &mut Ledger) {
        let name = self.member.name().to_owned();
        match update {
            Update::Entered(object) => {
                let before = self.seen.insert(object.id().into(), object);
                assert!(before.is_none(), "{before:?} entered the view of {name} twice");
            }
            Update::Changed(object) => {
                let before = self.seen.insert(object.id().into(), object.clone());
                let before = before.unwrap_or_else(|| panic!("{object:?} is not seen by {name}"));
                if let Some((old, new)) = Look::of(&before).stamp.zip(Look::of(&object).stamp)
                    && before.owner() == object.owner()
                    && !ledger.round.contested.contains(object.id())
                {
                    assert!(old.moment <= new.moment, "{object:?} went back at {name}");
                }
            }
            Update::Left(object) => {
                let before = self.seen.remove(object.id()).as_ref().map(Look::of);
                assert_eq!(before, Some(Look::of(&object)), "{object:?} left the view of {name}");
            }
            Update::Event(event) => self.take_message(event.sender(), event.data(), ledger),
            Update::Command { sender, command } => {
                self.take_message(sender.as_deref(), command.data(), ledger);
                echo(command);
            }
            Update::Granted(object) => assert!(is_shared(object.id()), "{name} got {object:?}"),
            Update::Revoked(object) => {
                let may_go = is_shared(object.id()) || self.was_over_quota && !object.is_avatar();
                assert!(may_go, "{name} lost {object:?}");
            }
            Update::Refused(refusal) => match refusal.kind() {
                RefusalKind::Isolated => self.note_loss(ledger),
                RefusalKind::Denied | RefusalKind::NotFound | RefusalKind::NotOwner => {}
                RefusalKind::OverQuota if refusal.to_string().contains("objects") => {
                    self.was_over_quota = true
                }
                _ => panic!("{name} was refused: {refusal}"),
            },
            Update::Synced => self.syncs -= 1,
            Update::Connected => {
                assert!(!self.is_connected && self.seen.is_empty());
                self.is_connected = true;
                self.note_audiences();
                self.note_sync();
            }
            Update::Disconnected => {
                assert!(self.is_connected);
                (self.is_connected, self.is_unreachable, self.is_isolated) = (false, false, false);
                self.syncs = 0;
                self.note_loss(ledger);
            }
            Update::Unreachable => self.is_unreachable = true,
            Update::Reachable => self.is_unreachable = false,
            Update::Isolated => {
                assert!(!self.is_isolated);
                self.is_isolated = true;
            }
            Update::Rejoined { missed_events } => {
                assert!(self.is_isolated);
                self.is_isolated = false;
                if missed_events {
                    self.note_loss(ledger);
                }
            }
            Update::File(_) | Update::Stream { .. } => panic!("nobody sends {update:?}"),
        }
    }

    fn note_loss(&self, ledger: &mut Ledger) {
        let now = ledger.now();
        ledger.notices.insert(self.run, now);
    }

    fn take_message(&self, sender: Option<&str>, data: &[u8], ledger: &mut Ledger) {
        let (sender, seen) = (sender.map(Into::into), self.seen.values().cloned().collect());
        let is_steady = self.is_established() && !ledger.round.has_faults;
        let message = ledger.take(self.run, &Delivery { sender, data: data.into(), seen });
        let (name, to) = (self.name(), &message.to);
        assert_ne!(message.sender, self.run, "{name} got its own message");
        assert!(self.is_in(to) || self.audiences.contains(to), "{name} is not in {to:?}");
        for (id, look) in message.pins.iter().filter(|(id, _)| is_steady && !is_shared(id)) {
            assert_eq!(self.seen.contains_key(id), self.sees(look.room), "{id} at {name}");
        }
    }
}
