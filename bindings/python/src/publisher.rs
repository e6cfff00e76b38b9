//! One to many.

use std::time::Duration;

use freshwire::{Activity, FlushError, SendError};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::Object;
use crate::arguments::{Key, Parcel, Priority, Seconds};
use crate::error::{FreshwireError, OrRaise, Raise, closed_here};
use crate::handle::Handle;
use crate::lane::unless_closed;
use crate::listener::{self, Listener};
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait};
use crate::process::Unforked;
use crate::protocols::{Leave, context_manager, iterable};
use crate::records::record;
use crate::stream::{self, Writer};
use crate::ticket::Ticket;

/// Names one subscriber of a publisher. As an `int`, it counts up from 1.
#[pyclass(frozen, eq, ord, hash, from_py_object, module = "freshwire")]
#[derive(Clone, PartialEq, PartialOrd, Hash)]
pub(crate) struct SubscriberId(freshwire::SubscriberId);

#[pymethods]
impl SubscriberId {
    fn __int__(&self) -> u64 {
        self.0.into()
    }

    fn __repr__(&self) -> String {
        format!("SubscriberId({})", self.0)
    }
}

impl Outcome for Activity {
    fn into_object(self, py: Python<'_>) -> Object {
        match self {
            Self::Joined(id) => record!(py, Joined { subscriber: SubscriberId(id) }),
            Self::Message(id, message) => {
                record!(
                    py,
                    Received { subscriber: SubscriberId(id), message: message.into_object(py)? }
                )
            }
            Self::Left(id, closed) => {
                record!(py, Left { subscriber: SubscriberId(id), cause: closed.into_object(py)? })
            }
            other => Err(FreshwireError::new_err(format!("Python has no class for {other:?}"))),
        }
    }
}

/// A handle for publishing on one lane. It never waits. A `Publisher` is its own lane 0.
#[pyclass(frozen, subclass, module = "freshwire")]
pub(crate) struct PublisherLane(Unforked<freshwire::PublisherLane>);

impl Leave for PublisherLane {
    fn leave(&self, _: Python<'_>, _: bool) -> PyResult<bool> {
        self.close().map(|()| false)
    }
}

context_manager!(PublisherLane);

#[pymethods]
impl PublisherLane {
    /// Its number.
    #[getter]
    fn number(&self) -> PyResult<u32> {
        Ok(self.0.get()?.number())
    }

    /// Its priority.
    #[getter]
    fn priority(&self) -> PyResult<String> {
        Ok(self.0.get()?.priority().to_string())
    }

    /// Set a key's value, for the subscribers that there are and for those that join later.
    #[pyo3(signature = (key, data, *, lifetime = None, age = None))]
    fn set(
        &self,
        key: Key,
        data: Data,
        lifetime: Option<Seconds>,
        age: Option<Seconds>,
    ) -> PyResult<()> {
        self.0.get()?.set(key.0, Parcel::new(data, lifetime, age).outgoing()).or_raise()
    }

    /// Remove a key.
    fn remove(&self, key: Key) -> PyResult<()> {
        self.0.get()?.remove(key.0).or_raise()
    }

    /// Send an event to the subscribers that there are. One with no room for it is closed.
    #[pyo3(signature = (data, *, age = None))]
    fn send(&self, data: Data, age: Option<Seconds>) -> PyResult<()> {
        self.0.get()?.send(Parcel::new(data, None, age).outgoing()).or_raise()
    }

    /// Send a unit that is never resent. A subscriber with no room for it goes without.
    #[pyo3(signature = (data, *, lifetime = None, age = None))]
    fn send_lossy(
        &self,
        data: Data,
        lifetime: Option<Seconds>,
        age: Option<Seconds>,
    ) -> PyResult<()> {
        self.0.get()?.send_lossy(Parcel::new(data, lifetime, age).outgoing()).or_raise()
    }

