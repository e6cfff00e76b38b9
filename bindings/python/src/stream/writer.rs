//! The producing end of a stream.

use std::time::Duration;

use freshwire::Sender;
use freshwire::stream::{self, FlushError, Gap, GapCause, Info, Piece, PublishError, WriteError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Offer;
use super::buffer::{Buffer, Draft};
use super::frame::Frame;
use super::layout::{Dtype, Layout};
use crate::arguments::{Seconds, one_of};
use crate::channel::{Channel, is_normal_exit};
use crate::error::{FullError, OrRaise, Raise, invalid};
use crate::handle::Handle;
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait};
use crate::{Object, asyncio};

/// A copy of this size is worth letting other threads run for.
const HEAVY_BYTES: usize = 256 << 10;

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

/// What goes with a frame.
struct Label {
    time: Option<u64>,
    metadata: Option<Data>,
    dependent: bool,
    age: Option<Seconds>,
}

impl Label {
    /// Labels the draft, and returns its virtual time.
    fn stick(&self, draft: &mut Draft, writer: &stream::Writer) -> Result<u64, WriteError> {
        let Draft { buffer, layout } = draft;
        buffer.set_metadata(&layout.metadata(self.metadata.as_deref().unwrap_or_default()))?;
        buffer.set_dependent(self.dependent);
        if let Some(age) = self.age {
            buffer.set_age(age.0);
        }
        Ok(self.time.unwrap_or_else(|| writer.info().timebase().now()))
    }
}

fn borrow(writer: &mut stream::Writer, layout: &Layout, turn: Turn) -> PyResult<Option<Draft>> {
    let buffer = match turn {
        Turn::Try => writer.try_buffer(),
        _ => turn.poll(writer.buffer_async()).transpose(),
    };
    let Some(mut buffer) = buffer.or_raise()? else { return Ok(None) };
    let layout = if layout.bytes == WHOLE { Layout::flat(buffer.len()) } else { layout.clone() };
    buffer.set_len(layout.bytes).or_raise()?;
    Ok(Some(Draft { buffer, layout }))
}

/// The size that asks for all of a buffer.
const WHOLE: usize = usize::MAX;

