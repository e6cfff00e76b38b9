//! The loss signal. A policer or a short buffer drops packets before any queue shows, and a radio
//! drops them at any rate. An experiment tells them apart: slow down, and see if the loss falls.

use super::signals::Signals;
use crate::transit::filters::blend;

/// Runs of loss a packet that are tolerated: this much, and a multiple of the random rate.
const TOLERATED: f64 = 0.03;
const TOLERATED_PER_RANDOM: f64 = 1.5;
/// So many runs beyond that are suspect, and more on a link with random loss.
const SUSPECT_RUNS: f64 = 4.0;
const SUSPECT_RUNS_PER_RANDOM: f64 = 60.0;
/// A trial sends at this share of the rate that got through.
const TRIAL_RATE: f64 = 0.85;
/// It lasts for this many packets and a round, or this many runs.
const TRIAL_PACKETS: f64 = 50.0;
const TRIAL_RUNS: f64 = 10.0;

/// A new ceiling is put to the proof at up to this many times its rate, for so many rounds and
/// packets.
const RETRY_RATE: f64 = 1.5;
const RETRY: (f64, f64) = (10.0, 100.0);
/// Loss that keeps this share of its rate through a cut is random.
const UNMOVED: f64 = 0.7;
const MAX_RANDOM: f64 = 0.5;
/// The random rate sinks toward a mean over this many packets, this many times more slowly.
const RANDOM_MEMORY: f64 = 500.0;
const SINKING: f64 = 4.0;
/// An idle sender takes this much to be random without a trial, and needs more evidence for one.
const IDLE_RANDOM: f64 = 0.03;
const IDLE_PATIENCE: f64 = 3.0;
/// Under a ceiling the rate climbs by this share a step, and each step by a little more.
const CLIMB: f64 = 0.01;
const CLIMB_INCREASE: f64 = 0.002;
/// A step lasts a round, or this many packets if that is longer, up to this many seconds.
const STEP_PACKETS: f64 = 20.0;
const MAX_STEP: f64 = 1.0;
/// A ceiling that has been passed by this factor is gone.
const CEILING_GONE: f64 = 1.25;

fn tolerated(random: f64) -> f64 {
    TOLERATED + TOLERATED_PER_RANDOM * random
}

/// Weighs each loss. A run of them is one mishap, as a radio's burst or an outage is. A long run
/// weighs a little more, or a sender whose bursts overflow a buffer would never be slowed.
#[derive(Debug, Default)]
struct Runs {
    /// The packets that arrived before this run, or since the last.
    arrived: f64,
    /// What this run weighs so far.
    weight: f64,
}

impl Runs {
    const FURTHER_LOSS: f64 = 0.1;

    fn has_just_ended(&self) -> bool {
        self.arrived == 1.0
    }

    fn weigh(&mut self, lost: bool, tolerated: f64) -> f64 {
        let before = self.weight;
        if !lost {
            *self =
                Self { arrived: if before > 0.0 { 1.0 } else { self.arrived + 1.0 }, weight: 0.0 };
            return 0.0;
        }
        // However long, it only cancels the arrivals before it and counts once.
        self.weight = (before + Self::FURTHER_LOSS).clamp(1.0, 1.0 + tolerated * self.arrived);
        self.weight - before
    }
}

/// A count of consecutive packets.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    first_sent: Option<f64>,
    duration: f64,
    arrived: f64,
    arrived_bytes: f64,
    runs: f64,
}

impl Tally {
    fn add(&mut self, sent: f64, bytes: f64, lost: bool, runs: f64) {
        if !lost && self.first_sent.is_some() {
            self.arrived += 1.0;
            self.arrived_bytes += bytes;
        }
        self.duration = sent - *self.first_sent.get_or_insert(sent);
        self.runs += runs;
    }
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    /// The rate before the first cut.
    rate_before: f64,
    /// The runs a packet in the trial before this one.
    previous: Option<f64>,
    /// The loss came where an earlier trial had put the ceiling.
    expected: bool,
}

/// The rate above which the link drops packets.
#[derive(Clone, Copy, Debug)]
struct Ceiling {
    rate: f64,
    steps: f64,
}

#[derive(Debug, Default)]
pub(super) struct Loss {
    runs: Runs,
    /// Runs a packet that the link loses at any rate.
    random: f64,
    mean: f64,
    /// Runs beyond those tolerated, since there last were none.
    excess: f64,
    tally: Tally,
    last_cut: f64,
    trial: Option<Trial>,
    ceiling: Option<Ceiling>,
    /// Until this time, new loss confirms the ceiling that was last lifted.
    expected_until: f64,
}

