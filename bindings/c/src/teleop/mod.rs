//! The teleoperation kit: filters that send less of a sampled signal, and rebuild it.

mod sample;

mod vectors;

mod poses;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::boundary::*;
use crate::library::Handle;
use crate::status::{NOT_FOUND, Status};

/// Filters only compare times, so any moment can stand for the caller's zero.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

fn moment(now_ns: i64) -> Result<Instant> {
    let since = u64::try_from(now_ns).map_err(|_| bad_argument("`now_ns` is negative"))?;
    Ok(*ORIGIN + Duration::from_nanos(since))
}

/// For delays that are added to a moment, which has no "for ever".
fn span(nanos: i64, name: &str) -> Result<Duration> {
    Ok(duration(nanos, name)?.min(Duration::from_nanos(i64::MAX as u64)))
}

fn threshold(value: f32, name: &str) -> Result<f32> {
    let refuse = || bad_argument(format_args!("`{name}` is {value}; give zero or more"));
    (value >= 0.0).then_some(value).ok_or_else(refuse)
}

fn no_sample() -> Error {
    note(NOT_FOUND, "no sample has come yet")
}

/// A monotonic clock in nanoseconds, for the filters' `now_ns`. They read no clock themselves, so
/// any other that does not go back will do.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_now() -> i64 {
    nanos(freshwire::now())
}

/// Makes a deadband, interpolator, reckoner or predictor forget its samples: for a new peer, after
/// a failed send, or on a stale notice.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_filter_reset(filter: *mut Handle) -> Status {
    use Type::{Deadband, Interpolator, Predictor, Reckoner};
    entry(|| {
        match Id::of(filter) {
            id if id.is(Deadband) => id.lock::<vectors::Deadband>()?.filter.reset(),
            id if id.is(Interpolator) => id.lock::<vectors::Interpolator>()?.reset(),
            id if id.is(Reckoner) => id.lock::<poses::Reckoner>()?.0.reset(),
            id if id.is(Predictor) => id.lock::<poses::Predictor>()?.0.reset(),
            id => return Err(id.refuse(&[Deadband, Interpolator, Reckoner, Predictor])),
        }
        Ok(())
    })
}