    /// Close the lane for all its handles. Subscribers get what was sent, then `LaneClosed`.
    fn close(&self) -> PyResult<()> {
        self.0.get().map_or(Ok(()), |lane| unless_closed(lane.clone().close()))
    }
}

/// Sends state, events and frames to any number of subscribers, local and remote at once.
///
/// Give it a name, or a `Listener` to take over. A subscriber is an ordinary channel: it gets the
/// current state, then `Synced`, then everything since. A slow one delays nobody.
#[pyclass(frozen, extends = PublisherLane, module = "freshwire")]
pub(crate) struct Publisher {
    pub(crate) handle: Handle<freshwire::Publisher>,
    /// What a subscriber needs to connect. It is a secret: whoever has it gets in.
    #[pyo3(get)]
    ticket: Py<Ticket>,
}

impl Publisher {
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&freshwire::Publisher) -> R + Send,
    ) -> PyResult<R> {
        self.handle.with(py, |publisher| Ok(action(publisher)))
    }

    fn activity(&self) -> impl Wait {
        Operation::new(&self.handle, |publisher, turn| match turn {
            Turn::Try => publisher.try_recv().or_raise(),
            _ => turn.poll(publisher.recv_async()).transpose().or_raise(),
        })
    }

    fn flushing(&self) -> impl Wait {
        // One future for the whole wait: a new one would also wait for what was sent meanwhile.
        let mut flush = None;
        Operation::new(&self.handle, move |publisher, turn| {
            let begin = || Box::pin(publisher.flush_async(Duration::MAX));
            turn.poll(flush.get_or_insert_with(begin)).transpose().or_raise()
        })
        .late(|| FlushError::TimedOut.raise())
        .rechecks()
    }

    fn closing(&self, timeout: Seconds) -> impl Wait {
        Operation::new(&self.handle, move |publisher, _| {
            Ok(publisher.try_close(timeout.0).or_raise()?.then_some(()))
        })
        .rechecks()
    }

    fn open(
        service: &Bound<'_, PyAny>,
        from_listener: fn(freshwire::Listener) -> freshwire::Publisher,
    ) -> PyResult<PyClassInitializer<Self>> {
        let py = service.py();
        let listener = if let Ok(listener) = service.cast::<Listener>() {
            let handle = &listener.get().handle;
            handle.shared()?;
            handle.take(py).ok_or_else(|| closed_here(listener::GONE))?
        } else {
            let builder = freshwire::Listener::builder(service.extract::<String>()?);
            py.detach(|| builder.bind()).or_raise()?
        };
        let publisher = from_listener(listener);
        let lane = PublisherLane(Unforked::new(freshwire::PublisherLane::clone(&publisher)));
        let ticket = Py::new(py, Ticket(publisher.ticket().clone()))?;
        let handle = Handle::new(publisher, "the program is ending");
        Ok(PyClassInitializer::from(lane).add_subclass(Self { handle, ticket }))
    }
}

impl Leave for Publisher {
    fn leave(&self, py: Python<'_>, is_raising: bool) -> PyResult<bool> {
        Ok(self.with(py, |it| drop(it.try_close(Seconds::FIVE.0))).is_ok() && !is_raising)
    }
}

context_manager!(Publisher);
iterable!(Publisher, activity);

#[pymethods]
impl Publisher {
    #[new]
    fn new(service: &Bound<'_, PyAny>) -> PyResult<PyClassInitializer<Self>> {
        Self::open(service, freshwire::Publisher::new)
    }

    /// A publisher whose subscribers wait until `start`, so that the first state can be set whole.
    #[staticmethod]
    fn prepare(service: &Bound<'_, PyAny>) -> PyResult<Py<Self>> {
        Py::new(service.py(), Self::open(service, freshwire::Publisher::prepare)?)
    }

