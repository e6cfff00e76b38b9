//! What a crowd is to do.

use std::time::Duration;

use freshwire::{Options, Path};

/// The choices of a [`Crowd`](crate::Crowd).
#[derive(Clone)]
pub struct Plan {
    /// Tickets or local names. The bots take them in turn, and each falls back to the others.
    pub targets: Vec<String>,
    /// How many bots there are.
    pub count: usize,
    /// The one path to take.
    pub path: Option<Path>,
    /// Those of their channels.
    pub options: Options,
    /// The time between a bot's moves.
    pub move_interval: Duration,
    /// The size of a bot's payload, from [`MIN_PAYLOAD_BYTES`](crate::MIN_PAYLOAD_BYTES) up.
    pub payload_bytes: usize,
    /// Where they go. `None` takes the corridors if the map has them, and else walks at random.
    pub walk: Option<Walk>,
    /// Whether each bot sends a few others an event every two seconds.
    pub has_events: bool,
    /// How long a view may be wrong before that is a fault.
    pub patience: Duration,
    /// How long a hub or relay may take to let a bot in.
    pub timeout: Duration,
}

/// Where the bots go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// To and fro in the two long corridors of the built-in map.
    Corridors,
    /// Through all rooms, from an even spread.
    Random,
    /// About the map's first room.
    OneRoom,
}

impl Plan {
    /// Bots that move at 20 Hz with 76 bytes each.
    pub fn new(targets: Vec<String>, count: usize) -> Self {
        Self {
            targets,
            count,
            path: None,
            options: Options::new(),
            move_interval: Duration::from_millis(50),
            payload_bytes: 76,
            walk: None,
            has_events: true,
            patience: Duration::from_secs(8),
            timeout: Duration::from_secs(10),
        }
    }
}
