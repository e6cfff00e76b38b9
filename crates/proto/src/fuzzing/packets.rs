//! Two connected engines. A step is a call on one of them, something that the link does, or a
//! forged packet. Its first byte says which, and to which end.

use std::time::Duration;

use super::end::{Call, End};
use crate::wire::Reader;
use crate::{CloseReason, Limits, Time, transit};

/// The rest of the step arrives as a packet.
const FORGE: u8 = 0;
/// The next packet arrives with its own header, and the rest of the step for its frames.
const REFILL: u8 = 1;
const DELIVER: u8 = 2;
const LOSE: u8 = 3;
const DELAY: u8 = 4;
const WAIT: u8 = 5;
const EXCHANGE: u8 = 6;
const FIRST_CALL: u8 = 7;

/// Low enough for a few steps to reach each.
const LIMITS: Limits = Limits {
    message_bytes: 8000,
    keys: 12,
    state_bytes: 16_000,
    lanes: 5,
    events: 12,
    event_bytes: 16_000,
};

struct Pair {
    ends: [End; 2],
    now: Time,
    has_forged: bool,
}

impl Pair {
    fn connected() -> Self {
        let ends = [(); 2].map(|()| End::new(Time::ZERO, LIMITS));
        let mut pair = Self { ends, now: Time::ZERO, has_forged: false };
        (0..3).for_each(|_| pair.exchange());
        pair
    }

    fn step(&mut self, step: &[u8]) {
        let Some((first, rest)) = step.split_first() else { return };
        let (side, action) = (usize::from(first % 2), first / 2);
        let arguments = [0, 1, 2].map(|at| rest.get(at).copied().unwrap_or(0));
        let coming = &mut self.ends[1 - side].outbox;
        let mut arrival = None;
        match action {
            FORGE => arrival = Some(rest.to_vec()),
            REFILL => arrival = coming.pop_front().map(|it| [split(&it).0, rest].concat()),
            DELIVER => arrival = coming.pop_front(),
            LOSE => _ = coming.pop_front(),
            DELAY => coming.rotate_left(coming.len().min(1)),
            WAIT => self.now += Duration::from_micros(100) * u32::from(arguments[0]).pow(2),
            EXCHANGE => self.exchange(),
            _ => {
                let call = Call::ALL[usize::from(action - FIRST_CALL) % Call::ALL.len()];
                self.ends[side].call(self.now, call, arguments);
            }
        }
        self.has_forged |= action <= REFILL;
        if let Some(packet) = arrival {
            self.ends[side].engine.handle_packet(self.now, &packet);
        }
        self.ends.iter_mut().for_each(|end| end.turn(self.now));
    }

    /// Each end gets all that is on its way.
    fn exchange(&mut self) {
        for side in 0..2 {
            self.now += Duration::from_millis(3);
            while let Some(packet) = self.ends[1 - side].outbox.pop_front() {
                self.ends[side].engine.handle_packet(self.now, &packet);
            }
            self.ends[side].turn(self.now);
        }
    }

    /// Lets the last step have its effects, and returns whether either end saw a breach.
    fn settle(mut self) -> bool {
        (0..2).for_each(|_| self.exchange());
        self.ends.iter_mut().for_each(|end| end.read(self.now, false));
        let mut reasons = self.ends.iter().filter_map(|end| end.engine.closed());
        reasons.any(|closed| matches!(closed.reason(), CloseReason::Protocol(_)))
    }
}

/// A packet's header and its frames.
fn split(packet: &[u8]) -> (&[u8], &[u8]) {
    let mut reader = Reader::new(packet);
    transit::skip_header(&mut reader).expect("our own header");
    packet.split_at(packet.len() - reader.len())
}

/// Neither end panics or breaks a promise to its owner, and only a forgery counts as a breach.
pub fn run(steps: &[Vec<u8>]) {
    let mut pair = Pair::connected();
    steps.iter().for_each(|step| pair.step(step));
    let has_forged = pair.has_forged;
    assert!(!pair.settle() || has_forged, "an honest peer was taken for a broken one");
}

/// Conversations with every kind of frame, each as it is and with its packets spelled out.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    use Call::*;
    let stream = |is_lossless| [(0, Offer, [1, 0, is_lossless]), (1, Answer, [0; 3])];
    let frame = |is_dependent, size| (0, Frame, [0, is_dependent, size]);
    let scripts = [
        vec![(0, Set, [0, 1, 2]), (0, Set, [0, 200, 82]), (0, Event, [0, 1, 2]), (1, Read, [0; 3])],
        vec![
            (0, Set, [0, 1, 6]),
            (0, Remove, [0, 1, 0]),
            (0, Lossy, [0, 1, 82]),
            (0, Mark, [0; 3]),
        ],
        vec![(0, OpenLane, [3, 1, 0]), (0, Set, [1, 1, 1]), (0, CloseLane, [1, 0, 0])],
        vec![(0, Command, [0, 9, 82]), (1, Read, [0; 3]), (1, Note, [0, 1, 2])],
        vec![(0, Cadence, [0, 10, 0]), (0, Event, [0, 1, 6]), (0, Close, [0; 3])],
        [&stream(0)[..], &[frame(0, 83), (0, Overrun, [0; 3]), frame(1, 86)]].concat(),
        [&stream(0)[..], &[frame(0, 82), (0, Retract, [0; 3]), (1, Wish, [0, 42, 0])]].concat(),
        [&stream(1)[..], &[frame(0, 2), (1, Wish, [0, 3, 0]), (0, EndStream, [0; 3])]].concat(),
        vec![(0, Offer, [0; 3]), (1, Answer, [0, 7, 0])],
    ];
    let forms = |script| [DELIVER, REFILL, FORGE].map(|arrival| record(script, arrival));
    scripts.iter().flat_map(|script| forms(&script[..])).collect()
}

/// Plays the calls, and writes each packet down as a step of the kind `arrival`.
fn record(script: &[(u8, Call, [u8; 3])], arrival: u8) -> Vec<Vec<u8>> {
    let (mut pair, mut steps) = (Pair::connected(), Vec::new());
    let mut take = |pair: &mut Pair, action: u8, side: u8, rest: &[u8]| {
        let step = [&[action * 2 + side], rest].concat();
        pair.step(&step);
        steps.push(step);
    };
    for &(side, call, arguments) in script {
        take(&mut pair, FIRST_CALL + call as u8, side, &arguments);
        for side in [1 - side, side] {
            take(&mut pair, WAIT, side, &[10]);
            while let Some(packet) = pair.ends[usize::from(1 - side)].outbox.front().cloned() {
                match arrival {
                    FORGE => {
                        take(&mut pair, LOSE, side, &[]);
                        take(&mut pair, FORGE, side, &packet);
                    }
                    REFILL => take(&mut pair, REFILL, side, split(&packet).1),
                    _ => take(&mut pair, DELIVER, side, &[]),
                }
            }
        }
    }
    steps
}

#[test]
fn the_seeds_are_honest_conversations() {
    for seed in seeds() {
        let mut pair = Pair::connected();
        seed.iter().for_each(|step| pair.step(step));
        assert!(pair.ends.iter().all(|end| end.engine.is_established()) && !pair.settle());
    }
}
