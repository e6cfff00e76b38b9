//! A relay's link to its hub, or a hub's to its backbone: making it, losing it, and telling it
//! everything again.

use std::collections::VecDeque;
use std::mem;
use std::task::Waker;
use std::time::Duration;

use super::objects::Held;
use super::peer::{GONE, Peer, PeerId, Role};
use super::{Router, Settings, Token};
use crate::clock::Time;
use crate::dial::{Dial, Dialled, Search};
use crate::link::{Incoming, Violation, check_room};
use crate::name::Name;
use crate::wire::{Record, Rules};
use crate::{Error, Map, Object, Refusal, RefusalKind, RelayStats};

const REDIAL_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Upstream {
    pub(super) name: Name,
    dial: Box<dyn Dial>,
    waker: Waker,
    /// The link, and the ticket that led to it.
    link: Option<(PeerId, usize)>,
    is_welcomed: bool,
    /// Whether the upstream is itself cut off from the hub.
    is_cut_off: bool,
    /// Whether those below have been told that they are cut off.
    is_isolated: bool,
    has_missed_events: bool,
    has_new_interest: bool,
    /// The peers whose `Sync` has been passed on, in order.
    pub(super) syncs: VecDeque<PeerId>,
    /// Why there will be no link again.
    failure: Option<Error>,
    pub(super) report: RelayStats,
    pub(super) reported: Time,
}

impl Router {
    pub(crate) fn relay(
        name: Name,
        dial: Box<dyn Dial>,
        timeout: Duration,
        settings: Settings,
    ) -> Self {
        let mut relay = Self::empty(settings);
        relay.attach(name, dial, timeout);
        relay
    }

    /// Begins to look for the upstream: a relay's hub, or a hub's backbone.
    pub(crate) fn attach(&mut self, name: Name, mut dial: Box<dyn Dial>, timeout: Duration) {
        dial.start(Search { timeout: Some(timeout), ..Search::default() });
        self.upstream = Some(Upstream {
            report: RelayStats { name: name.to_string(), ..RelayStats::default() },
            reported: Time::now(),
            name,
            dial,
            waker: self.waits.waker(Token::Wake.into()),
            link: None,
            is_welcomed: false,
            is_cut_off: false,
            is_isolated: true,
            has_missed_events: false,
            has_new_interest: false,
            syncs: VecDeque::new(),
            failure: None,
        });
        self.tend_upstream();
    }

    pub(crate) fn failure(&self) -> Option<&Error> {
        self.upstream.as_ref()?.failure.as_ref()
    }

    pub(crate) fn is_isolated(&self) -> bool {
        self.upstream.as_ref().is_some_and(|upstream| upstream.is_isolated)
    }

    /// The upstream's link, once it may be used.
    pub(crate) fn upstream_peer(&self) -> Option<PeerId> {
        let upstream = self.upstream.as_ref().filter(|upstream| upstream.is_welcomed)?;
        upstream.link.map(|(id, _)| id)
    }

    pub(super) fn is_upstream_heard(&self) -> bool {
        let link = self.upstream_peer().and_then(|id| self.peers.get(id));
        link.is_some_and(|peer| peer.silent_since.is_none())
    }

    /// The upstream's link, if the upstream knows this member.
    pub(super) fn upstream_for(&self, member: Option<&Name>) -> Option<PeerId> {
        let guest = member.and_then(|member| self.members.get(member));
        self.upstream_peer().filter(|_| guest.is_none_or(|guest| guest.is_announced))
    }

    pub(super) fn is_from_upstream(&self, held: &Held) -> bool {
        held.source.is_some() && held.source == self.upstream_peer()
    }

    pub(super) fn check_upstream(&self) -> Result<(), Refusal> {
        if !self.is_isolated() {
            return Ok(());
        }
        let text = "that needs the hub, and this site is cut off; try again once it has rejoined";
        Err(RefusalKind::Isolated.because(text))
    }

    pub(super) fn tell_upstream(&mut self, record: &Record) {
        if let Some(id) = self.upstream_peer() {
            self.tell(id, record);
        }
    }

    pub(super) fn note_new_interest(&mut self) {
        if let Some(upstream) = &mut self.upstream {
            upstream.has_new_interest = true;
        }
    }

    fn tell_interest(&mut self) {
        if self.upstream.as_mut().is_some_and(|upstream| mem::take(&mut upstream.has_new_interest))
        {
            self.tell_upstream(&Record::Watch { rooms: self.watched_rooms() });
        }
    }

    /// A relay holds only the rooms that were seen before, so the snapshot ends at the hub.
    pub(super) fn sync(&mut self, id: PeerId) {
        let Some(upstream) = &mut self.upstream else { return self.tell(id, &Record::Synced) };
        if !self.peers.contains(id) {
            return;
        }
        upstream.syncs.push_back(id);
        self.members_of(id).iter().for_each(|member| self.pin_upstream(Some(member)));
        self.tell_interest();
        self.tell_upstream(&Record::Sync);
    }

