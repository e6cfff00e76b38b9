//! Both ends of a network channel on virtual time, for what is read above the engine: notes,
//! streams' descriptions, and the times of messages and frames. A step is a call at one end, or
//! something that the link does. Its first byte says which.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use freshwire_proto::{Engine, Time};

use crate::driver::waker_fn;
use crate::fuzzing::program::{self, Program};
use crate::net::session::{Carrier, Session};
use crate::net::{ends, settings};
use crate::sim::Simulation;
use crate::{Channel, clock};

/// The rest of the step arrives in place of the next packet.
const REPLACE: u8 = 0;
const LOSE: u8 = 1;
const WAIT: u8 = 2;
const EXCHANGE: u8 = 3;
const FIRST_DEED: u8 = 4;

const ONE_WAY: Duration = Duration::from_millis(3);

/// What an end has sent, and the other has not got.
#[derive(Default)]
struct Outbox(VecDeque<Vec<u8>>);

impl Carrier for Outbox {
    fn transmit(&mut self, now: Time, engine: &mut Engine) -> Time {
        let mut packet = Vec::new();
        while engine.poll_transmit(now, &mut packet) {
            self.0.push_back(std::mem::take(&mut packet));
        }
        engine.poll_timeout()
    }
}

struct Pair {
    programs: Vec<Program>,
    sessions: [Arc<Session<Outbox>>; 2],
    has_forged: bool,
    /// Last, since the others need its clock.
    simulation: Simulation,
}

impl Pair {
    fn connected() -> Self {
        let simulation = Simulation::new(0);
        let driver = simulation.driver().clone();
        let options = program::options().driver(&driver);
        let sessions = [(); 2].map(|()| {
            let hello = settings::hello(&options, "fuzz", None, &[]);
            let config = settings::engine_config(&options, hello, true, 2 * ONE_WAY);
            let (now, timer) = (clock::now(), driver.timer(waker_fn(|| ())));
            Session::new(now, Engine::new(now, config), Outbox::default(), timer)
        });
        let mut pair = Self { programs: Vec::new(), sessions, has_forged: false, simulation };
        (0..3).for_each(|_| pair.exchange());
        for session in pair.sessions.clone() {
            let ends = ends::ends(session, Weak::new(), &driver, &options);
            pair.programs.push(Program::new(Channel::from_ends(ends, &options)));
        }
        pair
    }

    fn step(&mut self, step: &[u8]) {
        let Some((first, rest)) = step.split_first() else { return };
        let (side, action) = (usize::from(first % 2), first / 2);
        match action {
            REPLACE => {
                self.has_forged = true;
                self.next_for(side);
                self.deliver(side, rest);
            }
            LOSE => _ = self.next_for(side),
            WAIT => self.wait(
                Duration::from_micros(100) * rest.first().map_or(0, |&it| u32::from(it).pow(2)),
            ),
            EXCHANGE => self.exchange(),
            _ => self.programs[side].act(action - FIRST_DEED, rest),
        }
    }

    fn next_for(&self, side: usize) -> Option<Vec<u8>> {
        self.sessions[1 - side].lock().carrier.0.pop_front()
    }

    fn deliver(&self, side: usize, packet: &[u8]) {
        self.sessions[side].update(|state, now| state.engine.handle_packet(now, packet));
    }

    fn wait(&self, duration: Duration) {
        self.simulation.run_for(duration);
        self.sessions.iter().for_each(|session| session.update(|state, _| state.handle_timeout()));
    }

    fn exchange(&self) {
        for side in 0..2 {
            self.wait(ONE_WAY);
            while let Some(packet) = self.next_for(side) {
                self.deliver(side, &packet);
            }
        }
    }

    /// Lets the last step have its effects, and returns whether either end saw a breach.
    fn settle(&mut self) -> bool {
        self.exchange();
        self.programs[1].finish() | self.programs[0].finish()
    }
}

fn play(steps: &[Vec<u8>]) -> Pair {
    let mut pair = Pair::connected();
    steps.iter().for_each(|step| pair.step(step));
    pair
}

/// Neither end panics, and only a forgery counts as a breach.
pub fn run(steps: &[Vec<u8>]) {
    let mut pair = play(steps);
    assert!(!pair.settle() || pair.has_forged, "an honest peer was taken for a broken one");
}

/// Every script, with its packets spelled out.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    program::scripts().into_iter().map(record).collect()
}

fn record(script: program::Script) -> Vec<Vec<u8>> {
    let (mut pair, mut steps) = (Pair::connected(), Vec::new());
    let mut take = |pair: &mut Pair, action: u8, side: u8, rest: &[u8]| {
        steps.push([&[action * 2 + side], rest].concat());
        pair.step(&steps[steps.len() - 1]);
    };
    let coming = |pair: &Pair, side: u8| {
        pair.sessions[usize::from(1 - side)].lock().carrier.0.front().cloned()
    };
    for (side, deed, arguments) in script {
        take(&mut pair, FIRST_DEED + deed as u8, side, &arguments);
        for side in [1 - side, side] {
            take(&mut pair, WAIT, side, &[5]);
            while let Some(packet) = coming(&pair, side) {
                take(&mut pair, REPLACE, side, &packet);
            }
        }
    }
    steps
}

#[test]
fn the_seeds_are_honest_conversations() {
    for seed in seeds() {
        let mut pair = play(&seed);
        assert!(!pair.settle() && pair.programs[1].received > 0);
    }
}
