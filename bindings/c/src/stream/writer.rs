//! The producing end of a stream: opening it, and all but publishing.

use std::ffi::c_char;

use freshwire::stream;

use super::config::{StreamOptions, config};
use super::frame::Gap;
use crate::boundary::*;
use crate::channel::Channel;
use crate::library::Handle;
use crate::publisher::Publisher;
use crate::status::Status;
use crate::world;

/// Produces a frame stream. Freeing it ends the stream after the frames that were published.
pub struct Writer(pub(crate) stream::Writer);

impl Object for Writer {
    const TYPES: &[Type] = &[Type::Writer];
}

/// What a stream's readers can use next.
#[repr(C)]
pub struct Demand {
    size: usize,
    /// The virtual time that they have skipped to. Earlier frames are not worth making.
    wanted_from: u64,
    /// The most bytes that the path can carry in time.
    budget_bytes: usize,
    /// Whether the next frame should be independent, as a reader can use no other.
    needs_independent: u32,
    /// Whether the stream has ended.
    has_ended: u32,
}

/// A snapshot of a stream's producer.
#[repr(C)]
pub struct WriterStats {
    size: usize,
    frames: u64,
    bytes: u64,
    /// Frames taken back unread, counted once for each reader.
    taken_back: u64,
    readers: usize,
    /// Frames that wait for the slowest reader.
    waiting: usize,
    /// How many can wait, with the optional memory that the stream has now.
    depth: usize,
    buffers: usize,
    free_buffers: usize,
    memory_bytes: usize,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for Demand {}
// SAFETY: as above.
unsafe impl Record for WriterStats {}

/// Opens a stream of frames of up to `frame_bytes` on a channel, publisher or member, and reserves
/// its memory. Peers get FRESHWIRE_KIND_STREAM, and a member's subscribers FRESHWIRE_UPDATE_STREAM.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_open_stream(
    owner: *mut Handle,
    name: *const c_char,
    frame_bytes: usize,
    options: *const StreamOptions,
    writer: *mut *mut Writer,
) -> Status {
    entry(|| {
        let out = Out::new(writer, "writer")?;
        let config = config(text(name, "name")?, frame_bytes, options)?;
        let writer = match Id::of(owner) {
            id if id.is(Type::Channel) => id.lock::<Channel>()?.0.open_stream(&config)?,
            id if id.is(Type::Publisher) => {
                id.lock::<Publisher>()?.shared.read().open_stream(&config)?
            }
            id if id.is(Type::Member) => world::member(owner)?.open_stream(&config)?,
            id => return Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Member])),
        };
        out.put(Id::new(Type::Writer, Writer(writer))?.pointer());
        Ok(())
    })
}

/// Tells what the next frame should be, if one comes every `interval_ns`.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_get_demand(
    writer: *mut Writer,
    interval_ns: i64,
    demand: *mut Demand,
) -> Status {
    entry(|| {
        let (out, writer) = (Records::one(demand, "demand")?, &Id::of(writer).lock::<Writer>()?.0);
        out.put(Demand {
            size: 0,
            has_ended: writer.ended().is_some().into(),
            wanted_from: writer.wanted_from(),
            budget_bytes: writer.budget(duration(interval_ns, "interval_ns")?),
            needs_independent: writer.needs_independent().into(),
        });
        Ok(())
    })
}

/// Tells readers of frames that never got to this stream, as a stage passes on a gap.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_report_gap(
    writer: *mut Writer,
    gap: *const Gap,
) -> Status {
    entry(|| Ok(Id::of(writer).lock::<Writer>()?.0.report_gap(required(gap, "gap")?.read()?)?))
}

unsafe fn count(
    writer: *mut Writer,
    result: *mut usize,
    act: fn(&mut stream::Writer) -> usize,
) -> Status {
    entry(|| {
        Out::optional(result).put(act(&mut Id::of(writer).lock::<Writer>()?.0));
        Ok(())
    })
}

/// Takes back every unread frame, here and further down a chain, as a gap. `frames`, which may be
/// null, gets how many waited here.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_retract(
    writer: *mut Writer,
    frames: *mut usize,
) -> Status {
    count(writer, frames, stream::Writer::retract)
}

/// Returns the stream's optional memory. `bytes`, which may be null, gets how much that was.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_give_back_optional(
    writer: *mut Writer,
    bytes: *mut usize,
) -> Status {
    count(writer, bytes, stream::Writer::give_back_optional)
}

/// Asks again for optional memory. `depth`, which may be null, gets the optional depth it now has.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_take_optional(
    writer: *mut Writer,
    depth: *mut usize,
) -> Status {
    count(writer, depth, stream::Writer::take_optional)
}

/// Tells what has been published, and the state of the pool.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_writer_get_stats(
    writer: *mut Writer,
    stats: *mut WriterStats,
) -> Status {
    entry(|| {
        let out = Records::one(stats, "stats")?;
        let stats = Id::of(writer).lock::<Writer>()?.0.stats();
        out.put(WriterStats {
            size: 0,
            frames: stats.frames,
            bytes: stats.bytes,
            taken_back: stats.taken_back,
            readers: stats.readers,
            waiting: stats.waiting,
            depth: stats.depth,
            buffers: stats.buffers,
            free_buffers: stats.free_buffers,
            memory_bytes: stats.memory_bytes,
        });
        Ok(())
    })
}
