//! When the engine sends a packet, and what goes in it.

use std::time::Duration;

use bytes::BytesMut;

use super::Engine;
use super::session::{Notice, Phase};
use crate::Time;
use crate::frame::{Frame, PADDING};
use crate::send::{Carried, Packet};
use crate::transit::Clearance;
use crate::window::Window;

/// Once the lanes have run dry, more data gathers for this long, so that a flood of small
/// messages fills packets and batches of packets. The first message of a burst never waits.
const GATHER_TIME: Duration = Duration::from_micros(100);
/// This much data is worth sending at once.
const GATHER_BYTES: usize = 32 << 10;
/// From this pace, in bytes a second, packets are as large as the carrier allows, which saves
/// processor time. Below it they keep to the size that no change of path can stop.
const LARGE_PACKETS_FROM: f64 = 50e6 / 8.0;

impl Engine {
    /// Appends the next packet to `out`, if one should leave now. Call it until it says no.
    pub fn poll_transmit(&mut self, now: Time, out: &mut Vec<u8>) -> bool {
        if self.is_finished() {
            return false;
        }
        if std::mem::take(&mut self.receiver.owes_report) {
            self.transit.ack_soon(now);
        }
        self.advance_streams(now);
        let is_gathering = now < self.gather_until
            && self.sender.fresh_bytes < GATHER_BYTES
            && !self.sender.streams.may_have_work();
        if is_gathering && !self.transit.ack_is_due(now) {
            return false;
        }
        self.hurry();
        let is_ping = self.transit.wants_ping(now) || now >= self.next_ping();
        let clearance = self.wants_packet(now, is_ping).then(|| self.transit.clearance(now));
        match clearance.flatten() {
            Some(clearance) => self.write_packet(now, clearance, out),
            None if self.transit.ack_is_due(now) => {
                let start = self.begin_packet(now, false, out);
                self.write_status(now, out);
                self.transit.end_packet(now, out.len() - start, None);
            }
            None => return false,
        }
        true
    }

    /// Whether packets leave in bursts, which a carrier may want to [`pad`](Engine::pad) to one size.
    #[inline]
    pub fn sends_bursts(&self) -> bool {
        self.cadence.is_some_and(|interval| !interval.is_zero())
    }

    /// Lengthens the packet at the end of `out` by `bytes`, which its receiver skips.
    pub fn pad(&mut self, out: &mut BytesMut, bytes: usize) {
        out.resize(out.len() + bytes, PADDING);
        self.transit.count_padding(bytes);
    }

    /// When to call [`Engine::handle_timeout`] and then [`Engine::poll_transmit`].
    pub fn poll_timeout(&self) -> Time {
        let session = self.session.poll_timeout();
        if self.session.closed.is_some() {
            return session;
        }
        if self.receiver.owes_report {
            return self.origin;
        }
        let has_work = self.is_established()
            && (self.sender.may_have_work() || self.incoming.has_answer_due());
        let wanted =
            if has_work || self.session.has_notice_due() { self.origin } else { self.next_ping() };
        let transmit = wanted.max(self.transit.next_clearance()).min(self.sender.next_repeat());
        let session = session.min(self.sender.streams.poll_timeout());
        session.min(transmit.min(self.transit.poll_timeout()).max(self.gather_until))
    }

    /// Lets what has gathered leave with the next [`Engine::poll_transmit`]. For a caller that is
    /// about to wait, and so will add nothing to it.
    #[inline]
    pub fn hurry(&mut self) {
        self.gather_until = self.origin;
    }

    /// Whether data waits only for more to join it, and so [`Engine::hurry`] would help.
    #[inline]
    pub fn is_gathering(&self, now: Time) -> bool {
        now < self.gather_until && self.sender.may_have_work()
    }

