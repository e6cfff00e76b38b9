//! Measures a stream of values by when each was made and when it was received.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::figures::{Summary, millis};
use crate::sys::host_time;

/// The start of a run, which is not measured.
const WARM_UP: Duration = Duration::from_secs(1);
pub(super) const STAMP_BYTES: usize = size_of::<u64>();
const AGE_STEP: Duration = Duration::from_millis(1);

/// The part of a run that counts.
pub(super) fn measured(start: Duration, seconds: u32) -> Range<Duration> {
    start + WARM_UP..start + WARM_UP + Duration::from_secs(seconds.into())
}

/// Puts the host's time before `data`, so that no figure rests on the library's own clock estimate.
pub(super) fn stamped(data: &[u8]) -> Vec<u8> {
    [&(host_time().as_nanos() as u64).to_le_bytes(), data].concat()
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Flow {
    pub(super) received_per_second: f64,
    /// Of each value that was received.
    pub(super) delay_ms: Summary,
    /// Of the newest value held, at every millisecond.
    pub(super) age_ms: Summary,
    /// The longest time with no newer value.
    pub(super) longest_silence_ms: f64,
}

#[derive(Default)]
pub(super) struct Meter {
    arrivals: Vec<Arrival>,
}

struct Arrival {
    made: Duration,
    received: Duration,
}

impl Meter {
    /// Notes the arrival of a [`stamped`] message, and returns its data.
    pub(super) fn receive<'a>(&mut self, message: &'a [u8]) -> Result<&'a [u8]> {
        let (stamp, data) = message.split_first_chunk().context("a message has no time")?;
        let made = Duration::from_nanos(u64::from_le_bytes(*stamp));
        self.arrivals.push(Arrival { made, received: host_time() });
        Ok(data)
    }

    pub(super) fn flow(&self, window: Range<Duration>) -> Flow {
        let within = self.arrivals.iter().filter(|arrival| window.contains(&arrival.received));
        let delays: Vec<_> =
            within.map(|arrival| millis(arrival.received - arrival.made)).collect();

        let mut arrivals = self.arrivals.iter().peekable();
        let (mut newest, mut last_news) = (None, window.start);
        let (mut ages, mut longest_silence, mut now) = (Vec::new(), Duration::ZERO, window.start);
        while now <= window.end {
            while let Some(arrival) = arrivals.next_if(|arrival| arrival.received <= now) {
                if Some(arrival.made) > newest {
                    longest_silence =
                        longest_silence.max(arrival.received.saturating_sub(last_news));
                    (newest, last_news) = (Some(arrival.made), last_news.max(arrival.received));
                }
            }
            ages.extend(newest.map(|made| millis(now - made)));
            now += AGE_STEP;
        }
        Flow {
            received_per_second: delays.len() as f64 / (window.end - window.start).as_secs_f64(),
            delay_ms: Summary::of(&delays),
            age_ms: Summary::of(&ages),
            longest_silence_ms: millis(longest_silence.max(window.end - last_news)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flow(made_and_received: &[(u64, u64)], window: Range<u64>) -> Flow {
        let ms = Duration::from_millis;
        let arrival = |&(made, received)| Arrival { made: ms(made), received: ms(received) };
        let meter = Meter { arrivals: made_and_received.iter().map(arrival).collect() };
        meter.flow(ms(window.start)..ms(window.end))
    }

    #[test]
    fn an_overtaken_value_counts_for_delay_but_ends_no_silence() {
        let flow = flow(&[(0, 10), (20, 25), (10, 40), (50, 60)], 10..70);
        assert_eq!((flow.delay_ms.min, flow.delay_ms.max, flow.delay_ms.samples), (5.0, 30.0, 4));
        assert_eq!((flow.age_ms.min, flow.age_ms.max), (5.0, 39.0));
        assert_eq!(flow.longest_silence_ms, 35.0);
    }

    #[test]
    fn a_silence_that_lasts_to_the_end_counts() {
        assert_eq!(flow(&[(0, 10)], 0..500).longest_silence_ms, 490.0);
        assert_eq!(flow(&[], 0..500).longest_silence_ms, 500.0);
    }
}
