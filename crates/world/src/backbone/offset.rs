//! Another hub's clock, from the fastest round trips.

use std::time::Duration;

use crate::clock::Time;

/// The fastest round trip ages by this with each sample, so that drift cannot add up.
const AGING_MICROS: i64 = 20;

pub(super) fn on_wire(time: Time) -> i64 {
    time.micros_since(Time::default())
}

pub(super) struct Offset {
    /// What its clock reads less than ours.
    micros: i64,
    round_trip_micros: Option<i64>,
    /// Its last status: when that was sent, and when it came.
    last: Option<(i64, Time)>,
}

impl Offset {
    /// Until there is a round trip, its first message counts as having taken no time.
    pub(super) fn new(sent: i64) -> Self {
        Self {
            micros: on_wire(Time::now()).saturating_sub(sent),
            round_trip_micros: None,
            last: None,
        }
    }

    pub(super) fn take(&mut self, sent: i64, echo: Option<(i64, i64)>) {
        let now = Time::now();
        self.last = Some((sent, now));
        let Some((ours, held)) = echo else { return };
        let round_trip = on_wire(now).saturating_sub(ours).saturating_sub(held).max(0);
        let best = self.round_trip_micros.map(|best| best.saturating_add(AGING_MICROS));
        if best.is_none_or(|best| round_trip <= best) {
            self.micros = on_wire(now).saturating_sub(sent).saturating_sub(round_trip / 2);
        }
        self.round_trip_micros = Some(best.map_or(round_trip, |best| best.min(round_trip)));
    }

    pub(super) fn echo(&self) -> Option<(i64, i64)> {
        self.last.map(|(sent, came)| (sent, Time::now().micros_since(came)))
    }

    /// One of its times on our clock, right to within half the round trip.
    pub(super) fn ours(&self, theirs: i64) -> Time {
        Time::default().plus_micros(theirs.saturating_add(self.micros))
    }

    pub(super) fn round_trip(&self) -> Option<Duration> {
        self.round_trip_micros.map(|micros| Duration::from_micros(micros.unsigned_abs()))
    }
}
