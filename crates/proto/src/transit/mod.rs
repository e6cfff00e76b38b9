//! Everything about packets, and nothing about what they carry: numbers, acknowledgements, loss,
//! the peer's clock, and how fast to send. `docs/pacing.md` gives the format and the reasons.

mod clock;
mod control;
mod filters;
mod header;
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

pub(crate) use clock::PeerClock;
use clock::{ClockOffset, Direction};
use control::{Controller, Feedback, Trip};
use header::Ack;
pub(crate) use header::Header;
use pacer::Pacer;
pub use pacing::Pacing;
use received::Received;
use repeats::LossPattern;
pub(crate) use repeats::RepeatAdvice;
use round_trip::RoundTrip;
pub(crate) use sent::Fate;
use sent::{Bound, News, Sent};
pub use stats::TransitStats;

use crate::Time;
use crate::wire::{Malformed, Reader};

/// The room in a probe: enough for an event or a small value.
const PROBE_BYTES: usize = 256;
/// At the in-flight cap, the first probe goes after this much silence. The wait then doubles.
const FIRST_PROBE_WAIT: Duration = Duration::from_millis(25);
/// The wait doubles no further than this, so the end of a black-out is soon noticed.
const MAX_PROBE_WAIT: Duration = Duration::from_millis(100);
/// A time-out sends the cargo of this many packets again. The rest wait for evidence.
const RESENT_AT_TIMEOUT: usize = 2;
/// After so many unanswered probes each new one replaces an old record, which bounds memory.
const REMEMBERED_PROBES: u32 = 256;
/// A side that only acknowledges numbers a packet this often, to keep its clock offset tight.
const CLOCK_REFRESH: Duration = Duration::from_secs(1);

/// The most packets that a cadence lets leave together, or go unacknowledged for long.
const BURST_PACKETS: u32 = 16;

/// Steps over a packet's header and acknowledgement, for a server that has no engine for it yet.
pub(crate) fn skip_header(reader: &mut Reader) -> Result<(), Malformed> {
    if Header::read(reader)?.has_ack { Ack::default().read(reader) } else { Ok(()) }
}