    /// Begin to admit subscribers, after `prepare`.
    fn start(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |publisher| publisher.start())
    }

    /// Its own limits. A subscriber whose limits are lower is closed when they are exceeded.
    #[getter]
    fn limits(&self, py: Python<'_>) -> Object {
        self.with(py, |publisher| publisher.limits())?.into_object(py)
    }

    /// Open a lane. If it is open already, give another handle on it.
    #[pyo3(signature = (number, priority = Priority::NORMAL))]
    fn lane(&self, py: Python<'_>, number: u32, priority: Priority) -> PyResult<PublisherLane> {
        let lane = self.with(py, |publisher| publisher.lane(number, priority.0))?.or_raise()?;
        Ok(PublisherLane(Unforked::new(lane)))
    }

    /// Open a frame stream to every subscriber, now or later. `freshwire.stream` lists the settings.
    #[pyo3(signature = (name, frame_bytes, **settings))]
    fn open_stream(
        &self,
        py: Python<'_>,
        name: &str,
        frame_bytes: usize,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Writer> {
        let config = stream::config(name, frame_bytes, settings)?;
        self.handle.without_gil(py, |it| it.open_stream(&config).or_raise()).map(Writer::new)
    }

    /// Those that it has now, oldest first.
    fn subscribers(&self, py: Python<'_>) -> Object {
        let subscribers = self.with(py, |publisher| publisher.subscribers())?;
        subscribers.into_iter().map(SubscriberId).collect::<Vec<_>>().into_py_any(py)
    }

    /// The path that a subscriber took, unless it has left.
    fn path(&self, py: Python<'_>, subscriber: SubscriberId) -> PyResult<Option<String>> {
        self.with(py, |publisher| publisher.path(subscriber.0).map(|path| path.to_string()))
    }

    /// The state of a subscriber's link and lanes, unless it has left.
    fn stats(&self, py: Python<'_>, subscriber: SubscriberId) -> Object {
        self.with(py, |publisher| publisher.stats(subscriber.0))?.into_object(py)
    }

    /// Send an event to one subscriber, on lane 0. Nothing happens if it has left.
    fn send_to(&self, py: Python<'_>, subscriber: SubscriberId, data: Data) -> PyResult<()> {
        self.with(py, |publisher| publisher.send_to(subscriber.0, &*data))?
            .map_err(SendError::raise)
    }

    /// Close one subscriber's channel cleanly, behind what has been published so far.
    fn close_subscriber(&self, py: Python<'_>, subscriber: SubscriberId) -> PyResult<()> {
        self.with(py, |publisher| publisher.close_subscriber(subscriber.0))
    }

    /// End one subscriber's channel now, and tell it `reason`.
    fn abort_subscriber(
        &self,
        py: Python<'_>,
        subscriber: SubscriberId,
        reason: &str,
    ) -> PyResult<()> {
        self.with(py, |publisher| publisher.abort_subscriber(subscriber.0, reason))
    }

    /// Wait for a `Joined`, `Received` or `Left`; `TimeoutError` after `timeout`.
    ///
    /// Subscribers are admitted whether or not this is ever called.
    #[pyo3(signature = (timeout = None))]
    fn recv(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.activity().wait(py, timeout)
    }

    /// `recv`, but return `None` if nothing is there.
    fn try_recv(&self, py: Python<'_>) -> Object {
        self.activity().try_now(py)
    }

    /// `recv` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (timeout = None))]
    fn recv_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.activity().coroutine(py, timeout)
    }

    /// Wait until every subscriber has everything that was published, or has left.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing().wait(py, Some(timeout))
    }

    /// `flush` for asyncio.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing().coroutine(py, Some(timeout))
    }

    /// Close every subscriber's channel within `timeout`, and raise unless each has everything.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.closing(timeout).wait(py, None)
    }

    /// `close` for asyncio. Once begun, it goes on even if it is cancelled.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.closing(timeout).coroutine(py, None)
    }

    /// End every subscriber's channel now, and tell each `reason`.
    fn abort(&self, py: Python<'_>, reason: &str) -> PyResult<()> {
        self.with(py, |publisher| publisher.abort(reason))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["ticket"])
    }
}
