//! Two engines, the application at each, and what the receiving one sees.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use freshwire_proto::{Config, Engine, Key, Kind, LaneId, Pacing};
use freshwire_proto::{Priority, Record, Stamp, Time};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::figures::{Delays, Traffic};
use crate::host::Host;
use crate::load::{Bulk, Load};
use crate::{CARRIER_BYTES, MAX_PACKET_BYTES, at};

const STATE_LANE: u32 = 1;
const EVENT_LANE: u32 = 2;
const BULK_LANE: u32 = 3;
const EVENT_BYTES: usize = 32;
const BULK_MESSAGE: &[u8] = &[0; 16 << 10];
/// An endless transfer keeps this far ahead of the wire.
const BULK_LEAD_BYTES: usize = 512 << 10;
/// Ages are sampled about every millisecond, out of step with every load.
const SAMPLE_NANOS: i64 = 1_003_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Receiver,
    Sender,
}

/// A flow to be run.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) load: Load,
    /// When the application sends, in seconds.
    pub(crate) active: Range<f64>,
    /// Ages and events count from this long after the start.
    pub(crate) warm_up: f64,
    pub(crate) pacing: Pacing,
    pub(crate) host: Host,
}

impl Plan {
    pub(crate) fn new(load: Load, active: Range<f64>) -> Self {
        Self { load, active, warm_up: 2.0, pacing: Pacing::default(), host: Host::Prompt }
    }
}

pub(crate) struct Flow {
    pub(crate) plan: Plan,
    pub(crate) sender: Engine,
    pub(crate) receiver: Engine,
    /// The state, event and bulk lanes.
    lanes: Option<[LaneId; 3]>,
    random: Pcg64Mcg,
    /// When each tick so far was due.
    ticks: Vec<Time>,
    next_tick: Time,
    last_written: usize,
    events_on_the_way: VecDeque<usize>,
    /// For each key, the tick of the value held and when its age was last sampled.
    held: Vec<(usize, Time)>,
    bulk_pushed: usize,
    pub(crate) bytes_out: usize,
    pub(crate) bytes_back: usize,
    pub(crate) traffic: Traffic,
    pub(crate) ages: Delays,
    /// From the setting of each value to the arrival of it or a newer one.
    pub(crate) value_delays: Delays,
    pub(crate) event_delays: Delays,
    /// When each bulk message arrived, and its size.
    pub(crate) bulk_arrivals: Vec<(Time, usize)>,
}

impl Flow {
    pub(crate) fn new(plan: Plan, handshake_rtt: Duration, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let start = at(plan.active.start + random.random_range(0.0..0.01));
        let engine = || Engine::new(start, config(plan.pacing, handshake_rtt));
        Self {
            sender: engine(),
            receiver: engine(),
            lanes: None,
            random,
            ticks: Vec::new(),
            next_tick: start,
            last_written: 0,
            events_on_the_way: VecDeque::new(),
            held: vec![(0, at(plan.active.start + plan.warm_up)); plan.load.keys],
            bulk_pushed: 0,
            bytes_out: 0,
            bytes_back: 0,
            traffic: Traffic::default(),
            ages: Delays::default(),
            value_delays: Delays::default(),
            event_delays: Delays::default(),
            bulk_arrivals: Vec::new(),
            plan,
        }
    }

    pub(crate) fn next_deadline(&self, end: End) -> Time {
        match end {
            _ if self.ticks.is_empty() && end == End::Receiver => Time::NEVER,
            _ if self.ticks.is_empty() => self.next_tick,
            End::Sender => self.next_tick.min(self.sender.poll_timeout()),
            End::Receiver => self.receiver.poll_timeout(),
        }
    }

    fn measured(&self) -> Range<Time> {
        at(self.plan.active.start + self.plan.warm_up)..at(self.plan.active.end)
    }

    /// Lets the sending application do what is due.
    pub(crate) fn write(&mut self, now: Time) {
        if self.lanes.is_none() && self.sender.is_established() {
            let mut open = |number, priority| self.sender.open_lane(number, priority).unwrap();
            let state = open(STATE_LANE, self.plan.load.state_priority);
            self.lanes =
                Some([state, open(EVENT_LANE, Priority::Urgent), open(BULK_LANE, Priority::Bulk)]);
        }
        while self.next_tick <= now {
            self.ticks.push(self.next_tick);
            self.next_tick += Duration::from_secs_f64(1.0 / self.plan.load.hz);
            if self.next_tick >= self.measured().end {
                self.next_tick = Time::NEVER;
            }
            self.write_tick(now);
        }
        self.write_bulk(now);
    }

