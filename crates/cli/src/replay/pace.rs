//! When each entry of a recording is due.

use std::str::FromStr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::recording::{Moment, Reader};
use crate::signals::Stop;

/// The longest that the other side's messages, and a signal, go unattended.
pub(super) const ATTEND_EVERY: Duration = Duration::from_millis(5);

/// How many times as fast. It may be infinite.
#[derive(Clone, Copy)]
pub(super) struct Speed(f64);

impl FromStr for Speed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "max" {
            return Ok(Self(f64::INFINITY));
        }
        let factor = text.trim_end_matches('x').parse().ok();
        let factor = factor.filter(|factor| (1e-3..=1e6).contains(factor));
        factor.map(Self).ok_or("expected a factor from 0.001 to 1000000, such as 0.5 or 10, or max")
    }
}

impl Speed {
    pub(super) fn is_max(self) -> bool {
        self.0.is_infinite()
    }

    fn scale(self, time: Duration) -> Duration {
        Duration::try_from_secs_f64(time.as_secs_f64() / self.0).unwrap_or(Duration::MAX)
    }

    /// A lifetime for this speed. In slow motion it must last until the next value. It is never
    /// shortened, as the link and the reader get no faster.
    pub(super) fn stretch(self, lifetime: Duration) -> Duration {
        self.scale(lifetime).max(lifetime)
    }
}

/// Where a recording is played.
pub(super) trait Stage {
    fn play(&mut self, moment: &Moment) -> Result<()>;

    /// Takes what the other side has sent. Returns whether there is any use in waiting for it.
    fn attend(&mut self) -> Result<bool>;
}

pub(super) struct Pace {
    pub(super) speed: Speed,
    stop: Stop,
}

impl Pace {
    pub(super) fn new(speed: Speed) -> Result<Self> {
        Ok(Self { speed, stop: Stop::on_signal()? })
    }

    /// Fails once a signal has come.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(!self.stop.is_asked(), "the replay was interrupted");
        Ok(())
    }

    /// Times count from the start, so that delays do not add up.
    pub(super) fn play(&self, recording: &mut Reader, stage: &mut impl Stage) -> Result<()> {
        status!("replaying");
        let began = Instant::now();
        let (mut attended, mut is_heard) = (began, true);
        while let Some(moment) = recording.next()? {
            loop {
                if attended.elapsed() >= ATTEND_EVERY {
                    self.check()?;
                    (is_heard, attended) = (stage.attend()?, Instant::now());
                }
                let left = self.speed.scale(moment.at).saturating_sub(began.elapsed());
                if left.is_zero() || !is_heard {
                    break;
                }
                thread::sleep(left.min(ATTEND_EVERY));
            }
            stage.play(&moment)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_follow_the_speed_and_lifetimes_only_grow() {
        let [second, two] = [1, 2].map(Duration::from_secs);
        let [slow, fast, max] = ["0.5", "2x", "max"].map(|text| text.parse::<Speed>().unwrap());
        assert_eq!([slow, fast, max].map(|it| it.scale(second)), [two, second / 2, Duration::ZERO]);
        assert_eq!([slow, fast, max].map(|it| it.stretch(second)), [two, second, second]);
        assert!(["0", "-1", "inf", "NaN", ""].iter().all(|text| text.parse::<Speed>().is_err()));
    }
}
