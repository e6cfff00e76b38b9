//! The client of a world.

mod bell;
mod builder;
mod files;
mod hearing;
mod holdings;
mod login;
mod media;
mod requests;
mod session;
mod update;
mod view;
mod waiting;

use std::fmt;
use std::sync::Arc;

pub use builder::MemberBuilder;
pub use files::{Transfer, TransferState};
use freshwire::{Driver, Membership, Waitable};
use parking_lot::Mutex;
use session::Session;
pub use update::Update;

use crate::name::Name;
use crate::{Error, Map, Object, Place};

/// One participant in a world, through a hub or a relay.
///
/// Changing state never waits, and every method can be called from any thread. Keep receiving: that
/// is also what reconnects. While it is disconnected, its objects, groups and watched rooms can
/// still be changed, and are sent again with the next login.
pub struct Member {
    name: Name,
    session: Mutex<Session>,
    driver: Option<Driver>,
    membership: Option<Membership>,
}

impl Member {
    /// Joins through a ticket, or the name of a hub or relay on this host, as
    /// [`MemberBuilder::join`] does.
    pub fn join(world: impl fmt::Display, name: &str) -> Result<Self, Error> {
        Self::builder(world, name).join()
    }

    /// Prepares to join. A name is 1 to 64 bytes, and unique in the world.
    pub fn builder(world: impl fmt::Display, name: &str) -> MemberBuilder {
        MemberBuilder::new(world, name)
    }

    fn new(session: Session, driver: Option<Driver>) -> Self {
        Self {
            name: session.name().clone(),
            session: Mutex::new(session),
            driver,
            membership: None,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The world's map, from the first login on.
    pub fn map(&self) -> Option<Arc<Map>> {
        self.session.lock().map()
    }

    /// An object that it owns, or one in view as of the last update received.
    pub fn object(&self, id: &str) -> Option<Object> {
        let session = self.session.lock();
        session.holdings.get(id).or_else(|| session.seen(id)).cloned()
    }

    /// The others' objects in view, as of the last update received.
    pub fn visible(&self) -> Vec<Object> {
        self.session.lock().all_seen()
    }

    /// The objects that it owns, with its avatar.
    pub fn owned(&self) -> Vec<Object> {
        self.session.lock().holdings.objects().cloned().collect()
    }

    /// The statistics of its present connection, if it is logged in.
    pub fn stats(&self) -> Option<freshwire::Stats> {
        self.session.lock().parts().1.map(|link| link.channel.stats())
    }

    /// Moves the avatar to a position or into a room, and its view with it.
    pub fn move_to<'a>(&self, place: impl Into<Place<'a>>) -> Result<(), Error> {
        self.session.lock().update_avatar(Some(place.into()), None)
    }

    /// Moves the avatar and sets its payload, as one value.
    pub fn move_with<'a>(
        &self,
        place: impl Into<Place<'a>>,
        payload: impl AsRef<[u8]>,
    ) -> Result<(), Error> {
        self.session.lock().update_avatar(Some(place.into()), Some(payload.as_ref()))
    }

    /// Sets the avatar's payload.
    pub fn set_payload(&self, payload: impl AsRef<[u8]>) -> Result<(), Error> {
        self.session.lock().update_avatar(None, Some(payload.as_ref()))
    }

    /// Makes an object, or changes one that it owns. A newer value replaces one that still waits.
    ///
    /// If the id is another's and out of view, that comes back as [`Update::Refused`] and
    /// [`Update::Revoked`].
    pub fn put<'a>(
        &self,
        id: &str,
        place: impl Into<Place<'a>>,
        payload: impl AsRef<[u8]>,
    ) -> Result<(), Error> {
        self.session.lock().put(id, place.into(), payload.as_ref())
    }

    /// Marks an object to stay when this member leaves, or not to. The hub then keeps it, and a
    /// member of this name can take it back with [`put`](Self::put). A hub that keeps too much
    /// already ignores the mark, and says so in [`Update::Refused`].
    pub fn set_stays(&self, id: &str, stays: bool) -> Result<(), Error> {
        self.session.lock().set_stays(id, stays)
    }

    /// Asks the hub to give an object, as it is now, to a member, or with `None` to keep it. The
    /// answer is [`Update::Revoked`] or [`Update::Refused`]. Changes made before that may be lost.
    pub fn hand_over(&self, id: &str, to: Option<&str>) -> Result<(), Error> {
        self.session.lock().hand_over(id, to)
    }

    /// Removes an object that it owns.
    pub fn remove(&self, id: &str) -> Result<(), Error> {
        self.session.lock().remove(id)
    }

    /// Sets the rooms that an observer sees. [`Update::Synced`] follows their snapshot.
    pub fn watch(&self, rooms: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
        self.session.lock().watch(rooms)
    }

    /// Joins a group, to get its events. A group is only a name, and exists while it has members.
    pub fn join_group(&self, group: &str) -> Result<(), Error> {
        self.session.lock().set_group(group, true)
    }

    /// Leaves a group.
    pub fn leave_group(&self, group: &str) -> Result<(), Error> {
        self.session.lock().set_group(group, false)
    }

    /// Asks for an [`Update::Synced`] once the hub has taken all that this member has done so far,
    /// and the snapshot of what it sees from there has arrived.
    pub fn sync(&self) -> Result<(), Error> {
        self.session.lock().sync()
    }
}

impl Waitable for Member {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.membership = membership.map(|it| self.driver.iter().fold(it, Membership::with_driver));
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _ = self.session.get_mut().leave();
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Member").field("name", &self.name).finish_non_exhaustive()
    }
}
