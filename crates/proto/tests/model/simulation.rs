//! Random programs at both ends of a random bad link, checked against the reference.
//!
//! `FRESHWIRE_SEEDS=FROM..TO` runs other seeds than the quick set.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::catch_unwind;
use std::time::Duration;

use freshwire_proto::{
    CloseReason, Key, Kind, LaneError, LaneId, Limits, MAX_LOSSY_BYTES, Priority, Queued,
    SendError, Stamp, Time,
};
use freshwire_sim::LinkConfig;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::pair::{End, MS, Pair, SECOND, clean, cut};
use crate::reference::{Reference, Sent};
use crate::stream_program::StreamProgram;

const QUICK_SEEDS: Range<u64> = 0..400;
const STEPS: usize = 600;

#[test]
fn every_promise_holds_under_random_faults() {
    let seeds = std::env::var("FRESHWIRE_SEEDS").map_or(QUICK_SEEDS, |text| {
        let (from, to) = text.split_once("..").expect("FRESHWIRE_SEEDS has the form FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    });
    for seed in seeds {
        let replay = format!("FRESHWIRE_SEEDS={seed}..{}", seed + 1);
        assert!(
            catch_unwind(|| simulate(seed)).is_ok(),
            "seed {seed} failed; replay it with {replay}"
        );
    }
}

fn simulate(seed: u64) {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let is_perfect = rng.random_bool(0.1);
    let link = if is_perfect { clean() } else { bad_link(&mut rng) };
    let mut pair = Pair::new(random_limits(&mut rng), &link, seed);
    let near_a_width = (1_u64 << rng.random_range(7..62)) - rng.random_range(1..100);
    pair.a.engine.start_counters_at(near_a_width);
    let mut programs = [Program::new(&mut rng), Program::new(&mut rng)];
    let mut streams = [StreamProgram::new(&mut rng), StreamProgram::new(&mut rng)];

    for _ in 0..STEPS {
        streams[0].step(&mut rng, &mut pair.a, &mut pair.b);
        streams[1].step(&mut rng, &mut pair.b, &mut pair.a);
        programs[0].step(&mut rng, &mut pair.a, &mut pair.b);
        programs[1].step(&mut rng, &mut pair.b, &mut pair.a);
        if rng.random_bool(0.4) {
            pair.run(MS.mul_f64(rng.random::<f64>().powi(3) * 30.0));
        }
        if !is_perfect && rng.random_bool(0.003) {
            pair.reconfigure(&cut());
            pair.run(SECOND.mul_f64(rng.random::<f64>().powi(3) * 5.0));
            pair.reconfigure(&bad_link(&mut rng));
        }
    }

    // With the link healed, a flush must end, and by then the peer must have everything.
    pair.reconfigure(&clean());
    let has_clock = |end: &End| end.engine.stats(end.now).transit.clock_error.is_some();
    run_until(&mut pair, "the wait for the clocks", |pair| {
        has_clock(&pair.a) && has_clock(&pair.b)
    });
    pair.a.engine.begin_flush();
    pair.b.engine.begin_flush();
    run_until(&mut pair, "the flush", |pair| {
        streams[0].read_all(&mut pair.b);
        streams[1].read_all(&mut pair.a);
        pair.a.engine.flushed().unwrap() && pair.b.engine.flushed().unwrap()
    });
    streams.iter().for_each(StreamProgram::check_delivered);
    if is_perfect {
        pair.run(100 * MS);
    }
    for (program, reader) in programs.iter_mut().zip([&mut pair.b, &mut pair.a]) {
        program.read(reader, usize::MAX);
        program.reference.check_converged(reader.now, is_perfect);
    }
    pair.a.engine.close(Time::NEVER);
    run_until(&mut pair, "the close", |pair| {
        pair.a.engine.is_finished() && pair.b.engine.is_finished()
    });
    assert_eq!(pair.a.engine.closed().unwrap().reason(), &CloseReason::Locally);
    assert_eq!(pair.b.engine.closed().unwrap().reason(), &CloseReason::ByPeer);
    streams.iter().for_each(StreamProgram::check_ended);
}

fn run_until(pair: &mut Pair, what: &str, mut is_done: impl FnMut(&mut Pair) -> bool) {
    let deadline = pair.now + 120 * SECOND;
    while !is_done(pair) {
        assert!(pair.now < deadline, "{what} never ended");
        pair.run(5 * MS);
    }
}

fn bad_link(rng: &mut impl Rng) -> LinkConfig {
    let delay = MS * rng.random_range(0..60);
    let mut link = LinkConfig::default()
        .delay(delay)
        .jitter(delay.mul_f64(rng.random()))
        .reorder(rng.random())
        .loss(*[0.0, 0.02, 0.2, 0.4].choose(rng).unwrap())
        .duplicate(*[0.0, 0.2].choose(rng).unwrap());
    if rng.random_bool(0.3) {
        link = link.burst(MS * rng.random_range(5..100));
    }
    if rng.random_bool(0.5) {
        link = link.rate(rng.random_range(200_000..20_000_000));
    }
    link
}

fn random_limits(rng: &mut impl Rng) -> Limits {
    if rng.random() {
        return Limits::default();
    }
    Limits {
        keys: rng.random_range(2..20),
        state_bytes: rng.random_range(2000..60_000),
        lanes: rng.random_range(1..6),
        events: rng.random_range(1..20),
        event_bytes: rng.random_range(500..30_000),
        ..Limits::default()
    }
}

/// A random sender, and its reader at the other end.
struct Program {
    reference: Reference,
    lanes: BTreeMap<u32, (LaneId, BTreeSet<Key>)>,
    commands: Vec<(u32, u64, Queued)>,
    serial: u64,
    keys: u64,
    barrier_share: f64,
    large_share: f64,
    read_share: f64,
}

impl Program {
    fn new(rng: &mut impl Rng) -> Self {
        Self {
            reference: Reference::default(),
            lanes: [(0, (LaneId::DEFAULT, BTreeSet::new()))].into(),
            commands: Vec::new(),
            serial: 0,
            keys: *[1, 3, 30].choose(rng).unwrap(),
            barrier_share: *[0.0, 0.03, 0.3].choose(rng).unwrap(),
            large_share: *[0.0, 0.05, 0.4].choose(rng).unwrap(),
            read_share: *[0.005, 0.1, 1.0].choose(rng).unwrap(),
        }
    }

    fn step(&mut self, rng: &mut impl Rng, sender: &mut End, reader: &mut End) {
        if rng.random_bool(self.read_share) {
            self.read(reader, rng.random_range(1..20));
        }
        if !sender.engine.is_established() {
            return;
        }
        let kind = match (rng.random_bool(self.barrier_share), rng.random_range(0..100)) {
            (true, 0..60) => Kind::Event,
            (true, 60..90) => Kind::Command,
            (true, _) => Kind::LaneClosed,
            (false, 0..70) => Kind::State,
            (false, 70..82) => Kind::Removal,
            (false, 82..92) => Kind::Lossy,
            (false, 92..95) => return self.open_lane(rng, sender),
            (false, 95..98) => return self.send_note(rng, sender),
            (false, _) => return self.withdraw(sender, reader),
        };
        self.send(rng, kind, sender, reader);
    }

    fn send(&mut self, rng: &mut impl Rng, kind: Kind, sender: &mut End, reader: &End) {
        let data = self.data(rng, kind);
        let key = match (kind, rng.random_range(0..self.keys)) {
            (Kind::State | Kind::Removal, odd) if odd % 2 == 1 => format!("key {odd}").into(),
            (Kind::State | Kind::Removal, even) => even.into(),
            (Kind::Command, _) => self.serial.into(),
            _ => Key::from(0),
        };
        let may_expire = matches!(kind, Kind::State | Kind::Lossy) && rng.random_bool(0.1);
        let lifetime = (may_expire || kind == Kind::Command).then(|| MS * rng.random_range(1..500));
        let expiry = |now: Time| lifetime.map_or(Time::NEVER, |lifetime: Duration| now + lifetime);
        let (now, engine) = (sender.now, &mut sender.engine);
        let stamp = Stamp { born: now, expires: expiry(now) };

        let (&number, (lane, keys)) = self.lanes.iter_mut().choose(rng).unwrap();
        let result = match kind {
            Kind::State => {
                engine.set(*lane, &key, &data, stamp).map(|()| _ = keys.insert(key.clone()))
            }
            Kind::Removal if !keys.remove(&key) => return engine.remove(*lane, &key, now).unwrap(),
            Kind::Removal => engine.remove(*lane, &key, now),
            Kind::Event | Kind::Lossy => engine.push(*lane, kind, &data, stamp),
            Kind::Command => (engine.command(*lane, self.serial, &data, stamp))
                .map(|queued| self.commands.push((number, self.serial, queued))),
            Kind::Mark => unreachable!("marks are for whole channels"),
            Kind::LaneClosed if number == 0 => return,
            Kind::LaneClosed => {
                engine.close_lane(*lane, now).map(|()| _ = self.lanes.remove(&number))
            }
        };
        match result {
            Ok(()) => {
                self.reference.send(number, Sent { kind, key, data, expires: expiry(reader.now) })
            }
            Err(SendError::Full) if matches!(kind, Kind::Event | Kind::Command | Kind::Lossy) => {}
            Err(SendError::TooManyKeys { .. } | SendError::TooMuchState { .. })
                if kind == Kind::State && engine.limits() != Limits::default() => {}
            Err(error) => panic!("{kind:?} was refused: {error}"),
        }
    }

    fn data(&mut self, rng: &mut impl Rng, kind: Kind) -> Vec<u8> {
        self.serial += 1;
        let bytes = match (kind, rng.random_bool(self.large_share)) {
            (Kind::Removal | Kind::LaneClosed, _) => 0,
            (Kind::Lossy, true) => MAX_LOSSY_BYTES,
            (_, true) if rng.random_bool(0.03) => rng.random_range(16_000..40_000),
            (_, true) => rng.random_range(900..4000),
            (_, false) => rng.random_range(8..200),
        };
        // A period of 11 bytes shows a piece that is put in the wrong place.
        let pattern = [&self.serial.to_le_bytes()[..], b"abc"].concat();
        let mut data = pattern.repeat(bytes / pattern.len() + 1);
        data.truncate(bytes);
        data
    }

    fn open_lane(&mut self, rng: &mut impl Rng, sender: &mut End) {
        let number = rng.random_range(1..4);
        match sender.engine.open_lane(number, *Priority::ALL.choose(rng).unwrap()) {
            Ok(lane) => {
                assert_eq!(self.lanes.entry(number).or_insert((lane, BTreeSet::new())).0, lane)
            }
            Err(LaneError::PriorityFixed { .. }) => assert!(self.lanes.contains_key(&number)),
            Err(error) => assert!(matches!(error, LaneError::TooMany { .. }), "{error}"),
        }
    }

    fn send_note(&mut self, rng: &mut impl Rng, sender: &mut End) {
        let note = self.data(rng, Kind::Event);
        match sender.engine.send_note(note.clone().into()) {
            Ok(()) => self.reference.send_note(note),
            Err(error) => assert_eq!(error, SendError::Full),
        }
    }

    fn withdraw(&mut self, sender: &mut End, reader: &End) {
        if let Some((lane, id, queued)) = self.commands.pop()
            && sender.engine.withdraw(queued)
        {
            self.reference.withdraw(lane, id, reader.now);
        }
    }

    fn read(&mut self, reader: &mut End, most: usize) {
        for record in std::iter::from_fn(|| reader.engine.pop(reader.now)).take(most) {
            self.reference.receive(record, reader.now);
        }
        for note in std::iter::from_fn(|| reader.engine.take_note()).take(most) {
            self.reference.receive_note(&note);
        }
    }
}
