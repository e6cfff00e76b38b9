//! The offset between the two clocks, from the fastest trip in each direction.
//!
//! No packet arrives before it leaves. So each one that we receive bounds the offset from above,
//! and each of ours whose arrival time we learn bounds it from below.

use std::time::Duration;

use crate::Time;

/// The clocks may run apart by one part in this many: 200 ppm, twice a poor crystal's error.
const DRIFT: i64 = 5_000;
/// Times on the wire are cut to whole microseconds.
const ROUNDING_NANOS: i64 = 2_000;

/// Turns times on the peer's clock into times on ours.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PeerClock {
    /// The bounds on our clock minus the peer's, in nanoseconds.
    least: i64,
    most: i64,
}

impl PeerClock {
    /// The best guess, which is right if both directions are equally fast.
    #[inline]
    pub(crate) fn to_local(self, peer: Time) -> Time {
        shift(peer, self.least.midpoint(self.most))
    }

    /// The earliest that `peer` can be on our clock, whatever the directions' speeds.
    #[inline]
    pub(crate) fn earliest(self, peer: Time) -> Time {
        shift(peer, self.least)
    }

    /// How far [`to_local`](Self::to_local) can be from the truth.
    pub(crate) fn error(self) -> Duration {
        Duration::from_nanos(self.most.abs_diff(self.least) / 2)
    }
}

#[inline]
fn shift(time: Time, nanos: i64) -> Time {
    if time == Time::NEVER { time } else { Time::from_nanos(time.as_nanos().saturating_add(nanos)) }
}

/// The least that a trip has lately seemed to take, from one clock to the other.
#[derive(Clone, Copy, Debug)]
struct Fastest {
    nanos: i64,
    seen: Time,
}

impl Fastest {
    /// The bound at `now`, loosened by what the clocks may have drifted since.
    #[inline]
    fn at(self, now: Time) -> i64 {
        self.nanos.saturating_add((now - self.seen).as_nanos() as i64 / DRIFT)
    }
}

/// Which way a packet went.
#[derive(Clone, Copy, Debug)]
pub(super) enum Direction {
    Outward,
    Inward,
}

/// Gathers trips into a [`PeerClock`].
#[derive(Debug, Default)]
pub(super) struct ClockOffset {
    fastest: [Option<Fastest>; 2],
    updated: Time,
}

impl ClockOffset {
    /// Takes in a trip, each end of it on the clock of that end.
    pub(super) fn observe(
        &mut self,
        now: Time,
        direction: Direction,
        (left, arrived): (Time, Time),
        rtt: Duration,
    ) {
        self.updated = now;
        let nanos = arrived.as_nanos().saturating_sub(left.as_nanos());
        let nanos = nanos.saturating_add(ROUNDING_NANOS);
        let [outward, inward] = &mut self.fastest;
        let (this, other) = match direction {
            Direction::Outward => (outward, inward),
            Direction::Inward => (inward, outward),
        };
        if this.is_some_and(|fastest| fastest.at(now) < nanos) {
            return;
        }
        *this = Some(Fastest { nanos, seen: now });
        // A round trip of less than nothing: one clock stood still, as in a suspended laptop.
        if other.is_some_and(|other| other.at(now).saturating_add(nanos) < 0) {
            let nanos = (rtt.as_nanos() as i64).saturating_sub(nanos);
            *other = Some(Fastest { nanos, seen: now });
        }
    }

    /// Known once a packet has been timed in each direction.
    #[inline]
    pub(super) fn get(&self) -> Option<PeerClock> {
        let [outward, inward] = self.fastest;
        let least = outward?.at(self.updated).saturating_neg();
        Some(PeerClock { least, most: inward?.at(self.updated) })
    }
}
