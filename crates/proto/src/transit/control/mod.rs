//! The rate controller: send as fast as the link delivers, and keep its queue empty.
//!
//! Three signals come in: [`delay`], [`delivery`] and [`loss`]. One of four modes turns them
//! into a rate: [`grow`] until a small queue shows, [`drain`] it, [`compete`] only when it proves
//! to be another flow's, and [`follow`] a link whose speed jumps about. A cap on the bytes in
//! flight stops the sender when the link does.
//!
//! Times here are seconds, sizes are bytes on the wire, and rates are bytes a second.

mod compete;
mod delay;
mod delivery;
mod drain;
mod follow;
mod grow;
mod loss;
mod signals;

use std::time::Duration;

use compete::{Compete, Starvation};
use delay::Delay;
use delivery::{Delivery, Trust};
use drain::{Drain, Finding};
use follow::{Follow, Shocks};
use grow::Grow;
use loss::Loss;
use signals::Signals;

use super::Pacing;
use super::filters::blend;
use super::sent::{Fate, Packet};

const MIN_RATE: f64 = 2000.0;
const MAX_RATE: f64 = 1e11;
/// On a slow link packets shrink, to take no longer than this, but not below this size.
const MAX_PACKET_TIME: f64 = 0.02;
const MIN_PACKET: f64 = 400.0;
/// The first round trip may carry this many packets, as TCP's does.
const FIRST_PACKETS: f64 = 10.0;
/// The round trips that the first rate is worked out for.
const FIRST_RTT: (f64, f64) = (1e-4, 0.2);
/// Rates are means over this many rounds, or the second number on a link that jumps about.
const MEAN_ROUNDS: (f64, f64) = (2.0, 3.0);
/// Reordering beyond this is left to loss detection, or the controller would be too slow.
const MAX_SPREAD: f64 = 0.1;
/// For this long after delay proved not to be ours, we are quick to believe so again.
const FOREIGN_MEMORY: f64 = 10.0;
/// The cap allows this factor on the rate and on the round trip, and a few packets more.
const CAP_MARGIN: f64 = 1.25;
const CAP_PACKETS: f64 = 4.0;
/// It allows this much silence, which outlasts a burst of loss or a stalled process.
const SILENCE: f64 = 0.1;

/// One packet's trip. `arrived` is on the peer's clock.
#[derive(Debug)]
pub(super) struct Trip {
    pub(super) sent: f64,
    pub(super) arrived: f64,
    pub(super) rtt: f64,
    pub(super) bytes: f64,
    /// The bytes of this packet and all before it.
    pub(super) total_bytes: u64,
}

/// What is known at the end of an acknowledgement.
#[derive(Debug)]
pub(super) struct Feedback {
    pub(super) now: f64,
    pub(super) smoothed_rtt: f64,
    /// How long news of a packet may wait at either end.
    pub(super) ack_delay: f64,
    /// How much later a packet may be sent and still arrive first.
    pub(super) spread: f64,
}

/// How much may be sent after the newest packet that is known to have arrived.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cap {
    /// Never more than this.
    pub(super) bytes: f64,
    /// This much in any case.
    pub(super) free_bytes: f64,
    /// And between the two, only until the first of it has gone unanswered for this long.
    pub(super) silence: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Mode {
    Grow(Grow),
    Drain(Drain),
    Compete(Compete),
    Follow(Follow),
}

#[derive(Debug)]
pub(super) struct Controller {
    delay: Delay,
    delivery: Delivery,
    loss: Loss,
    starvation: Starvation,
    shocks: Shocks,
    signals: Signals,
    mode: Mode,
    rate: f64,
    cap: Cap,
    full_packet: f64,
    /// The highest delivery rate so far.
    best_rate: f64,
    /// No queue has shown yet.
    startup: bool,
    gentle: bool,
    /// The user has fixed the gap, so the rate only sizes the cap.
    fixed_rate: Option<f64>,
    /// When delay last proved not to be ours, and the rate that we had before it.
    foreign: Option<(f64, f64)>,
}

impl Controller {
    pub(super) fn new(pacing: Pacing, full_packet: usize, handshake_rtt: Duration) -> Self {
        let packet = full_packet as f64;
        let rtt = handshake_rtt.as_secs_f64().max(FIRST_RTT.0);
        let rate = FIRST_PACKETS * packet / rtt.min(FIRST_RTT.1);
        let fixed_target = pacing.delay_target.map(|target| target.as_secs_f64().max(1e-4));
        Self {
            delay: Delay::new(rtt),
            delivery: Delivery::default(),
            loss: Loss::default(),
            starvation: Starvation::default(),
            shocks: Shocks::default(),
            signals: Signals { packet, capacity: rate, rtt, fixed_target, ..Signals::default() },
            mode: Mode::Grow(Grow::default()),
            rate,
            cap: Cap {
                bytes: FIRST_PACKETS * packet,
                free_bytes: f64::MAX,
                silence: Duration::ZERO,
            },
            full_packet: packet,
            best_rate: 0.0,
            startup: true,
            gentle: false,
            fixed_rate: pacing.fixed_gap.map(|gap| (packet / gap.as_secs_f64()).min(MAX_RATE)),
            foreign: None,
        }
    }