    fn write_tick(&mut self, now: Time) {
        let Some([state, events, _]) = self.lanes else { return };
        let (load, tick, stamp) = (self.plan.load, self.ticks.len() - 1, Stamp::lasting(now));
        if !load.sends_at(tick) {
            return;
        }
        self.last_written = tick;
        let mut bytes = tick.to_le_bytes().to_vec();
        bytes.resize(load.value_bytes.max(EVENT_BYTES), 0);
        for key in (0..load.sets).flat_map(|_| 0..load.keys as u64) {
            self.sender.set(state, &Key::from(key), &bytes[..load.value_bytes], stamp).unwrap();
        }
        if self.random.random_bool(load.events_a_second / load.hz) {
            let lane = if load.pinned { state } else { events };
            self.sender.push(lane, Kind::Event, &bytes[..EVENT_BYTES], stamp).unwrap();
            self.events_on_the_way.push_back(tick);
        }
    }

    fn write_bulk(&mut self, now: Time) {
        let Some([.., lane]) = self.lanes else { return };
        let measured = self.measured();
        let mut push = |bytes| self.sender.push(lane, Kind::Event, bytes, Stamp::lasting(now));
        match self.plan.load.bulk {
            Bulk::Endless if now < measured.end => {
                while self.bulk_pushed < self.bytes_out + BULK_LEAD_BYTES
                    && push(BULK_MESSAGE).is_ok()
                {
                    self.bulk_pushed += BULK_MESSAGE.len();
                }
            }
            Bulk::Once(bytes) if now >= measured.start && self.bulk_pushed == 0 => {
                push(&vec![0; bytes]).unwrap();
                self.bulk_pushed = bytes;
            }
            _ => {}
        }
    }

    /// Lets the receiving application read, and checks every promise on the way.
    pub(crate) fn read(&mut self, now: Time) {
        while let Some(record) = self.receiver.pop(now) {
            match record.kind {
                Kind::Event if record.lane == BULK_LANE => {
                    self.bulk_arrivals.push((now, record.payload.len()));
                }
                Kind::Event => self.read_event(now, tick_of(&record)),
                Kind::State => {
                    let key = record.key.as_integer().unwrap() as usize;
                    assert!(tick_of(&record) >= self.held[key].0, "a key went back");
                    self.sample_age(now, key);
                    self.take_value(now, key, tick_of(&record));
                }
                other => panic!("nobody sent a {other:?}"),
            }
        }
    }

    fn take_value(&mut self, now: Time, key: usize, tick: usize) {
        let before = std::mem::replace(&mut self.held[key].0, tick);
        for tick in (before + 1..=tick).filter(|&tick| self.plan.load.sends_at(tick)) {
            if self.measured().contains(&self.ticks[tick]) {
                self.value_delays.add(now - self.ticks[tick]);
            }
        }
    }

    fn read_event(&mut self, now: Time, tick: usize) {
        assert_eq!(self.events_on_the_way.pop_front(), Some(tick), "an event is out of order");
        let consistent = self.held.iter().all(|&(held, _)| held == tick);
        assert!(consistent || !self.plan.load.pinned, "an event saw the wrong state");
        if self.measured().contains(&self.ticks[tick]) {
            self.event_delays.add(now - self.ticks[tick]);
        }
    }

    fn sample_age(&mut self, now: Time, key: usize) {
        let until = now.min(self.measured().end);
        let (tick, sample) = &mut self.held[key];
        while *sample < until {
            self.ages.add(*sample - self.ticks[*tick]);
            *sample = Time::from_nanos(sample.as_nanos() + SAMPLE_NANOS);
        }
    }

    /// Whether every event and every final value has arrived.
    pub(crate) fn is_complete(&self) -> bool {
        let last = self.last_written;
        self.events_on_the_way.is_empty() && self.held.iter().all(|&(tick, _)| tick == last)
    }

    /// The Mbit/s of bulk payload that reached the application.
    pub(crate) fn goodput(&self, period: Range<f64>) -> f64 {
        let times = at(period.start)..at(period.end);
        let arrivals = self.bulk_arrivals.iter().filter(|(time, _)| times.contains(time));
        arrivals.map(|&(_, bytes)| bytes as f64).sum::<f64>() * 8e-6 / (period.end - period.start)
    }
}

fn tick_of(record: &Record) -> usize {
    usize::from_le_bytes(*record.payload.first_chunk().unwrap())
}

fn config(pacing: Pacing, handshake_rtt: Duration) -> Config {
    Config {
        pacing,
        carrier_bytes: CARRIER_BYTES,
        max_packet_bytes: MAX_PACKET_BYTES,
        handshake_rtt,
        ..Config::default()
    }
}
