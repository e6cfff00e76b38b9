//! What a channel knows about its link.

use std::time::Duration;

/// Measurements of the link. Loss, queuing and rate are those of the direction away from us.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct TransitStats {
    /// The smoothed round trip, without the time that the peer held its acknowledgement.
    pub rtt: Duration,
    /// The mean difference between the one-way delays of successive packets.
    pub jitter: Duration,
    /// The share of about the last thousand packets that were lost, from 0 to 1.
    pub loss: f64,
    /// How long packets now wait in the link's queues.
    pub queuing_delay: Duration,
    /// The bytes a second that the link is known to carry, headers included. While the sender
    /// offers less than the link can take, this is a lower bound.
    pub estimated_rate: u64,
    /// How far a message's age can be from the truth. None until the first round trip.
    pub clock_error: Option<Duration>,
    /// Packets sent, bare acknowledgements included.
    pub packets_sent: u64,
    /// Packets received, bare acknowledgements and duplicates included.
    pub packets_received: u64,
    /// Packets of ours that were called lost.
    pub packets_lost: u64,
    /// Bytes sent, with IP, UDP and QUIC headers.
    pub bytes_sent: u64,
    /// Bytes received, with IP, UDP and QUIC headers.
    pub bytes_received: u64,
    /// The bytes of the packets that were called lost.
    pub bytes_lost: u64,
}
