//! The reading end of a stream.

use freshwire::stream::{self, Info};
use pyo3::prelude::*;

use crate::Object;
use crate::arguments::Seconds;
use crate::error::OrRaise;
use crate::handle::Handle;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait};
use crate::protocols::{Leave, context_manager, iterable};

/// Reads a stream that the peer has opened. It arrives as a message, and dropping it refuses it.
///
/// Iterating over it gives every `Frame` and `Gap` in order, until the stream ends cleanly.
#[pyclass(frozen, module = "freshwire.stream")]
pub(crate) struct Reader {
    pub(crate) handle: Handle<stream::Reader>,
    info: Info,
}

impl Reader {
    pub(crate) fn new(reader: stream::Reader) -> Self {
        Self { info: reader.info().clone(), handle: Handle::new(reader, "the reader is closed") }
    }

    fn item(&self) -> impl Wait {
        Operation::new(&self.handle, |reader, turn| match turn {
            Turn::Try => reader.try_recv().or_raise(),
            Turn::Block(slice) => reader.recv_timeout(slice).or_raise(),
            Turn::Watch(_) => turn.poll(reader.recv_async()).transpose().or_raise(),
        })
        .blocks(|_| true)
    }

    fn newest_frame(&self) -> impl Wait {
        Operation::new(&self.handle, |reader, turn| match turn {
            Turn::Try => reader.try_newest().or_raise(),
            Turn::Block(slice) => reader.newest_timeout(slice).or_raise(),
            Turn::Watch(_) => turn.poll(reader.newest_async()).transpose().or_raise(),
        })
        .blocks(|_| true)
    }
}

impl Leave for Reader {
    fn leave(&self, py: Python<'_>, _: bool) -> PyResult<bool> {
        self.close(py);
        Ok(false)
    }
}

context_manager!(Reader);
iterable!(Reader, item);

#[pymethods]
impl Reader {
    /// The stream's name.
    #[getter]
    fn name(&self) -> &str {
        self.info.name()
    }

    /// The stream's settings.
    #[getter]
    fn info(&self, py: Python<'_>) -> Object {
        self.info.clone().into_object(py)
    }

    /// Wait for the next frame or gap; `TimeoutError` after `timeout`.
    #[pyo3(signature = (timeout = None))]
    fn recv(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.item().wait(py, timeout)
    }

    /// The next frame or gap, or `None` if none is there.
    fn try_recv(&self, py: Python<'_>) -> Object {
        self.item().try_now(py)
    }

    /// `recv` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (timeout = None))]
    fn recv_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.item().coroutine(py, timeout)
    }

    /// Wait for a frame, and skip to the newest that can be decoded; `TimeoutError` after `timeout`.
    #[pyo3(signature = (timeout = None))]
    fn newest(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.newest_frame().wait(py, timeout)
    }

    /// The newest frame, or `None` if none is there.
    fn try_newest(&self, py: Python<'_>) -> Object {
        self.newest_frame().try_now(py)
    }

    /// `newest` for asyncio. Cancelling it loses nothing.
    #[pyo3(signature = (timeout = None))]
    fn newest_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.newest_frame().coroutine(py, timeout)
    }

    /// The gaps before the frame that `newest` last gave.
    fn passed_over(&self, py: Python<'_>) -> Object {
        self.handle.with(py, |reader| Ok(reader.passed_over().to_vec()))?.into_object(py)
    }

    /// Make a gap of every frame before virtual time `time`. The producer sees that.
    fn skip_to(&self, py: Python<'_>, time: u64) -> PyResult<()> {
        self.handle.with(py, |reader| {
            reader.skip_to(time);
            Ok(())
        })
    }

    /// Ask the producer for an independent frame, as after a decoder's error.
    fn ask_for_independent(&self, py: Python<'_>) -> PyResult<()> {
        self.handle.with(py, |reader| {
            reader.ask_for_independent();
            Ok(())
        })
    }

    /// What has been read and missed.
    fn stats(&self, py: Python<'_>) -> Object {
        self.handle.with(py, |reader| Ok(reader.stats()))?.into_object(py)
    }

    /// End the stream, and tell the producer. Frames that are held stay intact.
    fn close(&self, py: Python<'_>) {
        self.handle.take(py);
    }

    #[classattr]
    fn __match_args__() -> (&'static str,) {
        ("name",)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["name"])
    }
}
