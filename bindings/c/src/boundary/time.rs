//! Durations as C states them, and waiting in turns.
//!
//! A call that waits gives up its handle between turns. That lets other calls in, and is how it
//! learns that the handle has been freed. Whatever it waits for still ends a turn at once.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::{Result, bad_argument};
use crate::library::FOREVER;

/// A turn of waiting for something to arrive, which is how an idle program spends its time.
pub(crate) const LONG_TURN: Duration = Duration::from_millis(100);
/// A turn of waiting for room or for a flush, which holds up other senders.
pub(crate) const SHORT_TURN: Duration = Duration::from_millis(2);
const POLL_INTERVAL: Duration = Duration::from_micros(500);

#[inline(always)]
pub(crate) fn duration(nanos: i64, name: &str) -> Result<Duration> {
    match u64::try_from(nanos) {
        _ if nanos == FOREVER => Ok(Duration::MAX),
        Ok(nanos) => Ok(Duration::from_nanos(nanos)),
        Err(_) => Err(bad_argument(format_args!(
            "`{name}` is {nanos}; give zero or more nanoseconds, or FRESHWIRE_FOREVER"
        ))),
    }
}

/// For a field whose zero means the default.
#[inline(always)]
pub(crate) fn unless_zero(nanos: i64, name: &str) -> Result<Option<Duration>> {
    (nanos != 0).then(|| duration(nanos, name)).transpose()
}

#[inline(always)]
pub(crate) fn nanos(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(FOREVER)
}

/// Never 0, which would mean no expiry if it were passed on as a stream's validity.
#[inline(always)]
pub(crate) fn remaining(left: Option<Duration>) -> i64 {
    left.map_or(FOREVER, |left| nanos(left).max(1))
}

/// Repeats `attempt` until it gives something or the time is up. It is told how long to wait, and
/// how long the call has waited so far. If the first attempt succeeds, no clock is read.
#[inline(always)]
pub(crate) fn wait<T>(
    timeout_ns: i64,
    turn: Duration,
    mut attempt: impl FnMut(Duration, Duration) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let timeout = duration(timeout_ns, "timeout_ns")?;
    let (mut waited, mut first_turn_ended) = (Duration::ZERO, None);
    loop {
        let left = timeout.saturating_sub(waited);
        let outcome = attempt(left.min(turn), waited)?;
        if outcome.is_some() || left <= turn {
            return Ok(outcome);
        }
        waited = turn + first_turn_ended.get_or_insert_with(Instant::now).elapsed();
    }
}

/// [`wait`] for an `attempt` that cannot wait by itself.
pub(crate) fn poll<T>(
    timeout_ns: i64,
    mut attempt: impl FnMut(Duration) -> Result<Option<T>>,
) -> Result<Option<T>> {
    wait(timeout_ns, POLL_INTERVAL, |pause, waited| {
        let outcome = attempt(waited)?;
        if outcome.is_none() {
            thread::sleep(pause);
        }
        Ok(outcome)
    })
}

/// [`poll`] for an `attempt` whose waker can cut a pause short. The pauses stay as brief, because a
/// driver with no thread works only inside the attempts.
pub(crate) fn watch<T>(
    timeout_ns: i64,
    mut attempt: impl FnMut(&Waker) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (timeout, began) = (duration(timeout_ns, "timeout_ns")?, Instant::now());
    // Always the same one, so that whatever is watched lists it once.
    thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    let waker = WAKER.try_with(Waker::clone).unwrap_or_else(|_| Waker::noop().clone());
    loop {
        let left = timeout.saturating_sub(began.elapsed());
        let outcome = attempt(&waker)?;
        if outcome.is_some() || left.is_zero() {
            return Ok(outcome);
        }
        thread::park_timeout(left.min(POLL_INTERVAL));
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
