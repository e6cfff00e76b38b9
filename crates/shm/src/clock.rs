//! The monotonic clock at the price of one counter read.
//!
//! Every message carries its time, and asking the kernel costs more than sending does. So each
//! thread asks about once a millisecond, and extrapolates with the CPU's counter in between.

use std::cell::Cell;

use crate::{cpu, sys};

/// How far one reading of the kernel's clock is extrapolated: about a millisecond.
const REACH_TICKS: u64 = 1 << 21;
/// Readings further apart may have a suspend between them, and so give no rate.
const LONGEST_SPAN_TICKS: u64 = REACH_TICKS << 6;
/// A reading that took longer was interrupted, and is too vague to extrapolate from.
const SHARP_TICKS: u64 = 1 << 10;
const RATE_FRACTION_BITS: u32 = 32;

/// A thread's last sharp reading of both clocks.
struct Anchor {
    ticks: Cell<u64>,
    nanos: Cell<i64>,
    /// Nanoseconds a tick, in fixed point.
    rate: Cell<u64>,
    /// Zero until the rate is known.
    reach: Cell<u64>,
    latest: Cell<i64>,
}

thread_local! {
    static ANCHOR: Anchor = const {
        Anchor {
            ticks: Cell::new(0),
            nanos: Cell::new(0),
            rate: Cell::new(0),
            reach: Cell::new(0),
            latest: Cell::new(0),
        }
    };
}

/// The system's monotonic clock in nanoseconds. It never goes back within a thread, and threads and
/// processes agree to well under a microsecond.
#[inline]
pub fn monotonic_nanos() -> i64 {
    ANCHOR.with(|anchor| {
        let nanos = anchor.extrapolate().unwrap_or_else(|| anchor.renew());
        anchor.latest.set(nanos.max(anchor.latest.get()));
        anchor.latest.get()
    })
}

impl Anchor {
    #[inline]
    fn extrapolate(&self) -> Option<i64> {
        let reach = self.reach.get();
        if reach == 0 {
            return None;
        }
        let span = cpu::ticks().wrapping_sub(self.ticks.get());
        (span < reach)
            .then(|| self.nanos.get() + ((span * self.rate.get()) >> RATE_FRACTION_BITS) as i64)
    }

    #[cold]
    fn renew(&self) -> i64 {
        if !sys::ticks_are_steady() {
            return sys::kernel_nanos();
        }
        let before = cpu::ticks();
        let nanos = sys::kernel_nanos();
        let blur = cpu::ticks().wrapping_sub(before);
        let ticks = before.wrapping_add(blur / 2);
        let span = ticks.wrapping_sub(self.ticks.get());
        if blur > SHARP_TICKS || span < REACH_TICKS {
            return nanos;
        }
        let elapsed = u32::try_from(nanos - self.nanos.get());
        if let (Ok(elapsed), ..LONGEST_SPAN_TICKS) = (elapsed, span) {
            self.rate.set((u64::from(elapsed) << RATE_FRACTION_BITS) / span);
            self.reach.set(REACH_TICKS);
        }
        self.ticks.set(ticks);
        self.nanos.set(nanos);
        nanos
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_kernels_clock_and_never_goes_back() {
        const SLACK_NANOS: i64 = 5_000;
        let end = sys::kernel_nanos() + 50_000_000;
        let mut latest = 0;
        while latest < end {
            let (before, ours, after) =
                (sys::kernel_nanos(), monotonic_nanos(), sys::kernel_nanos());
            assert!((before - SLACK_NANOS..after + SLACK_NANOS).contains(&ours));
            assert!(ours >= latest);
            latest = ours;
        }
    }
}
