//! Random programs over small limits, checked against the promises that a channel makes.

use std::collections::{BTreeMap, VecDeque};

use freshwire_proto::{Key, Kind, LaneError, Priority, Record, SendError, Time};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::{SMALL, STAMP, pair, reason};
use crate::link::{Ends, Outlet, Withdraw};

const LANES: u32 = 4;
const KEYS: u64 = 6;

type State = BTreeMap<Key, Vec<u8>>;

/// All the openings of one lane number.
#[derive(Default)]
struct Lane {
    outlet: Option<(Outlet, Priority)>,
    sent: State,
    received: State,
    /// All but values and removals, in order.
    log: VecDeque<Logged>,
}

struct Logged {
    kind: Kind,
    priority: Priority,
    data: Vec<u8>,
    state: State,
    withdraw: Option<Withdraw>,
    withdrawn: bool,
}

struct World {
    rng: Pcg64,
    sender: Ends,
    receiver: Ends,
    lanes: Vec<Lane>,
    /// Since the reader last caught up: keys that left, and their bytes.
    departed: (usize, usize),
    stale_withdrawals: Vec<Withdraw>,
}

impl World {
    fn data(&mut self) -> Vec<u8> {
        let bytes = [0, 8, 8, 76, 81, 250, SMALL.message_bytes][self.rng.random_range(0..7)];
        let mut data = vec![0; bytes];
        self.rng.fill(&mut data[..]);
        data
    }

    fn key(&mut self) -> Key {
        match self.rng.random_range(0..KEYS) {
            0 => "pose".into(),
            1 => "k".repeat(255).into(),
            integer => integer.into(),
        }
    }

    fn step(&mut self, reads: u32) {
        let number = self.rng.random_range(0..LANES) as usize;
        if self.lanes[number].outlet.is_none() {
            self.open(number);
        } else {
            match self.rng.random_range(0..20) {
                0..10 => self.set(number),
                10..13 => self.remove(number),
                13..15 => self.push(number, Kind::Event),
                15 => self.push(number, Kind::Lossy),
                16 => self.push(number, Kind::Command),
                17 | 18 => self.withdraw(number),
                _ => self.close(number),
            }
        }
        for _ in 0..reads {
            self.read();
        }
    }

    fn open(&mut self, number: usize) {
        let priority = Priority::ALL[self.rng.random_range(0..4)];
        let open = self.lanes.iter().filter(|lane| lane.outlet.is_some()).count();
        let closing = self.logged().filter(|it| it.kind == Kind::LaneClosed).count();
        let fits = 1 + open + closing < SMALL.lanes;
        match self.sender.outlet.open_lane(number as u32 + 1, priority) {
            Ok(outlet) if fits => self.lanes[number].outlet = Some((outlet, priority)),
            Err(LaneError::TooMany { .. }) if !fits => {}
            outcome => panic!("{open} open, {closing} closing: {:?}", outcome.err()),
        }
    }

    fn logged(&self) -> impl Iterator<Item = &Logged> {
        self.lanes.iter().flat_map(|lane| &lane.log)
    }

    fn set(&mut self, number: usize) {
        let (key, data) = (self.key(), self.data());
        let values = || self.lanes.iter().flat_map(|lane| lane.sent.values());
        let old = self.lanes[number].sent.get(&key).map(Vec::len);
        let keys = values().count() + usize::from(old.is_none());
        let bytes = values().map(Vec::len).sum::<usize>() - old.unwrap_or(0) + data.len();
        let lane = &mut self.lanes[number];
        match lane.outlet.as_mut().unwrap().0.set(&key, &data, STAMP) {
            Ok(()) => {
                assert_eq!(SMALL.check_state(keys, bytes), Ok(()));
                lane.sent.insert(key, data);
            }
            Err(SendError::TooManyKeys { .. }) => {
                assert!(old.is_none() && keys + self.departed.0 > SMALL.keys);
            }
            Err(SendError::TooMuchState { .. }) => {
                assert!(old < Some(data.len()) && bytes + self.departed.1 > SMALL.state_bytes);
            }
            Err(error) => panic!("{error}"),
        }
    }

    fn remove(&mut self, number: usize) {
        let key = self.key();
        let lane = &mut self.lanes[number];
        lane.outlet.as_mut().unwrap().0.remove(&key, Time::ZERO).unwrap();
        self.departed.0 += usize::from(lane.sent.remove(&key).is_some());
    }

