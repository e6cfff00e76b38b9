//! Small filters over noisy samples. Times are in seconds.

use std::collections::VecDeque;

/// The largest recent sample. It fades, so that one bad moment is forgotten in the end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Peak(f64);

impl Peak {
    const MEMORY: f64 = 30.0;
    /// A peak that has faded below this is zero.
    const FORGOTTEN: f64 = 1e-4;

    pub(super) fn get(self) -> f64 {
        self.0
    }

    pub(super) fn raise(&mut self, sample: f64) {
        self.0 = self.0.max(sample);
    }

    pub(super) fn fade(&mut self, elapsed: f64) {
        let faded = self.0 * (1.0 - elapsed / Self::MEMORY);
        self.0 = if faded < Self::FORGOTTEN { 0.0 } else { faded };
    }
}

/// The least sample of a sliding window, in bounded memory.
#[derive(Debug, Default)]
pub(super) struct RecentMin {
    /// Times and values, both rising.
    candidates: VecDeque<(f64, f64)>,
}

impl RecentMin {
    /// The window's edge is exact to one part in this many.
    const STEPS: f64 = 32.0;

    /// Adds a sample and returns the least of the last `window`.
    pub(super) fn update(&mut self, at: f64, sample: f64, window: f64) -> f64 {
        while self.candidates.back().is_some_and(|&(_, value)| value >= sample) {
            self.candidates.pop_back();
        }
        if self.candidates.back().is_none_or(|&(time, _)| at - time > window / Self::STEPS) {
            self.candidates.push_back((at, sample));
        }
        while self.candidates.len() > 1 && self.candidates[0].0 < at - window {
            self.candidates.pop_front();
        }
        self.candidates[0].1
    }
}

/// Moves a running mean toward `sample`, by at most the whole way.
pub(super) fn blend(mean: &mut f64, sample: f64, weight: f64) {
    *mean += (sample - *mean) * weight.min(1.0);
}
