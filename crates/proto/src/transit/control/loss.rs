//! The loss signal. A policer or a short buffer drops packets before any queue shows, and a radio
//! drops them at any rate. An experiment tells them apart: slow down, and see if the loss falls.

use super::signals::Signals;
use crate::transit::filters::blend;

/// Runs of loss a packet that are tolerated: this much, and a multiple of the random rate.
const TOLERATED: f64 = 0.02;
const TOLERATED_PER_RANDOM: f64 = 1.5;
/// So many runs beyond that are suspect, and more on a link with random loss.
const SUSPECT_RUNS: f64 = 4.0;
const SUSPECT_RUNS_PER_RANDOM: f64 = 60.0;
/// A trial sends at this share of the rate that got through.
const TRIAL_RATE: f64 = 0.85;
/// It lasts for this many packets and a round, or this many runs.
const TRIAL_PACKETS: f64 = 50.0;
const TRIAL_RUNS: f64 = 10.0;
/// Losing this share of packets, in this many runs, is never put down to chance.
const HEAVY_LOSS: (f64, f64) = (0.4, 8.0);
/// Loss that keeps this share of its rate through a cut is random.
const UNMOVED: f64 = 0.7;
const MAX_RANDOM: f64 = 0.2;
/// The random rate sinks, over the second number of packets, to the mean of the first.
const RANDOM_MEMORY: (f64, f64) = (500.0, 2000.0);
/// Under a ceiling the rate climbs by this share a step, and each step by a little more.
const CLIMB: f64 = 0.01;
const CLIMB_INCREASE: f64 = 0.002;
/// A step lasts a round, and at least this many packets.
const STEP_PACKETS: f64 = 20.0;
/// A ceiling that has been passed by this factor is gone.
const CEILING_GONE: f64 = 1.25;

/// What the loss asks of the rate.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    /// Slow down to this.
    Cut(f64),
    /// The loss was random: go back to this.
    Restore(f64),
}

/// A count of consecutive packets. Runs of loss matter, since a radio's burst is one mishap.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    first_sent: f64,
    duration: f64,
    packets: f64,
    lost: f64,
    runs: f64,
    delivered_bytes: f64,
}

impl Tally {
    fn add(&mut self, sent: f64, bytes: f64, lost: bool, starts_run: bool) {
        if self.packets == 0.0 {
            self.first_sent = sent;
        } else if !lost {
            self.delivered_bytes += bytes;
        }
        self.duration = sent - self.first_sent;
        self.packets += 1.0;
        self.lost += f64::from(lost);
        self.runs += f64::from(starts_run);
    }
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    /// The rate before the first cut.
    rate_before: f64,
    /// The runs a packet in the trial before this one.
    previous: Option<f64>,
}

/// The rate above which the link drops packets.
#[derive(Clone, Copy, Debug)]
struct Ceiling {
    rate: f64,
    steps: f64,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    previous_lost: bool,
    /// Runs a packet that the link loses at any rate.
    random: f64,
    mean: f64,
    /// Runs beyond those tolerated, since there last were none.
    excess: f64,
    tally: Tally,
    last_cut: f64,
    trial: Option<Trial>,
    ceiling: Option<Ceiling>,
}

impl Loss {
    /// Takes in the fate of a packet, in the order of sending.
    pub(super) fn observe(
        &mut self,
        (sent, bytes, lost): (f64, f64, bool),
        rate: f64,
        s: &Signals,
    ) -> Option<Verdict> {
        let starts_run = !std::mem::replace(&mut self.previous_lost, lost) && lost;
        if sent < self.last_cut {
            return None;
        }
        self.tally.add(sent, bytes, lost, starts_run);
        match self.trial {
            Some(trial) => self.judge(trial, rate, s),
            None => self.watch(starts_run, rate, s),
        }
    }

    fn tolerated(&self) -> f64 {
        TOLERATED + TOLERATED_PER_RANDOM * self.random
    }

    fn watch(&mut self, starts_run: bool, rate: f64, s: &Signals) -> Option<Verdict> {
        blend(&mut self.mean, f64::from(starts_run), 1.0 / RANDOM_MEMORY.0);
        if self.mean < self.random {
            blend(&mut self.random, self.mean, 1.0 / RANDOM_MEMORY.1);
        }
        self.excess += f64::from(starts_run) - self.tolerated();
        if self.excess <= 0.0 {
            (self.excess, self.tally) = (0.0, Tally::default());
        }
        let suspect = self.excess > SUSPECT_RUNS + SUSPECT_RUNS_PER_RANDOM * self.random;
        (suspect && self.tally.duration > s.span())
            .then(|| self.cut(Trial { rate_before: rate, previous: None }, rate, s))
    }

    fn judge(&mut self, trial: Trial, rate: f64, s: &Signals) -> Option<Verdict> {
        let Tally { duration, packets, lost, runs, .. } = self.tally;
        let enough = runs >= TRIAL_RUNS || (packets >= TRIAL_PACKETS && duration >= s.round());
        if !enough || duration < s.span() {
            return None;
        }
        let run_rate = runs / packets;
        if lost > HEAVY_LOSS.0 * packets && runs >= HEAVY_LOSS.1 {
            return Some(self.cut(Trial { previous: None, ..trial }, rate, s));
        }
        if let Some(previous) = trial.previous.filter(|previous| run_rate > UNMOVED * previous) {
            self.end_trial(run_rate.midpoint(previous).min(MAX_RANDOM));
            self.ceiling = None;
            return Some(Verdict::Restore(trial.rate_before));
        }
        if run_rate > self.tolerated() && runs > 1.0 {
            return Some(self.cut(Trial { previous: Some(run_rate), ..trial }, rate, s));
        }
        self.end_trial(self.random.midpoint(run_rate));
        None
    }

    fn cut(&mut self, trial: Trial, rate: f64, s: &Signals) -> Verdict {
        let goodput = self.tally.delivered_bytes / self.tally.duration;
        let ceiling = goodput.min(rate).max(rate.min(s.delivery) / 2.0);
        self.ceiling = Some(Ceiling { rate: ceiling, steps: 0.0 });
        (self.trial, self.last_cut) = (Some(trial), s.now);
        (self.excess, self.tally) = (0.0, Tally::default());
        Verdict::Cut(TRIAL_RATE * ceiling)
    }

    fn end_trial(&mut self, random: f64) {
        (self.random, self.mean) = (random, random);
        (self.trial, self.tally) = (None, Tally::default());
    }

    /// The rate must not rise while this holds.
    pub(super) fn is_on_trial(&self) -> bool {
        self.trial.is_some()
    }

    pub(super) fn has_ceiling(&self) -> bool {
        self.ceiling.is_some()
    }

    /// The rate's next step toward and past the ceiling. None if there is no ceiling.
    pub(super) fn climb(&mut self, rate: f64, s: &Signals) -> Option<f64> {
        let ceiling = self.ceiling.as_mut()?;
        if self.trial.is_some() || rate >= 2.0 * s.delivery {
            return Some(rate);
        }
        let steps = s.elapsed / s.round().max(STEP_PACKETS * s.gap());
        ceiling.steps += steps;
        let rate = rate * (1.0 + (CLIMB + CLIMB_INCREASE * ceiling.steps) * steps);
        if rate > CEILING_GONE * ceiling.rate {
            self.ceiling = None;
        }
        Some(rate)
    }
}
