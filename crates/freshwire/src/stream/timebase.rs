//! Virtual time, and where it stands in real time.

use std::time::Duration;

use freshwire_proto::Time;

use crate::clock;

/// A stream's unit of virtual time, and its mapping to real time. Both are fixed when the stream
/// opens, and both sides see the same. Arithmetic rounds down and saturates.
///
/// Over a network the mapping is right to within [`Stats::clock_error`](crate::Stats::clock_error)
/// as of the opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timebase {
    pub(crate) ticks: u64,
    pub(crate) per_nanos: u64,
    /// The virtual time at `origin`.
    pub(crate) start: u64,
    pub(crate) origin: Time,
}

impl Timebase {
    pub(super) const NANOSECONDS: Self =
        Self { ticks: 1, per_nanos: 1, start: 0, origin: Time::ZERO };

    /// The unit: this many ticks pass in this much time.
    pub fn unit(&self) -> (u64, Duration) {
        (self.ticks, Duration::from_nanos(self.per_nanos))
    }

    /// How long `ticks` take.
    pub fn duration(&self, ticks: u64) -> Duration {
        Duration::from_nanos(scale(ticks, self.per_nanos, self.ticks))
    }

    /// How many ticks pass in `duration`.
    pub fn ticks(&self, duration: Duration) -> u64 {
        scale(nanos(duration), self.ticks, self.per_nanos)
    }

    /// The virtual time now.
    pub fn now(&self) -> u64 {
        self.start.saturating_add(self.ticks(clock::now() - self.origin))
    }

    /// How long it is until virtual time `time`; zero if that has come.
    pub fn until(&self, time: u64) -> Duration {
        self.moment(time) - clock::now()
    }

    /// How long ago virtual time `time` was; zero if it has yet to come.
    pub fn since(&self, time: u64) -> Duration {
        clock::now() - self.moment(time)
    }

    fn moment(&self, time: u64) -> Time {
        let distance = self.duration(time.abs_diff(self.start));
        if time >= self.start { self.origin + distance } else { self.origin - distance }
    }
}

pub(super) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn scale(value: u64, times: u64, over: u64) -> u64 {
    (u128::from(value) * u128::from(times) / u128::from(over)).try_into().unwrap_or(u64::MAX)
}
