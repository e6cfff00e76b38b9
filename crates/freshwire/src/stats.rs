//! What a channel knows about itself and its link.

use std::time::Duration;

use freshwire_proto::Priority;

/// A snapshot of a channel. Figures about packets are zero on the local path.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The smoothed round-trip time.
    pub rtt: Duration,
    /// How much the delay varies.
    pub jitter: Duration,
    /// The share of recent packets that were lost, from 0 to 1.
    pub loss: f64,
    /// How long our packets wait in the link's buffers.
    pub queuing_delay: Duration,
    /// What the link is thought to carry, to steer an encoder by. `None` on the local path.
    pub estimated_bits_per_second: Option<u64>,
    /// The most by which a message's age can be wrong.
    pub clock_error: Duration,
    /// Packets sent.
    pub packets_sent: u64,
    /// Packets received.
    pub packets_received: u64,
    /// Sent packets that are thought lost.
    pub packets_lost: u64,
    /// Bytes sent.
    pub bytes_sent: u64,
    /// Bytes received.
    pub bytes_received: u64,
    /// Bytes sent again early, in case the first copy was lost.
    pub repeated_bytes: u64,
    /// Values that a newer one replaced while they waited on this side.
    pub replaced: u64,
    /// The lanes that this side has open, by number.
    pub lanes: Vec<LaneStats>,
}

/// A snapshot of one sending lane.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaneStats {
    /// Its number.
    pub number: u32,
    /// Its priority.
    pub priority: Priority,
    /// The age of its oldest event, command or lossy unit that the reader has not taken.
    pub backlog: Duration,
}
