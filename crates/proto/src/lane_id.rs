//! How lanes are told apart on the wire.

use crate::Priority;

/// One opening of a lane: a serial number that is never reused, and the priority in the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneId(pub(crate) u64);

impl LaneId {
    /// Lane 0, which is open from the start.
    pub const DEFAULT: Self = Self::new(0, Priority::Normal);
    /// Carries the notes, and has no number.
    pub(crate) const NOTES: Self = Self::new(1, Priority::High);
    pub(crate) const FIRST_FREE_SERIAL: u64 = 2;

    /// The place in a priority's line that its frame streams share. It is never on the wire.
    pub(crate) const fn of_streams(priority: Priority) -> Self {
        Self::new(u64::MAX >> 2, priority)
    }

    pub(crate) const fn new(serial: u64, priority: Priority) -> Self {
        Self(serial << 2 | priority as u64)
    }

    pub(crate) fn serial(self) -> u64 {
        self.0 >> 2
    }

    /// The priority that the lane was opened with.
    #[inline]
    pub fn priority(self) -> Priority {
        Priority::ALL[(self.0 & 3) as usize]
    }
}
