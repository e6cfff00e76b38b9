//! Delivers events, each behind the state that it pins, and once to each link.

use super::Router;
use super::peer::{Peer, PeerId};
use crate::clock::Time;
use crate::error::no_such_member;
use crate::hooks::Happening;
use crate::name::Name;
use crate::wire::{self, Record};
use crate::{Audience, Event, Quota, Refusal};

impl Router {
    pub(super) fn send_from_below(&mut self, id: PeerId, from: &Name, event: Event) {
        let checked = self.quota.check_event(event.bytes()).and(event.to.check(&self.map));
        if self.vetted_topics.contains(&event.topic) {
            return self.vet(id, from, event, checked);
        }
        let sent = checked.and_then(|()| self.route(Some(id), event));
        sent.unwrap_or_else(|refusal| self.refuse(id, from, refusal));
    }

    pub(crate) fn send_own(
        &mut self,
        to: Audience,
        topic: &str,
        data: &[u8],
    ) -> Result<(), Refusal> {
        let topic = Name::new("a topic", topic)?;
        to.check(&self.map)?;
        Quota::check_payload(data.len())?;
        self.next_serial = self.next_serial.wrapping_add(1);
        let (serial, born) = (self.next_serial, Time::now());
        self.route(None, Event { from: None, serial, to, topic, data: data.into(), born })
    }

    /// Delivers an event from here or from below wherever it has to go. An error names those whom
    /// it cannot reach; the others have it.
    pub(super) fn route(&mut self, origin: Option<PeerId>, event: Event) -> Result<(), Refusal> {
        let stranger = match &event.to {
            Audience::Members(names) => names.iter().find(|name| !self.has_member(name)),
            _ => None,
        };
        // A member who is away may have found another way in.
        let is_here = |name: &String| self.members.get(&**name).is_some_and(|g| !g.is_away);
        let is_all_here = matches!(&event.to, Audience::Members(to) if to.iter().all(is_here));
        let is_for_us = self.is_hub && event.to == Audience::Hub;
        let upstream =
            self.upstream_for(event.from.as_ref()).filter(|_| !is_all_here && !is_for_us);

        let mut recipients = self.recipients_below(&event.to, origin);
        recipients.extend(upstream);
        self.deliver(&recipients, &event);

        match (stranger, upstream) {
            _ if is_for_us => self.happen(Happening::Event(event)),
            (Some(stranger), None) if self.is_hub => return Err(no_such_member(stranger)),
            (Some(_), None) => self.check_upstream()?,
            (None, None) if event.to == Audience::Hub => self.check_upstream()?,
            _ => {}
        }
        Ok(())
    }

    pub(super) fn deliver_below(&mut self, origin: PeerId, event: &Event) {
        self.deliver(&self.recipients_below(&event.to, Some(origin)), event);
    }

    fn recipients_below(&self, audience: &Audience, origin: Option<PeerId>) -> Vec<PeerId> {
        let mut ids: Vec<PeerId> = match audience {
            Audience::Everyone => self.peers_where(Peer::is_below),
            Audience::Room(name) => {
                let Ok(room) = self.map.id_of(name) else { return Vec::new() };
                let is_there = |id: &PeerId| self.peers[*id].own_room.is_none_or(|own| own == room);
                self.rooms[usize::from(room)].watchers.iter().copied().filter(is_there).collect()
            }
            Audience::Group(name) => {
                self.groups.get(&**name).into_iter().flatten().copied().collect()
            }
            Audience::Members(names) => {
                names.iter().filter_map(|name| Some(self.members.get(&**name)?.peer)).collect()
            }
            Audience::Hub => Vec::new(),
        };
        ids.retain(|&id| Some(id) != origin && self.peers.contains(id));
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub(super) fn deliver(&mut self, recipients: &[PeerId], event: &Event) {
        self.stats.events += 1;
        let record = wire::encode(&Record::Event(event.clone()));
        self.pinning(event.from.as_ref(), recipients, |router| {
            for &id in recipients {
                router.peers[id].link.feed.log.push_encoded(&record, event.born);
            }
        });
    }

    /// Runs `log`, which adds a barrier to the recipients' logs. They will take it with the objects
    /// of `owner` that they see exactly as those are now.
    pub(super) fn pinning<T>(
        &mut self,
        owner: Option<&Name>,
        recipients: &[PeerId],
        log: impl FnOnce(&mut Self) -> T,
    ) -> T {
        recipients.iter().for_each(|&id| self.peers[id].is_recipient = true);
        let mut pinned = Vec::new();
        for key in self.keys_of(owner) {
            let held = &self.objects[key];
            for &viewer in &held.viewers {
                let peer = &mut self.peers[viewer.peer()];
                if peer.is_recipient {
                    peer.link.feed.pin(viewer.slot, &held.replica);
                    pinned.push(viewer);
                }
            }
        }
        let outcome = log(self);
        pinned
            .into_iter()
            .for_each(|viewer| self.peers[viewer.peer()].link.feed.fence(viewer.slot));
        for &id in recipients {
            self.peers[id].is_recipient = false;
            self.schedule(id);
        }
        outcome
    }

    /// Gives the upstream a member's last values, ahead of the next record.
    pub(super) fn pin_upstream(&mut self, member: Option<&Name>) {
        let upstream = self.upstream_peer();
        self.pinning(member, upstream.as_slice(), |_| ());
    }

    pub(super) fn ask_for_group(&mut self, id: PeerId, group: Name, is_in: bool) {
        let peer = &self.peers[id];
        let wanted = peer.groups.len() + usize::from(is_in && !peer.groups.contains(&group));
        match (peer.member().cloned(), self.quota.check_groups(wanted)) {
            (Some(member), Err(refusal)) => self.refuse(id, &member, refusal),
            _ => self.set_group(id, group, is_in),
        }
    }

    /// The upstream knows only whether anyone below it is in a group.
    pub(super) fn set_group(&mut self, id: PeerId, group: Name, is_in: bool) {
        let ids = self.groups.entry(group.clone()).or_default();
        let was_empty = ids.is_empty();
        if is_in {
            ids.insert(id);
            self.peers[id].groups.insert(group.clone());
        } else {
            ids.remove(&id);
            self.peers[id].groups.remove(&group);
        }
        let is_empty = ids.is_empty();
        if is_empty {
            self.groups.remove(&group);
        }
        if was_empty != is_empty {
            self.tell_upstream(&Record::Group { group, is_in });
        }
    }
}
