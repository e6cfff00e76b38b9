//! The user's say in how fast packets leave.

use std::time::Duration;

/// Overrides for the rate controller. The default has none, and suits any link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pacing {
    /// Leave exactly this long between packets, in place of the gap that the controller would
    /// choose. Delay and loss then slow nothing; silence still stops the sender.
    pub fixed_gap: Option<Duration>,
    /// Never send more than this many bytes a second, counting IP, UDP and QUIC headers.
    pub max_rate: Option<u64>,
    /// The queuing delay at which the sender backs off. Less is fresher, and more holds on to
    /// more of a link whose speed varies. By default it follows the link: about 4 ms at
    /// 50 Mbit/s, and 10 ms at 2 Mbit/s.
    pub delay_target: Option<Duration>,
}

impl Pacing {
    /// Sets [`fixed_gap`](Self::fixed_gap).
    #[must_use]
    pub fn with_fixed_gap(self, gap: Duration) -> Self {
        Self { fixed_gap: Some(gap), ..self }
    }

    /// Sets [`max_rate`](Self::max_rate).
    #[must_use]
    pub fn with_max_rate(self, bytes_per_second: u64) -> Self {
        Self { max_rate: Some(bytes_per_second), ..self }
    }

    /// Sets [`delay_target`](Self::delay_target).
    #[must_use]
    pub fn with_delay_target(self, delay: Duration) -> Self {
        Self { delay_target: Some(delay), ..self }
    }
}
