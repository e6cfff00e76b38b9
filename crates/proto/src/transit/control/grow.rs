//! Grow: send a little faster than packets arrive, until a queue shows.

use super::signals::Signals;

/// Until the first queue or loss, the rate is twice the delivery rate.
const STARTUP_GAIN: f64 = 1.0;
/// Near the link's rate, one round adds this share of what the queue still lacks of its limit.
const APPROACH: f64 = 0.35;
/// While no queue shows the gain doubles each round, from the first of these to the second.
const FIRST_GAIN: f64 = 0.005;
const MAX_GAIN: f64 = 0.5;
/// While urgent messages would suffer from an overshoot, a round's gain may queue this long...
const GENTLE_QUEUE: f64 = 0.015;
/// ...but it stays between these, or a long path would never be filled.
const GENTLE_GAIN: (f64, f64) = (0.1, 0.25);
/// A sender with little to send may send it at this many times its mean rate.
const HEADROOM: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Grow {
    /// Rounds on end with hardly any queue.
    calm: f64,
}

impl Grow {
    /// As if the queue had been empty for `calm` rounds.
    pub(super) fn after(calm: f64) -> Self {
        Self { calm }
    }

    /// The new rate, which is never lower.
    pub(super) fn rate(&mut self, rate: f64, s: &Signals, startup: bool, gentle: bool) -> f64 {
        let is_calm = s.queue < 0.5 * s.limit() + 0.3 * s.noise;
        self.calm = if is_calm { self.calm + s.rounds() } else { 0.0 };
        let gain = if startup { STARTUP_GAIN } else { self.gain(s) };
        let bound = (GENTLE_QUEUE / s.round()).clamp(GENTLE_GAIN.0, GENTLE_GAIN.1);
        let gain = if gentle { gain.min(bound) } else { gain };
        let unused = (rate * (1.0 + s.rounds())).min(HEADROOM * s.smooth);
        rate.max(s.delivery * (1.0 + gain)).max(if s.idle { unused } else { 0.0 })
    }

    fn gain(&self, s: &Signals) -> f64 {
        let approach = APPROACH * (1.0 - s.queue / s.limit()) * s.target() / s.round();
        approach.max(FIRST_GAIN * self.calm.exp2()).min(MAX_GAIN)
    }
}
