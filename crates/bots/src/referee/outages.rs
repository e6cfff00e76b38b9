//! The times at which a bot was told that it was cut off, and what those excuse.

use std::time::Duration;

/// How long after its return a bot's groups may take to be known at every hub.
const AFTERMATH: Duration = Duration::from_millis(500);

/// A way of being cut off.
#[derive(Clone, Copy)]
pub(crate) enum Cut {
    /// It lasts until the next login is synced.
    Disconnected,
    Unreachable,
    Isolated,
}

pub(super) struct Outages {
    cuts: [bool; 3],
    began: Duration,
    may_have_lost: bool,
    /// Those that have ended, and in which events may have been lost.
    lossy: Vec<(Duration, Duration)>,
}

impl Outages {
    /// A bot begins disconnected.
    pub(super) fn new() -> Self {
        let cuts = [true, false, false];
        Self { cuts, began: Duration::ZERO, may_have_lost: true, lossy: Vec::new() }
    }

    pub(super) fn is_away(&self) -> bool {
        self.cuts.contains(&true)
    }

    pub(super) fn begin(&mut self, cut: Cut, now: Duration) {
        if !self.is_away() {
            (self.began, self.may_have_lost) = (now, false);
        }
        if matches!(cut, Cut::Disconnected) {
            // The next connection tells its own troubles.
            (self.cuts, self.may_have_lost) = ([false; 3], true);
        }
        self.cuts[cut as usize] = true;
    }

    pub(super) fn end(&mut self, cut: Cut, may_have_lost: bool, now: Duration) {
        let was_away = self.is_away();
        self.cuts[cut as usize] = false;
        self.may_have_lost |= may_have_lost;
        if was_away && !self.is_away() && self.may_have_lost {
            self.lossy.push((self.began, now));
        }
    }

    /// Whether what was sent at `time` may be lost, if a failure is announced within `patience`.
    pub(super) fn excuses(&self, time: Duration, patience: Duration) -> bool {
        let open = self.is_away().then_some((self.began, time));
        let covers = |(began, ended)| began <= time + patience && time <= ended + AFTERMATH;
        self.lossy.iter().copied().chain(open).any(covers)
    }
}
