//! Events, the pieces of files, and commands, on their way between hubs.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use freshwire::{Answer, Command, CommandError, Outgoing};

use super::Bridge;
use crate::backbone::sibling::Sibling;
use crate::backbone::wire::{HubId, Note, Outcome};
use crate::clock::Time;
use crate::link::Link;
use crate::name::Name;
use crate::parcel::Parcel;
use crate::wire::Record;
use crate::{Audience, Event};

impl Bridge {
    pub(super) fn export_event(&mut self, event: Event) {
        let hubs = match &event.to {
            Audience::Everyone => self.hubs_where(|_| true),
            Audience::Room(room) => {
                let room = self.map.id_of(room);
                self.hubs_where(|sibling| room.as_ref().is_ok_and(|&room| sibling.watches(room)))
            }
            Audience::Group(group) => self.hubs_where(|sibling| sibling.groups.contains(&**group)),
            Audience::Members(names) => {
                let names = names.iter().filter_map(|name| Name::of_member(name).ok());
                let elsewhere = names.filter(|name| !self.has(&name.avatar()));
                let hubs: Vec<_> = elsewhere.map(|name| self.hub_of(&name)).collect();
                if let Some(Err(refusal)) = hubs.iter().find(|hub| hub.is_err()) {
                    self.refuse(event.from.clone(), refusal.clone());
                }
                hubs.into_iter().flatten().collect()
            }
            Audience::Hub => BTreeSet::new(),
        };
        let (from, born) = (event.from.clone(), event.born);
        let note = Note::Event(event);
        hubs.into_iter().for_each(|hub| self.tell_pinned(hub, &from, &note, born));
    }

    fn hubs_where(&self, wanted: impl Fn(&Sibling) -> bool) -> BTreeSet<HubId> {
        self.siblings.iter().filter(|(_, sibling)| wanted(sibling)).map(|(&hub, _)| hub).collect()
    }

    pub(super) fn import_event(&mut self, event: Event, born: Time) {
        if self.welcome.is_none() {
            self.pinning(&event.from.clone(), |link| {
                link.feed.log.push(&Record::Event(event), born)
            });
        }
    }

    /// Runs `log`, whose barrier our hub will take with the objects of `owner` as they are now.
    fn pinning<T>(&mut self, owner: &Option<Name>, log: impl FnOnce(&mut Link) -> T) -> T {
        let keys = self.imports_owned.of(owner.as_ref());
        let slots: Vec<_> =
            keys.filter_map(|&key| Some((self.link.feed.slot_of(key)?, key))).collect();
        slots.iter().for_each(|&(slot, key)| _ = self.link.feed.pin(slot, &self.imports[key]));
        let outcome = log(&mut self.link);
        slots.into_iter().for_each(|(slot, _)| self.link.feed.fence(slot));
        outcome
    }

    pub(super) fn export_parcel(&mut self, parcel: Parcel) {
        match self.hub_of(&parcel.to) {
            Ok(hub) => self
                .siblings
                .get_mut(&hub)
                .into_iter()
                .for_each(|s| s.tell(&Note::Parcel(parcel.clone()))),
            Err(refusal) => _ = parcel.bounce(refusal).map(|abort| self.link.post(&abort)),
        }
    }

    pub(super) fn export_command(
        &mut self,
        from: Option<Name>,
        to: Option<Name>,
        command: Box<Command>,
    ) {
        let Some((hub, to)) = to.and_then(|to| Some((self.hub_of(&to).ok()?, to))) else {
            return command.decline();
        };
        let (call, age) = (self.next_number(), command.age());
        let (data, timeout) = (command.data().into(), age + command.remaining());
        self.tell_pinned(
            hub,
            &from.clone(),
            &Note::Call { call, from, to, data, timeout },
            Time::now() - age,
        );
        self.siblings.get_mut(&hub).map(|sibling| sibling.commands.insert(call, command));
    }

    pub(super) fn import_command(
        &mut self,
        hub: HubId,
        call: u64,
        (from, to): (Option<Name>, Name),
        data: &[u8],
        born: Time,
        timeout: Duration,
    ) {
        // It may be older than it seems by half a round trip, and must not run after its deadline.
        let round_trip = self.siblings.get(&hub).and_then(|sibling| sibling.offset.round_trip());
        let left =
            round_trip.and_then(|round_trip| timeout.checked_sub(born.elapsed() + round_trip / 2));
        let begun = left.filter(|_| self.has(&to.avatar())).and_then(|left| {
            let request = Outgoing::new(data).age(born.elapsed());
            self.pinning(&from.clone(), |link| link.call((from, Some(to)), request, left, None))
                .ok()
        });
        let Some(sibling) = self.siblings.get_mut(&hub) else { return };
        match begun {
            Some(begun) => _ = sibling.calls.insert(call, begun),
            None => sibling.tell(&Note::Outcome { call, outcome: Outcome::NotRun }),
        }
    }

    pub(super) fn poll_calls(&mut self, context: &mut Context) {
        for sibling in self.siblings.values_mut() {
            let mut outcomes = Vec::new();
            sibling.calls.retain(|&call, begun| {
                let Poll::Ready(outcome) = Pin::new(begun).poll(context) else { return true };
                let outcome = match outcome {
                    Ok(reply) => Outcome::Reply(reply.data().into()),
                    Err(CommandError::Failed(error)) => Outcome::Failed(error[..].into()),
                    Err(CommandError::NotRun(_)) => Outcome::NotRun,
                    Err(_) => Outcome::Unknown,
                };
                outcomes.push(Note::Outcome { call, outcome });
                false
            });
            outcomes.iter().for_each(|note| sibling.tell(note));
        }
    }

    pub(super) fn cancel_abandoned_commands(&mut self) {
        for sibling in self.siblings.values_mut() {
            let abandoned = sibling.commands.iter().filter(|(_, command)| command.is_cancelled());
            for call in abandoned.map(|(&call, _)| call).collect::<Vec<_>>() {
                sibling.commands.remove(&call);
                sibling.tell(&Note::Cancel { call });
            }
        }
    }
}

impl Outcome {
    /// A command that is dropped unanswered ends as unknown.
    pub(super) fn answer(&self, command: Command) {
        match self {
            Self::Reply(reply) => _ = command.try_reply(&**reply),
            Self::Failed(error) => _ = command.try_reply(Answer::error(&**error)),
            Self::NotRun => command.decline(),
            Self::Unknown => {}
        }
    }
}
