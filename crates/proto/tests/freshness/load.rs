//! What an application sends.

use freshwire_proto::Priority;

/// State at a steady rate, events at random ticks, and bulk data behind them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub(crate) keys: usize,
    pub(crate) value_bytes: usize,
    pub(crate) hz: f64,
    /// It sends for the first of these many ticks, and then rests for the second.
    pub(crate) spells: (usize, usize),
    /// How many times a tick sets each key.
    pub(crate) sets: usize,
    pub(crate) state_priority: Priority,
    pub(crate) events_a_second: f64,
    /// Events share the state's lane. If not, they have an urgent one.
    pub(crate) pinned: bool,
    pub(crate) bulk: Bulk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bulk {
    None,
    /// More than the link carries, for ever.
    Endless,
    /// One message of this size, when measuring starts.
    Once(usize),
}

impl Load {
    const fn state(keys: usize, value_bytes: usize, hz: f64, events_a_second: f64) -> Self {
        let (state_priority, bulk) = (Priority::Normal, Bulk::None);
        Self {
            keys,
            value_bytes,
            hz,
            spells: (1, 0),
            sets: 1,
            state_priority,
            events_a_second,
            pinned: true,
            bulk,
        }
    }

    pub(crate) fn sends_at(&self, tick: usize) -> bool {
        tick % (self.spells.0 + self.spells.1) < self.spells.0
    }

    pub(crate) const HAPTIC: Self = Self::state(1, 64, 1000.0, 20.0);
    pub(crate) const CROWD: Self = Self { pinned: false, ..Self::state(200, 76, 60.0, 5.0) };
    pub(crate) const WIFI: Self = Self::state(20, 76, 90.0, 10.0);
    pub(crate) const TELEOP: Self = Self { sets: 2, ..Self::state(1, 500, 125.0, 0.0) };
    pub(crate) const POSE: Self = Self::state(1, 64, 100.0, 0.0);
    pub(crate) const BULK: Self = Self { bulk: Bulk::Endless, ..Self::state(0, 0, 10.0, 0.0) };
}
