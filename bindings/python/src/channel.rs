//! A channel: receiving, opening lanes and streams, and ending.

use std::time::Duration;

use freshwire::{Closed, FlushError, Message, Mirror, Receiver, Sender};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::Object;
use crate::arguments::{Priority, Seconds};
use crate::error::{OrRaise, Raise};
use crate::handle::Handle;
use crate::lane::{Lane, Outlet};
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait, take_batch};
use crate::protocols::{Leave, context_manager, iterable};
use crate::stream::{self, Writer};

/// Joins two tasks, both ways: through shared memory on one host, and encrypted UDP between hosts.
///
/// It comes from `connect` or `Listener.accept`, and has the methods of its lane 0. Iterating over
/// it gives its messages until it closes cleanly, and raises `ClosedError` for any other ending.
/// Any thread or task may use it.
#[pyclass(frozen, extends = Lane, module = "freshwire")]
pub(crate) struct Channel {
    pub(crate) outlet: Handle<Outlet>,
    pub(crate) inlet: Handle<Inlet>,
}

pub(crate) enum Inlet {
    Plain(Receiver),
    Mirrored(Mirror),
}

impl Inlet {
    #[inline]
    fn recv(&mut self, turn: Turn) -> Result<Option<Message>, Closed> {
        match (self, turn) {
            (Self::Plain(receiver), Turn::Try) => receiver.try_recv(),
            (Self::Plain(receiver), Turn::Block(slice)) => receiver.recv_timeout(slice),
            (Self::Plain(receiver), _) => turn.poll(receiver.recv_async()).transpose(),
            (Self::Mirrored(mirror), Turn::Try) => mirror.try_recv(),
            (Self::Mirrored(mirror), _) => turn.poll(mirror.recv_async()).transpose(),
        }
    }

    /// Other threads look values up in a mirror, so a reader must not sit on one.
    fn may_block(&self) -> bool {
        matches!(self, Self::Plain(_))
    }
}

impl Outcome for freshwire::Channel {
    fn into_object(self, py: Python<'_>) -> Object {
        let (sender, receiver) = self.split();
        let lane = Lane::new(Outlet::OfChannel(sender));
        let inlet = Handle::new(Inlet::Plain(receiver), "the program is ending");
        let channel = Channel { outlet: lane.outlet().clone(), inlet };
        Ok(Py::new(py, PyClassInitializer::from(lane).add_subclass(channel))?.into_any())
    }
}

impl Channel {
    fn with_sender<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut Sender) -> R + Send,
    ) -> PyResult<R> {
        self.outlet.with(py, |outlet| Ok(action(outlet.sender())))
    }

    #[inline]
    fn message(&self) -> impl Wait {
        Operation::new(&self.inlet, |inlet, turn| inlet.recv(turn).or_raise())
            .blocks(Inlet::may_block)
    }

    fn batch(&self, max: usize, may_be_empty: bool) -> impl Wait {
        let attempt = move |inlet: &mut Inlet, turn: Turn| {
            take_batch(max, may_be_empty, turn, |turn| inlet.recv(turn))
        };
        Operation::new(&self.inlet, attempt).blocks(Inlet::may_block)
    }

    fn flushing(&self) -> impl Wait {
        // One future for the whole wait: a new one would also wait for what was sent meanwhile.
        let mut flush = None;
        Operation::new(&self.outlet, move |outlet, turn| {
            let begin = || Box::pin(outlet.sender().flush_async(Duration::MAX));
            turn.poll(flush.get_or_insert_with(begin)).transpose().or_raise()
        })
        .late(|| FlushError::TimedOut.raise())
    }

    fn closing(&self, timeout: Seconds) -> impl Wait {
        Operation::new(&self.outlet, move |outlet, turn| {
            turn.poll(outlet.sender().close_async(timeout.0)).transpose().or_raise()
        })
        .rechecks()
    }
}

impl Leave for Channel {
    /// An ending that is known already is not raised again.
    fn leave(&self, py: Python<'_>, is_raising: bool) -> PyResult<bool> {
        let begin = |sender: &mut Sender| {
            let was_open = sender.closed().is_none();
            let _ = sender.try_close(Seconds::FIVE.0);
            was_open
        };
        Ok(self.with_sender(py, begin).unwrap_or(false) && !is_raising)
    }
}

context_manager!(Channel);
iterable!(Channel, message);

#[pymethods]
impl Channel {
    /// The path that it took: `"local"` or `"network"`.
    #[getter]
    fn path(&self, py: Python<'_>) -> PyResult<String> {
        self.with_sender(py, |sender| sender.path().to_string())
    }

