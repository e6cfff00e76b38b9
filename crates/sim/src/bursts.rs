//! Loss in timed bursts: a Gilbert-Elliott chain in continuous time.

use std::time::Duration;

use freshwire_proto::Time;
use rand::Rng;
use rand_pcg::Pcg64Mcg;

/// After this many mean cycles without a packet, the chain skips ahead. It has no memory, so that
/// changes no statistic.
const MAX_IDLE_CYCLES: f64 = 10_000.0;

/// Good and bad spells of exponential length. It has its own random numbers, so one seed gives the
/// same spells whatever the traffic.
#[derive(Debug)]
pub(crate) struct Bursts {
    random: Pcg64Mcg,
    in_burst: bool,
    flips_at: Time,
}

impl Bursts {
    pub(crate) fn new(random: Pcg64Mcg) -> Self {
        Self { random, in_burst: true, flips_at: Time::ZERO }
    }

    /// Begins a good spell.
    pub(crate) fn restart(&mut self, now: Time) {
        (self.in_burst, self.flips_at) = (true, now);
    }

    /// Whether `time` is in a burst, if bursts of this `mean` length fill `share` of all time.
    pub(crate) fn cover(&mut self, time: Time, share: f64, mean: Duration) -> bool {
        if share == 0.0 || share == 1.0 {
            return share == 1.0;
        }
        let cycle_seconds = mean.as_secs_f64() / share;
        if (time - self.flips_at).as_secs_f64() > cycle_seconds * MAX_IDLE_CYCLES {
            (self.in_burst, self.flips_at) = (!self.random.random_bool(share), time);
        }
        while self.flips_at <= time {
            self.in_burst = !self.in_burst;
            let mean_seconds = cycle_seconds * if self.in_burst { share } else { 1.0 - share };
            let seconds = -mean_seconds * (1.0 - self.random.random::<f64>()).ln();
            self.flips_at += Duration::try_from_secs_f64(seconds.abs()).unwrap_or(Duration::MAX);
        }
        self.in_burst
    }
}
