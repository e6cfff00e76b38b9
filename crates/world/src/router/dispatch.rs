//! Decides whether a neighbour may say what it has said, and who here handles it.

use std::sync::Arc;

use freshwire::Command;

use super::Router;
use super::peer::{PeerId, Role};
use crate::clock::Time;
use crate::link::{Incoming, Violation};
use crate::name::Name;
use crate::object::About;
use crate::wire::{MAX_CREDENTIAL_BYTES, Record};
use crate::{Event, Object, Refusal, RefusalKind};

/// What a member does. These take effect in the order in which it did them.
#[derive(Debug)]
pub(super) enum Act {
    Show(Object),
    Change(Object),
    Hide(Arc<About>),
    Send(Event),
    Call { to: Option<Name>, command: Box<Command> },
    HandOver { id: Name, to: Option<Name> },
    Sync,
    Leave,
}

impl Router {
    #[inline]
    pub(super) fn dispatch(&mut self, id: PeerId, incoming: Incoming) -> Result<(), Violation> {
        match (&self.peers[id].role, incoming) {
            (_, Incoming::Unreachable) => self.set_silent(id, true),
            (_, Incoming::Reachable) => self.set_silent(id, false),
            (Role::Member(_) | Role::Relay(..), incoming) => return self.hear_below(id, incoming),
            (Role::Upstream, incoming) => return self.hear_upstream(id, incoming),
            (Role::Stranger, Incoming::Record(record, _)) => match *record {
                Record::Login(application)
                    if application.credential.0.len() <= MAX_CREDENTIAL_BYTES =>
                {
                    self.greet_member(id, application)
                }
                Record::Register { name, token } => self.greet_relay(id, name, token),
                Record::Inspect { token } => self.greet_inspector(id, token),
                _ => return Err(Violation::OUT_OF_PLACE),
            },
            (Role::Inspector(_), Incoming::Command { command, .. }) => {
                self.answer_inspector(id, *command)
            }
            (Role::Stranger | Role::Applicant | Role::Inspector(_), _) => {
                return Err(Violation::OUT_OF_PLACE);
            }
        }
        Ok(())
    }

    fn hear_below(&mut self, id: PeerId, incoming: Incoming) -> Result<(), Violation> {
        match incoming {
            Incoming::Changed { object, is_pin, .. } => {
                self.stats.updates_received += 1;
                if is_pin {
                    self.peers[id].allowance.charge(0, object.payload().len());
                }
                if let Some(owner) = self.owner_behind(id, &object.about) {
                    self.act(id, &owner, Act::Change(object));
                }
            }
            Incoming::Hidden { about, .. } => {
                if let Some(owner) = self.owner_behind(id, &about) {
                    self.act(id, &owner, Act::Hide(about));
                }
            }
            Incoming::Shown { object, .. } => {
                let (about, bytes) = (object.about.clone(), object.payload().len());
                let taker = self.owner_behind(id, &about).filter(|_| self.is_grant(&object));
                let made = object.value.born;
                match taker.or_else(|| self.permit(id, about.owner.member(), made, bytes)) {
                    Some(owner) => self.act(id, &owner, Act::Show(object)),
                    None => self.revoke_unpermitted(id, &about),
                }
            }
            Incoming::Command { from, to, command } => {
                let made = Time::now() - command.age();
                match self.permit(id, from.as_ref(), made, command.data().len()) {
                    Some(from) => self.act(id, &from, Act::Call { to, command }),
                    None => command.decline(),
                }
            }
            Incoming::Record(record, made) => self.take_request(id, *record, made)?,
            Incoming::Parcel(parcel) => self.parcel_from_below(id, *parcel),
            Incoming::Stream(reader) => {
                if self.may_ask(id, Time::now(), 0) {
                    self.take_stream(id, reader);
                }
            }
            Incoming::Unreachable | Incoming::Reachable => {}
        }
        self.dismiss_if_abusive(id);
        Ok(())
    }