    pub(super) fn forget_syncs(&mut self, id: PeerId) {
        let Some(Upstream { syncs, is_welcomed, .. }) = &mut self.upstream else { return };
        if *is_welcomed {
            // Their answers are on the way, and are matched by their order.
            syncs.iter_mut().filter(|peer| **peer == id).for_each(|peer| *peer = GONE);
        } else {
            syncs.retain(|&peer| peer != id);
        }
    }

    pub(super) fn tend_upstream(&mut self) {
        self.tell_interest();
        let Some(upstream) = &mut self.upstream else { return };
        match upstream.dial.poll(&upstream.waker) {
            Some(Ok(dialled)) => self.register(dialled),
            Some(Err(error)) if upstream.link.is_none() => upstream.failure = Some(error.into()),
            Some(Err(_)) | None => {}
        }
    }

    fn register(&mut self, Dialled { channel, ticket, token }: Dialled) {
        if let Some((silent, _)) = self.upstream.as_ref().and_then(|upstream| upstream.link) {
            self.drop_peer(silent, &"it is silent, and another hub answers");
        }
        let id = self.add_peer(channel, Role::Upstream);
        let Some(upstream) = &mut self.upstream else { return };
        let Some(id) = id else { return upstream.redial(ticket) };
        upstream.dial.cancel();
        upstream.link = Some((id, ticket));
        let name = upstream.name.clone();
        self.tell(id, &Record::Register { name, token });
    }

    pub(super) fn lose_upstream(&mut self, id: PeerId) {
        let Some(upstream) = &mut self.upstream else { return };
        if let (Some((_, ticket)), None) = (upstream.link.take(), &upstream.failure) {
            upstream.redial(ticket);
        }
        (upstream.is_welcomed, upstream.is_cut_off, upstream.has_missed_events) =
            (false, false, true);
        self.members.values_mut().for_each(|guest| guest.is_announced = false);
        self.masked.clear();
        let from_outside = self.objects.iter().filter(|(_, held)| held.source == Some(id));
        for key in from_outside.map(|(key, _)| key).collect::<Vec<_>>() {
            self.remove_object(key);
        }
        self.update_isolation();
    }

    pub(super) fn hear_upstream(
        &mut self,
        id: PeerId,
        incoming: Incoming,
    ) -> Result<(), Violation> {
        if let Incoming::Shown { object, .. } | Incoming::Changed { object, .. } = &incoming {
            check_room(&self.map, object.value.room)?;
        }
        match incoming {
            Incoming::Shown { object, .. } => self.show_from_upstream(id, object),
            Incoming::Changed { object, .. } => self.change_from_upstream(id, object),
            Incoming::Hidden { about, .. } => self.hide_from_upstream(id, &about),
            Incoming::Command { from, command, .. } if self.is_echo(from.as_ref()) => {
                command.decline();
            }
            Incoming::Command { from, to, command } => self.route_command(id, from, to, command),
            Incoming::Record(record, _) => return self.obey(id, *record),
            Incoming::Parcel(parcel) => self.route_parcel(id, *parcel),
            Incoming::Stream(reader) => self.take_stream(id, reader),
            Incoming::Unreachable | Incoming::Reachable => {}
        }
        Ok(())
    }

    /// Whether the upstream speaks for a member who is here and not yet announced. That comes from
    /// another visit, whose pins are masked. Those below are told that they have missed events.
    fn is_echo(&self, from: Option<&Name>) -> bool {
        from.and_then(|from| self.members.get(from)).is_some_and(|guest| !guest.is_announced)
    }

