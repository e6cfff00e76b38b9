//! The sums that a monitor shows. Unlike the statistics, they cost the same for any number of lanes.

use super::Engine;
use crate::{Occupancy, TransitStats};

/// What an engine has been given to send, and how that fares.
#[derive(Clone, Debug)]
pub struct Traffic {
    /// The link.
    pub transit: TransitStats,
    /// Values, removals, events, commands and lossy units.
    pub messages: u64,
    /// Values replaced while they waited to be sent.
    pub replaced: u64,
    /// By priority.
    pub queues: [Occupancy; 4],
}

impl Engine {
    /// The sums so far.
    pub fn traffic(&self) -> Traffic {
        Traffic {
            transit: self.transit.stats(),
            messages: self.sender.messages,
            replaced: self.sender.replaced_values,
            queues: self.sender.occupancies(),
        }
    }
}
