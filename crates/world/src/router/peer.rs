//! A router's neighbours: how each begins, is told things, and ends.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Weak;

use freshwire::Channel;
use freshwire::inspect::name_peer;

use super::parcels::Pacing;
use super::{Router, Token};
use crate::clock::Time;
use crate::link::Link;
use crate::map::RoomId;
use crate::name::Name;
use crate::quota::Allowance;
use crate::wire::Record;
use crate::{Refusal, RelayStats};

pub(super) type PeerId = usize;

/// Stands for a peer that has gone, since its id will be used again.
pub(super) const GONE: PeerId = PeerId::MAX;

pub(super) struct Peer {
    pub(super) is_due: bool,
    pub(super) next_send: Time,
    pub(super) link: Link,
    pub(super) role: Role,
    /// The rooms that it sees, in order.
    pub(super) rooms: Vec<RoomId>,
    /// The room of a member's avatar.
    pub(super) own_room: Option<RoomId>,
    pub(super) groups: BTreeSet<Name>,
    pub(super) subscriptions: usize,
    pub(super) allowance: Allowance,
    pub(super) pacing: Pacing,
    pub(super) connected: Time,
    pub(super) silent_since: Option<Time>,
    /// Marks it while one event is delivered.
    pub(super) is_recipient: bool,
    /// Its traffic both ways since the last report.
    pub(super) bytes: u64,
}

#[derive(Debug)]
pub(super) enum Role {
    /// It has yet to say what it is.
    Stranger,
    /// A member whose login waits for the hub.
    Applicant,
    Member(Name),
    /// With its own report, and those of the relays below it.
    Relay(Name, Vec<RelayStats>),
    Upstream,
    /// With what lives while a snapshot is made for it.
    Inspector(Weak<()>),
}

impl Peer {
    pub(super) fn member(&self) -> Option<&Name> {
        match &self.role {
            Role::Member(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn is_relay(&self) -> bool {
        matches!(self.role, Role::Relay(..))
    }

    /// Whether it is a member or a relay that has been let in.
    pub(super) fn is_below(&self) -> bool {
        matches!(self.role, Role::Member(_) | Role::Relay(..))
    }
}

impl Router {
    /// `None` if the channel has ended already.
    pub(super) fn add_peer(&mut self, channel: Channel, role: Role) -> Option<PeerId> {
        let (mut link, now) = (Link::new(channel).ok()?, Time::now());
        if matches!(role, Role::Stranger) {
            link.intake.limit_held(0);
        }
        self.waits.insert(Token::Peer(self.peers.vacant_key()).into(), &mut link.channel);
        Some(self.peers.insert(Peer {
            is_due: false,
            next_send: now,
            link,
            role,
            rooms: Vec::new(),
            own_room: None,
            groups: BTreeSet::new(),
            subscriptions: 0,
            allowance: Allowance::lenient(&self.quota),
            pacing: Pacing::default(),
            connected: now,
            silent_since: None,
            is_recipient: false,
            bytes: 0,
        }))
    }

    /// Says what a peer is, also to those who inspect its channel.
    pub(super) fn set_role(&mut self, id: PeerId, role: Role) {
        let peer = &mut self.peers[id];
        match &role {
            Role::Member(name) | Role::Relay(name, _) => name_peer(&peer.link.channel, name),
            Role::Inspector(_) => name_peer(&peer.link.channel, "(inspector)"),
            Role::Stranger | Role::Applicant | Role::Upstream => {}
        }
        peer.role = role;
    }

    /// Has what waits for `id` sent at its next turn.
    #[inline]
    pub(super) fn schedule(&mut self, id: PeerId) {
        let peer = &mut self.peers[id];
        if !peer.is_due {
            peer.is_due = true;
            self.due.push(Reverse((peer.next_send, id)));
        }
    }

    /// Adds a record to the log of a peer, unless that has gone.
    pub(super) fn tell(&mut self, id: PeerId, record: &Record) {
        if let Some(peer) = self.peers.get_mut(id) {
            peer.link.feed.log.push(record, Time::now());
            self.schedule(id);
        }
    }

    pub(super) fn tell_all_below(&mut self, record: &Record) {
        for id in self.peers_where(Peer::is_below) {
            self.tell(id, record);
        }
    }

    pub(super) fn peers_where(&self, wanted: impl Fn(&Peer) -> bool) -> Vec<PeerId> {
        self.peers.iter().filter(|(_, peer)| wanted(peer)).map(|(id, _)| id).collect()
    }

    /// Tells whoever spoke as `member` through the peer `id` that it was refused.
    pub(super) fn refuse(&mut self, id: PeerId, member: &Name, refusal: Refusal) {
        tracing::debug!(%member, %refusal, "refused");
        self.stats.refusals += 1;
        self.tell(id, &Record::Refused { member: member.clone(), refusal });
    }

    /// Ends a peer's channel at once, tells it why, and forgets it.
    pub(super) fn abort_peer(&mut self, id: PeerId, why: &str) {
        self.peers[id].link.channel.abort(why);
        self.drop_peer(id, &why);
    }

    /// Forgets a peer and all its members. What it has been told is still delivered, for a while.
    pub(super) fn drop_peer(&mut self, id: PeerId, why: &dyn std::fmt::Display) {
        let Some(peer) = self.peers.get_mut(id) else { return };
        let _ = peer.link.flush(|key| &self.objects[key].replica, &mut self.scratch);
        match &peer.role {
            Role::Relay(relay, _) => tracing::info!(%relay, %why, "a relay has gone"),
            Role::Upstream => tracing::warn!(%why, "lost the hub"),
            _ => tracing::debug!(member = peer.member().map(|name| &**name), %why, "disconnected"),
        }
        let members = self.members_of(id);
        for group in self.peers[id].groups.clone() {
            self.set_group(id, group, false);
        }
        self.watch(id, Vec::new());
        for key in self.peers[id].link.feed.keys().collect::<Vec<_>>() {
            self.objects[key].viewers.retain(|viewer| viewer.peer() != id);
        }
        let peer = self.peers.remove(id);
        if peer.is_due {
            // The next peer with this id would be sent to twice an interval, for as long as it is busy.
            self.due.retain(|&Reverse((_, due))| due != id);
        }

        self.withdraw_applicants(id);
        self.forget_streams_of(id);
        self.forget_syncs(id);
        if matches!(peer.role, Role::Upstream) {
            self.lose_upstream(id);
        }
        self.detach_vettings(id);
        members.into_iter().for_each(|member| self.lose_member(&member));
    }
}
