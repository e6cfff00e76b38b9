//! A writer's ways to make a frame: borrowing and publishing, copying, and forwarding.

use freshwire::stream::{self, Piece, PublishError, WriteError};
use pyo3::prelude::*;

use super::Writer;
use super::buffer::{Buffer, Draft};
use super::frame::Frame;
use super::layout::{Dtype, Layout};
use crate::Object;
use crate::arguments::Seconds;
use crate::error::{FullError, OrRaise, Raise, invalid};
use crate::memory::Data;
use crate::operation::{Operation, Turn, Wait};

/// A copy of this size is worth letting other threads run for.
const HEAVY_BYTES: usize = 256 << 10;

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

#[derive(FromPyObject)]
enum Shape {
    Size(isize),
    Sizes(Vec<isize>),
}

impl Writer {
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
}

#[pymethods]
#[allow(clippy::too_many_arguments, reason = "they are keywords")]
impl Writer {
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
}
