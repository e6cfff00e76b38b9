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

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, thread};

pub use builder::MemberBuilder;
pub use files::{Transfer, TransferState};
use freshwire::{Call, Driver};
use parking_lot::Mutex;
use session::Session;
pub use update::Update;

use crate::clock::Time;
use crate::name::Name;
use crate::{Audience, Error, Map, Object, Place};

/// How long a driver with no thread is run between two looks.
const DRIVER_SLICE: Duration = Duration::from_millis(1);

/// One participant in a world, through a hub or a relay.
///
/// No method but the receiving ones and [`close`](Self::close) waits, and all can be called from
/// any thread. Keep receiving: that is also what reconnects. While it is disconnected, its objects,
/// groups and watched rooms can still be changed, and are sent again with the next login.
pub struct Member {
    name: Name,
    session: Mutex<Session>,
    driver: Option<Driver>,
}

impl Member {
    /// Joins through a ticket, or the name of a hub or relay on this host.
    pub fn join(world: impl fmt::Display, name: &str) -> Result<Self, Error> {
        Self::builder(world, name).join()
    }

    /// Prepares to join. A name is 1 to 64 bytes, and unique in the world.
    pub fn builder(world: impl fmt::Display, name: &str) -> MemberBuilder {
        MemberBuilder::new(world, name)
    }

    fn new(session: Session, driver: Option<Driver>) -> Self {
        Self { name: session.name().clone(), session: Mutex::new(session), driver }
    }

    fn once_admitted(self, timeout: Duration) -> Result<Self, Error> {
        // The search ends first if nothing answers, and its error says more.
        let deadline = Time::now() + timeout + Duration::from_secs(5);
        self.block(deadline, Session::admission).unwrap_or(Err(Error::TimedOut))?;
        Ok(self)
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
        session.holdings.get(id).or_else(|| session.view.get(id)).cloned()
    }

    /// The others' objects in view, as of the last update received.
    pub fn visible(&self) -> Vec<Object> {
        self.session.lock().view.objects().cloned().collect()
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
    /// member of this name can take it back with [`put`](Self::put).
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

    /// Sends an event. It is received once and in order, with this member's objects as they are now.
    pub fn send(&self, to: Audience, topic: &str, data: impl AsRef<[u8]>) -> Result<(), Error> {
        self.session.lock().send(to, topic, data.as_ref())
    }

    /// Sends a command to a member, or with `None` to the hub's application. It runs at most once,
    /// and ends as not run if there is no such member.
    pub fn command(
        &self,
        to: Option<&str>,
        data: impl AsRef<[u8]>,
        timeout: Duration,
    ) -> Result<Call, Error> {
        self.session.lock().command(to, data.as_ref(), timeout)
    }

    /// Waits for the next update.
    ///
    /// # Errors
    /// Once the member has ended: it was closed or dismissed, or every ticket is refused for good.
    pub fn recv(&self) -> Result<Update, Error> {
        loop {
            if let Some(update) = self.recv_timeout(Duration::MAX)? {
                return Ok(update);
            }
        }
    }

    /// The next update, if one waits.
    pub fn try_recv(&self) -> Result<Option<Update>, Error> {
        let next = || self.session.lock().next();
        let after_polling = || self.driver.as_ref().map(Driver::poll).and_then(|()| next());
        next().or_else(after_polling).transpose()
    }

    /// Waits up to `timeout` for the next update.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<Update>, Error> {
        self.block(Time::now() + timeout, Session::next).transpose()
    }

    /// [`recv`](Self::recv) on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&self) -> Result<Update, Error> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// The next update, or a wake-up when there may be one. With a
    /// [`WaitSet::waker`](freshwire::WaitSet::waker), one thread can wait on many members.
    pub fn poll_recv(&self, context: &mut Context<'_>) -> Poll<Result<Update, Error>> {
        let next = self.session.lock().look(context.waker(), Session::next);
        next.map_or(Poll::Pending, Poll::Ready)
    }

    /// Logs out, within `timeout`. `Ok` means that the hub or relay has all that was sent.
    /// Dropping a member does the same in the background.
    pub fn close(&self, timeout: Duration) -> Result<(), Error> {
        let deadline = Time::now() + timeout;
        let is_sent = self.block(deadline, Session::hand_log_over).is_some();
        let channel = self.session.lock().leave()?;
        match channel.close(deadline - Time::now()) {
            Ok(()) if is_sent => Ok(()),
            Err(freshwire::FlushError::Closed(_)) => Err(Error::Disconnected),
            _ => Err(Error::TimedOut),
        }
    }

    fn block<T>(
        &self,
        deadline: Time,
        mut look: impl FnMut(&mut Session) -> Option<T>,
    ) -> Option<T> {
        loop {
            let found = self.session.lock().look(&bell::thread_waker(), &mut look);
            let left = deadline - Time::now();
            match &self.driver {
                _ if found.is_some() || left.is_zero() => return found,
                Some(driver) => driver.run_for(left.min(DRIVER_SLICE)),
                None => thread::park_timeout(left),
            }
        }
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
