//! The producing end of a stream: its readers, its memory and its ending.

use std::time::Duration;

use freshwire::stream::{self, FlushError, Gap, GapCause, Info};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Offer;
use crate::arguments::{Seconds, one_of};
use crate::channel::Channel;
use crate::error::{OrRaise, Raise};
use crate::handle::Handle;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Wait};
use crate::protocols::{Leave, context_manager};
use crate::{Object, asyncio};

/// Produces a stream: `send` an array, or borrow a `buffer`, fill it in place and `publish` it.
///
/// It comes from `open_stream`. One that is made directly has no reader until it is `offer`ed.
///
/// Each frame has a virtual `time` that is later than the last; the default is the time now.
/// `metadata` is up to 512 bytes, less a line for shape and dtype. A `dependent` frame is of no use
/// without the one before it. `age` says that it was captured so many seconds ago.
#[pyclass(frozen, module = "freshwire.stream")]
pub(crate) struct Writer {
    pub(crate) handle: Handle<stream::Writer>,
    info: Info,
}

impl Writer {
    pub(crate) fn new(writer: stream::Writer) -> Self {
        Self { info: writer.info().clone(), handle: Handle::new(writer, "the writer is closed") }
    }

    fn with<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut stream::Writer) -> R + Send,
    ) -> PyResult<R> {
        self.handle.with(py, |writer| Ok(action(writer)))
    }

    fn flushing(&self, finish: bool) -> impl Wait {
        Operation::new(&self.handle, move |writer, turn| {
            if finish {
                writer.finish();
            }
            turn.poll(writer.flush_async(Duration::MAX)).transpose().or_raise()
        })
        .late(|| FlushError::TimedOut.raise())
    }
}

impl Leave for Writer {
    fn leave(&self, py: Python<'_>, is_raising: bool) -> PyResult<bool> {
        let is_live = self.with(py, |writer| writer.ended().is_none()).unwrap_or(false);
        if is_raising || !is_live {
            self._drop(py);
        }
        Ok(is_live && !is_raising)
    }
}

context_manager!(Writer);

#[pymethods]
impl Writer {
    #[new]
    #[pyo3(signature = (name, frame_bytes, *, options = None, **settings))]
    fn without_readers(
        py: Python<'_>,
        name: &str,
        frame_bytes: usize,
        options: Option<&Bound<'_, PyAny>>,
        settings: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let config = super::config(name, frame_bytes, settings)?;
        let options = crate::options::read(options)?;
        py.detach(|| stream::Writer::new(&config, &options)).map(Self::new).or_raise()
    }

    /// Make the peer of `channel` a reader from the next frame on, while the `Offer` is kept.
    fn offer(&self, py: Python<'_>, channel: &Channel) -> PyResult<Offer> {
        let writer = self.handle.shared()?;
        let offer = channel.outlet.without_gil(py, |outlet| {
            writer.lock(|writer| writer.offer(outlet.sender()).or_raise())
        })?;
        Ok(Offer(Handle::new(offer, "the offer is withdrawn")))
    }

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

    /// Tell the reader of frames that never got to this stream, as a stage passes on a gap.
    fn report_gap(&self, py: Python<'_>, gap: &Bound<'_, PyAny>) -> PyResult<()> {
        use GapCause::{Expired, Lost, Overrun, Retracted, Skipped};
        let causes = [Expired, Overrun, Retracted, Skipped, Lost];
        let cause = one_of(&causes, "cause", gap.getattr("cause")?.extract()?)?;
        let number = |name| gap.getattr(name)?.extract::<u64>();
        let gap = Gap::new(number("first")?, number("last")?, number("frames")?, cause);
        self.with(py, |writer| writer.report_gap(gap))?.or_raise()
    }

    /// Take back every frame that has not been read, and return how many were waiting.
    fn retract(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, stream::Writer::retract)
    }

    /// The virtual time that the reader has skipped to. Frames before it are not worth making.
    #[getter]
    fn wanted_from(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |writer| writer.wanted_from())
    }

    /// Whether the next frame should be independent, as the reader can use no other.
    #[getter]
    fn needs_independent(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, |writer| writer.needs_independent())
    }

    /// Why the stream has ended, or `None`.
    #[getter]
    fn ended(&self, py: Python<'_>) -> Py<PyAny> {
        let ended = self.with(py, |writer| writer.ended().map(Raise::raise)).unwrap_or_else(Some);
        ended.map_or_else(|| py.None(), |error| error.into_value(py).into_any())
    }

    /// How many bytes the next frame should have at most, if one comes every `interval` seconds.
    fn budget(&self, py: Python<'_>, interval: Seconds) -> PyResult<usize> {
        self.with(py, |writer| writer.budget(interval.0))
    }

    /// Return the stream's optional memory to the system, and say how many bytes that was.
    fn give_back_optional(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, stream::Writer::give_back_optional)
    }

    /// Ask again for optional memory, and return the optional depth that the stream now has.
    fn take_optional(&self, py: Python<'_>) -> PyResult<usize> {
        self.with(py, stream::Writer::take_optional)
    }

    /// What has been published, and the state of the pool.
    fn stats(&self, py: Python<'_>) -> Object {
        self.with(py, stream::Writer::stats)?.into_object(py)
    }

    /// Wait until the reader's side has every frame so far, or a gap for it.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing(false).wait(py, Some(timeout))
    }

    /// `flush` for asyncio.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn flush_async(&self, py: Python<'_>, timeout: Seconds) -> Object {
        self.flushing(false).coroutine(py, Some(timeout))
    }

    /// End the stream after the frames so far, flush it, and return its memory.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close(&self, py: Python<'_>, timeout: Seconds) -> Object {
        if self.with(py, |_| ()).is_err() {
            return Ok(py.None());
        }
        let outcome = self.flushing(true).wait(py, Some(timeout));
        self.handle.take(py);
        outcome
    }

    /// `close` for asyncio.
    #[pyo3(signature = (timeout = Seconds::FIVE))]
    fn close_async(this: &Bound<'_, Self>, timeout: Seconds) -> Object {
        let (py, writer) = (this.py(), this.get());
        if writer.with(py, |_| ()).is_err() {
            return asyncio::ready(py, py.None());
        }
        asyncio::finally(
            writer.flushing(true).coroutine(py, Some(timeout))?,
            this.getattr("_drop")?,
        )
    }

    fn _drop(&self, py: Python<'_>) {
        self.handle.take(py);
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["name"])
    }
}
