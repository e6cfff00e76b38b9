//! What the controller knows at one acknowledgement, and the scales that follow from it.

/// Delay is judged over at least this long, which outlasts most jitter and scheduling.
const MIN_SPAN: f64 = 0.025;
/// Reordering lengthens the span by this much, since only the fastest packets show the queue.
const SPAN_PER_SPREAD: f64 = 1.5;
/// The queue that even the fastest flow may keep.
const MIN_TARGET: f64 = 0.0025;
/// The target grows with the square root of this times the gap.
const FAIRNESS: f64 = 0.004;

/// Times are in seconds, sizes in bytes on the wire, and rates in bytes a second.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Signals {
    pub(super) now: f64,
    /// The time since the last acknowledgement, but at most a round: silence teaches nothing.
    pub(super) elapsed: f64,
    /// When the newest packet that has arrived was sent.
    pub(super) newest_sent: f64,
    /// The size of a full packet.
    pub(super) packet: f64,
    /// The delivery rate over the last two spans.
    pub(super) delivery: f64,
    /// Its mean over two rounds.
    pub(super) smooth: f64,
    /// What the link carries for us: the same mean, but it does not fall for lack of data.
    pub(super) capacity: f64,
    /// We sent less than the rate allowed, so the link may be faster than `delivery`.
    pub(super) limited: bool,
    /// That was for lack of data, and not for lack of an answer.
    pub(super) idle: bool,
    /// The one-way delay with empty queues, plus the clocks' offset.
    pub(super) base: f64,
    /// The one-way delay above `base` that no packet of the last span escaped.
    pub(super) queue: f64,
    /// How much of `queue` may be jitter.
    pub(super) noise: f64,
    pub(super) jitter: f64,
    /// How much later a packet may be sent and still arrive first.
    pub(super) spread: f64,
    /// The round trip without `queue`.
    pub(super) rtt: f64,
    /// The round trip as it is.
    pub(super) smoothed_rtt: f64,
    /// The user's choice of target.
    pub(super) fixed_target: Option<f64>,
}

impl Signals {
    /// The time between full packets.
    pub(super) fn gap(&self) -> f64 {
        self.packet / self.capacity
    }

    /// How long a delay must last to count as a queue.
    pub(super) fn span(&self) -> f64 {
        MIN_SPAN.max(self.rtt / 4.0).max(2.0 * self.gap()).max(SPAN_PER_SPREAD * self.spread)
    }

    /// How long a change of rate takes to show in the signals.
    pub(super) fn round(&self) -> f64 {
        self.rtt + self.span()
    }

    /// `elapsed`, in rounds.
    pub(super) fn rounds(&self) -> f64 {
        self.elapsed / self.round()
    }

    /// The queue that this flow may build. A slower flow may build more, so of flows that share
    /// a queue the fastest yields first, and their rates converge.
    pub(super) fn target(&self) -> f64 {
        let gap = self.gap();
        self.fixed_target.unwrap_or_else(|| MIN_TARGET + gap / 2.0 + (FAIRNESS * gap).sqrt())
    }

    /// The apparent queue at which the flow backs off.
    pub(super) fn limit(&self) -> f64 {
        self.target() + self.noise
    }

    /// Whether two delays are the same, as far as jitter lets us tell.
    pub(super) fn same_delay(&self, a: f64, b: f64) -> bool {
        const RESOLUTION: f64 = 0.001;
        (a - b).abs() < RESOLUTION + self.jitter
    }
}
