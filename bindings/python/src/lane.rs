//! Sending: state, events, lossy units and commands on one lane.

use std::time::Duration;

use freshwire::{SendError, Sender};
use pyo3::prelude::*;

use crate::Object;
use crate::arguments::{Key, Parcel, Seconds};
use crate::error::{OrRaise, Raise};
use crate::handle::Handle;
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait};
use crate::protocols::{Leave, context_manager};

/// A handle for sending on one lane. Order and pinning hold within a lane, and not between lanes.
///
/// Data is any buffer, or a `str`, which goes as UTF-8. `age` says that it is already so many
/// seconds old. A `Channel` is its own lane 0.
#[pyclass(frozen, subclass, module = "freshwire")]
pub(crate) struct Lane {
    outlet: Handle<Outlet>,
    /// Its number.
    #[pyo3(get)]
    number: u32,
    /// Its priority.
    #[pyo3(get)]
    priority: String,
}

pub(crate) enum Outlet {
    OfChannel(Sender),
    Other(freshwire::Lane),
}

impl Outlet {
    #[inline]
    fn lane(&mut self) -> &mut freshwire::Lane {
        match self {
            Self::OfChannel(sender) => sender,
            Self::Other(lane) => lane,
        }
    }

    pub(crate) fn sender(&mut self) -> &mut Sender {
        match self {
            Self::OfChannel(sender) => sender,
            Self::Other(_) => unreachable!("only a channel asks for its sender"),
        }
    }
}

impl Lane {
    pub(crate) fn new(mut outlet: Outlet) -> Self {
        let (number, priority) = (outlet.lane().number(), outlet.lane().priority().to_string());
        let outlet = Handle::new(outlet, "the lane is closed; open it again to send on it");
        Self { outlet, number, priority }
    }

    pub(crate) fn outlet(&self) -> &Handle<Outlet> {
        &self.outlet
    }

    /// Waits for room without the handle, so that `set` on another thread never waits behind it.
    #[inline]
    fn push<R: Outcome, P>(&self, mut parcel: Parcel, push: P) -> impl Wait + use<R, P>
    where
        P: Fn(&mut freshwire::Lane, &Parcel, Turn) -> Option<Result<R, SendError>> + Send + 'static,
    {
        Operation::new(&self.outlet, move |outlet, turn| match push(outlet.lane(), &parcel, turn) {
            None | Some(Err(SendError::Full)) => {
                parcel.note_refusal();
                Ok(None)
            }
            Some(outcome) => outcome.map(Some).or_raise(),
        })
        .late(|| SendError::Full.raise())
        .rechecks()
    }

    fn event(&self, parcel: Parcel) -> impl Wait {
        self.push(parcel, |lane, parcel, turn| match turn {
            Turn::Try => Some(lane.try_send(parcel.outgoing())),
            _ => turn.poll(lane.send_async(parcel.outgoing())),
        })
    }

    fn lossy(&self, parcel: Parcel) -> impl Wait {
        self.push(parcel, |lane, parcel, turn| match turn {
            Turn::Try => Some(lane.try_send_lossy(parcel.outgoing())),
            _ => turn.poll(lane.send_lossy_async(parcel.outgoing())),
        })
    }

    /// The deadline is the parcel's lifetime, so the wait for room counts against it.
    fn call(&self, data: Data, timeout: Seconds, age: Option<Seconds>) -> impl Wait {
        self.push(Parcel::new(data, Some(timeout), age), |lane, parcel, _| {
            Some(lane.try_command(parcel.outgoing(), Duration::MAX))
        })
    }
}

impl Leave for Lane {
    fn leave(&self, py: Python<'_>, _: bool) -> PyResult<bool> {
        self.close(py).map(|()| false)
    }
}

context_manager!(Lane);

#[pymethods]
impl Lane {
    /// The age in seconds of its oldest event, command or lossy unit that the reader has not taken.
    #[getter]
    fn backlog(&self, py: Python<'_>) -> PyResult<f64> {
        self.outlet.with(py, |outlet| Ok(outlet.lane().backlog().as_secs_f64()))
    }

