//! Who is a member, and through which link.

use freshwire::Path;

use super::Router;
use super::dispatch::Act;
use super::peer::{GONE, PeerId, Role};
use super::vetting::Vetting;
use crate::clock::Time;
use crate::error::{replaced, rerouted};
use crate::hooks::{Happening, Login};
use crate::name::Name;
use crate::quota::Allowance;
use crate::token::{Pass, is_invitation};
use crate::wire::{Application, Record, Secret, Visit};
use crate::{Refusal, RefusalKind};

/// A member that is logged in here, or at a relay below.
pub(super) struct Guest {
    pub(super) peer: PeerId,
    pub(super) application: Application,
    pub(super) is_away: bool,
    /// Whether the upstream knows of it. Until then nothing of it is sent there.
    pub(super) is_announced: bool,
    pub(super) vetting: Option<Vetting>,
}

impl Router {
    pub(super) fn greet_member(&mut self, id: PeerId, mut application: Application) {
        let name = &application.name;
        let checked = Name::of_member(name).and_then(|_| {
            match self.pass(id, application.token.as_ref())?.name {
                Some(invited) if invited != **name => Err(RefusalKind::BadToken.because(format!(
                    "the ticket is for {invited:?} and not {name:?}; log in under that name"
                ))),
                _ => Ok(()),
            }
        });
        if let Err(refusal) = checked.and_then(|()| self.check_way_up()) {
            return self.turn_away(id, application.name, Some(application.visit), refusal);
        }
        application.token.take_if(|token| !is_invitation(&token.0)); // ours, and not to be passed on
        self.set_role(id, Role::Applicant);
        self.apply(id, application);
    }

    pub(super) fn greet_relay(&mut self, id: PeerId, name: Name, token: Option<Secret<String>>) {
        let checked = self.pass(id, token.as_ref()).and_then(|pass| match pass.may_relay {
            true => self.check_place_for_relay(),
            false => Err(RefusalKind::BadToken
                .because("the ticket admits only members; ask for an invitation for a relay")),
        });
        if let Err(refusal) = checked {
            return self.turn_away(id, name, None, refusal);
        }
        tracing::info!(relay = %name, "a relay has registered");
        self.set_role(id, Role::Relay(name, Vec::new()));
        self.peers[id].link.intake.limit_held(usize::MAX);
        self.welcome(id);
    }

    /// With no token, only this user on this host can have connected.
    pub(super) fn pass(&self, id: PeerId, token: Option<&Secret<String>>) -> Result<Pass, Refusal> {
        match token {
            None if self.peers[id].link.channel.path() == Path::Local => Ok(Pass::OWNER),
            _ => self.keyring.check(token.map_or("", |token| &token.0)),
        }
    }

    fn welcome(&mut self, id: PeerId) {
        self.tell(id, &Record::Welcome(self.rules()));
        if self.is_isolated() {
            self.tell(id, &Record::Isolated);
        }
    }

    /// Takes a login whose token has been checked where it came in.
    pub(super) fn apply(&mut self, id: PeerId, mut application: Application) {
        self.forget_old_way(&application);
        let checked = self.check_place_for_member(&application.name);
        match checked.and_then(|()| if self.is_hub { self.judge(&mut application) } else { Ok(()) })
        {
            Ok(()) if self.upstream.is_none() => self.admit(id, application),
            Ok(()) => {
                self.tell_upstream(&Record::Login(application.clone()));
                self.applicants.push((id, application));
            }
            Err(refusal) => self.turn_away(id, application.name, Some(application.visit), refusal),
        }
    }

    /// A relay that has connected again brings visits that its old link may still hold. They end
    /// there first, since no answer from above could tell the two apart.
    fn forget_old_way(&mut self, Application { name: member, visit, .. }: &Application) {
        if self.upstream.is_none() {
            return;
        }
        let is_same = |other: &Application| other.name == *member && other.visit == *visit;
        if let Some(&(old, _)) = self.applicants.iter().find(|(_, other)| is_same(other)) {
            self.log_out(old, member, *visit);
            self.turn_away(old, member.clone(), Some(*visit), rerouted());
        }
        if self.members.get(member).is_some_and(|guest| is_same(&guest.application)) {
            self.dismiss(member, rerouted());
        }
    }

