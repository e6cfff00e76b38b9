//! Keeps the gap between packets.

use std::time::Duration;

use super::{BURST_PACKETS, Pacing};
use crate::Time;

/// Unused time can be spent later: one packet's worth, or this much if that is more.
const MIN_CREDIT: Duration = Duration::from_millis(1);
/// A caller that always comes late gets that time as credit, up to a frame at 30 Hz.
const MAX_CREDIT: Duration = Duration::from_millis(34);
/// Gaps shorter than this are not worth a timer each, so packets leave in bursts this far apart.
const BURST_INTERVAL: Duration = Duration::from_micros(250);
/// The longest gap that a rate can ask for, in seconds, so that one near zero cannot overflow.
const MAX_GAP: f64 = 3600.0;

/// Says when the next packet may leave, given the rate.
#[derive(Debug)]
pub(super) struct Pacer {
    options: Pacing,
    full_packet: usize,
    next: Time,
    /// The time that a full packet takes at the rate of the last one.
    full_gap: Duration,
    /// A packet waits for `next`.
    waiting: bool,
    /// There has been nothing to send since the last packet.
    dry: bool,
    /// How late the caller usually comes for a packet that waits.
    lateness: Duration,
    /// The sender's bursts are this far apart, so each may spend that much unused time.
    pub(super) cadence: Duration,
}

impl Pacer {
    pub(super) fn new(now: Time, options: Pacing, full_packet: usize) -> Self {
        let (full_gap, lateness, cadence) = Default::default();
        Self {
            options,
            full_packet,
            next: now,
            full_gap,
            waiting: false,
            dry: true,
            lateness,
            cadence,
        }
    }

    /// Whether a packet may leave now.
    pub(super) fn allows(&mut self, now: Time) -> bool {
        self.waiting |= now < self.next;
        now >= self.next
    }

    /// When to come back.
    pub(super) fn wake_at(&self) -> Time {
        match self.options.fixed_gap {
            Some(_) => self.next,
            None => self.next + BURST_INTERVAL.saturating_sub(self.full_gap),
        }
    }

    pub(super) fn ran_dry(&mut self) {
        (self.dry, self.waiting) = (true, false);
    }

    /// Something else holds the next packet back, so the wait for it earns no credit.
    pub(super) fn held_back(&mut self) {
        self.waiting = false;
    }

    /// Ends the current gap, unless the user has asked for it.
    pub(super) fn skip_gap(&mut self, now: Time) {
        if self.options.fixed_gap.is_none() && self.options.max_rate.is_none() {
            self.next = self.next.min(now);
        }
    }

    /// The highest rate that the user's options allow.
    pub(super) fn most_rate(&self) -> f64 {
        let by_gap = self.options.fixed_gap.map(|gap| self.full_packet as f64 / gap.as_secs_f64());
        self.options.max_rate.map_or(f64::MAX, |cap| cap as f64).min(by_gap.unwrap_or(f64::MAX))
    }

    pub(super) fn lateness(&self) -> Duration {
        self.lateness
    }

    /// Accounts for a packet. Returns whether the sender left part of the rate unused before it.
    pub(super) fn spend(&mut self, now: Time, bytes: usize, rate: f64) -> bool {
        let capped = self.options.max_rate.filter(|&cap| (cap as f64) < rate);
        let rate = capped.map_or(rate, |cap| cap as f64);
        let time_for = |bytes: usize| Duration::from_secs_f64((bytes as f64 / rate).min(MAX_GAP));
        let (gap, late) = (time_for(bytes), now - self.next);
        self.full_gap = time_for(self.full_packet);
        let limited = std::mem::take(&mut self.dry) && late > gap / 2;

        let burst = self.cadence.min(self.full_gap * BURST_PACKETS);
        let credit = self.full_gap.max(MIN_CREDIT).max(self.lateness).max(burst);
        if std::mem::take(&mut self.waiting) {
            self.lateness = (self.lateness * 7 + late.min(MAX_CREDIT)) / 8;
        }
        self.next = match self.options.fixed_gap {
            Some(fixed) => now + self.least_gap(bytes).max(fixed),
            None => self.next.max(now - credit) + gap,
        };
        limited || capped.is_some() || self.options.fixed_gap.is_some()
    }

    /// The gap that the rate cap alone asks for.
    fn least_gap(&self, bytes: usize) -> Duration {
        let seconds = self.options.max_rate.map_or(0.0, |cap| bytes as f64 / cap as f64);
        Duration::from_secs_f64(seconds.min(MAX_GAP))
    }
}
