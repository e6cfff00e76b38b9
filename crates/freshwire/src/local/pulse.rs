//! Notices a peer that lives but does not run: one that is stopped, frozen or in a debugger.

use std::time::Duration;

use freshwire_proto::{Liveness, Time};

/// Beats within the shortest silence that either side cares about.
const BEATS_PER_SILENCE: u32 = 8;
const FASTEST: Duration = Duration::from_millis(1);
const SLOWEST: Duration = Duration::from_secs(1);

/// How often a side with these settings needs its peer to beat.
pub(super) fn wanted_interval(liveness: &Liveness) -> Duration {
    liveness.unreachable_after.min(liveness.closed_after) / BEATS_PER_SILENCE
}

/// Measures for how long the peer has shown no sign of life.
pub(super) struct Pulse {
    interval: Duration,
    signs: u64,
    checked: Time,
    silence: Duration,
}

impl Pulse {
    pub(super) fn new(interval: Duration, now: Time) -> Self {
        let interval = interval.clamp(FASTEST, SLOWEST);
        Self { interval, signs: 0, checked: now, silence: Duration::ZERO }
    }

    /// Checks fall on a grid, so that one wake-up serves all of a process's channels.
    pub(super) fn next_check(&self) -> Time {
        let interval = self.interval.as_nanos() as i64;
        Time::from_nanos((self.checked.as_nanos() / interval + 1) * interval)
    }

    /// Returns the silence so far. `signs` is a number that changes while the peer runs.
    pub(super) fn check(&mut self, signs: u64, now: Time) -> Duration {
        if signs == self.signs {
            // If we did not run either, the whole container may have been frozen.
            self.silence += (now - self.checked).min(2 * self.interval);
        } else {
            self.silence = Duration::ZERO;
        }
        (self.signs, self.checked) = (signs, now);
        self.silence
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_millis(250);

    #[test]
    fn silence_grows_until_the_peer_stirs() {
        let mut pulse = Pulse::new(INTERVAL, Time::ZERO);
        for beats in 1..=8 {
            assert_eq!(pulse.check(0, pulse.next_check()), INTERVAL * beats);
        }
        assert_eq!(pulse.check(1, pulse.next_check()), Duration::ZERO);
    }

    #[test]
    fn our_own_pause_is_not_held_against_the_peer() {
        let mut pulse = Pulse::new(INTERVAL, Time::ZERO);
        assert_eq!(pulse.check(0, Time::ZERO + Duration::from_secs(3600)), 2 * INTERVAL);
    }
}
