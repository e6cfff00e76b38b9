//! Everything about packets, and nothing about what they carry: numbers, acknowledgements, loss,
//! the peer's clock, and how fast to send. `docs/pacing.md` gives the format and the reasons.

mod clock;
mod control;
mod filters;
mod header;
mod input;
mod output;
mod pacer;
mod pacing;
mod received;
mod repeats;
mod round_trip;
mod sent;
mod stats;
#[cfg(test)]
mod tests;

use std::time::Duration;

use clock::ClockOffset;
pub(crate) use clock::PeerClock;
use control::Controller;
use header::Ack;
pub(crate) use header::Header;
pub(crate) use input::skip_header;
pub(crate) use output::Clearance;
use pacer::Pacer;
pub use pacing::Pacing;
use received::Received;
use repeats::LossPattern;
pub(crate) use repeats::RepeatAdvice;
use round_trip::RoundTrip;
pub(crate) use sent::Fate;
use sent::Sent;
pub use stats::TransitStats;

use crate::Time;

/// The most packets that a cadence lets leave together, or go unacknowledged for long.
const BURST_PACKETS: u32 = 16;

/// What to plan with, in bytes a second on the wire.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rates {
    /// What the link is believed to carry. Before it was tried, that is a guess.
    pub(crate) capacity: f64,
    /// What may be sent now.
    pub(crate) pace: f64,
    /// What the carrier adds to each packet.
    pub(crate) carrier_bytes: usize,
}

/// One end's view of the packets between two engines.
///
/// To send, ask for [`clearance`](Self::clearance), then wrap the packet's content in
/// [`begin_packet`](Self::begin_packet) and [`end_packet`](Self::end_packet). A bare
/// acknowledgement needs no clearance. After [`receive`](Self::receive) and
/// [`handle_timeout`](Self::handle_timeout), drain [`poll_fate`](Self::poll_fate), which returns
/// each packet's `Cargo` once, and again if one that was called lost turns out to be late.
#[derive(Debug)]
pub(crate) struct Transit<Cargo> {
    /// Times on the wire count from here.
    origin: Time,
    carrier_bytes: usize,
    sent: Sent<Cargo>,
    received: Received,
    ack: Ack,
    round_trip: RoundTrip,
    clock: ClockOffset,
    controller: Controller,
    pacer: Pacer,
    peer_cadence: Duration,
    losses: LossPattern,
    /// When clearance was last asked for.
    asked: Time,
    last_sent: Time,
    /// The time-out runs from here. Probes at the cap do not put it off.
    waiting_since: Time,
    /// When an acknowledgement last brought news.
    last_news: Time,
    /// Probes sent since then.
    probes: u32,
    /// A time-out has passed, and no packet has left since.
    timed_out: bool,
    counts: TransitStats,
}

impl<Cargo: Clone> Transit<Cargo> {
    pub(crate) fn new(
        now: Time,
        pacing: Pacing,
        carrier_bytes: usize,
        max_packet_bytes: usize,
        handshake_rtt: Duration,
    ) -> Self {
        let full_packet = max_packet_bytes + carrier_bytes;
        Self {
            origin: now,
            carrier_bytes,
            sent: Sent::new(1),
            received: Received::new(),
            ack: Ack::default(),
            round_trip: RoundTrip::new(handshake_rtt),
            clock: ClockOffset::default(),
            controller: Controller::new(pacing, full_packet, handshake_rtt),
            pacer: Pacer::new(now, pacing, full_packet),
            peer_cadence: Duration::ZERO,
            losses: LossPattern::default(),
            asked: now,
            last_sent: now,
            waiting_since: now,
            last_news: now,
            probes: 0,
            timed_out: false,
            counts: TransitStats::default(),
        }
    }

    /// Starts the packet numbers at `number` (from 1 to 2^62), to test them at every width.
    /// Call it before the first packet.
    pub(crate) fn start_numbers_at(&mut self, number: u64) {
        self.sent = Sent::new(number.max(1));
    }

    pub(crate) fn set_cadence(&mut self, interval: Duration) {
        self.pacer.cadence = interval;
        self.round_trip.set_cadence(interval.max(self.peer_cadence));
    }

    pub(crate) fn set_peer_cadence(&mut self, interval: Duration) {
        if std::mem::replace(&mut self.peer_cadence, interval) != interval {
            self.set_cadence(self.pacer.cadence);
        }
    }

    /// While an urgent lane is active beside a lower one, the rate grows in smaller steps.
    pub(crate) fn set_gentle(&mut self, gentle: bool) {
        self.controller.set_gentle(gentle);
    }

    /// The peer's clock, once a packet has been timed in each direction.
    #[inline]
    pub(crate) fn clock(&self) -> Option<PeerClock> {
        self.clock.get()
    }

    pub(crate) fn rtt(&self) -> Duration {
        self.round_trip.mean()
    }

    /// How long after a packet its acknowledgement is overdue.
    pub(crate) fn probe_timeout(&self) -> Duration {
        self.round_trip.timeout()
    }

    pub(crate) fn repeat_advice(&self) -> RepeatAdvice {
        self.losses.advice(self.rtt())
    }

    pub(crate) fn rates(&self) -> Rates {
        let most = self.pacer.most_rate();
        Rates {
            capacity: self.controller.capacity().min(most),
            pace: self.controller.rate().min(most),
            carrier_bytes: self.carrier_bytes,
        }
    }

    pub(crate) fn stats(&self) -> TransitStats {
        TransitStats {
            rtt: self.rtt(),
            jitter: self.controller.jitter(),
            loss: self.losses.loss(),
            queuing_delay: self.controller.queuing_delay(),
            estimated_rate: self.controller.estimated_rate() as u64,
            clock_error: self.clock().map(PeerClock::error),
            ..self.counts
        }
    }
}
