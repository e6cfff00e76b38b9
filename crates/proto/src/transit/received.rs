//! Which packets have arrived, and when to say so.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::BURST_PACKETS;
use super::header::{Ack, Arrival, MAX_ARRIVALS, MAX_RANGES};
use crate::Time;

/// A range that has changed is repeated in at least this many acknowledgements.
const RANGE_REPORTS: u8 = 4;
/// The newest ranges are also repeated for a time, to outlast a burst of lost acknowledgements.
const LINGERING_RANGES: usize = 16;
const LINGER: Duration = Duration::from_millis(300);
/// An arrival time is sent this often. It is only a sample, so little is lost with it.
const ARRIVAL_REPORTS: u8 = 2;
/// At high rates an acknowledgement is due after this many packets.
const MAX_UNREPORTED: u64 = 64;
/// A new channel acknowledges each eighth of what it has seen, so that its peer starts quickly.
const EARLY_SHARE: u64 = 8;

/// Consecutive packets that have all arrived.
#[derive(Debug)]
struct Run {
    numbers: Range<u64>,
    changed: Time,
    reports: u8,
}

#[derive(Debug)]
struct Stamped {
    number: u64,
    at: Time,
    reports: u8,
}

/// The receiver's record of packets. It is bounded: when the oldest run is forgotten, so is every
/// packet before it.
#[derive(Debug)]
pub(super) struct Received {
    /// Newest first.
    runs: VecDeque<Run>,
    /// Oldest first.
    arrivals: VecDeque<Stamped>,
    floor: u64,
    total: u64,
    unreported: u64,
    due: Time,
}

impl Received {
    pub(super) fn new() -> Self {
        let (runs, arrivals) = Default::default();
        Self { runs, arrivals, floor: 0, total: 0, unreported: 0, due: Time::NEVER }
    }

    /// Records a packet, to be acknowledged within `delay`. False if it is a duplicate or too old.
    pub(super) fn accept(&mut self, now: Time, number: u64, delay: Duration) -> bool {
        if number < self.floor || !self.insert(now, number) {
            return false;
        }
        if self.arrivals.len() == MAX_ARRIVALS {
            self.arrivals.pop_front();
        }
        self.arrivals.push_back(Stamped { number, at: now, reports: 0 });
        self.total += 1;
        self.unreported += 1;
        let enough = self.unreported >= (self.total / EARLY_SHARE).min(MAX_UNREPORTED);
        self.due = self.due.min(if enough { now } else { now + delay });
        true
    }

    /// Whether `number` shows no loss, and is not part of more than a burst.
    pub(super) fn is_routine(&self, number: u64) -> bool {
        self.unreported < BURST_PACKETS.into()
            && self.runs.front().is_some_and(|run| run.numbers.end == number)
    }

    fn insert(&mut self, now: Time, number: u64) -> bool {
        let older = self.runs.iter().take_while(|run| run.numbers.start > number).count();
        let mut numbers = number..number + 1;
        if let Some(run) = self.runs.get(older).filter(|run| run.numbers.end >= number) {
            if run.numbers.end > number {
                return false;
            }
            numbers.start = run.numbers.start;
            self.runs.remove(older);
        }
        match older.checked_sub(1).map(|newer| &mut self.runs[newer]) {
            Some(run) if run.numbers.start == numbers.end => {
                *run = Run { numbers: numbers.start..run.numbers.end, changed: now, reports: 0 };
            }
            _ => {
                if self.runs.len() == MAX_RANGES {
                    if older == MAX_RANGES {
                        return false;
                    }
                    let forgotten = self.runs.pop_back().map_or(0, |run| run.numbers.end);
                    self.raise_floor(forgotten);
                }
                self.runs.insert(older, Run { numbers, changed: now, reports: 0 });
            }
        }
        true
    }

    pub(super) fn raise_floor(&mut self, number: u64) {
        self.floor = self.floor.max(number);
    }

    /// When an acknowledgement must leave, with or without data.
    pub(super) fn due(&self) -> Time {
        self.due
    }

    /// Makes an acknowledgement due now, even if it only repeats the last.
    pub(super) fn hurry(&mut self, now: Time) {
        if !self.runs.is_empty() {
            self.due = self.due.min(now);
        }
    }

    pub(super) fn has_news(&self) -> bool {
        self.due != Time::NEVER
    }

    /// Fills in the acknowledgement for a packet whose header says `sent`, on our clock.
    pub(super) fn report(&mut self, sent: Time, ack: &mut Ack) {
        let worth_telling = |(index, run): (usize, &Run)| {
            run.reports < RANGE_REPORTS || (index < LINGERING_RANGES && sent - run.changed < LINGER)
        };
        let deepest = self.runs.iter().enumerate().rposition(worth_telling).unwrap_or(0);
        ack.ranges.clear();
        for run in self.runs.range_mut(..=deepest) {
            run.reports = run.reports.saturating_add(1);
            ack.ranges.push(run.numbers.clone());
        }
        ack.arrivals.clear();
        self.arrivals.retain_mut(|arrival| {
            ack.arrivals.push(Arrival { number: arrival.number, held: sent - arrival.at });
            arrival.reports += 1;
            arrival.reports < ARRIVAL_REPORTS
        });
        (self.unreported, self.due) = (0, Time::NEVER);
    }
}
