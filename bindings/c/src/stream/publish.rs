//! Borrowing buffers, and publishing them.

use std::ffi::c_void;

use freshwire::stream::{self, WriteError};

use super::Writer;
use super::frame::Frame;
use crate::boundary::*;
use crate::status::{FULL, Status};

/// The most metadata that a frame can have.
pub const MAX_METADATA_BYTES: usize = 512;
/// The most pieces that a frame can have.
pub const MAX_PIECES: usize = 16;

const _: () =
    assert!(MAX_METADATA_BYTES == stream::MAX_METADATA_BYTES && MAX_PIECES == stream::MAX_PIECES);

/// A borrowed buffer, to fill and publish. Freeing it gives it back.
pub struct Buffer(Option<stream::Buffer>);

impl Object for Buffer {
    const TYPES: &[Type] = &[Type::Buffer];
}

/// A range of bytes that becomes part of a frame. This struct never grows.
#[repr(C)]
pub struct Piece {
    offset: usize,
    len: usize,
    /// Whether it lies in the frame that is forwarded, and not in the buffer.
    forwarded: u64,
}

/// What goes with a frame.
#[repr(C)]
pub struct FrameOptions {
    size: usize,
    /// A format, a shape, a pose: up to FRESHWIRE_MAX_METADATA_BYTES.
    metadata: *const c_void,
    metadata_len: usize,
    /// Whether it is of no use without the frame before it. After a gap, a reader gets nothing
    /// until an independent frame.
    dependent: u64,
    /// How long ago it was captured. Its age and validity count from then.
    age_ns: i64,
    /// In place of an age: it is as old as this frame, and expires no later.
    inherit_age: *mut Frame,
    /// The frame consists of these ranges, in this order. Default: all the bytes.
    pieces: *const Piece,
    piece_count: usize,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for FrameOptions {}

/// What gives a frame its virtual time.
enum Origin {
    Time(u64),
    Forwarded(stream::Frame),
}

/// The caller's options, checked.
struct Draft<'a> {
    options: FrameOptions,
    metadata: &'a [u8],
    pieces: Vec<stream::Piece>,
    origin: Origin,
}

impl Draft<'_> {
    unsafe fn new(options: *const FrameOptions, origin: Origin) -> Result<Self> {
        let options = read(options, "options")?;
        let pieces = slice(options.pieces, options.piece_count, "pieces")?.iter().map(|piece| {
            let range = piece.offset..piece.offset.saturating_add(piece.len);
            match (piece.forwarded, &origin) {
                (0, _) => Ok(stream::Piece::Own(range)),
                (_, Origin::Forwarded(_)) => Ok(stream::Piece::Forwarded(range)),
                _ => Err(bad_argument("a forwarded piece needs freshwire_writer_forward")),
            }
        });
        let pieces = pieces.collect::<Result<_>>()?;
        let metadata = slice(options.metadata.cast(), options.metadata_len, "metadata")?;
        Ok(Self { options, metadata, pieces, origin })
    }

    fn label(&self, buffer: &mut stream::Buffer, len: usize) -> Result {
        buffer.set_len(len)?;
        buffer.set_metadata(self.metadata)?;
        buffer.set_dependent(self.options.dependent != 0);
        if !self.options.inherit_age.is_null() {
            buffer.inherit_age(&Id::of(self.options.inherit_age).lock::<Frame>()?.frame);
        } else if let Some(age) = unless_zero(self.options.age_ns, "age_ns")? {
            buffer.set_age(age);
        }
        Ok(())
    }

    fn publish(
        &self,
        writer: &mut stream::Writer,
        buffer: stream::Buffer,
    ) -> std::result::Result<(), stream::PublishError> {
        match (&self.origin, self.pieces.as_slice()) {
            (&Origin::Time(time), []) => writer.publish(buffer, time),
            (&Origin::Time(time), pieces) => {
                let ranges = pieces.iter().map(|piece| match piece {
                    stream::Piece::Own(range) | stream::Piece::Forwarded(range) => range.clone(),
                });
                writer.publish_pieces(buffer, time, &ranges.collect::<Vec<_>>())
            }
            (Origin::Forwarded(frame), []) => writer.forward(buffer, frame),
            (Origin::Forwarded(frame), pieces) => writer.forward_pieces(buffer, frame, pieces),
        }
    }

    /// A buffer that is refused stays the caller's, with its bytes.
    fn publish_handle(&self, writer: Id, buffer: Id, len: usize) -> Result {
        let (mut writer, mut handle) = (writer.lock::<Writer>()?, buffer.lock::<Buffer>()?);
        let mut labelled = handle.0.take().ok_or_else(|| buffer.refuse(&[]))?;
        if let Err(error) = self.label(&mut labelled, len) {
            handle.0 = Some(labelled);
            return Err(error);
        }
        if let Err(refusal) = self.publish(&mut writer.0, labelled) {
            let error = refusal.reason().clone().into();
            handle.0 = Some(refusal.into_buffer());
            return Err(error);
        }
        drop(handle);
        buffer.free()
    }
}