    /// The limits that both ends agreed on.
    #[getter]
    fn limits(&self, py: Python<'_>) -> Object {
        self.with_sender(py, |sender| sender.limits())?.into_object(py)
    }

    /// Why it has ended, or `None`. Messages that had arrived may still be there to read.
    #[getter]
    fn closed(&self, py: Python<'_>) -> Object {
        self.with_sender(py, |sender| sender.closed())?.into_object(py)
    }

    /// The state of the link and of each lane.
    fn stats(&self, py: Python<'_>) -> Object {
        self.with_sender(py, |sender| sender.stats())?.into_object(py)
    }

    /// Open a lane, with no round trip. If it is open already, give another handle on it.
    #[pyo3(signature = (number, priority = Priority::NORMAL))]
    fn lane(&self, py: Python<'_>, number: u32, priority: Priority) -> PyResult<Lane> {
        let lane = self.with_sender(py, |sender| sender.lane(number, priority.0))?.or_raise()?;
        Ok(Lane::new(Outlet::Other(lane)))
    }

    /// Open a stream of frames of up to `frame_bytes`, and reserve its memory.
    ///
    /// The peer receives a `stream.Reader`. `freshwire.stream` lists the settings.
    #[pyo3(signature = (name, frame_bytes, **settings))]
    fn open_stream(
        &self,
        py: Python<'_>,
        name: &str,
        frame_bytes: usize,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Writer> {
        let config = stream::config(name, frame_bytes, settings)?;
        let writer =
            self.outlet.without_gil(py, |it| it.sender().open_stream(&config).or_raise())?;
        Ok(Writer::new(writer))
    }

    /// Give the peer `Synced` once it has the state as it is now. Only the first call counts.
    fn mark_synced(&self, py: Python<'_>) -> PyResult<()> {
        self.with_sender(py, Sender::mark_synced)?.or_raise()
    }

    /// Wait for the next message; `TimeoutError` after `timeout`.
    ///
    /// What had arrived is handed over before `ClosedError`.
    #[pyo3(signature = (timeout = None))]
    fn recv(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.message().wait(py, timeout)
    }

    /// The next message, or `None` if none is there.
    fn try_recv(&self, py: Python<'_>) -> Object {
        self.message().try_now(py)
    }

    /// `recv` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (timeout = None))]
    fn recv_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.message().coroutine(py, timeout)
    }

    /// Wait for a message, and return it with those behind it, `max` in all.
    ///
    /// Nothing in a batch is replaced or expires any more, so keep it to what can be handled now.
    #[pyo3(signature = (max, timeout = None))]
    fn recv_batch(&self, py: Python<'_>, max: usize, timeout: Option<Seconds>) -> Object {
        self.batch(max, false).wait(py, timeout)
    }

    /// `recv_batch` without waiting. The list may be empty.
    fn try_recv_batch(&self, py: Python<'_>, max: usize) -> Object {
        self.batch(max, true).try_now(py)
    }

    /// `recv_batch` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (max, timeout = None))]
    fn recv_batch_async(&self, py: Python<'_>, max: usize, timeout: Option<Seconds>) -> Object {
        self.batch(max, false).coroutine(py, timeout)
    }

    /// Wait until the peer has everything that was sent, or raise. It need not have read it.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing().wait(py, Some(timeout))
    }

    /// `flush` for asyncio.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing().coroutine(py, Some(timeout))
    }

    /// End it in both directions within `timeout`, and raise unless the peer has everything.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.closing(timeout).wait(py, None)
    }

    /// `close` for asyncio. Once begun, it goes on even if it is cancelled.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.closing(timeout).coroutine(py, None)
    }

    /// End it now, dropping whatever has not been delivered. The peer is told `reason`.
    fn abort(&self, py: Python<'_>, reason: &str) -> PyResult<()> {
        self.with_sender(py, |sender| sender.abort(reason))
    }

    /// End it now as "lagged", as a publisher does with a subscriber that falls too far behind.
    fn abort_lagged(&self, py: Python<'_>) -> PyResult<()> {
        self.with_sender(py, |sender| sender.abort_lagged())
    }

    fn __repr__(this: &Bound<'_, Self>) -> String {
        describe(this, &["path", "closed"]).unwrap_or_else(|_| "Channel(of another process)".into())
    }
}

/// Call `sends`, and let what it sends over the network share packets. Return what it returns.
#[pyfunction]
pub(crate) fn gather(sends: &Bound<'_, PyAny>) -> Object {
    freshwire::gather(|| sends.call0()).map(Bound::unbind)
}