    fn obey(&mut self, id: PeerId, record: Record) -> Result<(), Violation> {
        let Some(upstream) = &mut self.upstream else { return Ok(()) };
        match record {
            Record::Event(event) => {
                if !self.is_echo(event.from.as_ref()) {
                    self.deliver_below(id, &event);
                }
            }
            Record::Welcome(mut rules) => {
                if self.take_keys(id, mem::take(&mut rules.keys)) {
                    self.take_rules(*rules)?;
                }
            }
            Record::Keys(keys) => _ = self.take_keys(id, keys),
            Record::Admit { member, visit } => self.take_answer(&member, visit, Ok(())),
            Record::Dismiss { member, visit: Some(visit), refusal } => {
                self.take_answer(&member, visit, Err(refusal));
            }
            // The link ends too, and a relay that is only cut off may take this one in later.
            Record::Dismiss { visit: None, refusal, .. } => {
                upstream.failure =
                    (refusal.kind() != RefusalKind::Isolated).then(|| refusal.into());
            }
            Record::Synced => {
                let asker = upstream.syncs.pop_front().unwrap_or(GONE);
                self.tell(asker, &record);
            }
            Record::Revoke { member, id } => self.revoke_from_upstream(&member, &id),
            Record::Refused { ref member, .. } => {
                self.tell(self.members.get(member).map_or(GONE, |guest| guest.peer), &record);
            }
            Record::Verdict { member, serial, has_passed } => {
                self.take_verdict(&member, serial, has_passed);
            }
            Record::Subscribe { stream, is_on } => self.subscribe(id, stream, is_on),
            Record::Adopt { about, value, giver } if self.is_hub => {
                self.adopt_object(Object { about, value }, giver)
            }
            Record::Discard { id } if self.is_hub => self.discard(&id),
            Record::Isolated => {
                upstream.is_cut_off = true;
                self.update_isolation();
            }
            Record::Rejoined { missed_events } => {
                upstream.is_cut_off = false;
                upstream.has_missed_events |= missed_events;
                self.update_isolation();
            }
            _ => return Err(Violation::OUT_OF_PLACE),
        }
        Ok(())
    }

    /// Takes the hub's rules, and tells it all that it must know of this site.
    fn take_rules(
        &mut self,
        Rules { plan, quota, vetted_topics, .. }: Rules,
    ) -> Result<(), Violation> {
        if (&plan, &quota, &vetted_topics) != (self.map.plan(), &self.quota, &self.vetted_topics) {
            let map = Map::new(plan).ok_or(Violation::BROKEN_MAP)?;
            for id in self.peers_where(Peer::is_below) {
                self.drop_peer(id, &"the hub has another map or other rules now");
            }
            for key in self.ids.values().copied().collect::<Vec<_>>() {
                self.remove_object(key);
            }
            self.set_map(map);
            (self.quota, self.vetted_topics) = (quota, vetted_topics);
        }
        for id in self.peers_where(|peer| peer.is_below() && peer.silent_since.is_some()) {
            self.drop_peer(id, &"it is silent, and may have found another way in");
        }
        let Some(upstream) = &mut self.upstream else { return Ok(()) };
        (upstream.is_welcomed, upstream.has_new_interest) = (true, true);
        let syncs = upstream.syncs.len();
        if !self.is_hub {
            tracing::info!("registered with the hub");
        }

        let guests = self.members.values().map(|guest| &guest.application);
        let logins = guests.chain(self.applicants.iter().map(|(_, application)| application));
        let groups =
            self.groups.keys().map(|group| Record::Group { group: group.clone(), is_in: true });
        let records: Vec<_> = logins.cloned().map(Record::Login).chain(groups).collect();
        records.iter().for_each(|record| self.tell_upstream(record));
        self.tell_interest();
        (0..syncs).for_each(|_| self.tell_upstream(&Record::Sync));
        self.update_isolation();
        Ok(())
    }

    /// The upstream has admitted a member again.
    pub(super) fn announce_objects(&mut self, member: &Name) {
        let Some(guest) = self.members.get_mut(member) else { return };
        guest.is_announced = true;
        if guest.is_away {
            self.set_away(member, true);
        }
        self.keys_of(Some(member)).into_iter().for_each(|key| self.review_object(key, false));
    }

    /// Tells those below when they lose the rest of the world, and when they have it back.
    pub(super) fn update_isolation(&mut self) {
        let is_heard = self.is_upstream_heard();
        let Some(upstream) = &mut self.upstream else { return };
        let is_isolated = !is_heard
            || upstream.is_cut_off
            || upstream.is_isolated && self.members.values().any(|guest| !guest.is_announced);
        if mem::replace(&mut upstream.is_isolated, is_isolated) == is_isolated {
            return;
        }
        if is_isolated {
            tracing::warn!("cut off from the hub");
            if let Some((_, ticket)) = upstream.link {
                upstream.dial.start(Search {
                    last: Some(ticket),
                    others_only: true,
                    ..Search::default()
                });
            }
            self.tell_all_below(&Record::Isolated);
            self.give_up_vettings();
            self.put_applicants_off();
        } else {
            upstream.dial.cancel();
            let missed_events = mem::take(&mut upstream.has_missed_events);
            self.tell_all_below(&Record::Rejoined { missed_events });
        }
    }

    /// Gives the hub every member's last values. It logs them all out when the link closes.
    pub(super) fn sign_off(&mut self) {
        for member in self.members.keys().cloned().collect::<Vec<_>>() {
            self.pin_upstream(Some(&member));
        }
    }
}

impl Upstream {
    fn redial(&mut self, last: usize) {
        self.dial.start(Search { last: Some(last), pause: REDIAL_PAUSE, ..Search::default() });
    }
}