fn borrow(writer: *mut Writer, timeout_ns: i64) -> Result<stream::Buffer> {
    let borrowed = wait(timeout_ns, SHORT_TURN, |turn, _| {
        let writer = &mut Id::of(writer).lock::<Writer>()?.0;
        Ok(if turn.is_zero() { writer.try_buffer() } else { writer.buffer_timeout(turn) }?)
    });
    borrowed?.ok_or_else(|| note(FULL, "the lossless stream is full; try again once it is read"))
}

/// Borrows a buffer of the stream's frame size, which starts on a page boundary and may still hold
/// an earlier frame. `data` is valid until the buffer is published or freed; `capacity` may be null.
/// Only a lossless stream waits for room, and ends in FRESHWIRE_FULL.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_buffer(
    writer: *mut Writer,
    buffer: *mut *mut Buffer,
    data: *mut *mut c_void,
    capacity: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let (out, data) = (Out::new(buffer, "buffer")?, Out::new(data, "data")?);
        let mut buffer = borrow(writer, timeout_ns)?;
        // The bytes are in the stream's pool, so they stay put when the buffer moves.
        let (first, len) = (buffer.as_mut_ptr(), buffer.len());
        out.put(Id::new(Type::Buffer, Buffer(Some(buffer)))?.pointer());
        data.put(first.cast());
        Out::optional(capacity).put(len);
        Ok(())
    })
}

/// Publishes the first `len` bytes of `buffer` as the frame of virtual time `time`, which must be
/// later than the last. It never waits. Success frees the buffer; a failure leaves it yours.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_publish(
    writer: *mut Writer,
    buffer: *mut Buffer,
    len: usize,
    time: u64,
    options: *const FrameOptions,
) -> Status {
    entry(|| {
        Draft::new(options, Origin::Time(time))?.publish_handle(Id::of(writer), Id::of(buffer), len)
    })
}

/// Like freshwire_writer_publish, with `frame` behind the buffer's bytes and no copy. The stream
/// must be `forwarding` from that frame's reader. The frame keeps its time, age, expiry and
/// dependence, and its metadata unless the options have some. Its handle stays yours.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_forward(
    writer: *mut Writer,
    buffer: *mut Buffer,
    len: usize,
    frame: *mut Frame,
    options: *const FrameOptions,
) -> Status {
    entry(|| {
        let origin = Origin::Forwarded(Id::of(frame).lock::<Frame>()?.frame.clone());
        Draft::new(options, origin)?.publish_handle(Id::of(writer), Id::of(buffer), len)
    })
}

/// Borrows a buffer, copies `data` into it, and publishes it.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_send(
    writer: *mut Writer,
    data: *const c_void,
    len: usize,
    time: u64,
    options: *const FrameOptions,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let (data, draft) =
            (slice(data.cast(), len, "data")?, Draft::new(options, Origin::Time(time))?);
        let mut buffer = borrow(writer, timeout_ns)?;
        buffer.copy_from(data)?;
        draft.label(&mut buffer, len)?;
        let mut writer = Id::of(writer).lock::<Writer>()?;
        Ok(draft.publish(&mut writer.0, buffer).map_err(WriteError::from)?)
    })
}