    /// Whether a login can be passed on. A hub that has lost its backbone still admits members.
    fn check_way_up(&self) -> Result<(), Refusal> {
        if self.is_hub || self.is_upstream_heard() { Ok(()) } else { self.check_upstream() }
    }

    /// Sends members who wait for the hub off to try their other tickets.
    pub(super) fn put_applicants_off(&mut self) {
        let Err(refusal) = self.check_way_up() else { return };
        let direct = self.applicants.iter().filter(|(id, _)| !self.peers[*id].is_relay());
        for (id, Application { name, visit, .. }) in direct.cloned().collect::<Vec<_>>() {
            self.turn_away(id, name, Some(visit), refusal.clone());
        }
    }

    /// Leaves the application its token only if that is an invitation for its very name.
    fn judge(&mut self, application: &mut Application) -> Result<(), Refusal> {
        let name = Name::of_member(&application.name)?;
        let pass = application.token.as_ref().and_then(|token| self.keyring.check(&token.0).ok());
        application.token.take_if(|_| pass.and_then(|pass| pass.name).as_deref() != Some(&name));
        self.ask_hooks(|hooks, world| hooks.check_login(world, &Login(application))).transpose()?;
        let holder = self.members.get(&name);
        holder.map_or(Ok(()), |holder| {
            application.may_replace(holder.application.visit, holder.is_away)
        })
    }

    fn admit(&mut self, id: PeerId, application: Application) {
        let (member, visit) = (application.name.clone(), application.visit);
        let is_same = self.members.get(&member).is_some_and(|old| old.application.visit == visit);
        self.dismiss(&member, if is_same { rerouted() } else { replaced(&member) });
        let Some(peer) = self.peers.get_mut(id) else { return };
        let is_away = peer.silent_since.is_some();
        if !peer.is_relay() {
            peer.allowance = Allowance::lenient(&self.quota);
            peer.link.intake.limit_held(self.quota.max_held());
            self.set_role(id, Role::Member(member.clone()));
            self.welcome(id);
        }
        tracing::info!(%member, "logged in");
        self.tell(id, &Record::Admit { member: member.clone(), visit });
        let guest =
            Guest { peer: id, application, is_away: false, is_announced: true, vetting: None };
        self.members.insert(member.clone(), guest);
        // The hub may have taken a relay's word on the last visit for word on this one.
        if is_away || !self.is_hub {
            self.set_away(&member, is_away);
        }
        self.happen(Happening::Joined(member));
    }

    pub(super) fn turn_away(
        &mut self,
        id: PeerId,
        member: Name,
        visit: Option<Visit>,
        refusal: Refusal,
    ) {
        tracing::info!(%member, %refusal, "turned away");
        self.stats.refusals += 1;
        self.tell(id, &Record::Dismiss { member, visit, refusal: refusal.clone() });
        if self.peers.get(id).is_some_and(|peer| !peer.is_relay()) {
            self.drop_peer(id, &refusal);
        }
    }

    /// Puts a member out, if there is one of that name.
    pub(crate) fn dismiss(&mut self, member: &Name, refusal: Refusal) {
        let Some(guest) = self.members.get(member) else { return };
        let (id, visit) = (guest.peer, guest.application.visit);
        // In this order, or a relay would take what the hub keeps for an echo of its member's claims.
        self.turn_away(id, member.clone(), Some(visit), refusal);
        self.remove_member(member);
    }

    /// The upstream's answer to a login, or its end to a visit.
    pub(super) fn take_answer(&mut self, member: &Name, visit: Visit, answer: Result<(), Refusal>) {
        let is_asked =
            |(_, asked): &(_, Application)| asked.name == *member && asked.visit == visit;
        let applicant = self.applicants.iter().position(is_asked);
        let is_current = self.members.get(member).is_some_and(|g| g.application.visit == visit);
        match (applicant.map(|index| self.applicants.remove(index)), answer) {
            (Some((id, application)), Ok(())) => self.admit(id, application),
            (Some((id, _)), Err(refusal)) => {
                self.turn_away(id, member.clone(), Some(visit), refusal)
            }
            (None, Ok(())) if is_current => self.announce_objects(member),
            (None, Err(refusal)) if is_current => self.dismiss(member, refusal),
            (None, _) => {}
        }
        self.update_isolation();
    }