    pub(super) fn set_gentle(&mut self, gentle: bool) {
        self.gentle = gentle;
    }

    pub(super) fn count_delivered(&mut self, bytes: u64) {
        self.delivery.count_delivered(bytes);
    }

    pub(super) fn observe_trip(&mut self, trip: &Trip) {
        let span = self.signals.span();
        self.delay.observe(trip, span, self.signals.capacity);
        self.delivery.observe(trip, 2.0 * span);
    }

    /// Takes in each packet's fate, in the order of sending.
    pub(super) fn observe_fate(&mut self, now: f64, sent: f64, packet: &Packet, fate: Fate) {
        let (lost, s) = (fate == Fate::Lost, Signals { now, ..self.signals });
        self.delivery.observe_bound(packet);
        if let Mode::Compete(compete) = &mut self.mode {
            if lost {
                compete.observe_loss(now, sent, s.packet);
            }
        } else if let Some(rate) =
            self.loss.observe((sent, packet.bytes.into(), lost), self.rate, &s)
        {
            self.rate = rate.max(MIN_RATE);
        }
    }

    /// Some of the recent losses were only late packets.
    pub(super) fn doubt_losses(&mut self) {
        self.rate = self.loss.doubt().unwrap_or(self.rate);
    }

    /// Sets the rate and the cap, after an acknowledgement's trips and fates.
    pub(super) fn update(&mut self, feedback: &Feedback) {
        let Some(s) = self.read_signals(feedback) else { return };
        self.signals = s;
        self.best_rate = self.best_rate.max(s.smooth);
        self.delay.review_noise(&s);
        if let Some(mode) = self.next_mode(&s) {
            self.mode = mode;
            if let Mode::Compete(_) = mode {
                (self.loss, self.shocks) = Default::default();
            }
        }
        self.rate = self.next_rate(&s).clamp(MIN_RATE, MAX_RATE);
        self.cap = self.next_cap(&s, feedback.ack_delay);
    }

    fn read_signals(&self, feedback: &Feedback) -> Option<Signals> {
        let trust = match self.mode {
            Mode::Grow(_) | Mode::Follow(_) => Trust::WARY,
            _ if self.loss.has_ceiling() => Trust::OVERFLOWING,
            _ => Trust::DRAINING,
        };
        let mut s = Signals {
            now: feedback.now,
            elapsed: (feedback.now - self.signals.now).clamp(0.0, self.signals.round()),
            newest_sent: self.delivery.newest_sent(),
            delivery: self.delivery.rate(trust)?,
            limited: self.delivery.is_limited(),
            idle: self.delivery.is_idle(),
            base: self.delay.base(),
            queue: self.delay.queue(),
            noise: self.delay.noise(self.signals.gap(), self.signals.span()),
            jitter: self.delay.jitter(),
            spread: feedback.spread.min(MAX_SPREAD),
            rtt: self.delay.rtt(),
            smoothed_rtt: feedback.smoothed_rtt.max(FIRST_RTT.0),
            ..self.signals
        };
        let following = matches!(self.mode, Mode::Follow(_));
        let weight = s.rounds() / if following { MEAN_ROUNDS.1 } else { MEAN_ROUNDS.0 };
        blend(&mut s.smooth, s.delivery, weight);
        let tests_the_link = !s.limited && !self.loss.is_on_trial();
        if tests_the_link || s.queue > s.limit() || s.delivery > s.capacity {
            blend(&mut s.capacity, s.delivery.max(MIN_RATE), weight);
        }
        s.packet = (s.capacity * MAX_PACKET_TIME).max(MIN_PACKET).min(self.full_packet);
        Some(s)
    }

