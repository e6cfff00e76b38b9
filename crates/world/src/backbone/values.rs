//! The batches of values between two hubs: how often they may go, and whether one was lost.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use crate::clock::Time;

/// How long a batch may go unacknowledged beyond the round trip before the way counts as congested.
const MAX_QUEUING: Duration = Duration::from_millis(60);
const FIRST_INTERVAL: Duration = Duration::from_millis(10);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// Batches come on other subjects than the status that counts them, and so may follow it.
const REORDERING: Duration = Duration::from_millis(100);

/// The sender's side. A congested way gets each room less often, and so fewer, newer values.
#[derive(Default)]
pub(super) struct Pace {
    sent: u64,
    /// When each unacknowledged batch left.
    in_flight: VecDeque<Time>,
    interval: Duration,
    slowed: Time,
}

impl Pace {
    /// Returns the batch's number.
    pub(super) fn send(&mut self, now: Time) -> u64 {
        self.in_flight.push_back(now);
        self.sent += 1;
        self.sent
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent
    }

    /// The least time between two batches of one room, or `None` if none may go.
    pub(super) fn interval(&self, now: Time, round_trip: Duration) -> Option<Duration> {
        let is_stalled =
            self.in_flight.front().is_some_and(|&left| now - left > round_trip + MAX_QUEUING);
        (!is_stalled).then_some(self.interval)
    }

    pub(super) fn acknowledge(&mut self, heard: u64, round_trip: Duration) {
        let unheard = usize::try_from(self.sent.saturating_sub(heard)).unwrap_or(usize::MAX);
        let newly_heard = self.in_flight.len().saturating_sub(unheard);
        let Some(oldest) = self.in_flight.drain(..newly_heard).next() else { return };
        if oldest.elapsed() <= round_trip + MAX_QUEUING {
            self.interval = self.interval.mul_f32(0.8);
        } else if oldest >= self.slowed {
            self.interval = (2 * self.interval).clamp(FIRST_INTERVAL, MAX_INTERVAL);
            self.slowed = Time::now();
        }
    }
}

/// The receiver's side.
#[derive(Default)]
pub(super) struct Tally {
    /// The highest number that has come, or that a status has told of.
    heard: u64,
    /// All up to this have been applied, or made up for.
    whole: u64,
    ahead: BTreeSet<u64>,
    /// A count that a status gave, and when.
    promised: Option<(u64, Time)>,
}

impl Tally {
    pub(super) fn heard(&self) -> u64 {
        self.heard
    }

    pub(super) fn hear(&mut self, batch: u64) {
        self.heard = self.heard.max(batch);
    }

    pub(super) fn apply(&mut self, batch: u64) {
        if batch == self.whole + 1 {
            self.catch_up(batch);
        } else if batch > self.whole {
            self.ahead.insert(batch);
        }
    }

    fn catch_up(&mut self, whole: u64) {
        self.whole = whole;
        while let Some(&next) =
            self.ahead.first().filter(|&&next| next <= self.whole.saturating_add(1))
        {
            self.ahead.pop_first();
            self.whole = self.whole.max(next);
        }
    }

    /// Takes a status's count, and returns whether a batch was lost and all must be sent again.
    pub(super) fn check(&mut self, sent: u64) -> bool {
        self.hear(sent);
        let due = self.promised.take_if(|(_, since)| since.elapsed() >= REORDERING);
        self.promised.get_or_insert((sent, Time::now()));
        let missed = due.map(|(count, _)| count).filter(|&count| count > self.whole);
        missed.map(|count| self.catch_up(count)).is_some()
    }
}
