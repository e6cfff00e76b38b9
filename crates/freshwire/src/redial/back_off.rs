//! How long to wait before the next attempt to connect.

use std::time::Duration;

use crate::identity::random;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A connection that ends sooner counts as a failed attempt, so that a peer which accepts us and
/// throws us out again is not hammered.
const GOOD_LIFE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct BackOff {
    failures: u32,
}

impl BackOff {
    pub(super) fn after_connection(&mut self, life: Duration) -> Duration {
        if life >= GOOD_LIFE {
            self.failures = 0;
        }
        self.after_failure()
    }

    /// Doubles, and is cut by up to half at random, so that clients do not return all at once.
    pub(super) fn after_failure(&mut self) -> Duration {
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        let chance = u64::from_ne_bytes(random()) as f64 / u64::MAX as f64;
        pause.min(LONGEST_PAUSE).mul_f64(1.0 - chance / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_bound_differ_and_start_over_after_a_good_connection() {
        let mut back_off = BackOff::default();
        let pauses: Vec<_> = (0..100).map(|_| back_off.after_failure()).collect();
        assert!(pauses[0] <= FIRST_PAUSE && pauses[3] >= 4 * FIRST_PAUSE);
        assert!(pauses[7..].iter().all(|it| (LONGEST_PAUSE / 2..=LONGEST_PAUSE).contains(it)));
        assert!(pauses[7..].iter().any(|&pause| pause != pauses[7]));
        assert!(back_off.after_connection(GOOD_LIFE / 2) >= LONGEST_PAUSE / 2);
        assert!(back_off.after_connection(GOOD_LIFE) <= FIRST_PAUSE);
    }
}
