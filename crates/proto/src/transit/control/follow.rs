//! Follow: the link's speed jumps about, as a mobile link's does. Whatever is in flight when it
//! slows goes stale in its buffer, so keep just a round trip's worth there, and let each
//! acknowledgement release the next packet.

use super::signals::Signals;

/// A queue of this many limits, and this many rounds, is not one that we could have caused.
const SHOCK: (f64, f64) = (3.0, 0.6);
/// Shocks fade over this many seconds. The mode begins above the first count and ends below the
/// second.
const SHOCK_MEMORY: f64 = 20.0;
const SHOCKS: (f64, f64) = (1.5, 0.5);
const MAX_SHOCKS: f64 = 3.0;
/// The window covers the round trip and this much more, but never less than the second time:
/// on a short path, scheduling delays would else starve it.
const SLACK: f64 = 0.004;
const MIN_HORIZON: f64 = 0.04;
/// It holds a few packets more, so that it grows, and never so few that it is slow to recover.
const EXTRA_PACKETS: f64 = 2.0;
const MIN_PACKETS: f64 = 5.0;
/// Each round with no queue widens it by this share, up to the second.
const WIDENING: (f64, f64) = (0.04, 0.5);
/// Beside an urgent lane, only this share of it is used.
const GENTLE_SHARE: f64 = 0.8;
/// Packets are paced this much faster than the window lets them go.
const PACE: f64 = 1.3;

/// Counts the times that the link has suddenly slowed.
#[derive(Debug, Default)]
pub(super) struct Shocks {
    count: f64,
    /// The queue has been short since the last one.
    armed: bool,
}

impl Shocks {
    pub(super) fn observe(&mut self, s: &Signals, startup: bool) {
        self.count *= 1.0 - (s.elapsed / SHOCK_MEMORY).min(1.0);
        self.armed |= s.queue < s.limit() && !startup;
        if self.armed && s.queue > (SHOCK.0 * s.limit()).max(SHOCK.1 * s.round()) {
            (self.count, self.armed) = ((self.count + 1.0).min(MAX_SHOCKS), false);
        }
    }

    pub(super) fn are_frequent(&self) -> bool {
        self.count > SHOCKS.0
    }

    pub(super) fn have_ceased(&self) -> bool {
        self.count < SHOCKS.1
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Follow {
    widening: f64,
    gentle: bool,
}

impl Follow {
    pub(super) fn rate(&mut self, s: &Signals, gentle: bool) -> f64 {
        self.gentle = gentle;
        let wider = (self.widening + WIDENING.0 * s.rounds()).min(WIDENING.1);
        self.widening = if s.queue < s.target() / 2.0 && !s.idle { wider } else { 0.0 };
        PACE * self.window(s) / horizon(s)
    }

    /// The bytes that may be in flight.
    pub(super) fn window(&self, s: &Signals) -> f64 {
        let path = s.capacity * horizon(s) * (1.0 + self.widening);
        let window = (path + EXTRA_PACKETS * s.packet).max(MIN_PACKETS * s.packet);
        if self.gentle { GENTLE_SHARE * window } else { window }
    }
}

fn horizon(s: &Signals) -> f64 {
    (s.rtt + s.spread + SLACK).max(MIN_HORIZON)
}
