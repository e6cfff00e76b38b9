//! A stream's settings, and its virtual time.

use std::ffi::c_char;
use std::time::Duration;

use freshwire::stream::{Config, Info};

use super::{Reader, Writer};
use crate::boundary::*;
use crate::library::{Handle, NAME_CAPACITY, fixed_name};
use crate::options::{self, apply, given};
use crate::status::Status;

/// The choices for a stream. It reserves a buffer for each frame that can wait, be held or be
/// borrowed, so a reader that stops never stalls its producer.
#[repr(C)]
pub struct StreamOptions {
    size: usize,
    /// How many frames can wait. One more takes the place of the oldest. Default: 4.
    depth: usize,
    /// How many more can wait while there is memory to spare.
    optional_depth: usize,
    /// How many frames the reader may hold at once. Default: 2.
    holds: usize,
    /// How many buffers the producer may have borrowed at once. Default: 1.
    borrows: usize,
    /// An older frame is never handed over. Default: frames do not expire.
    validity_ns: i64,
    /// Makes the producer wait for the reader. Frames then neither expire nor are overrun.
    lossless: u32,
    /// Its FRESHWIRE_PRIORITY_ on a network. Default: bulk.
    priority: u32,
    /// The unit of virtual time: `ticks` pass in `per_ns`. Default: nanoseconds.
    ticks: u64,
    per_ns: i64,
    /// The virtual time at the moment when the stream opens.
    starts_at: u64,
    /// In place of `depth`: the least at which no frame is overrun within `validity_ns`, if frames
    /// come at this rate, each up to `jitter_ns` early or late.
    frames_per_second: f64,
    jitter_ns: i64,
    /// In place of a unit and a start: those of this reader or writer.
    timebase_of: *mut Handle,
    /// Lets the stream forward this reader's frames with no copy, on its timebase. Its own frame
    /// size then covers only what it adds. That stream needs as many holds as this has buffers.
    forwarding: *mut Reader,
}

/// A stream's settings, as both sides see them.
#[repr(C)]
pub struct StreamInfo {
    size: usize,
    /// The size of its largest frame.
    frame_bytes: usize,
    depth: usize,
    holds: usize,
    /// FRESHWIRE_FOREVER if frames do not expire.
    validity_ns: i64,
    is_lossless: u32,
    priority: u32,
    /// The unit of virtual time: `ticks` pass in `per_ns`.
    ticks: u64,
    per_ns: i64,
    /// The virtual time now.
    now: u64,
    name: [c_char; NAME_CAPACITY],
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for StreamOptions {}
// SAFETY: as above.
unsafe impl Record for StreamInfo {}

pub(super) unsafe fn config(
    name: &str,
    frame_bytes: usize,
    options: *const StreamOptions,
) -> Result<Config> {
    let from = read(options, "options")?;
    let validity = unless_zero(from.validity_ns, "validity_ns")?.filter(|&it| it != Duration::MAX);
    let mut to = match (given(from.frames_per_second), validity) {
        (None, _) if from.jitter_ns != 0 => {
            return Err(bad_argument("`jitter_ns` applies only with `frames_per_second`"));
        }
        (None, _) => apply(Config::new(name, frame_bytes), validity, Config::validity),
        (Some(rate), Some(validity)) if from.depth == 0 => Config::sized(
            name,
            frame_bytes,
            rate,
            duration(from.jitter_ns, "jitter_ns")?,
            validity,
        )?,
        _ => return Err(bad_argument("`frames_per_second` needs `validity_ns`, and no `depth`")),
    };
    to = apply(to, given(from.depth), Config::depth).optional_depth(from.optional_depth);
    to = apply(to, given(from.holds), Config::holds);
    to = apply(to, given(from.borrows), Config::borrows);
    to = apply(to, given(from.lossless), |to, _| to.lossless(true));
    to = apply(to, options::priority(from.priority)?, Config::priority).starts_at(from.starts_at);
    let has_unit = (from.ticks, from.per_ns) != (0, 0);
    let timebases =
        [has_unit || from.starts_at != 0, !from.timebase_of.is_null(), !from.forwarding.is_null()];
    if timebases.into_iter().filter(|&is_given| is_given).count() > 1 {
        return Err(bad_argument(
            "a unit or start, `timebase_of` and `forwarding` each set the timebase; give one",
        ));
    }
    if has_unit {
        to = to.time_unit(from.ticks, duration(from.per_ns, "per_ns")?);
    }
    if !from.timebase_of.is_null() {
        to = to.timebase(with_info(from.timebase_of, Info::timebase)?);
    }
    if !from.forwarding.is_null() {
        to = to.forwarding(&Id::of(from.forwarding).lock::<Reader>()?.0);
    }
    Ok(to)
}

fn with_info<T>(stream: *mut Handle, look: impl FnOnce(&Info) -> T) -> Result<T> {
    match Id::of(stream) {
        id if id.is(Type::Reader) => Ok(look(id.lock::<Reader>()?.0.info())),
        id if id.is(Type::Writer) => Ok(look(id.lock::<Writer>()?.0.info())),
        id => Err(id.refuse(&[Type::Reader, Type::Writer])),
    }
}

/// Describes the stream of a reader or writer.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_stream_get_info(
    stream: *mut Handle,
    info: *mut StreamInfo,
) -> Status {
    entry(|| {
        let out = Records::one(info, "info")?;
        with_info(stream, |info| {
            let (ticks, per) = info.timebase().unit();
            out.put(StreamInfo {
                size: 0,
                frame_bytes: info.frame_bytes(),
                depth: info.depth(),
                holds: info.holds(),
                validity_ns: remaining(info.validity()),
                is_lossless: info.is_lossless().into(),
                priority: options::priority_number(info.priority()),
                ticks,
                per_ns: nanos(per),
                now: info.timebase().now(),
                name: fixed_name(info.name()),
            });
        })
    })
}

/// Tells how long it is until a reader's or writer's virtual time `time`; negative if that is past.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_stream_until(
    stream: *mut Handle,
    time: u64,
    until_ns: *mut i64,
) -> Status {
    entry(|| {
        let (out, timebase) = (Out::new(until_ns, "until_ns")?, with_info(stream, Info::timebase)?);
        out.put(given(nanos(timebase.until(time))).unwrap_or_else(|| -nanos(timebase.since(time))));
        Ok(())
    })
}
