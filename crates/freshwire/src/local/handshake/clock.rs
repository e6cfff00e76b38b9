//! How far apart the clocks of two processes are.

use std::time::SystemTime;

use crate::clock;

/// A process's monotonic clock, which a time namespace may have shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::local) struct Reading {
    pub(super) now: i64,
    /// The monotonic clock minus the wall clock, which no namespace shifts.
    pub(super) shift: i64,
}

impl Reading {
    /// Threads and processes that share a clock agree more closely than this.
    const SLACK_NANOS: i64 = 5_000;

    pub(in crate::local) fn take() -> Self {
        let sample = |_| {
            let (before, wall, after) = (clock::now(), SystemTime::now(), clock::now());
            let wall = wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
            let now = after.as_nanos();
            (after - before, Self { now, shift: now.wrapping_sub(wall as i64) })
        };
        // One sample in three is sure enough not to have been interrupted.
        let [first, others @ ..] = [(); 3].map(sample);
        others.into_iter().fold(first, |best, it| if it.0 < best.0 { it } else { best }).1
    }

    /// Our clock minus the peer's, which was read between `earlier` and this reading. The wall
    /// clock counts only when the two cannot be the same clock, and only within those bounds.
    pub(in crate::local) fn lead(self, earlier: Self, peer: Self) -> i64 {
        let least = earlier.now.saturating_sub(peer.now);
        let most = self.now.saturating_sub(peer.now).max(least);
        if least <= Self::SLACK_NANOS && most >= -Self::SLACK_NANOS {
            return 0;
        }
        self.shift.wrapping_sub(peer.shift).clamp(least, most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clock_that_cannot_be_ours_is_corrected() {
        const WEEK: i64 = 604_800_000_000_000;
        let reading = |now, shift| Reading { now, shift };
        let (earlier, later) = (reading(1_000_000, 0), reading(9_000_000, 0));
        let wall_clock_jumped = reading(2_000_000, WEEK);
        assert_eq!(later.lead(earlier, wall_clock_jumped), 0);
        assert_eq!(later.lead(earlier, reading(2_000_000 + WEEK, WEEK)), -WEEK);
        assert_eq!(later.lead(earlier, reading(2_000_000 + WEEK, 0)), 7_000_000 - WEEK);
    }
}