    /// Whether data is waiting already, so that more cannot bring [`Engine::poll_timeout`] forward,
    /// unless it [completes a batch](Engine::has_gathered_enough).
    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.sender.may_have_work()
    }

    /// Whether so much has gathered that it should not wait for more.
    #[inline]
    pub fn has_gathered_enough(&self) -> bool {
        self.sender.fresh_bytes >= GATHER_BYTES && self.gather_until != self.origin
    }

    /// An answer is needed soon if we lack the peer's clock, or wait for its reader.
    fn next_ping(&self) -> Time {
        let lacks_clock = self.is_established() && self.transit.clock().is_none();
        let sooner = if lacks_clock { Some(Duration::ZERO) } else { self.sender.stalled_for() };
        let sooner = sooner.map(|wait| wait.max(self.transit.probe_timeout()));
        self.session.next_ping(sooner)
    }

    fn wants_packet(&mut self, now: Time, is_ping: bool) -> bool {
        if self.session.closed.is_some() {
            return false;
        }
        let has_work =
            self.is_established() && (self.sender.has_work(now) || self.incoming.has_answer_due());
        if !has_work {
            self.transit.ran_dry(now);
            if std::mem::take(&mut self.has_sent_data) && self.session.phase == Phase::Open {
                self.gather_until = now + GATHER_TIME;
            }
            if matches!(self.session.phase, Phase::Draining { .. }) && self.sender.is_drained() {
                self.session.on_drained(now, self.transit.probe_timeout());
            }
        }
        has_work || is_ping || self.session.has_notice_due()
    }

    fn write_packet(&mut self, now: Time, clearance: Clearance, out: &mut Vec<u8>) {
        if self.session.fin != Notice::Unneeded {
            // This is the peer's last chance to learn what we have of its own.
            self.transit.ack_soon(now);
        }
        let start = self.begin_packet(now, true, out);
        let mut cargo = self.spare_cargo.pop().unwrap_or_default();
        // The hello is the first frame, where a server without an engine can find it.
        if self.session.hello.take() {
            Frame::Hello(&self.hello).write(out);
            cargo.push(Carried::Hello);
        }
        self.write_status(now, out);
        if self.session.fin.take() {
            Frame::Fin.write(out);
            cargo.push(Carried::Fin);
        }
        if self.is_established() {
            let (wanted, most) = self.packet_bytes(now, clearance);
            let ends = (start + wanted, start + most);
            let notices = cargo.len();
            let mut packet = Packet::new(now, self.origin, out, ends, cargo);
            self.incoming.put_answers(&mut packet);
            self.sender.fill(&mut packet, self.transit.repeat_advice(), self.transit.rtt());
            cargo = packet.cargo;
            self.has_sent_data |= cargo.len() > notices;
            self.changes.room |= self.sender.is_flushing();
            self.transit.set_gentle(self.sender.has_urgent_beside_lower(now));
        }
        self.transit.end_packet(now, out.len() - start, Some(cargo));
        self.session.on_asked(now);
    }

    /// How large the next packet should be, and how large an entry that cannot be cut may make it.
    fn packet_bytes(&self, now: Time, clearance: Clearance) -> (usize, usize) {
        if clearance.probe {
            (clearance.max_bytes, clearance.max_bytes)
        } else if self.large_packet_bytes > self.max_packet_bytes
            && now >= self.small_until
            && self.transit.rates().pace >= LARGE_PACKETS_FROM
        {
            (self.large_packet_bytes, self.large_packet_bytes)
        } else {
            (clearance.max_bytes, self.max_packet_bytes)
        }
    }

    /// Returns where the packet starts in `out`.
    fn begin_packet(&mut self, now: Time, tracked: bool, out: &mut Vec<u8>) -> usize {
        let start = out.len();
        self.transit.begin_packet(now, tracked, out);
        start
    }

    fn write_status(&mut self, now: Time, out: &mut Vec<u8>) {
        self.cadence.into_iter().for_each(|interval| Frame::Cadence(interval).write(out));
        for (window, &level) in Window::all().zip(self.receiver.report(now)) {
            if level.load.count > 0 {
                Frame::Level(window, level).write(out);
            }
        }
    }
}
