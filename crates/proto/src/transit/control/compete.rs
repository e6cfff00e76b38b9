//! Compete: another flow fills the queue until it loses packets. Yielding to its delay would
//! starve us and shorten nothing, so act as it does, and test now and then whether it has gone.

use super::signals::Signals;
use crate::transit::filters::Peak;

/// A loss leaves this share of the window. Cubic keeps less, but it has larger packets, and
/// never pauses for a test.
const DECREASE: f64 = 0.8;
/// The window grows by this many packets a round trip, much as Reno's does.
const RENO_INCREASE: f64 = 0.7;
/// Until the first loss it grows by this share a round trip, to win back what we yielded,
/// as long as that keeps the delivery rate this far above its mean.
const CATCH_UP: f64 = 0.15;
const GAINING: f64 = 1.03;
/// On long paths Cubic grows by the clock: by this share of our packet rate, up to so many
/// packets a second.
const CUBIC_SHARE: f64 = 0.04;
const CUBIC_INCREASE: f64 = 7.0;
/// Windows of more packets than this grow faster, as Cubic's do.
const LARGE_WINDOW: f64 = 60.0;
/// The first test comes after this many seconds or round trips, whichever is longer.
const FIRST_TEST: (f64, f64) = (1.0, 4.0);
/// And so do later ones.
const NEXT_TEST: (f64, f64) = (4.0, 20.0);
/// A test sends at this share of the rate.
const TEST_RATE: f64 = 0.25;

/// The rival has gone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Alone {
    pub(super) base: f64,
    pub(super) rate: f64,
}

/// A pause in which a queue of our own making would empty.
#[derive(Clone, Copy, Debug)]
struct Test {
    /// It is over when a packet sent after this has arrived.
    until: f64,
    base_before: f64,
    rate_before: f64,
    /// The least delay seen in it.
    floor: f64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Compete {
    /// Bytes a round trip.
    window: f64,
    last_cut: f64,
    /// The buffer has overflowed, as it does with a real rival.
    has_lost: bool,
    /// The last test found the queue empty.
    passed: bool,
    /// When the last test ended.
    resumed: f64,
    next_test: f64,
    test: Option<Test>,
    last_floor: f64,
    recent_queue: f64,
}

impl Compete {
    /// Starts with half of `rate`, which we had to ourselves.
    pub(super) fn new(s: &Signals, rate: f64) -> Self {
        Self {
            window: (rate * s.smoothed_rtt / 2.0).max(2.0 * s.packet),
            last_cut: s.now,
            has_lost: false,
            passed: false,
            resumed: s.now,
            next_test: s.now + FIRST_TEST.0.max(FIRST_TEST.1 * s.smoothed_rtt),
            test: None,
            last_floor: s.base + s.queue,
            recent_queue: s.queue,
        }
    }

    /// Cuts the window, once for all the losses of a round trip.
    pub(super) fn observe_loss(&mut self, now: f64, sent: f64, packet: f64) {
        if sent > self.last_cut {
            self.has_lost = true;
            (self.last_cut, self.window) = (now, (DECREASE * self.window).max(packet));
        }
    }

    pub(super) fn rate(&mut self, rate: f64, s: &Signals) -> f64 {
        match (self.test, s.limited) {
            (Some(_), true) => rate,
            (Some(test), false) => TEST_RATE * test.rate_before,
            (None, true) => 2.0 * self.window / s.smoothed_rtt,
            (None, false) if s.newest_sent <= self.last_cut => self.window / s.smoothed_rtt,
            (None, false) => {
                let gaining = !self.has_lost && s.delivery > GAINING * s.capacity;
                let catching_up =
                    if gaining { CATCH_UP * self.window / s.smoothed_rtt } else { 0.0 };
                self.window += (self.packets_a_second(s) * s.packet).max(catching_up) * s.elapsed;
                self.window / s.smoothed_rtt
            }
        }
    }

    fn packets_a_second(&self, s: &Signals) -> f64 {
        let reno = RENO_INCREASE / s.smoothed_rtt;
        let cubic = (CUBIC_SHARE / s.gap()).min(CUBIC_INCREASE);
        reno.max(cubic) * (self.window / (LARGE_WINDOW * s.packet)).sqrt().max(1.0)
    }

    /// Starts and ends tests.
    pub(super) fn examine(&mut self, s: &Signals) -> Option<Alone> {
        let Some(test) = &mut self.test else {
            self.consider_test(s);
            return None;
        };
        test.floor = test.floor.min(s.base + s.queue);
        if s.newest_sent <= test.until {
            return None;
        }
        // A rival's queue is never the same twice. An empty one is.
        let Test { floor, base_before, rate_before, .. } = *test;
        let passes = s.same_delay(floor, base_before) || s.same_delay(floor, self.last_floor);
        // But its troughs can be, so after a loss it takes two tests in a row.
        if passes && (self.passed || !self.has_lost) {
            return Some(Alone { base: floor, rate: rate_before });
        }
        self.passed = passes;
        let nearly_empty = passes || floor < base_before + s.limit();
        let wait = NEXT_TEST.0.max(NEXT_TEST.1 * s.smoothed_rtt);
        self.next_test = s.now + if nearly_empty { wait / 4.0 } else { wait };
        (self.test, self.resumed) = (None, s.now);
        (self.last_floor, self.recent_queue) = (floor, s.queue);
        None
    }

    /// Flows like ours would take each other for rivals for ever, unless they test together. So
    /// a queue that halves, as it does when one of them tests, starts a test too.
    fn consider_test(&mut self, s: &Signals) {
        let faded = self.recent_queue * (1.0 - s.elapsed / (4.0 * s.smoothed_rtt));
        self.recent_queue = s.queue.max(faded);
        let settled = s.newest_sent > self.resumed + 2.0 * s.smoothed_rtt;
        if s.now > self.next_test || (settled && s.queue < self.recent_queue / 2.0) {
            let until = s.now + 1.5 * s.queue + s.span();
            let (base_before, rate_before) = (s.base, s.capacity);
            self.test = Some(Test { until, base_before, rate_before, floor: f64::MAX });
        }
    }
}

/// Notices a rival that was there first, so that its queue passes for the base delay and no
/// drain is ever long enough to prove it.
#[derive(Debug, Default)]
pub(super) struct Starvation {
    /// How long there has been a queue, not counting silence.
    queued_for: f64,
    best_rate: Peak,
}

impl Starvation {
    /// A queue of more than this beyond the noise...
    const QUEUE: f64 = 0.005;
    /// ...for this many seconds and rounds...
    const LASTING: (f64, f64) = (3.0, 15.0);
    /// ...while we get less than this share of our best rate.
    const SHARE: f64 = 0.4;

    /// The rate that we have lost, if we are starved.
    pub(super) fn examine(&mut self, s: &Signals) -> Option<f64> {
        let queued = s.queue > Self::QUEUE + s.noise;
        self.queued_for = if queued { self.queued_for + s.elapsed } else { 0.0 };
        self.best_rate.fade(s.elapsed);
        self.best_rate.raise(s.smooth);
        let lasting = self.queued_for > Self::LASTING.0.max(Self::LASTING.1 * s.round());
        let best = self.best_rate.get();
        (lasting && s.smooth < Self::SHARE * best && !s.limited).then_some(best)
    }

    pub(super) fn reset(&mut self) {
        self.queued_for = 0.0;
    }
}