    pub(super) fn log_out(&mut self, id: PeerId, member: &Name, visit: Visit) {
        let waiting = self.applicants.len();
        self.applicants
            .retain(|(peer, asked)| (*peer, &asked.name, asked.visit) != (id, member, visit));
        if self.applicants.len() < waiting {
            self.tell_upstream(&Record::Logout { member: member.clone(), visit });
        }
        if self.members.get(member).is_some_and(|g| (g.peer, g.application.visit) == (id, visit)) {
            self.lose_member(member);
        }
    }

    pub(super) fn withdraw_applicants(&mut self, id: PeerId) {
        let gone: Vec<_> = self.applicants.extract_if(.., |(peer, _)| *peer == id).collect();
        for (_, Application { name: member, visit, .. }) in gone {
            self.tell_upstream(&Record::Logout { member, visit });
        }
    }

    /// A member has gone. It leaves once all that it did before has taken effect.
    pub(super) fn lose_member(&mut self, member: &Name) {
        if let Some(guest) = self.members.get_mut(member) {
            guest.peer = GONE;
            self.act(GONE, member, Act::Leave);
        }
    }

    pub(super) fn remove_member(&mut self, member: &Name) {
        let Some(guest) = self.members.remove(member) else { return };
        tracing::info!(%member, "logged out");
        self.vettings -= usize::from(guest.vetting.is_some());
        // The hub keeps what stays, so it needs the last values.
        self.pin_upstream(Some(member));
        let visit = guest.application.visit;
        self.tell_upstream(&Record::Logout { member: member.clone(), visit });
        self.release_objects(member);
        self.happen(Happening::Left(member.clone()));
        self.update_isolation();
    }

    pub(super) fn members_of(&self, id: PeerId) -> Vec<Name> {
        match &self.peers[id].role {
            Role::Member(name) => {
                let is_current = self.members.get(name).is_some_and(|guest| guest.peer == id);
                is_current.then(|| name.clone()).into_iter().collect()
            }
            Role::Relay(..) => {
                let behind = self.members.iter().filter(|(_, guest)| guest.peer == id);
                behind.map(|(name, _)| name.clone()).collect()
            }
            Role::Stranger | Role::Applicant | Role::Upstream | Role::Inspector(_) => Vec::new(),
        }
    }

    pub(crate) fn member_names(&self) -> impl Iterator<Item = &Name> {
        self.members.keys()
    }

    pub(crate) fn application_of(&self, member: &str) -> Option<&Application> {
        self.members.get(member).map(|guest| &guest.application)
    }

    pub(crate) fn has_member(&self, name: &str) -> bool {
        self.members.contains_key(name)
    }

    pub(super) fn set_silent(&mut self, id: PeerId, is_silent: bool) {
        self.peers[id].silent_since = is_silent.then(Time::now);
        self.members_of(id).iter().for_each(|member| self.set_away(member, is_silent));
        self.update_isolation();
    }

    /// The name of a member who is away may be taken over, as after a crash and a restart.
    pub(super) fn set_away(&mut self, member: &Name, is_away: bool) {
        if let Some(guest) = self.members.get_mut(member) {
            guest.is_away = is_away;
            self.tell_upstream(&Record::Away { member: member.clone(), is_away });
        }
    }

    pub(super) fn happen(&mut self, happening: Happening) {
        if self.is_hub {
            self.happenings.push_back(happening);
        }
    }
}

impl Application {
    /// Whether a judged application may take its name from the visit that has it.
    pub(crate) fn may_replace(&self, holder: Visit, is_away: bool) -> Result<(), Refusal> {
        let name = &self.name;
        match holder.secret == self.visit.secret {
            true if self.visit.attempt < holder.attempt => Err(replaced(name)),
            false if self.token.is_none() && !is_away => Err(RefusalKind::NameTaken
                .because(format!("a member named {name:?} is logged in; choose another name"))),
            _ => Ok(()),
        }
    }
}
