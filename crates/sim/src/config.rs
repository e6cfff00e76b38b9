//! What one direction of a link does to packets.

use std::fmt;
use std::time::Duration;

use freshwire_proto::Time;

use crate::policer::Allowance;
use crate::{Preset, Trace, UnknownPreset};

const DEFAULT_BUFFER: Duration = Duration::from_millis(100);

/// The settings of one direction of a link. The default is a perfect link.
///
/// A packet meets, in this order: the policer, the buffer, the bottleneck, black-outs, loss,
/// duplication and delay. So a lost packet has used its share of the rate, as on a radio.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct LinkConfig {
    pub(crate) capacity: Capacity,
    pub(crate) buffer: Duration,
    pub(crate) policer: Option<Allowance>,
    pub(crate) background: Option<Background>,
    pub(crate) overhead_bytes: usize,
    pub(crate) blackouts: Vec<Blackout>,
    pub(crate) loss: f64,
    pub(crate) burst: Duration,
    pub(crate) duplicate: f64,
    pub(crate) delay: Duration,
    pub(crate) jitter: Duration,
    pub(crate) reorder: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Capacity {
    Unlimited,
    BitsPerSecond(u64),
    Trace(Trace),
}

/// Other people's packets, evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Background {
    pub(crate) packet_bytes: usize,
    /// Above zero.
    pub(crate) interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Blackout {
    from: Duration,
    length: Duration,
    /// Zero if it happens once.
    period: Duration,
}

impl Blackout {
    pub(crate) fn covers(&self, time: Time) -> bool {
        (time - Time::ZERO).checked_sub(self.from).is_some_and(|elapsed| {
            let elapsed = elapsed.as_nanos();
            elapsed.checked_rem(self.period.as_nanos()).unwrap_or(elapsed) < self.length.as_nanos()
        })
    }
}

impl Default for LinkConfig {
    fn default() -> Self {
        Self {
            capacity: Capacity::Unlimited,
            buffer: DEFAULT_BUFFER,
            policer: None,
            background: None,
            overhead_bytes: 0,
            blackouts: Vec::new(),
            loss: 0.0,
            burst: Duration::ZERO,
            duplicate: 0.0,
            delay: Duration::ZERO,
            jitter: Duration::ZERO,
            reorder: false,
        }
    }
}

impl LinkConfig {
    /// The upward direction of the [`Preset`] with this name.
    pub fn preset(name: &str) -> Result<Self, UnknownPreset> {
        name.parse::<Preset>().map(|preset| preset.up())
    }

    /// The bottleneck's rate, in place of any trace. Zero, the default, is no limit.
    pub fn rate(self, bits_per_second: u64) -> Self {
        let capacity = match bits_per_second {
            0 => Capacity::Unlimited,
            rate => Capacity::BitsPerSecond(rate),
        };
        Self { capacity, ..self }
    }

    /// A recorded bottleneck, in place of any rate. It starts at [`Time::ZERO`], and loops.
    pub fn trace(self, trace: Trace) -> Self {
        Self { capacity: Capacity::Trace(trace), ..self }
    }

    /// The longest wait for the bottleneck; a packet that would wait longer is dropped. Before a
    /// trace, the buffer holds what the trace's mean rate sends in this time. Default: 100 ms.
    pub fn buffer(self, buffer: Duration) -> Self {
        Self { buffer, ..self }
    }

    /// A token bucket that drops, and never delays, what exceeds a rate by more than `burst_bytes`.
    /// A rate of 0 takes it away.
    pub fn policer(self, bits_per_second: u64, burst_bytes: usize) -> Self {
        let policer = (bits_per_second > 0).then_some(Allowance { bits_per_second, burst_bytes });
        Self { policer, ..self }
    }

    /// Other traffic in the same buffer and bottleneck: `flows` senders that take even turns, each
    /// with one packet a `period`. It never backs off. A G.711 voice call is 200 bytes every 20 ms.
    pub fn background(self, flows: u32, packet_bytes: usize, period: Duration) -> Self {
        let interval = period.checked_div(flows).filter(|interval| !interval.is_zero());
        Self { background: interval.map(|interval| Background { packet_bytes, interval }), ..self }
    }

    /// Header bytes that count with each packet, beyond the size given to `send`. Default: none.
    pub fn overhead(self, bytes: usize) -> Self {
        Self { overhead_bytes: bytes, ..self }
    }