impl Loss {
    /// Takes in the fate of a packet, in the order of sending. Returns the rate, if it must change.
    pub(super) fn observe(
        &mut self,
        (sent, bytes, lost): (f64, f64, bool),
        rate: f64,
        s: &Signals,
    ) -> Option<f64> {
        let runs = self.runs.weigh(lost, tolerated(self.random));
        if sent < self.last_cut {
            return None;
        }
        self.tally.add(sent, bytes, lost, runs);
        match self.trial {
            Some(trial) => self.judge(trial, rate, s),
            None => self.watch(lost, runs, rate, s),
        }
    }

    /// Drops the evidence so far. Returns the rate to go back to, if it had led to a trial.
    pub(super) fn doubt(&mut self) -> Option<f64> {
        self.excess = self.excess.min(0.0);
        let trial = self.trial.take()?;
        self.ceiling = None;
        Some(trial.rate_before)
    }

    fn watch(&mut self, lost: bool, runs: f64, rate: f64, s: &Signals) -> Option<f64> {
        // A sender with little to send is unlikely to be the cause, and has most to lose by a trial.
        let (random, patience) =
            if s.idle { (self.random.max(IDLE_RANDOM), IDLE_PATIENCE) } else { (self.random, 1.0) };
        self.excess += runs;
        self.mean += runs / RANDOM_MEMORY;
        if !lost {
            if self.runs.has_just_ended() {
                self.excess = self.excess.max(0.0);
            }
            self.excess -= tolerated(random);
            blend(&mut self.mean, 0.0, 1.0 / RANDOM_MEMORY);
            let lower = self.mean.min(self.random);
            blend(&mut self.random, lower, 1.0 / (SINKING * RANDOM_MEMORY));
        }
        if self.excess <= 0.0 {
            self.tally = Tally::default();
        }
        let suspect = self.excess > patience * (SUSPECT_RUNS + SUSPECT_RUNS_PER_RANDOM * random);
        let expected = self.ceiling.is_some() || s.now < self.expected_until;
        (suspect && self.tally.duration > s.span())
            .then(|| self.cut(Trial { rate_before: rate, previous: None, expected }, rate, s))
    }

    fn judge(&mut self, trial: Trial, rate: f64, s: &Signals) -> Option<f64> {
        let Tally { duration, arrived, runs, .. } = self.tally;
        let enough = runs >= TRIAL_RUNS || (arrived >= TRIAL_PACKETS && duration >= s.round());
        if !enough || duration < s.span() {
            return None;
        }
        let run_rate = runs / arrived.max(1.0);

        if let Some(previous) = trial.previous.filter(|previous| run_rate > UNMOVED * previous) {
            self.end_trial(run_rate.midpoint(previous).min(MAX_RANDOM));
            self.ceiling = None;
            return Some(trial.rate_before);
        }
        if runs > tolerated(self.random) * arrived + 1.0 {
            return Some(self.cut(Trial { previous: Some(run_rate), ..trial }, rate, s));
        }
        self.end_trial(self.random.midpoint(run_rate));
        if trial.expected {
            return None;
        }
        // A cluster of bursts also ends when we slow down. Only a real ceiling is hit again at once.
        let ceiling = self.lift_ceiling(s)?;
        Some(trial.rate_before.min(RETRY_RATE * ceiling))
    }

    fn lift_ceiling(&mut self, s: &Signals) -> Option<f64> {
        self.expected_until = s.now + RETRY.0 * s.round() + RETRY.1 * s.gap();
        self.ceiling.take().map(|ceiling| ceiling.rate)
    }

    fn cut(&mut self, trial: Trial, rate: f64, s: &Signals) -> f64 {
        let goodput = self.tally.arrived_bytes / self.tally.duration;
        let ceiling = goodput.min(rate).max(rate.min(s.delivery) / 2.0);
        self.ceiling = Some(Ceiling { rate: ceiling, steps: 0.0 });
        (self.trial, self.last_cut) = (Some(trial), s.now);
        (self.excess, self.tally) = (0.0, Tally::default());
        TRIAL_RATE * ceiling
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
        if self.trial.is_some() {
            return Some(rate);
        }
        let steps = s.elapsed / s.round().max((STEP_PACKETS * s.gap()).min(MAX_STEP));
        ceiling.steps += steps;
        let rate = rate * (1.0 + (CLIMB + CLIMB_INCREASE * ceiling.steps) * steps);
        if rate > CEILING_GONE * ceiling.rate {
            self.lift_ceiling(s);
        }
        Some(rate)
    }
}
