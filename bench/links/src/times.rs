//! A distribution of times that can be saved and pooled.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// Microseconds, to three digits. It is saved as pairs of value and count.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<(u64, u64)>", into = "Vec<(u64, u64)>")]
pub struct Times(Histogram<u64>);

impl Default for Times {
    fn default() -> Self {
        Self(Histogram::new(3).expect("three digits are allowed"))
    }
}

impl Times {
    pub fn record(&mut self, time: Duration) {
        self.0.record(time.as_micros() as u64).expect("it grows as needed");
    }

    pub fn pool<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut pooled = Self::default();
        all.into_iter().for_each(|times| pooled.0 += &times.0);
        pooled
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// In milliseconds, if there are any samples.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.value_at_quantile(share) as f64 / 1e3)
    }

    /// Mean and standard deviation, in milliseconds.
    pub fn moments(&self) -> Option<(f64, f64)> {
        (!self.0.is_empty()).then(|| (self.0.mean() / 1e3, self.0.stdev() / 1e3))
    }
}

impl From<Vec<(u64, u64)>> for Times {
    fn from(pairs: Vec<(u64, u64)>) -> Self {
        let mut times = Self::default();
        for (value, count) in pairs {
            times.0.record_n(value, count).expect("it grows as needed");
        }
        times
    }
}

impl From<Times> for Vec<(u64, u64)> {
    fn from(times: Times) -> Self {
        times.0.iter_recorded().map(|bin| (bin.value_iterated_to(), bin.count_at_value())).collect()
    }
}
