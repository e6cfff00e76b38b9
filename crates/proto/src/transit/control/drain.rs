//! Drain: send slower than packets arrive, until the queue is empty. If slowing down does not
//! shorten it, find out why.

use std::ops::Range;

use super::delay::MAX_NOISE;
use super::signals::Signals;
use crate::transit::filters::blend;

/// The share of the delivery rate that is given up.
const CUT: Range<f64> = 0.02..0.33;
/// The queue counts as empty below this share of the limit.
const EMPTY: f64 = 0.3;
/// Growth resumes from this share of the rate that the link showed while it was full.
const RESUME: f64 = 0.95;
/// Delay that outlasts a fall to this share of the rate is noise, if it is small...
const NOISE_FALL: f64 = 0.7;
/// ...and else not of our making. Less proof is needed soon after the last such finding.
const FOREIGN_FALL: f64 = 0.6;
const FOREIGN_FALL_AGAIN: f64 = 0.8;
/// Each finding of noise raises the allowance by this much.
const NOISE_STEP: f64 = 0.004;

/// Why draining ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Finding {
    /// The queue is gone, but for `lasting` delay that a slower link takes to send a packet.
    Drained { link_rate: f64, lasting: f64 },
    /// The delay is jitter, of up to this size.
    Noise(f64),
    /// The delay is steady whatever we do: the path is this much longer.
    LongerRoute(f64),
    /// The delay moves whatever we do: another flow keeps the queue full.
    Rival,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Drain {
    began: f64,
    /// The delivery rate and the limit at that time.
    rate_before: f64,
    limit_before: f64,
    highest_queue: f64,
    /// The mean delivery rate while the queue was over the limit, and so the link busy.
    link_rate: Option<f64>,
    /// The delivery rate when the first slowed packet arrived.
    reference: Option<f64>,
    /// How much queue we would have removed since then, if it were all ours.
    relief: f64,
    /// The least and the most queue since the relief should have shown.
    band: (f64, f64),
}

impl Drain {
    pub(super) fn new(s: &Signals) -> Self {
        Self {
            began: s.now,
            rate_before: s.capacity,
            limit_before: s.limit(),
            highest_queue: s.queue,
            link_rate: None,
            reference: None,
            relief: 0.0,
            band: (s.queue, s.queue),
        }
    }

    pub(super) fn rate_before(&self) -> f64 {
        self.rate_before
    }

    /// The new rate. It aims past empty, or the base delay would creep up under our own queue.
    pub(super) fn rate(&self, rate: f64, s: &Signals) -> f64 {
        let cut = ((s.queue + s.limit()) / (2.0 * s.round())).clamp(CUT.start, CUT.end);
        let goal = s.delivery * (1.0 - cut);
        if s.limited { goal.max(rate * (-s.rounds()).exp()) } else { goal }
    }

    /// Weighs the evidence. `again`: delay was lately found not to be ours.
    pub(super) fn examine(&mut self, s: &Signals, again: bool) -> Option<Finding> {
        let lasting = self.slower_link_delay(s);
        if s.queue < EMPTY * (s.limit().min(2.0 * self.limit_before) + s.noise) + lasting {
            let link_rate = RESUME * self.link_rate.unwrap_or(0.0);
            return Some(Finding::Drained { link_rate, lasting: lasting.min(s.queue) });
        }
        self.gather(s);
        let fall = s.delivery / self.reference?;
        let unexplained = self.relief - 2.0 * self.highest_queue;
        let small =
            self.highest_queue < 2.0 * self.limit_before && s.noise + NOISE_STEP < MAX_NOISE;
        let proof = if again { FOREIGN_FALL_AGAIN } else { FOREIGN_FALL };
        if unexplained > 0.0 && fall < NOISE_FALL.max(proof) && small && !s.limited {
            return Some(Finding::Noise(s.noise + NOISE_STEP));
        }
        let steady = !again && s.same_delay(self.band.0, self.band.1);
        let finding = if steady { Finding::LongerRoute(self.band.0) } else { Finding::Rival };
        (unexplained > s.round() && fall < proof).then_some(finding)
    }

    fn gather(&mut self, s: &Signals) {
        self.highest_queue = self.highest_queue.max(s.queue);
        if s.queue > s.limit() && !s.limited {
            blend(self.link_rate.get_or_insert(s.delivery), s.delivery, s.rounds());
        }
        if s.newest_sent > self.began {
            let reference = *self.reference.get_or_insert(s.delivery);
            self.relief += (1.0 - s.delivery / reference).max(0.0) * s.elapsed;
        }
        let shows = self.relief > 0.3 * s.round();
        let (least, most) = if shows { self.band } else { (s.queue, s.queue) };
        self.band = (least.min(s.queue), most.max(s.queue));
    }

    /// The time that a packet takes on the link, if the link has plainly become slower.
    fn slower_link_delay(&self, s: &Signals) -> f64 {
        let slower = self.link_rate.filter(|&rate| rate < self.rate_before / 2.0);
        let delay = slower.map_or(0.0, |rate| s.packet / rate);
        if self.highest_queue > 4.0 * delay { delay } else { 0.0 }
    }
}
