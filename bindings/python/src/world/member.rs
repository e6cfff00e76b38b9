//! The class `Member`.

use std::path::PathBuf;
use std::sync::Arc;

use freshwire_world::{self as world, Error};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::addressing::{Place, To};
use super::map::Map;
use super::seat::Seat;
use crate::Object;
use crate::arguments::Seconds;
use crate::error::OrRaise;
use crate::handle::Handle;
use crate::lock::Mutex;
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Outcome, Wait};
use crate::protocols::{Leave, context_manager, iterable};
use crate::stream::{self, Writer};

/// One participant in a world, through a hub or a relay. It comes from `join`.
///
/// Keep receiving: that is also what reconnects it and moves its files. Iterating over it gives its
/// updates until it is closed. While it is disconnected, its objects, groups and watched rooms can
/// still be changed, and are sent again with the next login. Any thread or task may use it.
#[pyclass(frozen, module = "freshwire.world")]
pub(crate) struct Member {
    pub(crate) seat: Handle<Seat>,
    /// Its name.
    #[pyo3(get)]
    name: String,
    /// The map that was last asked for.
    map: Mutex<Option<Py<Map>>>,
}

impl Outcome for world::Member {
    fn into_object(self, py: Python<'_>) -> Object {
        let name = self.name().into();
        Member { seat: Seat::new(self), name, map: Mutex::default() }.into_py_any(py)
    }
}

fn bytes(data: &Option<Data>) -> &[u8] {
    data.as_deref().unwrap_or_default()
}

impl Member {
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&world::Member) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        self.seat.with(py, |seat| action(&seat.member).or_raise())
    }

    /// For what opens files or reserves memory.
    fn without_gil<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&world::Member) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        self.seat.without_gil(py, |seat| action(&seat.member).or_raise())
    }

    fn event(&self, to: To, topic: String, data: Option<Data>) -> impl Wait {
        self.seat.push(move |member, _| member.try_send(to.0.clone(), &topic, bytes(&data)))
    }

    fn call(&self, to: Option<String>, data: Data, timeout: Seconds) -> impl Wait {
        self.seat.push(move |member, waited| {
            member.try_command(to.as_deref(), &*data, timeout.0.saturating_sub(waited))
        })
    }
}

impl Leave for Member {
    fn leave(&self, py: Python<'_>, is_raising: bool) -> PyResult<bool> {
        if is_raising {
            self.seat.take(py);
        }
        Ok(!is_raising && self.seat.shared().is_ok())
    }
}

context_manager!(Member);
iterable!(Member, seat.update);

#[pymethods]
impl Member {
    /// The world's map.
    #[getter]
    fn map(&self, py: Python<'_>) -> PyResult<Py<Map>> {
        let current = self.with(py, |member| member.map().ok_or(Error::Disconnected))?;
        let known = self.map.lock().take().filter(|map| Arc::ptr_eq(&map.get().inner, &current));
        let map = known.map_or_else(|| Py::new(py, Map::new(py, current)?), Ok)?;
        let _replaced = self.map.lock().replace(map.clone_ref(py));
        Ok(map)
    }

    /// The `Stats` of its present connection, or `None` if it is not logged in.
    fn stats(&self, py: Python<'_>) -> Object {
        self.with(py, |member| Ok(member.stats()))?.into_object(py)
    }

    /// An object that it owns, or one in view as of the last update received; otherwise `None`.
    fn object(&self, py: Python<'_>, id: &str) -> Object {
        self.with(py, |member| Ok(member.object(id)))?.into_object(py)
    }

    /// The others' objects in view, as of the last update received.
    fn visible(&self, py: Python<'_>) -> Object {
        self.with(py, |member| Ok(member.visible()))?.into_object(py)
    }

    /// The objects that it owns, with its avatar.
    fn owned(&self, py: Python<'_>) -> Object {
        self.with(py, |member| Ok(member.owned()))?.into_object(py)
    }

