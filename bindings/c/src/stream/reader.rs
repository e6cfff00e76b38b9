//! The reading end of a stream.

use std::time::Duration;

use freshwire::stream::{self, RecvError};

use super::frame::{Gap, Item};
use crate::boundary::*;
use crate::status::{Status, TIMED_OUT};

/// Reads a stream that the peer has opened. Freeing it ends the stream; its frames stay intact.
pub struct Reader(pub(crate) stream::Reader);

impl Object for Reader {
    const TYPES: &[Type] = &[Type::Reader];
}

/// A snapshot of a stream's reader.
#[repr(C)]
pub struct ReaderStats {
    size: usize,
    /// Frames handed over, and their bytes.
    frames: u64,
    bytes: u64,
    /// Frames that are held now.
    held: usize,
    /// Frames that became gaps, by cause.
    expired: u64,
    overrun: u64,
    retracted: u64,
    skipped: u64,
    lost: u64,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for ReaderStats {}

type Taken = std::result::Result<Option<stream::Item>, RecvError>;

unsafe fn receive(
    reader: *mut Reader,
    item: *mut Item,
    timeout_ns: i64,
    take: impl Fn(&mut stream::Reader, Duration) -> Taken,
) -> Status {
    entry(|| {
        let out = Records::one(item, "item")?;
        let taken = wait(timeout_ns, LONG_TURN, |turn, _| {
            Ok(take(&mut Id::of(reader).lock::<Reader>()?.0, turn)?)
        })?;
        out.put(Item::new(taken.ok_or_else(|| note(TIMED_OUT, "no frame came in time"))?)?);
        Ok(())
    })
}

/// Waits for the next frame or gap. Free `item->frame` when you have done with it: holding more
/// frames than the stream allows ends in FRESHWIRE_LIMIT.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reader_recv(
    reader: *mut Reader,
    item: *mut Item,
    timeout_ns: i64,
) -> Status {
    receive(reader, item, timeout_ns, |reader, turn| {
        if turn.is_zero() { reader.try_recv() } else { reader.recv_timeout(turn) }
    })
}

/// Like freshwire_reader_recv, but skips to the newest independent frame, and never gives a gap.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reader_newest(
    reader: *mut Reader,
    item: *mut Item,
    timeout_ns: i64,
) -> Status {
    receive(reader, item, timeout_ns, |reader, turn| {
        let frame = if turn.is_zero() { reader.try_newest() } else { reader.newest_timeout(turn) };
        Ok(frame?.map(stream::Item::Frame))
    })
}

/// Lists the gaps before the frame, or the end, that freshwire_reader_newest last reported.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reader_passed_over(
    reader: *mut Reader,
    gaps: *mut Gap,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let (count, reader) = (Out::new(count, "count")?, Id::of(reader).lock::<Reader>()?);
        let passed: Vec<_> = reader.0.passed_over().iter().copied().map(Gap::new).collect();
        count.put(passed.len());
        write_all(&passed, gaps, capacity)
    })
}

/// Makes a gap of every frame before virtual time `time`. The producer sees that.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_reader_skip_to(reader: *mut Reader, time: u64) -> Status {
    entry(|| Id::of(reader).lock::<Reader>().map(|mut reader| reader.0.skip_to(time)))
}

/// Asks the producer for an independent frame, as after a decoder's error. A gap asks by itself.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_reader_ask_for_independent(reader: *mut Reader) -> Status {
    entry(|| Id::of(reader).lock::<Reader>().map(|reader| reader.0.ask_for_independent()))
}

/// Tells what has been read and missed.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reader_get_stats(
    reader: *mut Reader,
    stats: *mut ReaderStats,
) -> Status {
    entry(|| {
        let out = Records::one(stats, "stats")?;
        let stats = Id::of(reader).lock::<Reader>()?.0.stats();
        let stream::ReaderStats { frames, bytes, held, missed, .. } = stats;
        let stream::Missed { expired, overrun, retracted, skipped, lost, .. } = missed;
        let size = 0;
        out.put(ReaderStats {
            size,
            frames,
            bytes,
            held,
            expired,
            overrun,
            retracted,
            skipped,
            lost,
        });
        Ok(())
    })
}
