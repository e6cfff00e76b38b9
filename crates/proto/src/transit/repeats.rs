//! How often to repeat what must not wait for a round trip, from the loss and its bursts.

use std::time::Duration;

use super::filters::blend;
use super::sent::Fate;

/// Copies are added until the chance that all are lost is below this.
const ACCEPTED_RISK: f64 = 0.001;
const MAX_COPIES: u8 = 24;
/// The loss is a mean over this many packets, or all so far.
const LOSS_MEMORY: f64 = 1000.0;
/// The length of a burst is a mean over this many, or all so far.
const BURST_MEMORY: f64 = 32.0;
/// A longer burst is an outage, which no copy bridges.
const MAX_BURST: f64 = 0.2;
/// So many copies go in the time of a mean burst, so one leaves soon after it ends.
const COPIES_A_BURST: f64 = 3.0;
/// Copies that are closer than this share their fate on nearly any link.
const MIN_SPACING: f64 = 0.0005;

/// How to send small records that should arrive without waiting for a loss to be noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RepeatAdvice {
    /// How many more times to send one while it is unacknowledged. None on a clean link.
    pub(crate) copies: u8,
    /// The least time between two copies.
    pub(crate) spacing: Duration,
}

/// The recent pattern of loss. Times are in seconds.
#[derive(Debug, Default)]
pub(super) struct LossPattern {
    packets: f64,
    loss: f64,
    bursts: f64,
    /// The mean time from the first to the last of consecutive losses.
    burst: f64,
    /// Those two times, while losses go on.
    current: Option<(f64, f64)>,
}

impl LossPattern {
    /// Takes in each packet's fate, in the order of sending.
    pub(super) fn observe(&mut self, sent: f64, fate: Fate) {
        let lost = fate == Fate::Lost;
        self.packets = (self.packets + 1.0).min(LOSS_MEMORY);
        blend(&mut self.loss, f64::from(lost), 1.0 / self.packets);
        if lost {
            self.current.get_or_insert((sent, sent)).1 = sent;
        } else if let Some((first, last)) = self.current.take() {
            self.bursts = (self.bursts + 1.0).min(BURST_MEMORY);
            blend(&mut self.burst, (last - first).min(MAX_BURST), 1.0 / self.bursts);
        }
    }

    /// The share of recent packets that were lost.
    pub(super) fn loss(&self) -> f64 {
        self.loss
    }

    pub(super) fn advice(&self, rtt: Duration) -> RepeatAdvice {
        if self.loss <= ACCEPTED_RISK {
            return RepeatAdvice { copies: 0, spacing: Duration::ZERO };
        }
        let spacing = (self.burst.min(rtt.as_secs_f64()) / COPIES_A_BURST).max(MIN_SPACING);
        let lost_again = (-spacing / self.burst).exp().max(self.loss);
        let (mut copies, mut risk) = (0, self.loss);
        while risk > ACCEPTED_RISK && copies < MAX_COPIES {
            copies += 1;
            risk *= lost_again;
        }
        RepeatAdvice { copies, spacing: Duration::from_secs_f64(spacing) }
    }
}
