//! What a sender is asked to send.

use std::fmt;
use std::time::Duration;

use links_workload::{EVENT, Entry};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub(crate) const EVENT_BYTES: usize = 32;

/// Every key is set at each tick, and some ticks bring an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    pub(crate) keys: u32,
    pub(crate) bytes: usize,
    pub(crate) period: Duration,
    /// Each key is set once more, this long after the tick.
    pub(crate) second_update: Option<Duration>,
    pub(crate) events_per_second: f64,
    /// Whether an event should see exactly the state that was set before it.
    pub(crate) pinned: bool,
}

impl Stream {
    pub(crate) fn new(keys: u32, bytes: usize, hertz: u32, events_per_second: f64) -> Self {
        let period = Duration::from_secs(1) / hertz;
        Self { keys, bytes, period, second_update: None, events_per_second, pinned: true }
    }

    /// Keys come in a new order at each tick, so that a peer that drops the end of a burst starves
    /// none. For the same reason an event that needs no state comes first.
    pub(crate) fn script(&self, length: Duration, seed: u64) -> Vec<Entry> {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut keys: Vec<u32> = (0..self.keys).collect();
        let mut script = Vec::new();
        let mut add = |time, key| script.push(Entry { time, key, serial: script.len() as u32 });
        for time in (0..).map(|tick| self.period * tick).take_while(|&time| time < length) {
            let has_event = random.random_bool(self.events_per_second * self.period.as_secs_f64());
            keys.shuffle(&mut random);
            if has_event && !self.pinned {
                add(time, EVENT);
            }
            keys.iter().for_each(|&key| add(time, key));
            if has_event && self.pinned {
                add(time, EVENT);
            }
            if let Some(gap) = self.second_update {
                keys.iter().for_each(|&key| add(time + gap, key));
            }
        }
        script
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { keys, bytes, period, events_per_second, .. } = self;
        write!(f, "{keys} key{} of {bytes} B", if *keys == 1 { "" } else { "s" })?;
        match self.second_update {
            Some(_) => write!(f, ", twice every {period:?}")?,
            None => write!(f, " at {:.0} Hz", 1.0 / period.as_secs_f64())?,
        }
        if *events_per_second > 0.0 {
            let lane = if self.pinned { "that pin the state" } else { "that need no state" };
            write!(f, ", {events_per_second} events/s {lane}")?;
        }
        Ok(())
    }
}