    fn push(&mut self, number: usize, kind: Kind) {
        let (data, priority) = (self.data(), self.lanes[number].outlet.as_ref().unwrap().1);
        let counts = |it: &&Logged| it.priority == priority && it.kind != Kind::LaneClosed;
        let waiting = self.logged().filter(counts).count();
        let lane = &mut self.lanes[number];
        let outlet = &mut lane.outlet.as_mut().unwrap().0;
        let outcome = match kind {
            Kind::Command => match outlet {
                crate::link::Outlet::Local(outlet) => outlet.command(7, &data, STAMP).map(Some),
                _ => unreachable!("the channel is local"),
            },
            _ => outlet.push(kind, &data, STAMP).map(|()| None),
        };
        match outcome {
            Ok(withdraw) => {
                assert!(waiting < SMALL.events);
                let state = lane.sent.clone();
                lane.log.push_back(Logged {
                    kind,
                    priority,
                    data,
                    state,
                    withdraw,
                    withdrawn: false,
                });
            }
            Err(error) => assert!(error == SendError::Full && waiting > 0, "{error}"),
        }
    }

    fn withdraw(&mut self, number: usize) {
        if let Some(logged) = self.lanes[number].log.iter_mut().find(|it| it.withdraw.is_some()) {
            logged.withdrawn = logged.withdraw.take().unwrap()();
            assert!(logged.withdrawn, "the reader has not seen it");
        } else if let Some(withdraw) = self.stale_withdrawals.pop() {
            assert!(!withdraw(), "the reader has run it");
        }
    }

    fn close(&mut self, number: usize) {
        let lane = &mut self.lanes[number];
        let (mut outlet, priority) = lane.outlet.take().unwrap();
        outlet.close_lane(Time::ZERO).unwrap();
        assert_eq!(outlet.set(&0.into(), b"", STAMP), Err(SendError::LaneClosed));
        let (kind, state) = (Kind::LaneClosed, std::mem::take(&mut lane.sent));
        self.departed.0 += state.len();
        self.departed.1 += state.values().map(Vec::len).sum::<usize>();
        let (data, withdraw) = (Vec::new(), None);
        lane.log.push_back(Logged { kind, priority, data, state, withdraw, withdrawn: false });
    }

    fn read(&mut self) -> bool {
        let Some(record) = self.receiver.inlet.pop() else {
            assert!(
                self.lanes.iter().all(|lane| lane.log.is_empty() && lane.received == lane.sent)
            );
            self.departed = (0, 0);
            return false;
        };
        let lane = &mut self.lanes[record.lane as usize - 1];
        self.stale_withdrawals.extend(lane.receive(record));
        true
    }
}

impl Lane {
    fn receive(&mut self, record: Record) -> Option<Withdraw> {
        // A value is the newest that the next event allows.
        let next_pin = self.log.iter().find(|it| it.kind != Kind::Lossy);
        let due = next_pin.map_or(&self.sent, |pin| &pin.state).get(&record.key);
        match record.kind {
            Kind::State => {
                assert_eq!(due.map(Vec::as_slice), Some(&*record.payload));
                self.received.insert(record.key, record.payload.to_vec());
                None
            }
            Kind::Removal => {
                assert!(due.is_none() && self.received.remove(&record.key).is_some());
                None
            }
            kind => {
                let logged = self.log.pop_front().unwrap();
                assert_eq!((kind, &*record.payload), (logged.kind, &logged.data[..]));
                assert_eq!(record.stamp.expires < Time::ZERO, logged.withdrawn);
                assert!(kind == Kind::Lossy || self.received == logged.state, "a broken pin");
                if kind == Kind::LaneClosed {
                    self.received.clear();
                }
                logged.withdraw
            }
        }
    }
}

#[test]
fn random_programs_keep_every_promise_at_any_pace_of_reading() {
    for seed in 0..30 {
        println!("seed {seed}");
        let (sender, receiver, _) = pair(SMALL);
        let mut world = World {
            rng: Pcg64::seed_from_u64(seed),
            sender,
            receiver,
            lanes: (0..LANES).map(|_| Lane::default()).collect(),
            departed: (0, 0),
            stale_withdrawals: Vec::new(),
        };
        for _ in 0..15 {
            // Stopped, slow, about even, or keeping up.
            let pace = [0.0, 0.2, 0.5, 0.9][world.rng.random_range(0..4)];
            for _ in 0..200 {
                let reads = world.rng.random_bool(pace).into();
                world.step(reads);
            }
        }
        while world.read() {}
        assert_eq!(reason(&world.receiver), None);
    }
}
