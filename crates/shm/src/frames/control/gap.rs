//! Frames that a reader will never get.

use std::fmt;

/// The most gaps that are kept apart while the reader has not been told of them.
pub(super) const MAX_RUNS: usize = 8;

/// Why frames are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GapCause {
    /// Their validity ended before they were read.
    Expired,
    /// The producer needed their room for newer ones.
    Overrun,
    /// The producer took them back.
    Retracted,
    /// The reader passed over them.
    Skipped,
    /// They did not come through the network whole.
    Lost,
}

impl GapCause {
    pub(super) const ALL: [Self; 5] =
        [Self::Expired, Self::Overrun, Self::Retracted, Self::Skipped, Self::Lost];
}

impl fmt::Display for GapCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["expired", "overrun", "retracted", "skipped", "lost"][*self as usize])
    }
}

/// A run of frames that the reader will never get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// The virtual time of the first.
    pub first: u64,
    /// The virtual time of the last.
    pub last: u64,
    /// How many they are.
    pub frames: u64,
    /// Why they are missing.
    pub cause: GapCause,
}

impl Gap {
    /// A gap of `frames` frames, the first at virtual time `first` and the last at `last`.
    pub const fn new(first: u64, last: u64, frames: u64, cause: GapCause) -> Self {
        Self { first, last, frames, cause }
    }

    /// The gap that one frame leaves.
    pub const fn at(time: u64, cause: GapCause) -> Self {
        Self::new(time, time, 1, cause)
    }

    /// This and the gap that follows it as one, under the cause of that.
    pub(super) fn joined(self, next: Self) -> Self {
        Self { first: self.first, frames: self.frames.saturating_add(next.frames), ..next }
    }
}

/// Gaps in a row, in bounded memory. Neighbours of one cause become one. So do the newest,
/// whatever their causes, once there is no room to tell them apart.
#[derive(Clone, Debug)]
pub struct Gaps {
    len: usize,
    runs: [Gap; MAX_RUNS],
}

impl Default for Gaps {
    fn default() -> Self {
        Self { len: 0, runs: [Gap::at(0, GapCause::Lost); MAX_RUNS] }
    }
}

impl Gaps {
    /// Adds the gap that follows the others.
    pub fn push(&mut self, gap: Gap) {
        match self.runs[..self.len].last_mut() {
            Some(last) if last.cause == gap.cause || self.len == MAX_RUNS => {
                *last = last.joined(gap);
            }
            _ => {
                self.runs[self.len] = gap;
                self.len += 1;
            }
        }
    }

    /// Takes the oldest.
    #[inline]
    pub fn pop(&mut self) -> Option<Gap> {
        self.len = self.len.checked_sub(1)?;
        self.runs.rotate_left(1);
        self.runs.last().copied()
    }

    /// Forgets them all.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Oldest first.
    pub fn as_slice(&self) -> &[Gap] {
        &self.runs[..self.len]
    }
}
