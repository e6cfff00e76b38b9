//! Which link is shown which object. The work follows the pairs that can see each other: an update
//! goes straight to its viewers, and only a change of room looks further.

use std::collections::BTreeSet;
use std::mem;

use super::Router;
use super::objects::Held;
use super::peer::{PeerId, Role};
use crate::error::not_an_observer;
use crate::link::{Violation, check_room};
use crate::map::RoomId;
use crate::wire::Slot;

#[derive(Default)]
pub(super) struct RoomState {
    pub(super) objects: BTreeSet<usize>,
    /// The peers that see the room.
    pub(super) watchers: BTreeSet<PeerId>,
}

/// A peer that is shown an object, and the object's slot there.
#[derive(Clone, Copy)]
pub(super) struct Viewer {
    peer: u32,
    pub(super) slot: Slot,
}

impl Viewer {
    pub(super) fn peer(self) -> PeerId {
        self.peer as PeerId
    }
}

impl Router {
    /// The rule. Nobody is shown its own objects, but a new owner is shown what it has been given.
    fn should_see(&self, id: PeerId, held: &Held) -> bool {
        let peer = &self.peers[id];
        let owner = || held.about().owner.member().and_then(|owner| self.members.get(owner));
        held.source != Some(id)
            && match peer.role {
                Role::Upstream => owner().is_none_or(|owner| owner.is_announced),
                _ => match owner() {
                    // Until the upstream has its login again, it speaks of an earlier visit.
                    Some(owner) if !owner.is_announced && self.is_from_upstream(held) => false,
                    Some(owner) if owner.peer == id => true,
                    _ => peer.rooms.binary_search(&held.value().room).is_ok(),
                },
            }
    }

    /// Shows or hides an object for one peer, as the rule says. `is_news` shows it again.
    pub(super) fn review(&mut self, id: PeerId, key: usize, is_news: bool) {
        let should_see = self.should_see(id, &self.objects[key]);
        let (feed, held) = (&mut self.peers[id].link.feed, &mut self.objects[key]);
        match (feed.slot_of(key).is_some(), should_see) {
            (false, true) => {
                let slot = feed.show(key, &held.replica);
                held.viewers.push(Viewer { peer: id as u32, slot });
            }
            (true, true) if is_news => _ = feed.show(key, &held.replica),
            (true, false) => {
                feed.hide(key);
                held.viewers.retain(|viewer| viewer.peer() != id);
            }
            _ => return,
        }
        self.schedule(id);
    }

    /// Reviews an object for all who see it, or may have to.
    pub(super) fn review_object(&mut self, key: usize, is_news: bool) {
        let held = &self.objects[key];
        let owner = held.about().owner.member().and_then(|owner| self.members.get(owner));
        let mut ids: Vec<PeerId> = held.viewers.iter().map(|viewer| viewer.peer()).collect();
        ids.extend(&self.rooms[usize::from(held.value().room)].watchers);
        ids.extend(owner.map(|owner| owner.peer).filter(|&id| self.peers.contains(id)));
        ids.extend(self.upstream_peer());
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().for_each(|id| self.review(id, key, is_news));
    }

    /// Tells an object's viewers that it has a new value.
    #[inline]
    pub(super) fn touch(&mut self, key: usize) {
        let viewers = mem::take(&mut self.objects[key].viewers);
        for viewer in &viewers {
            self.peers[viewer.peer()].link.feed.touch(viewer.slot);
            self.schedule(viewer.peer());
        }
        self.objects[key].viewers = viewers;
    }

    pub(super) fn hide_from_all(&mut self, key: usize) {
        for viewer in mem::take(&mut self.objects[key].viewers) {
            self.peers[viewer.peer()].link.feed.hide(key);
            self.schedule(viewer.peer());
        }
    }

    /// If the object is the avatar of a member who is connected here, moves that member's view.
    pub(super) fn follow_avatar(&mut self, key: usize) {
        let held = &self.objects[key];
        let Some((id, name)) = held.source.zip(held.about().id.avatar_of()) else { return };
        let room = held.value().room;
        let is_its_link = |peer: &&mut super::Peer| peer.member().is_some_and(|own| **own == *name);
        if let Some(peer) = self.peers.get_mut(id).filter(is_its_link) {
            peer.own_room = Some(room);
            self.watch(id, self.map.view_from(room).to_vec());
        }
    }

    pub(super) fn ask_to_watch(
        &mut self,
        id: PeerId,
        mut rooms: Vec<RoomId>,
    ) -> Result<(), Violation> {
        rooms.iter().try_for_each(|&room| check_room(&self.map, room))?;
        let has_avatar =
            |member: &_| self.members.get(member).is_none_or(|g| !g.application.is_observer);
        if let Some(member) = self.peers[id].member().cloned().filter(has_avatar) {
            self.refuse(id, &member, not_an_observer());
        } else {
            rooms.sort_unstable();
            rooms.dedup();
            self.watch(id, rooms);
        }
        Ok(())
    }

    /// Sets the rooms, in order, that a peer sees.
    pub(super) fn watch(&mut self, id: PeerId, rooms: Vec<RoomId>) {
        let before = mem::replace(&mut self.peers[id].rooms, rooms.clone());
        let left = before.iter().filter(|room| rooms.binary_search(room).is_err());
        let entered = rooms.iter().filter(|room| before.binary_search(room).is_err());
        for &room in left.chain(entered) {
            let RoomState { objects, watchers } = &mut self.rooms[usize::from(room)];
            let was_watched = !watchers.is_empty();
            if !watchers.remove(&id) {
                watchers.insert(id);
            }
            let (keys, is_watched) =
                (Vec::from_iter(objects.iter().copied()), !watchers.is_empty());
            if was_watched != is_watched {
                self.note_new_interest();
            }
            keys.into_iter().for_each(|key| self.review(id, key, false));
        }
    }

    /// The rooms that any peer sees.
    pub(super) fn watched_rooms(&self) -> Vec<RoomId> {
        let rooms = self.rooms.iter().zip(0..);
        rooms.filter(|(room, _)| !room.watchers.is_empty()).map(|(_, id)| id).collect()
    }
}
