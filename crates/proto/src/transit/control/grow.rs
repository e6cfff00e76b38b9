//! Grow: send a little faster than packets arrive, until a queue shows.

use super::signals::Signals;

/// Until the first queue or loss, the rate is twice the delivery rate.
const STARTUP_GAIN: f64 = 1.0;
/// Near the link's rate, one round adds this share of what the queue still lacks of its limit.
const APPROACH: f64 = 0.35;
/// While no queue shows the gain doubles each round, from this.
const FIRST_GAIN: f64 = 0.005;
/// Its bound, and a tighter one for while urgent messages would suffer from an overshoot.
const USUAL: Overshoot = Overshoot { queue: 0.035, gain: (0.2, 0.5) };
const GENTLE: Overshoot = Overshoot { queue: 0.015, gain: (0.1, 0.25) };
/// A sender with little to send may send it at this many times its mean rate.
const HEADROOM: f64 = 4.0;

/// A gain beyond the link's rate builds a queue for a round before it shows.
struct Overshoot {
    /// The queue that it may build.
    queue: f64,
    /// The gain stays between these even so, or a long path would never be filled.
    gain: (f64, f64),
}

impl Overshoot {
    fn bound(&self, s: &Signals) -> f64 {
        (self.queue / s.round()).clamp(self.gain.0, self.gain.1)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Grow {
    /// Rounds on end with hardly any queue.
    calm: f64,
}

impl Grow {
    /// Goes on with about the gain at which the climb past a ceiling ends.
    pub(super) fn after_ceiling() -> Self {
        Self { calm: 3.0 }
    }

    /// The new rate, which is never lower.
    pub(super) fn rate(&mut self, rate: f64, s: &Signals, startup: bool, gentle: bool) -> f64 {
        let is_calm = s.queue < 0.5 * s.limit() + 0.3 * s.noise;
        self.calm = if is_calm { self.calm + s.rounds() } else { 0.0 };
        let gain = if startup { STARTUP_GAIN } else { self.gain(s) };

        let gain = if gentle { gain.min(GENTLE.bound(s)) } else { gain };
        let unused = (rate * (1.0 + s.rounds())).min(HEADROOM * s.smooth);
        rate.max(s.delivery * (1.0 + gain)).max(if s.idle { unused } else { 0.0 })
    }

    fn gain(&self, s: &Signals) -> f64 {
        let approach = APPROACH * (1.0 - s.queue / s.limit()) * s.target() / s.round();
        approach.max(FIRST_GAIN * self.calm.exp2()).min(USUAL.bound(s))
    }
}