    fn take_request(&mut self, id: PeerId, record: Record, made: Time) -> Result<(), Violation> {
        let is_relay = self.peers[id].is_relay();
        match record {
            Record::Event(event) => {
                if let Some(from) = self.permit(id, event.from.as_ref(), made, event.bytes()) {
                    self.act(id, &from, Act::Send(event));
                }
            }
            Record::HandOver { from, id: object, to } => {
                if let Some(from) = self.permit(id, from.as_ref(), made, 0) {
                    self.act(id, &from, Act::HandOver { id: object, to });
                }
            }
            Record::Watch { rooms } => {
                if self.may_ask(id, made, rooms.len()) {
                    self.ask_to_watch(id, rooms)?;
                }
            }
            Record::Group { group, is_in } => {
                if self.may_ask(id, made, 0) {
                    self.ask_for_group(id, group, is_in);
                }
            }
            Record::Subscribe { stream, is_on } => {
                if self.may_ask(id, made, 0) {
                    self.subscribe(id, stream, is_on);
                }
            }
            Record::Sync if is_relay => self.sync(id),
            Record::Sync => {
                let member = self.peers[id].member().cloned();
                if let Some(member) = self.permit(id, member.as_ref(), made, 0) {
                    self.act(id, &member, Act::Sync);
                }
            }
            Record::Login(application) if is_relay => self.apply(id, application),
            Record::Logout { member, visit } if is_relay => self.log_out(id, &member, visit),
            Record::Away { member, is_away } if is_relay => {
                if self.speaks_for(id, &member) {
                    self.set_away(&member, is_away);
                }
            }
            Record::Report(reports) if is_relay => self.take_reports(id, reports),
            _ => return Err(Violation::OUT_OF_PLACE),
        }
        Ok(())
    }

    pub(super) fn speaks_for(&self, id: PeerId, member: &str) -> bool {
        match self.peers[id].member() {
            Some(own) => **own == *member,
            None => self.members.get(member).is_some_and(|guest| guest.peer == id),
        }
    }

    /// An object that was refused when it was shown has no owner here, and is ignored in silence.
    fn owner_behind(&self, id: PeerId, about: &About) -> Option<Name> {
        about.owner.member().filter(|owner| self.speaks_for(id, owner)).cloned()
    }

    /// Checks a request in the name of `from`, and refuses it or returns that name.
    pub(super) fn permit(
        &mut self,
        id: PeerId,
        from: Option<&Name>,
        made: Time,
        bytes: usize,
    ) -> Option<Name> {
        if !self.may_ask(id, made, bytes) {
            return None;
        }
        let genuine = from.filter(|from| self.speaks_for(id, from)).cloned();
        let speaker = match &self.peers[id].role {
            Role::Relay(relay, _) => from.or(Some(relay)),
            _ => self.peers[id].member(),
        };
        if let (None, Some(speaker)) = (&genuine, speaker.cloned()) {
            self.refuse(id, &speaker, forged(from));
        }
        genuine
    }

    /// Charges a member's allowance. A relay has done that for its own members.
    fn may_ask(&mut self, id: PeerId, made: Time, bytes: usize) -> bool {
        let peer = &mut self.peers[id];
        let Some(member) = peer.member().cloned() else { return true };
        let allowed = peer.allowance.check(made);
        peer.allowance.charge(1, bytes);
        allowed.map_err(|refusal| self.refuse(id, &member, refusal)).is_ok()
    }

    fn revoke_unpermitted(&mut self, id: PeerId, about: &About) {
        match about.owner.member() {
            Some(member) if self.speaks_for(id, member) => self.revoke(id, member, &about.id),
            Some(member) if self.peers[id].is_relay() => self.show_again(id, member, &about.id),
            _ => {}
        }
    }

    fn dismiss_if_abusive(&mut self, id: PeerId) {
        if let Some(peer) = self.peers.get(id).filter(|peer| peer.allowance.is_abused())
            && let Some(member) = peer.member().cloned()
        {
            self.dismiss(&member, peer.allowance.refusal());
        }
    }

    /// Does what `member` has asked for through the peer `id`, now or after its vetted event.
    #[inline]
    pub(super) fn act(&mut self, id: PeerId, member: &Name, act: Act) {
        let Some(act) = self.unless_deferred(id, member, act) else { return };
        match act {
            Act::Show(object) => self.show_from_below(id, member, object),
            Act::Change(object) => self.change_from_below(id, member, object),
            Act::Hide(about) => self.hide_from_below(id, &about),
            Act::Send(event) => self.send_from_below(id, member, event),
            Act::Call { to, command } => self.route_command(id, Some(member.clone()), to, command),
            Act::HandOver { id: object, to } => self.ask_to_hand_over(id, member, object, to),
            Act::Sync => self.sync(id),
            Act::Leave => self.remove_member(member),
        }
    }
}

fn forged(claimed: Option<&Name>) -> Refusal {
    let claimed = claimed.map_or("the hub".into(), |name| format!("{name:?}"));
    RefusalKind::NotOwner.because(format!(
        "this link cannot speak for {claimed}; use the name of a member who logged in through it"
    ))
}
