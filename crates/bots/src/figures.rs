//! What a crowd measures.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

const MAX_AGE_MICROS: u64 = 600_000_000;

/// The measurements of one walk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// How many bots there were.
    pub bots: usize,
    /// How long they walked.
    pub seconds: f64,
    /// The share of their moves that they had time to make.
    pub moves_made: f64,
    /// Their process's CPU time, in cores.
    pub cpu_share: f64,
    /// How many bots should have seen a move, on average.
    pub visible: f64,
    /// The moves that bots got from each other.
    pub updates: u64,
    /// Those as a share of what the visibility rule calls for. The rest were replaced by newer ones.
    pub delivered: Option<f64>,
    /// From a move to its arrival, on the crowd's one clock.
    pub age_ms: Option<Ages>,
    /// With the packets' headers. Zero on the local path.
    pub bytes_sent: u64,
    /// With the packets' headers. Zero on the local path.
    pub bytes_received: u64,
}

/// Percentiles, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Ages {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

/// The counts from which [`Figures`] are made.
pub struct Tally {
    ages: Histogram<u64>,
    moves: u64,
    expected: u64,
    pub(crate) bytes_sent: u64,
    pub(crate) bytes_received: u64,
}

impl Default for Tally {
    fn default() -> Self {
        let ages = Histogram::new_with_max(MAX_AGE_MICROS, 3).expect("the bounds are in order");
        Self { ages, moves: 0, expected: 0, bytes_sent: 0, bytes_received: 0 }
    }
}

impl Tally {
    /// Counts a move that `viewers` should get.
    pub fn moved(&mut self, viewers: usize) {
        self.moves += 1;
        self.expected += viewers as u64;
    }

    /// Counts one viewer's getting one move.
    #[inline]
    pub fn arrived(&mut self, age: Duration) {
        self.ages.saturating_record(age.as_micros() as u64);
    }

    /// Sums up a walk that took `time`, and `cpu` of CPU time, with a move due every `interval`.
    pub fn figures(
        &self,
        bots: usize,
        interval: Duration,
        time: Duration,
        cpu: Duration,
    ) -> Figures {
        let (updates, due) = (self.ages.len(), bots as f64 * time.div_duration_f64(interval));
        let age = |quantile| self.ages.value_at_quantile(quantile) as f64 / 1e3;
        let ages = Ages { p50: age(0.5), p90: age(0.9), p99: age(0.99), max: age(1.0) };
        Figures {
            bots,
            seconds: time.as_secs_f64(),
            moves_made: (self.moves as f64 / due.floor()).min(1.0),
            cpu_share: cpu.div_duration_f64(time),
            visible: self.expected as f64 / self.moves.max(1) as f64,
            updates,
            // A viewer who walks away can get a move or two more than its due.
            delivered: (self.expected > 0)
                .then(|| (updates as f64 / self.expected as f64).min(1.0)),
            age_ms: (updates > 0).then_some(ages),
            bytes_sent: self.bytes_sent,
            bytes_received: self.bytes_received,
        }
    }
}
