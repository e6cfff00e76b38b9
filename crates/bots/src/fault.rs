//! What can be wrong with a world, as its bots see it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const MAX_EXAMPLES: usize = 5;

/// Whether the world kept its promises.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// How often it did not.
    pub faults: u64,
    /// The first few of those, in words.
    pub examples: Vec<String>,
    /// The events that bots got from each other.
    pub events_received: u64,
    /// The events that were lost in an announced outage.
    pub events_excused: u64,
    /// How often a bot was told that it was cut off.
    pub outages: u64,
}

impl Verdict {
    pub(crate) fn add(&mut self, fault: Fault, at: Duration) {
        self.faults += 1;
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(format!("at {:.1} s, {}", at.as_secs_f64(), fault.words()));
        }
    }
}

/// Something wrong in what the bot `viewer` has of the bot `other`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fault {
    pub(crate) viewer: usize,
    pub(crate) other: usize,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Unseen,
    Seen,
    Behind,
    Backwards,
    /// `Entered`, `Changed` and `Left` do not fit together.
    Muddled,
    Unpinned,
    Repeated,
    Lost {
        events: u64,
    },
    Away,
}

impl Fault {
    fn words(self) -> String {
        let (viewer, other) = (format!("bot {}", self.viewer), format!("bot {}", self.other));
        match self.kind {
            Kind::Unseen => format!("{viewer} did not see {other}, who was within its reach"),
            Kind::Seen => format!("{viewer} saw {other}, who was beyond its reach"),
            Kind::Behind => format!("{viewer} did not get the latest moves of {other}"),
            Kind::Backwards => {
                format!("{viewer} got a move of {other} after a later one, or twice")
            }
            Kind::Muddled => format!("{viewer} saw {other} enter twice, or act while out of view"),
            Kind::Unpinned => format!("{viewer} got an event of {other} with the wrong position"),
            Kind::Repeated => format!("{viewer} got an event of {other} twice, or out of order"),
            Kind::Lost { events } => format!("{viewer} missed {events} of the events of {other}"),
            Kind::Away => format!("{viewer} was still cut off from the world"),
        }
    }
}