/// Leave to send one numbered packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clearance {
    /// The most that it should hold, header included.
    pub(crate) max_bytes: usize,
    /// Too much is in flight: this one only asks whether the link is back.
    pub(crate) probe: bool,
}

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

    /// Counts bytes that the carrier has added to a packet.
    pub(crate) fn count_padding(&mut self, bytes: usize) {
        self.counts.bytes_sent += bytes as u64;
    }

    /// Whether a numbered packet may leave now.
    pub(crate) fn clearance(&mut self, now: Time) -> Option<Clearance> {
        self.asked = now;
        let probe = now >= self.capped_from();
        let paced = self.pacer.allows(now);
        if probe {
            self.pacer.held_back();
        }
        let max_bytes =
            if probe { PROBE_BYTES } else { self.controller.packet_bytes() - self.carrier_bytes };
        (paced && (!probe || now >= self.probe_at())).then_some(Clearance { max_bytes, probe })
    }

    /// When to ask again, if there is something to send.
    pub(crate) fn next_clearance(&self) -> Time {
        let paced = self.pacer.wake_at();
        if paced.max(self.asked) >= self.capped_from() { paced.max(self.probe_at()) } else { paced }
    }

    /// From when too much is unanswered for more than probes to leave.
    fn capped_from(&self) -> Time {
        let (cap, ahead) = (self.controller.cap(), self.sent.bytes_ahead() as f64);
        match self.sent.oldest_ahead() {
            Some(_) if ahead >= cap.bytes => self.origin,
            Some(sent) if ahead >= cap.free_bytes => sent + cap.silence,
            _ => Time::NEVER,
        }
    }

    fn probe_at(&self) -> Time {
        let wait = self.backed_off(FIRST_PROBE_WAIT).max(2 * self.controller.gap());
        self.last_sent.max(self.last_news) + wait
    }

    fn backed_off(&self, wait: Duration) -> Duration {
        wait.saturating_mul(2u32.saturating_pow(self.probes)).min(MAX_PROBE_WAIT).max(wait)
    }

    /// Appends a header, and an acknowledgement if there is news.
    pub(crate) fn begin_packet(&mut self, now: Time, tracked: bool, out: &mut Vec<u8>) {
        let number = if tracked { self.sent.next_number() } else { 0 };
        let has_ack = self.received.has_news();
        Header { number, sent: Time::ZERO + (now - self.origin), has_ack }.write(out);
        if has_ack {
            self.received.report(now, &mut self.ack);
            self.ack.write(out);
        }
    }

    /// Records the packet, `bytes` long with its header. A tracked one has cargo.
    pub(crate) fn end_packet(&mut self, now: Time, bytes: usize, cargo: Option<Cargo>) {
        let bytes = bytes + self.carrier_bytes;
        self.counts.packets_sent += 1;
        self.counts.bytes_sent += bytes as u64;
        let Some(cargo) = cargo else { return };
        let (timed_out, capped) = (std::mem::take(&mut self.timed_out), now >= self.capped_from());
        if timed_out || !capped {
            self.waiting_since = now;
        }
        let probe = timed_out || capped;
        self.probes = self.probes.saturating_add(probe.into());
        if probe && self.probes > REMEMBERED_PROBES {
            self.sent.forget_oldest();
        }
        let idle = self.pacer.spend(now, bytes, self.controller.rate());
        if now - self.last_sent > CLOCK_REFRESH / 2 {
            self.sent.shrink();
        }
        let bound = if probe {
            Bound::Silence
        } else if idle {
            Bound::Sender
        } else {
            Bound::Pacer
        };
        self.sent.push(now, bytes, bound, cargo);
        self.last_sent = now;
    }

    /// There is nothing more to send for now.
    pub(crate) fn ran_dry(&mut self, _now: Time) {
        self.pacer.ran_dry();
    }

    /// While an urgent lane is active beside a lower one, the rate grows in smaller steps.
    pub(crate) fn set_gentle(&mut self, gentle: bool) {
        self.controller.set_gentle(gentle);
    }

    /// Whether an acknowledgement must leave now, even with no data to ride on.
    pub(crate) fn ack_is_due(&self, now: Time) -> bool {
        now >= self.received.due()
    }

    /// Makes an acknowledgement due at once.
    pub(crate) fn ack_soon(&mut self, now: Time) {
        self.received.hurry(now);
    }

    /// Whether a numbered packet should leave at the next clearance, even an empty one.
    pub(crate) fn wants_ping(&self, now: Time) -> bool {
        self.timed_out || (self.ack_is_due(now) && now - self.last_sent > CLOCK_REFRESH)
    }

    /// Reads a packet's header and acknowledgement, and counts the packet as accepted.
    /// None if it is a duplicate or too old.
    pub(crate) fn receive(
        &mut self,
        now: Time,
        reader: &mut Reader,
    ) -> Result<Option<Header>, Malformed> {
        self.counts.packets_received += 1;
        self.counts.bytes_received += (reader.len() + self.carrier_bytes) as u64;
        let header = Header::read(reader)?;
        if header.has_ack {
            self.ack.read(reader)?;
        }
        let delay = match self.received.is_routine(header.number) {
            true => self.round_trip.longest_ack_delay(),
            false => self.round_trip.ack_delay(),
        };
        if header.number != 0 && !self.received.accept(now, header.number, delay) {
            return Ok(None);
        }
        self.clock.observe(now, Direction::Inward, (header.sent, now), self.rtt());
        if header.has_ack {
            self.handle_ack(now, header.sent)?;
        }
        Ok(Some(header))
    }

    /// Acts on `self.ack`, which left the peer at `ack_sent` on its clock.
    fn handle_ack(&mut self, now: Time, ack_sent: Time) -> Result<(), Malformed> {
        let News { acked_bytes, lost_too_soon } = self.sent.acknowledge(&self.ack.ranges)?;
        if lost_too_soon {
            self.controller.doubt_losses();
        }
        if acked_bytes == 0 {
            return Ok(());
        }
        self.sent.fade_spread((now - self.last_news).as_secs_f64());
        (self.last_news, self.probes, self.timed_out) = (now, 0, false);
        self.controller.count_delivered(acked_bytes);
        self.time_trips(now, ack_sent);
        self.settle(now);
        self.controller.update(&Feedback {
            now: self.seconds(now),
            smoothed_rtt: self.rtt().as_secs_f64(),
            ack_delay: (self.round_trip.longest_ack_delay() + 2 * self.pacer.lateness())
                .as_secs_f64(),
            spread: self.sent.spread(),
        });
        // With nothing on its way there is no queue to spare, so a ping-pong never waits.
        if self.sent.bytes_ahead() == 0 && !self.controller.is_policed() {
            self.pacer.skip_gap(now);
        }
        Ok(())
    }

    /// Feeds the acknowledgement's arrival times to all that measure delay.
    fn time_trips(&mut self, now: Time, ack_sent: Time) {
        let mut latest_rtt = None;
        for arrival in &self.ack.arrivals {
            let Some(packet) = self.sent.take_timed(arrival.number) else { continue };
            let arrived = ack_sent - arrival.held;
            let rtt = (now - packet.sent).saturating_sub(arrival.held);
            self.clock.observe(now, Direction::Outward, (packet.sent, arrived), rtt);
            self.controller.observe_trip(&Trip {
                sent: self.seconds(packet.sent),
                arrived: (arrived - Time::ZERO).as_secs_f64(),
                rtt: rtt.as_secs_f64(),
                bytes: packet.bytes.into(),
                total_bytes: packet.total_bytes,
            });
            latest_rtt = Some(rtt);
        }
        if let Some(rtt) = latest_rtt {
            self.round_trip.observe(rtt);
        }
    }

    /// Gives every verdict that can be given, in the order of sending.
    fn settle(&mut self, now: Time) {
        let overdue = now - self.loss_timeout();
        while let Some((fate, packet)) = self.sent.settle(overdue) {
            if fate == Fate::Lost {
                self.counts.packets_lost += 1;
                self.counts.bytes_lost += u64::from(packet.bytes);
            }
            self.losses.observe(self.seconds(packet.sent), fate);
            self.controller.observe_fate(
                self.seconds(now),
                self.seconds(packet.sent),
                &packet,
                fate,
            );
        }
    }

    fn seconds(&self, time: Time) -> f64 {
        (time - self.origin).as_secs_f64()
    }

    /// From now on, packets below `number` are dropped unacknowledged, as if they were lost.
    pub(crate) fn raise_floor(&mut self, number: u64) {
        self.received.raise_floor(number);
    }

    /// The next packet whose fate is known.
    pub(crate) fn poll_fate(&mut self) -> Option<(Fate, Cargo)> {
        self.sent.poll_fate()
    }

    pub(crate) fn handle_timeout(&mut self, now: Time) {
        self.settle(now);
        if now >= self.silence_deadline() {
            self.timed_out = true;
            self.sent.give_up_on(RESENT_AT_TIMEOUT);
        }
    }

    /// When to call [`handle_timeout`](Self::handle_timeout), and then try to send.
    pub(crate) fn poll_timeout(&self) -> Time {
        let overtaken = self.sent.oldest().filter(|_| self.sent.oldest_is_overtaken());
        let loss = overtaken.map_or(Time::NEVER, |sent| sent + self.loss_timeout());
        let ping = if self.timed_out { self.next_clearance() } else { self.silence_deadline() };
        self.received.due().min(loss).min(ping)
    }

    /// How long an overtaken packet is waited for.
    fn loss_timeout(&self) -> Duration {
        self.round_trip.timeout() + Duration::from_secs_f64(self.sent.spread())
    }

    /// When the silence after our last packet becomes a reason to probe.
    fn silence_deadline(&self) -> Time {
        if self.timed_out || self.sent.bytes_ahead() == 0 {
            return Time::NEVER;
        }
        self.waiting_since + self.backed_off(self.round_trip.timeout())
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
