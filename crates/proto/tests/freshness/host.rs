//! When a process gets to run.

use std::time::Duration;

use freshwire_proto::Time;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// A busy host stalls a process once in this many nanoseconds, for 5 to 30 ms.
const STALL_PERIOD: u64 = 60_000_000;
const STALL: std::ops::Range<u64> = 5_000_000..30_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Host {
    Prompt,
    /// Only at multiples of this, like a game loop with no thread.
    Frames(Duration),
    Busy,
}

impl Host {
    /// The first moment from `due` on at which this process runs.
    pub(crate) fn turn(self, due: Time, process: u64) -> Time {
        let nanos = due.as_nanos().unsigned_abs();
        let turn = match self {
            Self::Prompt => nanos,
            Self::Frames(frame) => nanos.next_multiple_of(frame.as_nanos() as u64),
            Self::Busy => {
                let period = nanos / STALL_PERIOD;
                let mut random = Pcg64Mcg::seed_from_u64(period << 8 | process);
                let start =
                    period * STALL_PERIOD + random.random_range(0..STALL_PERIOD - STALL.end);
                let stall = start..start + random.random_range(STALL);
                if stall.contains(&nanos) { stall.end } else { nanos }
            }
        };
        Time::from_nanos(turn.try_into().unwrap_or(i64::MAX))
    }
}
