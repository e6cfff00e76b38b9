//! What a stream may expect of the link: its rate, and how early a frame must leave.

use std::time::Duration;

use crate::Time;

/// The part of the expected rate that a plan counts on.
const CAUTION: f64 = 0.85;
/// An encoder is offered this much more than the link is known to carry, or a faster link would
/// never show. What does not fit is a small backlog, which comes off its next budget.
const PROBING: f64 = 1.1;
/// A meter forgets at this pace, which spans a few frames of a slow camera.
const METER_MEMORY: Duration = Duration::from_millis(400);

/// What the packets' transit knows. Rates are the bytes of frames that arrive in a second.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LinkView {
    /// What the link is believed to carry.
    pub(crate) capacity: f64,
    /// What the pacer lets out now, which runs ahead of that while the rate grows.
    pub(crate) pace: f64,
    pub(crate) rtt: Duration,
    /// The fastest round trip. The receiver knows our clock only to within half of it, and so
    /// lets a frame expire that much early; the trip there takes the other half.
    pub(crate) least_rtt: Duration,
    /// How many packets the link drops for each byte that is sent.
    pub(crate) lost_packets_per_byte: f64,
}

/// The link as one stream sees it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outlook {
    pub(super) link: LinkView,
    /// The part of the link that is left for the streams of its priority.
    pub(super) left: f64,
    /// The part that it gets over time, beside the others of its priority.
    pub(super) share: f64,
}

impl Default for Outlook {
    fn default() -> Self {
        Self { link: LinkView::default(), left: 1.0, share: 1.0 }
    }
}

impl Outlook {
    /// From when nothing that leaves can be of use to a frame that `expires`.
    pub(super) fn last_call(&self, expires: Time) -> Time {
        if expires == Time::NEVER { expires } else { expires - self.link.least_rtt }
    }

    /// How long `bytes` take to be of use, if they go at once and all goes well.
    pub(super) fn at_best(&self, bytes: u64) -> Duration {
        self.sending(bytes, self.left) + self.link.rtt
    }

    /// The same, with time in hand for a slower link and for the repair that is to be expected.
    pub(super) fn safely(&self, bytes: u64) -> Duration {
        let repair = (bytes as f64 * self.link.lost_packets_per_byte).min(1.0);
        self.sending(bytes, CAUTION * self.left) + self.link.rtt.mul_f64(1.0 + repair)
    }

    /// How long `bytes` keep the stream's next frame waiting.
    pub(super) fn in_turn(&self, bytes: u64) -> Duration {
        self.sending(bytes, self.share)
    }

    /// What the stream may queue every `interval`, for it to arrive within `validity`.
    pub(super) fn allowance(&self, interval: Duration, validity: Duration) -> u64 {
        let in_time = CAUTION * validity.saturating_sub(self.link.rtt).as_secs_f64();
        (self.share * self.link.capacity * in_time.min(PROBING * interval.as_secs_f64())) as u64
    }

    fn sending(&self, bytes: u64, part: f64) -> Duration {
        let rate = part * self.link.capacity.max(self.link.pace);
        Duration::from_secs_f64(bytes as f64 / rate.max(1.0))
    }
}

/// The recent rate of a count of bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Meter {
    unread_bytes: u64,
    rate: f64,
}

impl Meter {
    #[inline]
    pub(super) fn count(&mut self, bytes: usize) {
        self.unread_bytes += bytes as u64;
    }

    /// Takes in what was counted over `elapsed`, which is not zero.
    pub(super) fn update(&mut self, elapsed: Duration) {
        let sample = std::mem::take(&mut self.unread_bytes) as f64 / elapsed.as_secs_f64();
        let kept = (-elapsed.div_duration_f64(METER_MEMORY)).exp();
        self.rate = sample + kept * (self.rate - sample);
    }

    pub(super) fn rate(&self) -> f64 {
        self.rate
    }
}
