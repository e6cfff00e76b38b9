//! One direction of a link: packets in, fewer and later packets out.

use std::collections::BTreeMap;
use std::time::Duration;

use freshwire_proto::Time;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::LinkConfig;
use crate::bottleneck::Bottleneck;
use crate::bursts::Bursts;
use crate::policer::Policer;

/// Bounds the memory that a flood into a long link without a bottleneck can take.
const MAX_IN_FLIGHT_BYTES: usize = 512 << 20;
/// After a pause, only this much of the background traffic is replayed to rebuild its queue.
const BACKGROUND_REPLAY: Duration = Duration::from_secs(10);

/// What has become of the packets given to a [`Link`]. Bytes include the configured overhead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Packets offered to the link.
    pub sent: u64,
    /// Their bytes.
    pub sent_bytes: u64,
    /// Packets taken from the far end, duplicates included.
    pub delivered: u64,
    /// Their bytes.
    pub delivered_bytes: u64,
    /// Dropped by the policer.
    pub policed: u64,
    /// Dropped because the buffer was full.
    pub overflowed: u64,
    /// Lost in a black-out.
    pub blacked_out: u64,
    /// Lost at random, alone or in a burst.
    pub lost: u64,
    /// Extra copies made.
    pub duplicated: u64,
}

impl Counters {
    /// Packets that will never arrive, for any reason.
    pub fn dropped(&self) -> u64 {
        self.policed + self.overflowed + self.blacked_out + self.lost
    }
}

/// One direction of a link, carrying packets of any type `P`.
///
/// [`send`](Self::send) packets with times that never go back, and call
/// [`receive`](Self::receive) at each [`next_arrival`](Self::next_arrival).
#[derive(Debug)]
pub struct Link<P = Vec<u8>> {
    config: LinkConfig,
    random: Pcg64Mcg,
    policer: Policer,
    bottleneck: Bottleneck,
    bursts: Bursts,
    next_background: Time,
    /// Size and packet, by arrival time and then by order of sending.
    in_flight: BTreeMap<(Time, u64), (usize, P)>,
    in_flight_bytes: usize,
    launched: u64,
    last_arrival: Time,
    counters: Counters,
}

impl<P: Clone> Link<P> {
    /// An empty link. Give the two directions different seeds, or they lose packets together.
    pub fn new(config: LinkConfig, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        Self {
            config,
            bursts: Bursts::new(Pcg64Mcg::from_rng(&mut random)),
            random,
            policer: Policer::default(),
            bottleneck: Bottleneck::default(),
            next_background: Time::ZERO,
            in_flight: BTreeMap::new(),
            in_flight_bytes: 0,
            launched: 0,
            last_arrival: Time::ZERO,
            counters: Counters::default(),
        }
    }

    /// Offers a packet that takes `wire_bytes` of the link's rate.
    pub fn send(&mut self, now: Time, wire_bytes: usize, packet: P) {
        let bytes = wire_bytes + self.config.overhead_bytes;
        self.counters.sent += 1;
        self.counters.sent_bytes += bytes as u64;
        self.enqueue_background(now);
        let Some(departure) = self.enqueue(now, bytes) else { return };
        if self.config.blackouts.iter().any(|blackout| blackout.covers(departure)) {
            self.counters.blacked_out += 1;
        } else if self.loses(departure) {
            self.counters.lost += 1;
        } else {
            if self.random.random_bool(self.config.duplicate) {
                self.counters.duplicated += 1;
                self.launch(departure, bytes, packet.clone());
            }
            self.launch(departure, bytes, packet);
        }
    }

    /// When the next packet arrives, or [`Time::NEVER`] if none is on its way.
    pub fn next_arrival(&self) -> Time {
        self.in_flight.first_key_value().map_or(Time::NEVER, |(&(arrival, _), _)| arrival)
    }

    /// Takes the next packet that has arrived by `now`.
    pub fn receive(&mut self, now: Time) -> Option<P> {
        let first = self.in_flight.first_entry().filter(|first| first.key().0 <= now)?;
        let (bytes, packet) = first.remove();
        self.in_flight_bytes -= bytes;
        self.counters.delivered += 1;
        self.counters.delivered_bytes += bytes as u64;
        Some(packet)
    }

    /// Changes the link for packets sent from `now` on. Those already sent keep their fate.
    pub fn reconfigure(&mut self, now: Time, config: LinkConfig) {
        self.enqueue_background(now);
        if (config.loss, config.burst) != (self.config.loss, self.config.burst) {
            self.bursts.restart(now);
        }
        if config.capacity != self.config.capacity {
            self.bottleneck.rewind();
        }
        self.config = config;
    }

    /// The settings in force.
    pub fn config(&self) -> &LinkConfig {
        &self.config
    }

    /// How long a packet sent at `now` would wait in the buffer.
    pub fn queuing_delay(&self, now: Time) -> Duration {
        self.bottleneck.backlog(now)
    }

    /// What has become of the packets so far.
    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// When the packet leaves the bottleneck, unless the policer or the buffer drops it.
    fn enqueue(&mut self, now: Time, bytes: usize) -> Option<Time> {
        let LinkConfig { policer, capacity, buffer, .. } = &self.config;
        if policer.is_some_and(|allowance| !self.policer.admits(allowance, now, bytes)) {
            self.counters.policed += 1;
            return None;
        }
        let departure = (self.in_flight_bytes < MAX_IN_FLIGHT_BYTES)
            .then(|| self.bottleneck.enqueue(capacity, *buffer, now, bytes))
            .flatten();
        self.counters.overflowed += u64::from(departure.is_none());
        departure
    }

    fn enqueue_background(&mut self, now: Time) {
        let LinkConfig { background, capacity, buffer, .. } = &self.config;
        let Some(background) = background else {
            self.next_background = now;
            return;
        };
        self.next_background = self.next_background.max(now - BACKGROUND_REPLAY);
        while self.next_background <= now {
            self.bottleneck.enqueue(
                capacity,
                *buffer,
                self.next_background,
                background.packet_bytes,
            );
            self.next_background += background.interval;
        }
    }

    fn loses(&mut self, departure: Time) -> bool {
        if self.config.burst.is_zero() {
            self.random.random_bool(self.config.loss)
        } else {
            self.bursts.cover(departure, self.config.loss, self.config.burst)
        }
    }

    fn launch(&mut self, departure: Time, bytes: usize, packet: P) {
        let LinkConfig { delay, jitter, reorder, .. } = self.config;
        let spread = self.random.random_range(Duration::ZERO..=jitter.saturating_mul(2));
        let mut arrival = departure + delay.saturating_add(spread).saturating_sub(jitter);
        if !reorder {
            arrival = arrival.max(self.last_arrival);
        }
        self.last_arrival = arrival;
        self.launched += 1;
        self.in_flight_bytes += bytes;
        self.in_flight.insert((arrival, self.launched), (bytes, packet));
    }
}
