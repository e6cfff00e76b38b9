//! Events that the hub's application must see before anyone else does.
//!
//! A relay sends such an event up, and delivers it to its own members on the hub's verdict. By then
//! the sender may have moved on, and the event would no longer find the state that it pins. So all
//! that this one member does in the meantime waits behind it.

use std::collections::VecDeque;

use super::Router;
use super::dispatch::Act;
use super::peer::{GONE, PeerId};
use crate::name::Name;
use crate::wire::Record;
use crate::{Event, Refusal, RefusalKind};

const MAX_DEFERRED: usize = 4096;

pub(super) struct Vetting {
    origin: PeerId,
    event: Event,
    deferred: VecDeque<(PeerId, Act)>,
}

impl Router {
    pub(super) fn vet(
        &mut self,
        id: PeerId,
        from: &Name,
        event: Event,
        checked: Result<(), Refusal>,
    ) {
        let verdict = checked.and_then(|()| {
            let decision = self.ask_hooks(|hooks, world| hooks.vet(world, &event));
            decision.unwrap_or_else(|| self.check_upstream())
        });
        if let (Ok(()), false, Some(guest)) = (&verdict, self.is_hub, self.members.get_mut(from)) {
            let deferred = VecDeque::new();
            guest.vetting = Some(Vetting { origin: id, event: event.clone(), deferred });
            self.vettings += 1;
            return self.deliver(self.upstream_peer().as_slice(), &event);
        }
        self.pass_verdict_on(id, from, event.serial, verdict.is_ok());
        let sent = verdict.and_then(|()| self.route(Some(id), event));
        sent.unwrap_or_else(|refusal| self.refuse(id, from, refusal));
    }

    fn pass_verdict_on(&mut self, id: PeerId, member: &Name, serial: u64, has_passed: bool) {
        if self.peers.get(id).is_some_and(|peer| peer.is_relay()) {
            self.tell(id, &Record::Verdict { member: member.clone(), serial, has_passed });
        }
    }

    /// Hands `act` back unless its member waits for a verdict.
    #[inline]
    pub(super) fn unless_deferred(&mut self, id: PeerId, member: &Name, act: Act) -> Option<Act> {
        if self.vettings == 0 {
            return Some(act);
        }
        let Some(vetting) = self.members.get_mut(member).and_then(|g| g.vetting.as_mut()) else {
            return Some(act);
        };
        vetting.defer(id, act);
        if vetting.deferred.len() > MAX_DEFERRED {
            let text =
                "vetted events pass one in each round trip to the hub; send them more slowly";
            self.dismiss(member, RefusalKind::OverQuota.because(text));
        }
        None
    }

    pub(super) fn take_verdict(&mut self, member: &Name, serial: u64, has_passed: bool) {
        let vetting = self.members.get_mut(member).map(|guest| &mut guest.vetting);
        let Some(Vetting { origin, event, deferred }) =
            vetting.and_then(|vetting| vetting.take_if(|vetting| vetting.event.serial == serial))
        else {
            return;
        };
        self.vettings -= 1;
        self.pass_verdict_on(origin, member, serial, has_passed);
        if has_passed {
            self.deliver_below(origin, &event);
        }
        for (id, act) in deferred {
            if self.has_member(member) {
                self.act(id, member, act);
            }
        }
    }

    /// What waits outlives the link that it came through, whose id another may get.
    pub(super) fn detach_vettings(&mut self, id: PeerId) {
        if self.vettings == 0 {
            return;
        }
        for vetting in self.members.values_mut().filter_map(|guest| guest.vetting.as_mut()) {
            let origins = vetting.deferred.iter_mut().map(|(origin, _)| origin);
            origins.chain([&mut vetting.origin]).filter(|o| **o == id).for_each(|o| *o = GONE);
        }
        for (_, held) in self.objects.iter_mut().filter(|(_, held)| held.source == Some(id)) {
            held.source = Some(GONE);
        }
    }

    /// Lets every waiting member go on, when the hub has fallen silent.
    pub(super) fn give_up_vettings(&mut self) {
        let waiting = self.members.iter().filter_map(|(member, guest)| {
            Some((member.clone(), guest.peer, guest.vetting.as_ref()?.event.serial))
        });
        for (member, id, serial) in waiting.collect::<Vec<_>>() {
            let text = "the hub fell silent while it vetted an event, which nobody at this site \
                        will get and others may; send it again once the site has rejoined";
            self.refuse(id, &member, RefusalKind::Isolated.because(text));
            self.take_verdict(&member, serial, false);
        }
    }
}

impl Vetting {
    /// A value replaces the waiting one, unless something else lies between them.
    fn defer(&mut self, id: PeerId, act: Act) {
        if let Act::Change(new) = &act {
            let mut latest = self.deferred.iter_mut().rev().map_while(|(_, act)| match act {
                Act::Change(object) => Some(object),
                _ => None,
            });
            if let Some(old) = latest.find(|old| old.id() == new.id()) {
                return old.clone_from(new);
            }
        }
        self.deferred.push_back((id, act));
    }
}