    /// Set a key's value, replacing any that still waits. This never waits.
    ///
    /// A value is never handed over after its `lifetime`. The reader gets `Stale` in its place, and
    /// also when the value that it holds expires unrefreshed.
    #[pyo3(signature = (key, data, *, lifetime = None, age = None))]
    fn set(
        &self,
        py: Python<'_>,
        key: Key,
        data: Data,
        lifetime: Option<Seconds>,
        age: Option<Seconds>,
    ) -> PyResult<()> {
        let parcel = Parcel::new(data, lifetime, age);
        self.outlet.with(py, |outlet| outlet.lane().set(key.0, parcel.outgoing()).or_raise())
    }

    /// Remove a key, with the same promises as `set`.
    fn remove(&self, py: Python<'_>, key: Key) -> PyResult<()> {
        self.outlet.with(py, |outlet| outlet.lane().remove(key.0).or_raise())
    }

    /// Send an event: received exactly once, in order, with this lane's state as it is now.
    ///
    /// If the queue is full, wait for room; `FullError` after `timeout`.
    #[pyo3(signature = (data, *, timeout = None, age = None))]
    fn send(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Option<Seconds>,
        age: Option<Seconds>,
    ) -> Object {
        self.event(Parcel::new(data, None, age)).wait(py, timeout)
    }

    /// `send` for asyncio. If it is cancelled, nothing is sent.
    #[pyo3(signature = (data, *, timeout = None, age = None))]
    fn send_async(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Option<Seconds>,
        age: Option<Seconds>,
    ) -> Object {
        self.event(Parcel::new(data, None, age)).coroutine(py, timeout)
    }

    /// Send up to `MAX_LOSSY_BYTES` that are never resent. It waits for room as `send` does.
    #[pyo3(signature = (data, *, timeout = None, lifetime = None, age = None))]
    fn send_lossy(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Option<Seconds>,
        lifetime: Option<Seconds>,
        age: Option<Seconds>,
    ) -> Object {
        self.lossy(Parcel::new(data, lifetime, age)).wait(py, timeout)
    }

    /// `send_lossy` for asyncio. If it is cancelled, nothing is sent.
    #[pyo3(signature = (data, *, timeout = None, lifetime = None, age = None))]
    fn send_lossy_async(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Option<Seconds>,
        lifetime: Option<Seconds>,
        age: Option<Seconds>,
    ) -> Object {
        self.lossy(Parcel::new(data, lifetime, age)).coroutine(py, timeout)
    }

    /// Send an event that wants a reply within `timeout`, and return the `Call` that will have it.
    ///
    /// It runs at most once. A wait for room counts against `timeout`, and ends in `FullError`.
    #[pyo3(signature = (data, timeout, *, age = None))]
    fn command(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Seconds,
        age: Option<Seconds>,
    ) -> Object {
        self.call(data, timeout, age).wait(py, Some(timeout))
    }

    /// `command` for asyncio. This waits only for room; await the `Call` for the reply.
    #[pyo3(signature = (data, timeout, *, age = None))]
    fn command_async(
        &self,
        py: Python<'_>,
        data: Data,
        timeout: Seconds,
        age: Option<Seconds>,
    ) -> Object {
        self.call(data, timeout, age).coroutine(py, Some(timeout))
    }

    /// Close the lane for all its handles. The peer gets what was sent, then `LaneClosed`.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.number == 0 {
            return Err(SendError::LaneZero.raise());
        }
        match self.outlet.take(py) {
            Some(Outlet::Other(lane)) => unless_closed(lane.close()),
            _ => Ok(()),
        }
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["number", "priority"])
    }
}

/// Closing what is closed is no error.
pub(crate) fn unless_closed(outcome: Result<(), SendError>) -> PyResult<()> {
    match outcome {
        Err(SendError::LaneClosed | SendError::Closed(_)) => Ok(()),
        outcome => outcome.or_raise(),
    }
}
