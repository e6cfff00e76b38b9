//! How often to repeat what must not wait for a round trip, from the loss and its bursts.

use std::time::Duration;

use super::filters::blend;
use super::sent::Fate;

/// Copies are added until the chance that all are lost is below this.
const ACCEPTED_RISK: f64 = 0.001;
const MAX_COPIES: u8 = 8;
/// The loss is a mean over this many packets, or all so far.
const LOSS_MEMORY: f64 = 1000.0;
/// The chance of a loss after a loss is a mean over this many losses.
const BURST_MEMORY: f64 = 64.0;
/// Copies that are closer than this share their fate on nearly any link.
const SPACING: Duration = Duration::from_micros(500);

/// How to send small records that should arrive without waiting for a loss to be noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RepeatAdvice {
    /// How many more times to send one while it is unacknowledged. None on a clean link.
    pub(crate) copies: u8,
    /// The least time between two copies.
    pub(crate) spacing: Duration,
}

/// The recent pattern of loss.
#[derive(Debug, Default)]
pub(super) struct LossPattern {
    packets: f64,
    losses: f64,
    loss: f64,
    loss_after_loss: f64,
    previous_lost: bool,
}

impl LossPattern {
    pub(super) fn observe(&mut self, fate: Fate) {
        let lost = fate == Fate::Lost;
        self.packets = (self.packets + 1.0).min(LOSS_MEMORY);
        blend(&mut self.loss, f64::from(lost), 1.0 / self.packets);
        if std::mem::replace(&mut self.previous_lost, lost) {
            self.losses = (self.losses + 1.0).min(BURST_MEMORY);
            blend(&mut self.loss_after_loss, f64::from(lost), 1.0 / self.losses);
        }
    }

    /// The share of recent packets that were lost.
    pub(super) fn loss(&self) -> f64 {
        self.loss
    }

    pub(super) fn advice(&self) -> RepeatAdvice {
        let (mut copies, mut risk) = (0, self.loss);
        while risk > ACCEPTED_RISK && copies < MAX_COPIES {
            copies += 1;
            risk *= self.loss_after_loss.max(self.loss);
        }
        RepeatAdvice { copies, spacing: SPACING }
    }
}