    /// Adds a black-out, `from` after [`Time::ZERO`]: all that leaves the bottleneck in it is lost.
    pub fn blackout(self, from: Duration, length: Duration) -> Self {
        self.blackout_every(from, length, Duration::ZERO)
    }

    /// Adds a [black-out](Self::blackout) that returns with this period.
    pub fn blackout_every(mut self, from: Duration, length: Duration, period: Duration) -> Self {
        self.blackouts.push(Blackout { from, length, period });
        self
    }

    /// The share of packets lost: each by itself, or in [bursts](Self::burst).
    ///
    /// # Panics
    /// If `share` is not from 0 to 1.
    pub fn loss(self, share: f64) -> Self {
        assert!((0.0..=1.0).contains(&share), "a loss of {share} is not from 0 to 1");
        Self { loss: share, ..self }
    }

    /// Gathers the [loss](Self::loss) into bursts of this mean length. They are timed, so a sender
    /// cannot end one sooner by sending more. Zero, the default, is independent loss.
    pub fn burst(self, mean: Duration) -> Self {
        Self { burst: mean, ..self }
    }

    /// The share of packets that arrive twice.
    ///
    /// # Panics
    /// If `share` is not from 0 to 1.
    pub fn duplicate(self, share: f64) -> Self {
        assert!((0.0..=1.0).contains(&share), "a duplicate share of {share} is not from 0 to 1");
        Self { duplicate: share, ..self }
    }

    /// The one-way delay.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Spreads each packet's delay evenly over `delay ± jitter`. A delay never falls below zero.
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Whether jitter lets a packet overtake. By default it waits for the one before it.
    pub fn reorder(self, reorder: bool) -> Self {
        Self { reorder, ..self }
    }

    /// The mean one-way delay that was set, without any queuing.
    pub fn base_delay(&self) -> Duration {
        self.delay
    }

    /// The jitter that was set.
    pub fn base_jitter(&self) -> Duration {
        self.jitter
    }

    /// The share of packets lost at random.
    pub fn loss_share(&self) -> f64 {
        self.loss
    }

    /// The bottleneck's rate in bits a second (a trace's mean), if there is a bottleneck.
    pub fn mean_rate(&self) -> Option<u64> {
        match &self.capacity {
            Capacity::Unlimited => None,
            Capacity::BitsPerSecond(rate) => Some(*rate),
            Capacity::Trace(trace) => Some(trace.mean_rate()),
        }
    }
}

/// One line for people, such as `25 ms, 5% loss, 10 Mbit/s with a 100 ms buffer`.
impl fmt::Display for LinkConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.jitter.is_zero() {
            write!(f, "{}", span(self.delay))?;
        } else {
            let order = if self.reorder { "with reordering" } else { "in order" };
            write!(f, "{} ± {} {order}", span(self.delay), span(self.jitter))?;
        }
        if self.loss > 0.0 {
            write!(f, ", {}% loss", rounded(self.loss * 100.0))?;
            if !self.burst.is_zero() {
                write!(f, " in bursts of {}", span(self.burst))?;
            }
        }
        if self.duplicate > 0.0 {
            write!(f, ", {}% duplicated", rounded(self.duplicate * 100.0))?;
        }
        if let Some(mean) = self.mean_rate() {
            let source =
                if matches!(self.capacity, Capacity::Trace(_)) { "a trace of " } else { "" };
            write!(f, ", {source}{} with a {} buffer", rate(mean), span(self.buffer))?;
        }
        if let Some(Background { packet_bytes, interval }) = self.background {
            let bits_per_second = packet_bytes as f64 * 8.0 / interval.as_secs_f64();
            write!(f, ", {} of other traffic", rate(bits_per_second.round() as u64))?;
        }
        if let Some(policer) = self.policer {
            write!(f, ", policed to {}", rate(policer.bits_per_second))?;
        }
        for Blackout { from, length, period } in &self.blackouts {
            write!(f, ", dark for {} at {}", span(*length), span(*from))?;
            if !period.is_zero() {
                write!(f, " and every {}", span(*period))?;
            }
        }
        Ok(())
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

fn span(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{} s", rounded(seconds)),
        seconds => format!("{} ms", rounded(seconds * 1e3)),
    }
}

fn rate(bits_per_second: u64) -> String {
    match bits_per_second as f64 {
        rate @ 1e9.. => format!("{} Gbit/s", rounded(rate / 1e9)),
        rate @ 1e6.. => format!("{} Mbit/s", rounded(rate / 1e6)),
        rate => format!("{} kbit/s", rounded(rate / 1e3)),
    }
}
