//! Two engines, each with a clock of its own, joined by links or by the test's own hand.

use std::time::Duration;

use freshwire_proto::{Config, Engine, Key, Kind, LaneId, Limits, Record, Stamp, Time};
use freshwire_sim::{Link, LinkConfig};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const SECOND: Duration = Duration::from_secs(1);

pub(crate) struct End {
    pub(crate) engine: Engine,
    /// This end's clock, which keeps pace with the pair's.
    pub(crate) now: Time,
    /// Carries what this end sends.
    pub(crate) link: Link,
}

impl End {
    pub(crate) fn set(&mut self, key: u64, data: &[u8]) {
        self.engine.set(LaneId::DEFAULT, &key.into(), data, Stamp::lasting(self.now)).unwrap();
    }

    pub(crate) fn remove(&mut self, key: u64) {
        self.engine.remove(LaneId::DEFAULT, &key.into(), self.now).unwrap();
    }

    pub(crate) fn push(&mut self, kind: Kind, data: &[u8]) {
        self.engine.push(LaneId::DEFAULT, kind, data, Stamp::lasting(self.now)).unwrap();
    }

    pub(crate) fn event(&mut self, data: &[u8]) {
        self.push(Kind::Event, data);
    }

    pub(crate) fn records(&mut self) -> Vec<Record> {
        std::iter::from_fn(|| self.engine.pop(self.now)).collect()
    }

    /// All that waits, in short: `1=a` is a value, `-1` a removal, `!a` an event, `~a` a lossy unit.
    pub(crate) fn read(&mut self) -> String {
        self.records().iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    fn packets(&mut self) -> Vec<Vec<u8>> {
        let next = || {
            let mut packet = Vec::new();
            self.engine.poll_transmit(self.now, &mut packet).then_some(packet)
        };
        let packets: Vec<_> = std::iter::from_fn(next).collect();
        assert!(packets.iter().all(|it| it.len() <= Config::default().max_packet_bytes));
        packets
    }
}

fn describe(record: &Record) -> String {
    let (key, text): (&Key, _) = (&record.key, record.payload[..].escape_ascii().to_string());
    let text = &text[..text.len().min(8)];
    match record.kind {
        Kind::State => format!("{key}={text}"),
        Kind::Removal => format!("-{key}"),
        Kind::Event => format!("!{text}"),
        Kind::Command => format!("?{text}"),
        Kind::Lossy => format!("~{text}"),
        Kind::LaneClosed => format!("closed:{}", record.lane),
        Kind::Mark => "mark".into(),
    }
}

pub(crate) struct Pair {
    pub(crate) a: End,
    pub(crate) b: End,
    /// The links' clock.
    pub(crate) now: Time,
}

impl Pair {
    /// Not yet connected. The two clocks are weeks apart, on either side of zero.
    pub(crate) fn new(limits: Limits, link: &LinkConfig, seed: u64) -> Self {
        const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);
        let end = |now: Time, seed: u64| {
            let mut config = Config::default();
            config.hello.limits = limits;
            End { engine: Engine::new(now, config), now, link: Link::new(link.clone(), seed) }
        };
        let (a, b) = (end(Time::ZERO + 3 * WEEK, seed), end(Time::ZERO - WEEK, !seed));
        Self { a, b, now: Time::ZERO }
    }

    /// Connected over a clean link of 5 ms each way, and quiet.
    pub(crate) fn connected(limits: Limits) -> Self {
        let mut pair = Self::new(limits, &clean(), 1);
        pair.run(100 * MS);
        assert!(pair.a.engine.is_established() && pair.b.engine.is_established());
        pair
    }

    pub(crate) fn reconfigure(&mut self, link: &LinkConfig) {
        self.a.link.reconfigure(self.now, link.clone());
        self.b.link.reconfigure(self.now, link.clone());
    }

    /// Lets a millisecond pass, and takes what `a` then sends before the link gets it.
    pub(crate) fn intercept(&mut self) -> Vec<Vec<u8>> {
        self.advance(MS);
        let packets = self.a.packets();
        assert!(!packets.is_empty(), "nothing was sent");
        packets
    }

    /// Gives intercepted packets to `b`.
    pub(crate) fn deliver(&mut self, packets: &[Vec<u8>]) {
        packets.iter().for_each(|packet| self.b.engine.handle_packet(self.b.now, packet));
    }

    /// Lets `a` hear at once what has reached `b`.
    pub(crate) fn acknowledge(&mut self) {
        self.advance(10 * MS);
        for packet in self.b.packets() {
            self.a.engine.handle_packet(self.a.now, &packet);
        }
    }

    /// Runs for `duration`, calling each engine only when it has asked for it or has a packet.
    pub(crate) fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        self.transmit([true, true]);
        for _ in 0..10_000_000 {
            let timers =
                [&self.a, &self.b].map(|it| self.now + (it.engine.poll_timeout() - it.now));
            let arrivals = [self.b.link.next_arrival(), self.a.link.next_arrival()];
            let next = timers.into_iter().chain(arrivals).min().unwrap();
            self.advance(next.min(end) - self.now);
            if next > end {
                return;
            }
            while let Some(packet) = self.b.link.receive(self.now) {
                self.a.engine.handle_packet(self.a.now, &packet);
            }
            while let Some(packet) = self.a.link.receive(self.now) {
                self.b.engine.handle_packet(self.b.now, &packet);
            }
            for (it, timer) in [&mut self.a, &mut self.b].into_iter().zip(timers) {
                if timer <= self.now {
                    it.engine.handle_timeout(it.now);
                }
            }
            self.transmit([0, 1].map(|side| timers[side].min(arrivals[side]) <= self.now));
        }
        panic!("an engine keeps asking to be called");
    }

    fn transmit(&mut self, sides: [bool; 2]) {
        for (it, _) in [&mut self.a, &mut self.b].into_iter().zip(sides).filter(|&(_, on)| on) {
            for packet in it.packets() {
                it.link.send(self.now, packet.len() + Config::default().carrier_bytes, packet);
            }
        }
    }

    fn advance(&mut self, duration: Duration) {
        for clock in [&mut self.now, &mut self.a.now, &mut self.b.now] {
            *clock += duration;
        }
    }
}

pub(crate) fn clean() -> LinkConfig {
    LinkConfig::default().delay(5 * MS)
}

pub(crate) fn cut() -> LinkConfig {
    clean().loss(1.0)
}
