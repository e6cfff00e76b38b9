//! A token bucket that drops what exceeds a rate.

use freshwire_proto::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance {
    pub(crate) bits_per_second: u64,
    pub(crate) burst_bytes: usize,
}

/// Counts the tokens spent, not those left, so that it starts full under any allowance.
#[derive(Debug, Default)]
pub(crate) struct Policer {
    spent_bytes: f64,
    refilled: Time,
}

impl Policer {
    pub(crate) fn admits(&mut self, allowance: Allowance, now: Time, bytes: usize) -> bool {
        let earned = (now - self.refilled).as_secs_f64() * allowance.bits_per_second as f64 / 8.0;
        self.spent_bytes = (self.spent_bytes - earned).max(0.0);
        self.refilled = now;
        let fits = self.spent_bytes + bytes as f64 <= allowance.burst_bytes as f64;
        if fits {
            self.spent_bytes += bytes as f64;
        }
        fits
    }
}