    /// Move the avatar to a position or into a room, and its view with it.
    ///
    /// A `payload` is set with it, as one value. A newer value replaces one that still waits.
    #[pyo3(signature = (place, payload = None))]
    fn move_to(&self, py: Python<'_>, place: Place, payload: Option<Data>) -> PyResult<()> {
        self.with(py, |member| match &payload {
            Some(payload) => member.move_with(place.get(), &**payload),
            None => member.move_to(place.get()),
        })
    }

    /// Set the avatar's payload.
    fn set_payload(&self, py: Python<'_>, payload: Data) -> PyResult<()> {
        self.with(py, |member| member.set_payload(&*payload))
    }

    /// Make an object, or change one that it owns. `place` is a position, a room or `CARRIED`.
    ///
    /// If the id is another's and out of view, that comes back as `Refused` and `Revoked`.
    #[pyo3(signature = (id, place, payload = None))]
    fn put(&self, py: Python<'_>, id: &str, place: Place, payload: Option<Data>) -> PyResult<()> {
        self.with(py, |member| member.put(id, place.get(), bytes(&payload)))
    }

    /// Mark an object to stay when this member leaves, or not to.
    ///
    /// The hub then keeps it, and a member of this name can take it back with `put`.
    #[pyo3(signature = (id, stays = true))]
    fn set_stays(&self, py: Python<'_>, id: &str, stays: bool) -> PyResult<()> {
        self.with(py, |member| member.set_stays(id, stays))
    }

    /// Ask the hub to give an object, as it is now, to a member, or with `None` to keep it.
    ///
    /// The answer is `Revoked` or `Refused`. This never waits: `FullError` if there is no room.
    fn hand_over(&self, py: Python<'_>, id: &str, to: Option<&str>) -> PyResult<()> {
        self.with(py, |member| member.hand_over(id, to))
    }

    /// Remove an object that it owns.
    fn remove(&self, py: Python<'_>, id: &str) -> PyResult<()> {
        self.with(py, |member| member.remove(id))
    }

    /// Set the rooms that an observer sees. `Synced` follows their snapshot.
    #[pyo3(signature = (*rooms))]
    fn watch(&self, py: Python<'_>, rooms: Vec<String>) -> PyResult<()> {
        self.with(py, |member| member.watch(rooms))
    }

    /// Join a group, to get its events. A group is only a name, and exists while it has members.
    fn join_group(&self, py: Python<'_>, group: &str) -> PyResult<()> {
        self.with(py, |member| member.join_group(group))
    }

    /// Leave a group.
    fn leave_group(&self, py: Python<'_>, group: &str) -> PyResult<()> {
        self.with(py, |member| member.leave_group(group))
    }

