//! What tests may ask of a router's insides.

use std::cmp::Reverse;

use super::Router;

impl Router {
    /// What is still under way, though a world at rest has none of it.
    pub(crate) fn unfinished(&self) -> Vec<(&'static str, usize)> {
        let peers = || self.peers.iter().map(|(_, peer)| peer);
        let is_upstream = usize::from(self.upstream_peer().is_some());
        in_use([
            ("isolation", usize::from(self.is_isolated())),
            ("applicants", self.applicants.len()),
            ("vettings", self.vettings),
            ("masked objects", self.masked.len()),
            ("calls", self.calls.len()),
            ("syncs", self.upstream.as_ref().map_or(0, |upstream| upstream.syncs.len())),
            ("silent links", peers().filter(|peer| peer.silent_since.is_some()).count()),
            ("strangers", peers().filter(|peer| !peer.is_below()).count() - is_upstream),
            ("members who are away", self.members.values().filter(|g| g.is_away).count()),
        ])
    }

    /// What it holds, though a world with no members and no objects needs none of it.
    pub(crate) fn leftovers(&self) -> Vec<(&'static str, usize)> {
        let peers = || self.peers.iter().map(|(_, peer)| peer);
        let mut leftovers = in_use([
            ("members", self.members.len()),
            ("members' links", peers().filter_map(|peer| peer.member()).count()),
            ("groups", self.groups.len()),
            ("objects", self.objects.len() + self.ids.len()),
            ("kept objects and bytes", self.kept.objects + self.kept.bytes),
            ("owners", self.owned.owners()),
            ("objects in rooms", self.rooms.iter().map(|room| room.objects.len()).sum()),
            ("watchers", self.rooms.iter().map(|room| room.watchers.len()).sum()),
            ("shown objects", peers().map(|peer| peer.link.feed.keys().len()).sum()),
            ("streams", self.taps.len() + self.pipes.len()),
        ]);
        leftovers.extend(self.unfinished());
        leftovers
    }

    /// The sends that are scheduled for links that have gone.
    pub(crate) fn orphaned_sends(&self) -> usize {
        self.due.iter().filter(|&&Reverse((_, id))| !self.peers.contains(id)).count()
    }

    pub(crate) fn has_relays(&self) -> bool {
        self.peers.iter().any(|(_, peer)| peer.is_relay())
    }

    /// The bytes that wait for the link that is furthest behind.
    pub(crate) fn longest_backlog(&self) -> usize {
        self.peers.iter().map(|(_, peer)| peer.link.feed.backlog_bytes()).max().unwrap_or(0)
    }
}

fn in_use<const N: usize>(counts: [(&'static str, usize); N]) -> Vec<(&'static str, usize)> {
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}
