//! Early repeats: on a lossy link, what is unacknowledged goes again before it is known to be lost.

use std::collections::BTreeMap;
use std::time::Duration;

use super::packet::Part;
use crate::transit::RepeatAdvice;
use crate::{LaneId, Time};

/// The most bytes that can be saved up for repeats: enough for a few pins through a long burst.
const MOST_BUDGET_BYTES: isize = 128 << 10;
/// What each packet earns beside its fresh bytes, so that rare small events can afford copies.
const BONUS_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct Repeat {
    pub(super) lane: LaneId,
    pub(super) part: Part,
    copies_left: u8,
}

#[derive(Debug)]
pub(super) struct Repeats {
    /// By when they are due, and then by the order in which they were planned.
    planned: BTreeMap<(Time, u64), Repeat>,
    serial: u64,
    budget_bytes: isize,
    pub(super) advice: RepeatAdvice,
    pub(super) rtt: Duration,
}

impl Repeats {
    pub(super) fn new() -> Self {
        Self {
            planned: BTreeMap::new(),
            serial: 0,
            budget_bytes: MOST_BUDGET_BYTES,
            advice: RepeatAdvice { copies: 0, spacing: Duration::ZERO },
            rtt: Duration::ZERO,
        }
    }

    #[inline]
    pub(super) fn are_advised(&self) -> bool {
        self.advice.copies > 0
    }

    /// Plans the copies of a part just sent. A value's successor is expected after `interval`,
    /// and is better than any copy, so only a value that turns out to be final is repeated.
    pub(super) fn plan(&mut self, now: Time, lane: LaneId, part: Part, interval: Duration) {
        let overdue = if interval < self.rtt { interval * 3 / 2 } else { Duration::ZERO };
        let repeat = Repeat { lane, part, copies_left: self.advice.copies };
        self.insert(now + overdue.max(self.advice.spacing), repeat);
    }

    pub(super) fn earn(&mut self, fresh_bytes: usize) {
        let earned = self.budget_bytes.saturating_add_unsigned(fresh_bytes + BONUS_BYTES);
        self.budget_bytes = earned.min(MOST_BUDGET_BYTES);
    }

    pub(super) fn next_due(&self) -> Time {
        self.planned.keys().next().map_or(Time::NEVER, |&(due, _)| due)
    }

    /// Takes the next repeat that is due and affordable. Those no longer `wanted` are dropped on
    /// the way, due or not, so that they set no timer.
    #[inline]
    pub(super) fn take_due(
        &mut self,
        now: Time,
        wanted: impl Fn(&Repeat) -> bool,
    ) -> Option<Repeat> {
        loop {
            let first = self.planned.first_entry()?;
            let is_wanted = wanted(first.get());
            if is_wanted && first.key().0 > now {
                return None;
            }
            let repeat = first.remove();
            if is_wanted && self.budget_bytes > 0 {
                return Some(repeat);
            }
        }
    }

    /// Pays for one copy, and plans the next.
    pub(super) fn spend(&mut self, now: Time, mut repeat: Repeat, bytes: usize) {
        self.budget_bytes = self.budget_bytes.saturating_sub_unsigned(bytes);
        repeat.copies_left -= 1;
        if repeat.copies_left > 0 && bytes > 0 {
            self.insert(now + self.advice.spacing, repeat);
        }
    }

    fn insert(&mut self, due: Time, repeat: Repeat) {
        self.serial += 1;
        self.planned.insert((due, self.serial), repeat);
    }
}
