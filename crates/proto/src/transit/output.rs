//! When a packet may leave, and what is noted of it when it does.

use std::time::Duration;

use super::Transit;
use super::header::Header;
use super::sent::Bound;
use crate::Time;

/// The room in a probe: enough for an event or a small value.
const PROBE_BYTES: usize = 256;
/// At the in-flight cap, the first probe goes after this much silence. The wait then doubles.
const FIRST_PROBE_WAIT: Duration = Duration::from_millis(25);
/// The wait doubles no further than this, so the end of a black-out is soon noticed.
pub(super) const MAX_PROBE_WAIT: Duration = Duration::from_millis(100);
/// After so many unanswered probes each new one replaces an old record, which bounds memory.
pub(super) const REMEMBERED_PROBES: u32 = 256;
/// A side that only acknowledges numbers a packet this often, to keep its clock offset tight.
const CLOCK_REFRESH: Duration = Duration::from_secs(1);

/// Leave to send one numbered packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clearance {
    /// The most that it should hold, header included.
    pub(crate) max_bytes: usize,
    /// Too much is in flight: this one only asks whether the link is back.
    pub(crate) probe: bool,
}

impl<Cargo: Clone> Transit<Cargo> {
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

    pub(super) fn backed_off(&self, wait: Duration) -> Duration {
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
}
