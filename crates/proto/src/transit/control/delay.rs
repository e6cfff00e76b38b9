//! The delay signals: how much of a packet's trip is queue, and how much is noise.

use super::Trip;
use super::signals::Signals;
use crate::transit::filters::{Peak, RecentMin, blend};

/// The base delay creeps up by this much a second, which is more than clocks drift.
const BASE_CREEP: f64 = 2e-4;
/// Packets that differ by fewer bytes than this count as the same size.
const SIZE_STEP: f64 = 64.0;
/// The path's round trip is the least of this many seconds.
const RTT_WINDOW: f64 = 1.0;
/// Jitter is a mean over this many packets.
const JITTER_MEMORY: f64 = 16.0;
/// Jitter below this is ignored: the target allows for it.
const HARMLESS_JITTER: f64 = 0.001;
/// Jitter that keeps packets in order looks like a queue of up to this many times its size.
const NOISE_PER_JITTER: f64 = 8.0;
/// One packet counts for no more jitter than this.
const MAX_JITTER: f64 = 0.1;
/// Delays spread over about this many times the jitter...
const WIDTH_PER_JITTER: f64 = 4.0;
/// ...and the least of n of them is rarely higher up than this many nths of that.
const UNLUCKY: f64 = 4.0;
/// Learned noise that is in doubt fades this many times faster.
const QUICK_FADE: f64 = 20.0;
/// With many packets in a span, more delay than this is never put down to noise.
pub(super) const MAX_NOISE: f64 = 0.02;

/// Splits one-way delays, which include the unknown offset between the clocks, into parts.
#[derive(Debug)]
pub(super) struct Delay {
    /// The delay with empty queues.
    base: f64,
    /// The size of the packet that showed it.
    base_bytes: f64,
    /// The least delay that each byte more has added.
    seconds_a_byte: f64,
    /// The least delay of the last span. Jitter only ever adds, so the least has the least of it.
    standing: f64,
    recent: RecentMin,
    /// However far apart packets are, one or two late ones are no queue.
    last_few: [f64; 3],
    /// The mean time between samples.
    interval: f64,
    rtt: f64,
    recent_rtt: RecentMin,
    previous: Option<Previous>,
    mean_step: f64,
    mean_zigzag: f64,
    zigzag: Peak,
    learned_noise: Peak,
}

#[derive(Clone, Copy, Debug)]
struct Previous {
    arrived: f64,
    delay: f64,
    step: f64,
}

impl Delay {
    pub(super) fn new(rtt: f64) -> Self {
        Self {
            base: f64::MAX,
            base_bytes: 0.0,
            seconds_a_byte: f64::MAX,
            standing: f64::MAX,
            recent: RecentMin::default(),
            last_few: [f64::MAX; 3],
            interval: 0.0,
            rtt,
            recent_rtt: RecentMin::default(),
            previous: None,
            mean_step: 0.0,
            mean_zigzag: 0.0,
            zigzag: Peak::default(),
            learned_noise: Peak::default(),
        }
    }

    pub(super) fn observe(&mut self, trip: &Trip, span: f64, capacity: f64) {
        let delay = trip.arrived - trip.sent;
        let mut step = 0.0;
        if let Some(previous) = self.previous {
            let elapsed = (trip.arrived - previous.arrived).max(0.0);
            self.base += BASE_CREEP * elapsed;
            blend(&mut self.interval, elapsed.min(span), 1.0 / JITTER_MEMORY);
            self.zigzag.fade(elapsed);
            self.learned_noise.fade(elapsed);
            step = delay - previous.delay;
            self.observe_step(step, previous.step);
        }
        self.previous = Some(Previous { arrived: trip.arrived, delay, step });
        let delay = self.without_sending_time(delay, trip.bytes, capacity);
        self.last_few.rotate_left(1);
        self.last_few[0] = delay;
        let least = self.recent.update(trip.arrived, delay, span);
        self.standing = self.last_few.into_iter().fold(least, f64::min);
        let unqueued_rtt = (trip.rtt - (delay - self.base)).max(0.0);
        self.rtt = self.recent_rtt.update(trip.arrived, unqueued_rtt, RTT_WINDOW);
    }

    /// Updates the base. A packet larger than the base's takes longer to send, which is no queue.
    fn without_sending_time(&mut self, delay: f64, bytes: f64, capacity: f64) -> f64 {
        let larger_by = bytes - self.base_bytes;
        if delay <= self.base {
            if larger_by < -SIZE_STEP {
                self.seconds_a_byte = f64::MAX;
            }
            (self.base, self.base_bytes) = (delay, bytes);
            return delay;
        }
        if larger_by < SIZE_STEP {
            return delay;
        }
        self.seconds_a_byte = self.seconds_a_byte.min((delay - self.base) / larger_by);
        delay - larger_by * self.seconds_a_byte.min(1.0 / capacity)
    }

    /// A queue moves the delay steadily one way. Only jitter makes it turn from packet to packet.
    fn observe_step(&mut self, step: f64, previous_step: f64) {
        let turned = step * previous_step < 0.0;
        let zigzag = if turned { step.abs().min(previous_step.abs()).min(MAX_JITTER) } else { 0.0 };
        blend(&mut self.mean_zigzag, zigzag, 1.0 / JITTER_MEMORY);
        blend(&mut self.mean_step, step.abs(), 1.0 / JITTER_MEMORY);
        self.zigzag.raise(self.mean_zigzag);
    }

    pub(super) fn queue(&self) -> f64 {
        (self.standing - self.base).max(0.0)
    }

    pub(super) fn base(&self) -> f64 {
        self.base
    }

    /// Declares that `base` is the delay with empty queues.
    pub(super) fn rebase(&mut self, base: f64) {
        self.base = base;
    }

    /// The round trip without our direction's queue.
    pub(super) fn rtt(&self) -> f64 {
        self.rtt
    }

    /// The jitter that no queue explains.
    pub(super) fn jitter(&self) -> f64 {
        self.zigzag.get()
    }

    /// Jitter as RTP defines it.
    pub(super) fn mean_step(&self) -> f64 {
        self.mean_step
    }

    /// How much apparent queue may be no queue at all, with packets `gap` apart.
    pub(super) fn noise(&self, gap: f64, span: f64) -> f64 {
        let measured = NOISE_PER_JITTER * (self.jitter() - HARMLESS_JITTER) - gap / 2.0;
        let by_chance =
            WIDTH_PER_JITTER * self.jitter() * (UNLUCKY * self.interval / span).min(1.0);
        measured.max(self.learned_noise.get()).min(MAX_NOISE.max(by_chance))
    }

    /// Forgets learned noise quickly while the queue is plainly empty. It may have been another
    /// flow starting up, and would give us more than our share.
    pub(super) fn review_noise(&mut self, s: &Signals) {
        if s.queue < s.target() / 2.0 {
            self.learned_noise.fade(QUICK_FADE * s.elapsed);
        }
    }

    /// Declares that this much apparent queue was noise.
    pub(super) fn learn_noise(&mut self, noise: f64) {
        self.learned_noise.raise(noise);
    }
}