    /// Ask for `Synced` once the hub has taken all that this member has done so far.
    ///
    /// This never waits: `FullError` if there is no room.
    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, world::Member::sync)
    }

    /// Send an event to an `Audience`, or to the member of that name.
    ///
    /// It is received once and in order, with this member's objects as they are now. If the queue
    /// is full, wait for room; `FullError` after `timeout`.
    #[pyo3(signature = (to, topic, data = None, *, timeout = None))]
    fn send(
        &self,
        py: Python<'_>,
        to: To,
        topic: String,
        data: Option<Data>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.event(to, topic, data).wait(py, timeout)
    }

    /// `send` for asyncio. If it is cancelled, nothing is sent.
    #[pyo3(signature = (to, topic, data = None, *, timeout = None))]
    fn send_async(
        &self,
        py: Python<'_>,
        to: To,
        topic: String,
        data: Option<Data>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.event(to, topic, data).coroutine(py, timeout)
    }

    /// Send a command to a member, or with `None` to the hub's application, and return its `Call`.
    ///
    /// It runs at most once, within `timeout`, and ends as not run if there is no such member.
    fn command(&self, py: Python<'_>, to: Option<String>, data: Data, timeout: Seconds) -> Object {
        self.call(to, data, timeout).wait(py, Some(timeout))
    }

    /// `command` for asyncio. This waits only for room; await the `Call` for the reply.
    fn command_async(
        &self,
        py: Python<'_>,
        to: Option<String>,
        data: Data,
        timeout: Seconds,
    ) -> Object {
        self.call(to, data, timeout).coroutine(py, Some(timeout))
    }

    /// Offer a member the file at `path` under `name`, and return the transfer's id.
    ///
    /// Receiving drives it on at both ends, and tells of it in `Transfer` updates.
    fn send_file(&self, py: Python<'_>, to: &str, name: &str, path: PathBuf) -> PyResult<u64> {
        self.without_gil(py, |member| member.send_file(to, name, path))
    }

    /// Accept an offered file into a folder, or under a path of its own.
    ///
    /// It appears there when it is whole and its checksum is right, and never replaces a file.
    fn accept_file(&self, py: Python<'_>, id: u64, path: PathBuf) -> PyResult<()> {
        self.without_gil(py, |member| member.accept_file(id, path))
    }

    /// Decline an offered file, or end a transfer in either direction.
    fn cancel_file(&self, py: Python<'_>, id: u64) -> PyResult<()> {
        self.without_gil(py, |member| member.cancel_file(id))
    }

    /// Open a frame stream for those who see this member's avatar and `subscribe`.
    ///
    /// It ends with the connection, so open it on each `Connected`. `freshwire.stream` lists the
    /// settings.
    #[pyo3(signature = (name, frame_bytes, **settings))]
    fn open_stream(
        &self,
        py: Python<'_>,
        name: &str,
        frame_bytes: usize,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Writer> {
        let config = stream::config(name, frame_bytes, settings)?;
        self.without_gil(py, |member| member.open_stream(&config)).map(Writer::new)
    }

    /// Ask for a member's stream. A `Stream` comes whenever it is open and that member is in view.
    fn subscribe(&self, py: Python<'_>, member: &str, stream: &str) -> PyResult<()> {
        self.with(py, |this| this.subscribe(member, stream))
    }

    /// No longer ask for a member's stream.
    fn unsubscribe(&self, py: Python<'_>, member: &str, stream: &str) -> PyResult<()> {
        self.with(py, |this| this.unsubscribe(member, stream))
    }

    /// Wait for the next update; `TimeoutError` after `timeout`.
    ///
    /// Once the member has ended, this raises `ClosedError`, or the `RefusedError` or
    /// `ConnectError` that says why it cannot come back.
    #[pyo3(signature = (timeout = None))]
    fn recv(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.seat.update().wait(py, timeout)
    }

    /// The next update, or `None` if none is there.
    fn try_recv(&self, py: Python<'_>) -> Object {
        self.seat.update().try_now(py)
    }

    /// `recv` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (timeout = None))]
    fn recv_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.seat.update().coroutine(py, timeout)
    }

    /// Wait for an update, and return it with those behind it, `max` in all.
    ///
    /// `object` and `visible` then show the end of the batch, so apply it in order to see what an
    /// event pins.
    #[pyo3(signature = (max, timeout = None))]
    fn recv_batch(&self, py: Python<'_>, max: usize, timeout: Option<Seconds>) -> Object {
        self.seat.batch(max, false).wait(py, timeout)
    }

    /// `recv_batch` without waiting. The list may be empty.
    fn try_recv_batch(&self, py: Python<'_>, max: usize) -> Object {
        self.seat.batch(max, true).try_now(py)
    }

    /// `recv_batch` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (max, timeout = None))]
    fn recv_batch_async(&self, py: Python<'_>, max: usize, timeout: Option<Seconds>) -> Object {
        self.seat.batch(max, false).coroutine(py, timeout)
    }

    /// Log out within `timeout`, and raise unless the hub or relay has all that was sent.
    ///
    /// If the member has ended already, this does nothing.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.seat.closing(py, timeout.0)?.wait(py, None)
    }

    /// `close` for asyncio. Once begun, it goes on even if it is cancelled.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.seat.closing(py, timeout.0)?.coroutine(py, None)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["name"])
    }
}
