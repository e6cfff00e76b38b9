//! What arriving packets and time-outs tell of the link, and of the packets that were sent.

use std::time::Duration;

use super::Transit;
use super::clock::Direction;
use super::control::{Feedback, Trip};
use super::header::{Ack, Header};
use super::sent::{Fate, News};
use crate::Time;
use crate::wire::{Malformed, Reader};

/// A time-out sends the cargo of this many packets again. The rest wait for evidence.
const RESENT_AT_TIMEOUT: usize = 2;

/// Steps over a packet's header and acknowledgement, for a server that has no engine for it yet.
pub(crate) fn skip_header(reader: &mut Reader) -> Result<(), Malformed> {
    if Header::read(reader)?.has_ack { Ack::default().read(reader) } else { Ok(()) }
}

impl<Cargo: Clone> Transit<Cargo> {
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
}