    fn next_mode(&mut self, s: &Signals) -> Option<Mode> {
        self.foreign = self.foreign.filter(|&(at, _)| s.now - at < FOREIGN_MEMORY);
        if !matches!(self.mode, Mode::Compete(_)) {
            self.shocks.observe(s, self.startup);
        }
        let may_follow = !self.loss.has_ceiling() && !self.shocks.have_ceased();
        match (&mut self.mode, self.starvation.examine(s)) {
            (Mode::Compete(compete), _) => {
                let alone = compete.examine(s)?;
                self.delay.rebase(alone.base);
                self.starvation.reset();
                (self.rate, self.foreign) = (alone.rate, Some((s.now, 2.0 * alone.rate)));
                Some(Mode::Grow(Grow::default()))
            }
            (_, Some(best_rate)) => Some(Mode::Compete(Compete::new(s, best_rate))),
            (Mode::Follow(_), None) => (!may_follow).then(|| {
                self.rate = self.rate.min(s.capacity);
                Mode::Grow(Grow::default())
            }),
            _ if may_follow && self.shocks.are_frequent() => Some(Mode::Follow(Follow::default())),
            (Mode::Grow(_), None) => (s.queue > s.limit()).then(|| {
                self.startup = false;
                Mode::Drain(Drain::new(s))
            }),
            (Mode::Drain(drain), None) => {
                let finding = drain.examine(s, self.foreign.is_some())?;
                let rate_before = drain.rate_before();
                Some(self.after_drain(finding, rate_before, s))
            }
        }
    }

    fn after_drain(&mut self, finding: Finding, rate_before: f64, s: &Signals) -> Mode {
        match finding {
            Finding::Drained { link_rate, lasting } => {
                self.delay.rebase(s.base + lasting);
                if !self.loss.is_on_trial() {
                    self.rate = self.rate.max(link_rate);
                }
            }
            Finding::Noise(noise) => {
                self.delay.learn_noise(noise);
                self.rate = rate_before;
            }
            Finding::LongerRoute(extra) => {
                self.delay.rebase(s.base + extra);
                (self.rate, self.foreign) = (rate_before, Some((s.now, rate_before)));
            }
            Finding::Rival => {
                let rate = self.foreign.map_or(rate_before, |(_, rate)| rate);
                return Mode::Compete(Compete::new(s, rate));
            }
        }
        Mode::Grow(Grow::default())
    }

    fn next_rate(&mut self, s: &Signals) -> f64 {
        match &mut self.mode {
            Mode::Grow(grow) => match self.loss.climb(self.rate, s) {
                Some(rate) => {
                    // A trial may yet find the loss random, and then the start goes on.
                    self.startup &= self.loss.is_on_trial();
                    *grow = Grow::after_ceiling();
                    rate
                }
                None => grow.rate(self.rate, s, self.startup, self.gentle),
            },
            Mode::Drain(drain) if self.loss.is_on_trial() => {
                drain.rate(self.rate, s).min(self.rate)
            }
            Mode::Drain(drain) => drain.rate(self.rate, s),
            Mode::Compete(compete) => compete.rate(self.rate, s),
            Mode::Follow(follow) => follow.rate(s, self.gentle),
        }
    }

    /// What may be in flight: sized from what the link delivers, never from an unused rate.
    fn next_cap(&self, s: &Signals, ack_delay: f64) -> Cap {
        let margin = if self.startup { 2.0 } else { CAP_MARGIN };
        let (rate, rtt) = match (self.fixed_rate, &self.mode) {
            (Some(fixed), _) => (fixed.min(2.0 * s.delivery.max(s.capacity)), s.smoothed_rtt),
            (_, Mode::Grow(_) | Mode::Follow(_)) => {
                (self.rate.min(margin * s.delivery.max(s.capacity)), s.rtt)
            }
            (_, Mode::Drain(_)) => (s.delivery.max(self.rate.min(s.capacity)), s.rtt),

            (_, Mode::Compete(_)) => (self.rate, s.smoothed_rtt),
        };
        let wait = CAP_MARGIN * rtt + ack_delay + SILENCE + s.spread;
        let free_bytes = CAP_PACKETS * s.packet;
        let silence = Duration::from_secs_f64(wait);
        let bytes = match self.mode {
            Mode::Follow(follow) if self.fixed_rate.is_none() => follow.window(s),
            _ => rate * wait + free_bytes,
        };
        Cap { bytes, free_bytes, silence }
    }

    pub(super) fn rate(&self) -> f64 {
        self.rate
    }

    /// How large a packet should be on the wire.
    pub(super) fn packet_bytes(&self) -> usize {
        self.signals.packet as usize
    }

    pub(super) fn cap(&self) -> Cap {
        self.cap
    }

    /// The time between full packets at the pacing rate.
    pub(super) fn gap(&self) -> Duration {
        Duration::from_secs_f64(self.signals.packet / self.rate)
    }

    /// Whether the link drops packets above some rate, with no queue to warn of it.
    pub(super) fn is_policed(&self) -> bool {
        self.loss.has_ceiling()
    }

    pub(super) fn capacity(&self) -> f64 {
        self.signals.capacity
    }

    pub(super) fn estimated_rate(&self) -> f64 {
        self.signals.capacity.min(self.best_rate)
    }

    pub(super) fn queuing_delay(&self) -> Duration {
        Duration::from_secs_f64(self.delay.queue())
    }

    pub(super) fn jitter(&self) -> Duration {
        Duration::from_secs_f64(self.delay.mean_step())
    }
}
