//! How long a peer may be silent.

use std::time::Duration;

/// How long a peer may be silent before the reader is told, and before the channel ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Liveness {
    /// The silence after which the peer counts as unreachable.
    pub unreachable_after: Duration,
    /// The silence after which the channel closes.
    pub closed_after: Duration,
}

impl Default for Liveness {
    fn default() -> Self {
        Self { unreachable_after: Duration::from_secs(2), closed_after: Duration::from_secs(60) }
    }
}
