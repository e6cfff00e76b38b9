//! The bounds of a channel, the same on every path.

use crate::{Key, Kind, SendError};

/// The longest name of a key, a service or a service type.
pub const MAX_NAME_BYTES: usize = 255;
/// The largest lossy unit: with every header it fits one packet on any IPv4 or IPv6 path.
pub const MAX_LOSSY_BYTES: usize = 1024;

/// What one direction of a channel may hold. Both ends state theirs, and the lesser holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest value, event, command or reply.
    pub message_bytes: usize,
    /// Keys that have a value, over all lanes.
    pub keys: usize,
    /// The sum of the keys' current values.
    pub state_bytes: usize,
    /// Open lanes, lane 0 included.
    pub lanes: usize,
    /// Events, commands and lossy units of one priority that the reader has not taken.
    pub events: usize,
    /// Their bytes, with the state that they pin.
    pub event_bytes: usize,
}

/// How much of one priority's window is in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Occupancy {
    /// Events, commands and lossy units that the reader has not taken.
    pub waiting: usize,
    /// Their share of the nearer limit, on their number or on their bytes.
    pub fill: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 16 << 20,
            keys: 65_536,
            state_bytes: 32 << 20,
            lanes: 4096,
            events: 4096,
            event_bytes: 32 << 20,
        }
    }
}

impl Limits {
    /// The limits that satisfy both ends.
    pub fn lesser(self, other: Self) -> Self {
        Self {
            message_bytes: self.message_bytes.min(other.message_bytes),
            keys: self.keys.min(other.keys),
            state_bytes: self.state_bytes.min(other.state_bytes),
            lanes: self.lanes.min(other.lanes),
            events: self.events.min(other.events),
            event_bytes: self.event_bytes.min(other.event_bytes),
        }
    }

    /// What so many waiting events, of so many bytes, come to.
    pub fn occupancy(&self, waiting: usize, bytes: usize) -> Occupancy {
        let fill =
            (waiting as f64 / self.events as f64).max(bytes as f64 / self.event_bytes as f64);
        Occupancy { waiting, fill }
    }

    /// Refuses a message that no amount of waiting would make room for.
    #[inline]
    pub fn check_size(&self, kind: Kind, bytes: usize) -> Result<(), SendError> {
        match kind {
            Kind::Lossy if bytes > MAX_LOSSY_BYTES => Err(SendError::LossyTooLarge { bytes }),
            _ if bytes > self.message_bytes => {
                Err(SendError::TooLarge { bytes, limit: self.message_bytes })
            }
            _ => Ok(()),
        }
    }

    /// Refuses a key whose name is too long.
    #[inline]
    pub fn check_key(key: &Key) -> Result<(), SendError> {
        match key.as_name().map_or(0, str::len) {
            0..=MAX_NAME_BYTES => Ok(()),
            bytes => Err(SendError::NameTooLong { bytes }),
        }
    }

    /// Refuses a write that would bring the state to this many keys and bytes.
    #[inline]
    pub fn check_state(&self, keys: usize, bytes: usize) -> Result<(), SendError> {
        if keys > self.keys {
            Err(SendError::TooManyKeys { limit: self.keys })
        } else if bytes > self.state_bytes {
            Err(SendError::TooMuchState { bytes, limit: self.state_bytes })
        } else {
            Ok(())
        }
    }
}
