//! The units in which both ends count what waits for the reader.

use std::ops::{Add, AddAssign, SubAssign};

use crate::{Key, LaneId, Priority, Time};

/// A queue with a bound of its own: one for each priority, one for notes, one for closed lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window(u8);

impl Window {
    pub(crate) const COUNT: usize = 6;
    pub(crate) const NOTES: Self = Self(4);
    pub(crate) const CLOSED_LANES: Self = Self(5);

    /// Where a lane's events, commands and lossy units are counted.
    #[inline]
    pub(crate) fn of(lane: LaneId) -> Self {
        if lane == LaneId::NOTES { Self::NOTES } else { Self::of_priority(lane.priority()) }
    }

    #[inline]
    pub(crate) fn of_priority(priority: Priority) -> Self {
        Self(priority as u8)
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub(crate) fn from_index(index: u8) -> Option<Self> {
        (usize::from(index) < Self::COUNT).then_some(Self(index))
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// A number of messages, and their bytes with the state that they pin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) count: usize,
    pub(crate) bytes: usize,
}

impl Load {
    pub(crate) fn one(bytes: usize) -> Self {
        Self { count: 1, bytes }
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.count -= other.count;
        self.bytes -= other.bytes;
    }
}

/// What a receiver holds in one window that its reader has not taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Level {
    pub(crate) load: Load,
    /// When the oldest of it was made, on the wire clock of the side that sent it.
    pub(crate) oldest: Time,
}

pub(crate) type Levels = [Level; Window::COUNT];

/// What a value adds to the event that pins it. Empty values are not free to keep.
#[inline]
pub(crate) fn pinned_bytes(key: &Key, payload_bytes: usize) -> usize {
    const BOOKKEEPING_BYTES: usize = 128;
    BOOKKEEPING_BYTES + key.as_name().map_or(0, str::len) + payload_bytes
}
