//! The smoothed round trip, and the waits that follow from it.

use std::time::Duration;

const MIN_ACK_DELAY: Duration = Duration::from_millis(1);
const MAX_ACK_DELAY: Duration = Duration::from_millis(10);
/// Beside bursts, an acknowledgement waits this many of their intervals for data to ride on. That
/// is long enough also for a peer that sends a little less often.
const CADENCES_PER_ACK: f32 = 1.5;
/// What a time-out allows for the peer's scheduler, however steady the round trip.
const TIMER_SLACK: Duration = Duration::from_millis(2);
/// Longer samples say that a process was stopped, and nothing about the link.
const MAX_SAMPLE: Duration = Duration::from_secs(10);

/// The mean and deviation of the round trip, with the weights that TCP uses.
#[derive(Debug)]
pub(super) struct RoundTrip {
    mean: Duration,
    deviation: Duration,
    measured: bool,
    /// The longest that either side holds an acknowledgement on account of bursts.
    hold: Duration,
}

impl RoundTrip {
    pub(super) fn new(guess: Duration) -> Self {
        let mean = guess.min(MAX_SAMPLE);
        Self { mean, deviation: mean / 2, measured: false, hold: Duration::ZERO }
    }

    pub(super) fn observe(&mut self, sample: Duration) {
        let sample = sample.min(MAX_SAMPLE);
        if std::mem::replace(&mut self.measured, true) {
            self.deviation = (self.deviation * 3 + self.mean.abs_diff(sample)) / 4;
            self.mean = (self.mean * 7 + sample) / 8;
        } else {
            (self.mean, self.deviation) = (sample, sample / 2);
        }
    }

    pub(super) fn mean(&self) -> Duration {
        self.mean
    }

    /// How long an acknowledgement waits for more packets, or for data to ride on.
    pub(super) fn ack_delay(&self) -> Duration {
        (self.mean / 8).clamp(MIN_ACK_DELAY, MAX_ACK_DELAY)
    }

    /// The longer of the two sides' cadences.
    pub(super) fn set_cadence(&mut self, interval: Duration) {
        self.hold = interval.mul_f32(CADENCES_PER_ACK);
    }

    /// How long an acknowledgement waits while packets come in order, and no more than a burst.
    pub(super) fn longest_ack_delay(&self) -> Duration {
        self.ack_delay().max(self.hold)
    }

    /// How long after a packet its acknowledgement is overdue.
    pub(super) fn timeout(&self) -> Duration {
        self.mean + (self.deviation * 4).max(TIMER_SLACK) + self.longest_ack_delay()
    }
}