fn no_room() -> PyErr {
    FullError::new_err("the lossless stream is full; try again once the reader has caught up")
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

    fn borrowing(&self, shape: Option<Shape>, dtype: Option<Dtype>) -> PyResult<impl Wait> {
        let layout = match (shape, dtype) {
            (None, None) => Some(Layout::flat(WHOLE)),
            (None, Some(_)) => return Err(invalid("a dtype needs a shape; give both")),
            (Some(Shape::Size(size)), _) => Layout::new(dtype.unwrap_or(Dtype::BYTE), vec![size]),
            (Some(Shape::Sizes(sizes)), _) => Layout::new(dtype.unwrap_or(Dtype::BYTE), sizes),
        };
        let problem = "a shape has 1 to 32 sizes, none negative, and must fit the stream's frames";
        let layout = layout.ok_or_else(|| invalid(problem))?;
        Ok(Operation::new(&self.handle, move |writer, turn| borrow(writer, &layout, turn))
            .late(no_room))
    }

    fn sending(&self, data: Data, label: Label) -> impl Wait {
        let (layout, is_heavy) = (Layout::of(&data), data.len() >= HEAVY_BYTES);
        Operation::new(&self.handle, move |writer, turn| {
            let Some(mut draft) = borrow(writer, &layout, turn)? else { return Ok(None) };
            draft.buffer.copy_from(&data).or_raise()?;
            let time = label.stick(&mut draft, writer).or_raise()?;
            writer.publish(draft.buffer, time).map(Some).map_err(|it| WriteError::from(it).raise())
        })
        .late(no_room)
        .heavy(is_heavy)
    }

    /// Publishes a buffer. If that is refused, the caller keeps it as it was.
    fn hand_over(
        &self,
        py: Python<'_>,
        buffer: &Buffer,
        prepare: impl FnOnce(&mut Draft, &stream::Writer) -> Result<u64, WriteError> + Send,
        publish: impl FnOnce(&mut stream::Writer, stream::Buffer, u64) -> Result<(), PublishError>
        + Send,
    ) -> PyResult<()> {
        let mut slot = Some(buffer.take()?);
        let outcome = self.handle.with(py, |writer| {
            let time = prepare(slot.as_mut().expect("it was just taken"), writer).or_raise()?;
            let Draft { buffer, layout } = slot.take().expect("it was just taken");
            publish(writer, buffer, time).map_err(|refusal| {
                let error = refusal.reason().clone().raise();
                slot = Some(Draft { buffer: refusal.into_buffer(), layout });
                error
            })
        });
        slot.into_iter().for_each(|draft| buffer.put(draft));
        outcome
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

    /// Whether it is open, and its reader still there.
    fn is_live(&self, py: Python<'_>) -> bool {
        self.with(py, |writer| writer.ended().is_none()).unwrap_or(false)
    }
}

#[derive(FromPyObject)]
enum Shape {
    Size(isize),
    Sizes(Vec<isize>),
}

#[pymethods]
#[allow(clippy::too_many_arguments, reason = "they are keywords")]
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
        let offer = |sender: &mut Sender| writer.lock(|writer| writer.offer(sender).or_raise());
        Ok(Offer(Handle::new(channel.with_sender(py, offer)??, "the offer is withdrawn")))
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

    /// Borrow a buffer: an array of this shape and dtype, or else the full frame size in bytes.
    ///
    /// Only a lossless stream waits for room; `FullError` after `timeout`.
    #[pyo3(signature = (shape = None, dtype = None, *, timeout = None))]
    fn buffer(
        &self,
        py: Python<'_>,
        shape: Option<Shape>,
        dtype: Option<Dtype>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.borrowing(shape, dtype)?.wait(py, timeout)
    }

    /// `buffer`, but return `None` in place of waiting.
    #[pyo3(signature = (shape = None, dtype = None))]
    fn try_buffer(&self, py: Python<'_>, shape: Option<Shape>, dtype: Option<Dtype>) -> Object {
        self.borrowing(shape, dtype)?.try_now(py)
    }

    /// `buffer` for asyncio.
    #[pyo3(signature = (shape = None, dtype = None, *, timeout = None))]
    fn buffer_async(
        &self,
        py: Python<'_>,
        shape: Option<Shape>,
        dtype: Option<Dtype>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.borrowing(shape, dtype)?.coroutine(py, timeout)
    }

    /// Hand a filled buffer to the reader, with no copy. This never waits.
    ///
    /// It raises `ViewError` while a view of the buffer is alive. With `nbytes`, the frame is only
    /// that many of its first bytes. After any refusal the buffer is still yours.
    #[pyo3(signature = (
        buffer, time = None, *, metadata = None, dependent = false, age = None, nbytes = None
    ))]
    fn publish(
        &self,
        py: Python<'_>,
        buffer: &Buffer,
        time: Option<u64>,
        metadata: Option<Data>,
        dependent: bool,
        age: Option<Seconds>,
        nbytes: Option<usize>,
    ) -> PyResult<()> {
        let label = Label { time, metadata, dependent, age };
        let prepare = |draft: &mut Draft, writer: &stream::Writer| label.stick(draft, writer);
        self.hand_over(py, buffer, prepare, |writer, buffer, time| match nbytes {
            Some(bytes) => writer.publish_pieces(buffer, time, std::slice::from_ref(&(0..bytes))),
            None => writer.publish(buffer, time),
        })
    }

    /// Copy any buffer into a frame, with its shape and dtype, and publish that.
    #[pyo3(signature = (
        data, time = None, *, metadata = None, dependent = false, age = None, timeout = None
    ))]
    fn send(
        &self,
        py: Python<'_>,
        data: Data,
        time: Option<u64>,
        metadata: Option<Data>,
        dependent: bool,
        age: Option<Seconds>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.sending(data, Label { time, metadata, dependent, age }).wait(py, timeout)
    }

    /// `send` for asyncio. If it is cancelled, nothing is sent.
    #[pyo3(signature = (
        data, time = None, *, metadata = None, dependent = false, age = None, timeout = None
    ))]
    fn send_async(
        &self,
        py: Python<'_>,
        data: Data,
        time: Option<u64>,
        metadata: Option<Data>,
        dependent: bool,
        age: Option<Seconds>,
        timeout: Option<Seconds>,
    ) -> Object {
        self.sending(data, Label { time, metadata, dependent, age }).coroutine(py, timeout)
    }

    /// Publish `header` followed by `frame`, or by these `(start, end)` byte ranges of it.
    ///
    /// Nothing is copied. The stream must have been opened with `forwarding=` the frame's reader,
    /// and `header` is one of its own buffers: `writer.buffer(0)` adds nothing. The frame keeps its
    /// time, age and expiry, and its metadata unless `metadata` is given.
    #[pyo3(signature = (header, frame, *, ranges = None, metadata = None))]
    fn forward(
        &self,
        py: Python<'_>,
        header: &Buffer,
        frame: &Frame,
        ranges: Option<Vec<(usize, usize)>>,
        metadata: Option<Data>,
    ) -> PyResult<()> {
        let frame = frame.with(Clone::clone)?;
        let ranges = ranges.unwrap_or_else(|| vec![(0, frame.len())]);
        let prepare = |draft: &mut Draft, _: &stream::Writer| {
            if let Some(own) = &metadata {
                let layout = Layout::read(frame.metadata(), frame.len()).0;
                draft.buffer.set_metadata(&layout.metadata(own))?;
            }
            Ok(frame.time())
        };
        self.hand_over(py, header, prepare, |writer, header, _| {
            let forwarded = ranges.iter().map(|&(start, end)| Piece::Forwarded(start..end));
            let pieces: Vec<_> =
                [Piece::Own(0..header.len())].into_iter().chain(forwarded).collect();
            writer.forward_pieces(header, &frame, &pieces)
        })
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

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, py: Python<'_>, exception: &Bound<'_, PyAny>) -> Object {
        if is_normal_exit(exception) && self.is_live(py) {
            return self.close(py, Seconds::FIVE);
        }
        self._drop(py);
        Ok(py.None())
    }

    fn __aenter__(this: Bound<'_, Self>) -> Object {
        asyncio::ready(this.py(), this)
    }

    #[pyo3(signature = (*exception))]
    fn __aexit__(this: &Bound<'_, Self>, exception: &Bound<'_, PyAny>) -> Object {
        let py = this.py();
        if is_normal_exit(exception) && this.get().is_live(py) {
            return Self::close_async(this, Seconds::FIVE);
        }
        this.get()._drop(py);
        asyncio::ready(py, py.None())
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["name"])
    }
}
