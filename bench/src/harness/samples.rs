//! Timing single operations, and counting many.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;

/// The share of a run that warms up, as its inverse.
const WARM_UP: u32 = 10;

/// The times of many operations, in nanoseconds, sorted.
pub struct Samples(Vec<u64>);

impl From<Vec<u64>> for Samples {
    fn from(mut times: Vec<u64>) -> Self {
        times.sort_unstable();
        Self(times)
    }
}

impl Samples {
    /// Times each call of `operation` for `duration`, after a warm-up. The cost of reading the
    /// clock is taken off, as it would flatter the slower side of a ratio.
    pub fn collect(duration: Duration, mut operation: impl FnMut() -> Result<()>) -> Result<Self> {
        let overhead = Self::raw(duration / 100, &mut || black_box(Ok(())))?.percentile(50.0);
        Self::raw(duration / WARM_UP, &mut operation)?;
        let Self(times) = Self::raw(duration, &mut operation)?;
        Ok(Self(times.into_iter().map(|time| time.saturating_sub(overhead as u64)).collect()))
    }

    fn raw(duration: Duration, operation: &mut impl FnMut() -> Result<()>) -> Result<Self> {
        let (mut times, end) = (Vec::new(), Instant::now() + duration);
        loop {
            let before = Instant::now();
            operation()?;
            let after = Instant::now();
            times.push((after - before).as_nanos() as u64);
            if after >= end {
                times.sort_unstable();
                return Ok(Self(times));
            }
        }
    }

    pub fn percentile(&self, percent: f64) -> f64 {
        self.0[((self.0.len() - 1) as f64 * percent / 100.0).round() as usize] as f64
    }
}

/// Calls of `operation` a second over `duration`, after a warm-up.
pub fn rate(duration: Duration, mut operation: impl FnMut() -> Result<()>) -> Result<f64> {
    const BATCH: u32 = 1024;
    let mut run = |duration| {
        let (start, mut calls) = (Instant::now(), 0.0);
        while start.elapsed() < duration {
            (0..BATCH).try_for_each(|_| operation())?;
            calls += f64::from(BATCH);
        }
        Ok(calls / start.elapsed().as_secs_f64())
    };
    run(duration / WARM_UP).and_then(|_| run(duration))
}
