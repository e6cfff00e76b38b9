//! Measurements: distributions of delays, and a log of the packets offered to the link.

use std::ops::Range;
use std::time::Duration;

use freshwire_proto::Time;

use crate::{at, millis};

/// A distribution of delays, to a tenth of a millisecond.
#[derive(Clone, Default)]
pub(crate) struct Delays {
    counts: Vec<u64>,
}

impl Delays {
    const STEP_MICROS: u128 = 100;

    pub(crate) fn add(&mut self, delay: Duration) {
        let step = delay.as_micros().div_ceil(Self::STEP_MICROS) as usize;
        self.counts.resize(self.counts.len().max(step + 1), 0);
        self.counts[step] += 1;
    }

    pub(crate) fn pool(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(&other.counts).for_each(|(count, more)| *count += more);
    }

    /// In milliseconds. With no samples it is not a number, which no check accepts.
    pub(crate) fn percentile(&self, percent: f64) -> f64 {
        let wanted = (self.counts.iter().sum::<u64>() as f64 * percent / 100.0).max(1.0);
        let mut seen = 0;
        let step = self.counts.iter().position(|count| {
            seen += count;
            seen as f64 >= wanted
        });
        step.map_or(f64::NAN, |step| step as f64 * Self::STEP_MICROS as f64 / 1e3)
    }
}

/// A packet as the link saw it.
pub(crate) struct Offer {
    pub(crate) sent: Time,
    pub(crate) bytes: usize,
    /// Its wait in the buffer. None if the buffer or a policer dropped it.
    pub(crate) wait: Option<Duration>,
}

/// A flow's packets. Periods are in seconds.
#[derive(Default)]
pub(crate) struct Traffic(pub(crate) Vec<Offer>);

impl Traffic {
    pub(crate) fn during(&self, period: Range<f64>) -> &[Offer] {
        let index = |seconds| self.0.partition_point(|offer| offer.sent < at(seconds));
        &self.0[index(period.start)..index(period.end)]
    }

    /// The Mbit/s that passed the bottleneck, before any random loss.
    pub(crate) fn mbit(&self, period: Range<f64>) -> f64 {
        let times = at(period.start)..at(period.end);
        let passes =
            |offer: &&Offer| offer.wait.is_some_and(|wait| times.contains(&(offer.sent + wait)));
        let bytes: usize = self.0.iter().filter(passes).map(|offer| offer.bytes).sum();
        bytes as f64 * 8.0 / 1e3 / millis(times.end - times.start)
    }

    pub(crate) fn waits(&self, period: Range<f64>) -> Delays {
        let mut waits = Delays::default();
        self.during(period).iter().filter_map(|offer| offer.wait).for_each(|wait| waits.add(wait));
        waits
    }

    /// The percentage that the buffer or a policer dropped.
    pub(crate) fn loss_caused(&self, period: Range<f64>) -> f64 {
        let offers = self.during(period);
        100.0 * offers.iter().filter(|offer| offer.wait.is_none()).count() as f64
            / offers.len() as f64
    }
}
