//! Summing up measurements, and writing them for people.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The distribution of some samples. All zero if there were none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) samples: usize,
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
    pub(crate) min: f64,
    pub(crate) p50: f64,
    pub(crate) p99: f64,
    pub(crate) max: f64,
}

impl Summary {
    pub(crate) fn of(samples: &[f64]) -> Self {
        if samples.is_empty() {
            return Self::default();
        }
        let mut sorted = samples.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let count = sorted.len() as f64;
        let mean = sorted.iter().sum::<f64>() / count;
        let variance = sorted.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / count;
        let quantile = |share: f64| sorted[((count - 1.0) * share).round() as usize];
        Self {
            samples: sorted.len(),
            mean,
            deviation: variance.sqrt(),
            min: quantile(0.0),
            p50: quantile(0.5),
            p99: quantile(0.99),
            max: quantile(1.0),
        }
    }

    /// One of the figures as a time, or a dash if nothing was measured.
    pub(crate) fn time(&self, figure: fn(&Self) -> f64) -> String {
        if self.samples == 0 { "-".into() } else { time(figure(self)) }
    }
}

/// A time in JSON: milliseconds, to the microsecond.
#[derive(Clone, Copy, Default)]
pub(crate) struct Millis(pub(crate) Duration);

impl Serialize for Millis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_micros() as f64 / 1e3)
    }
}

impl<'de> Deserialize<'de> for Millis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let seconds = f64::deserialize(deserializer)? / 1e3;
        Duration::try_from_secs_f64(seconds).map(Self).map_err(de::Error::custom)
    }
}

pub(crate) fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Milliseconds to about three digits, in seconds from one second on.
pub(crate) fn time(millis: f64) -> String {
    match millis {
        1000.0.. => format!("{:.2} s", millis / 1e3),
        10.0.. => format!("{millis:.1} ms"),
        0.1.. => format!("{millis:.2} ms"),
        _ => format!("{millis:.3} ms"),
    }
}

/// `1 frame`, or `2 frames`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_has_the_textbook_figures() {
        let summary = Summary::of(&[9.0, 2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0]);
        assert_eq!((summary.mean, summary.deviation), (5.0, 2.0));
        assert_eq!((summary.min, summary.p50, summary.max), (2.0, 5.0, 9.0));
    }

    #[test]
    fn nothing_measured_is_not_shown_as_zero() {
        assert_eq!(Summary::of(&[]).time(|summary| summary.mean), "-");
        assert_eq!(Summary::of(&[1500.0]).time(|summary| summary.mean), "1.50 s");
    }
}
