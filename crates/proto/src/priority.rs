//! The four priorities, and whose turn it is among them.

use std::fmt;

/// How soon a lane's messages go. Higher goes first, and none starves for good.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Overtakes everything: an emergency stop.
    Urgent,
    /// Overtakes normal traffic: a control signal.
    High,
    /// The priority of lane 0.
    #[default]
    Normal,
    /// Takes what the others leave: files, maps, logs.
    Bulk,
}

impl Priority {
    /// Every priority, highest first.
    pub const ALL: [Self; 4] = [Self::Urgent, Self::High, Self::Normal, Self::Bulk];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["urgent", "high", "normal", "bulk"][*self as usize])
    }
}

/// Picks the highest priority that has work, except that one passed over too often gets a turn.
#[derive(Debug, Default)]
pub struct Turns {
    passed_over: [u8; 4],
}

impl Turns {
    /// A waiting priority is served after this many turns of higher ones.
    const PATIENCE: u8 = 16;

    /// Whose turn it is, given which of [`Priority::ALL`] have work.
    #[inline]
    pub fn pick(&mut self, waiting: [bool; 4]) -> Option<Priority> {
        let highest = waiting.iter().position(|&waits| waits)?;
        let mut chosen = highest;
        for lower in (highest + 1..4).filter(|&lower| waiting[lower]) {
            if chosen == highest && self.passed_over[lower] >= Self::PATIENCE {
                chosen = lower;
            } else {
                self.passed_over[lower] += 1;
            }
        }
        self.passed_over[chosen] = 0;
        Some(Priority::ALL[chosen])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn higher_goes_first_and_nobody_starves() {
        let mut turns = Turns::default();
        let mut served = [0; 4];
        assert_eq!(turns.pick([false; 4]), None);
        for _ in 0..1700 {
            served[turns.pick([true; 4]).unwrap() as usize] += 1;
        }
        assert!(served[0] >= 1400, "{served:?}");
        assert!(served[1..].iter().all(|&count| count >= 90), "{served:?}");
    }
}
