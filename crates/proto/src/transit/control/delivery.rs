//! The delivery rate: how fast our packets come out at the far end.

use std::collections::VecDeque;

use super::Trip;
use crate::transit::sent::{Bound, Packet};

/// The rate is measured over at least this many packets, and is unknown with fewer than a few.
const MIN_MARKS: usize = 8;
const FIRST_MARKS: usize = 3;
/// At high rates only this many packets of a window are kept.
const MARKS_PER_WINDOW: f64 = 64.0;
/// No interval counts as shorter than this.
const MIN_INTERVAL: f64 = 1e-4;

/// How far a measurement is believed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trust {
    /// Packets that were held up and then released together arrive faster than the link is. So
    /// the rate is at most this many times the rate of sending.
    compression: f64,
    /// Lost packets count as delivered, since random loss says nothing of the link's speed. But a
    /// policer drops without limit, so the rate is at most this many times what did arrive.
    loss: f64,
}

impl Trust {
    /// For growing, where too high a rate fills the queue.
    pub(super) const WARY: Self = Self { compression: 1.25, loss: 1.5 };
    /// For slowing down, where too low a rate feeds on itself.
    pub(super) const DRAINING: Self = Self { compression: 4.0, loss: 4.0 };
    /// The same, when the loss is likely to be our own doing.
    pub(super) const OVERFLOWING: Self = Self { loss: 1.2, ..Self::DRAINING };
}

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    sent: f64,
    arrived: f64,
    sent_bytes: u64,
    delivered_bytes: u64,
}

/// Measures the rate between two packets: the newest to arrive, and one a window before it.
#[derive(Debug, Default)]
pub(super) struct Delivery {
    marks: VecDeque<Mark>,
    newest: Mark,
    delivered_bytes: u64,
    /// The places, in bytes sent, of the last packets that the sender or silence held back.
    idle_at: u64,
    silence_at: u64,
}

impl Delivery {
    pub(super) fn count_delivered(&mut self, bytes: u64) {
        self.delivered_bytes += bytes;
    }

    pub(super) fn observe_bound(&mut self, packet: &Packet) {
        match packet.bound {
            Bound::Pacer => {}
            Bound::Sender => self.idle_at = packet.total_bytes,
            Bound::Silence => self.silence_at = packet.total_bytes,
        }
    }

    pub(super) fn observe(&mut self, trip: &Trip, window: f64) {
        if trip.total_bytes <= self.newest.sent_bytes {
            return;
        }
        self.newest = Mark {
            sent: trip.sent,
            arrived: trip.arrived,
            sent_bytes: trip.total_bytes,
            delivered_bytes: self.delivered_bytes,
        };
        let distinct = |last: &Mark| trip.arrived - last.arrived > window / MARKS_PER_WINDOW;
        if self.marks.len() < MIN_MARKS || self.marks.back().is_none_or(distinct) {
            self.marks.push_back(self.newest);
        }
        while self.marks.len() > MIN_MARKS && self.marks[1].arrived <= trip.arrived - window {
            self.marks.pop_front();
        }
    }

    /// Bytes a second, once enough packets have arrived.
    pub(super) fn rate(&self, trust: Trust) -> Option<f64> {
        let (first, last) = (self.marks.front()?, &self.newest);
        let sent = (last.sent_bytes - first.sent_bytes) as f64;
        let delivered = (last.delivered_bytes - first.delivered_bytes) as f64;
        let interval =
            (last.arrived - first.arrived).max((last.sent - first.sent) / trust.compression);
        let known = self.marks.len() >= FIRST_MARKS && delivered > 0.0;
        known.then(|| sent.min(trust.loss * delivered) / interval.max(MIN_INTERVAL))
    }

    /// Whether something other than the link's speed may have set this rate.
    pub(super) fn is_limited(&self) -> bool {
        self.covers(self.idle_at.max(self.silence_at))
    }

    /// Whether that was a lack of data.
    pub(super) fn is_idle(&self) -> bool {
        self.covers(self.idle_at)
    }

    fn covers(&self, place: u64) -> bool {
        self.marks.front().is_some_and(|first| place > first.sent_bytes)
    }

    /// When the newest packet that has arrived was sent.
    pub(super) fn newest_sent(&self) -> f64 {
        self.newest.sent
    }
}
