//! The local path below the public API. `tests/local` has the tests with real processes.

mod golden;
mod hang_up;
mod model;
mod names;

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use freshwire_proto::{CloseReason, Key, Kind, Limits, Priority, SendError, Stamp, Time};
use freshwire_shm::Segment;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::format::capacities;
use super::handshake::Terms;
use super::sys::Socket;
use crate::link::{Ends, Status};
use crate::{Driver, Options};

const STAMP: Stamp = Stamp::lasting(Time::ZERO);
const SMALL: Limits = Limits {
    message_bytes: 600,
    keys: 12,
    state_bytes: 2000,
    lanes: 5,
    events: 8,
    event_bytes: 3000,
};

/// Both ends of a channel on a driver that only the test turns, and the channel's memory.
fn pair(limits: Limits) -> (Ends, Ends, File) {
    let (options, driver) = (Options::new(), Driver::new().unwrap());
    let terms = Terms { limits, ..Terms::of(&options) };
    let (created, memory) = Segment::create(capacities(&limits)).unwrap();
    let joined = Segment::join(memory.as_fd(), capacities(&limits)).unwrap();
    let (one, other) = Socket::pair().unwrap();
    let open = |socket, segment| {
        super::link::open(Arc::new(socket), segment, terms, 0, &options, &driver).unwrap()
    };
    (open(one, created), open(other, joined), memory.into())
}

fn reason(ends: &Ends) -> Option<CloseReason> {
    ends.link.driver().poll();
    match ends.link.status() {
        Status::Closed(closed) => Some(closed.reason().clone()),
        Status::Reachable | Status::Unreachable => None,
    }
}

#[test]
fn the_whole_state_budget_is_free_behind_a_full_window_of_pinned_state() {
    let limits = Limits { keys: 3000, state_bytes: 3000 * 81, event_bytes: 1 << 20, ..SMALL };
    let (mut sender, mut receiver, _) = pair(limits);
    let keys: Vec<Key> = (0..limits.keys).map(|key| format!("{key:0255}").into()).collect();
    let set_all = |sender: &mut Ends, round: u8| {
        keys.iter().for_each(|key| sender.outlet.set(key, &[round; 81], STAMP).unwrap());
    };
    set_all(&mut sender, 0);
    sender.outlet.push(Kind::Event, &[0; 600], STAMP).unwrap();
    (1..4).for_each(|round| set_all(&mut sender, round));
    assert_eq!(sender.outlet.push(Kind::Event, b"", STAMP), Err(SendError::Full));

    let records: Vec<_> = std::iter::from_fn(|| receiver.inlet.pop()).collect();
    assert_eq!(records.len(), 2 * limits.keys + 1);
    assert!(records[limits.keys + 1..].iter().all(|it| it.replaced == 2 && *it.payload == [3; 81]));
}

#[test]
fn a_key_removed_on_one_priority_is_free_for_another_at_once() {
    let (mut sender, _receiver, _) = pair(Limits { keys: 1, ..SMALL });
    let mut urgent = sender.outlet.open_lane(1, Priority::Urgent).unwrap();
    sender.outlet.set(&1.into(), b"", STAMP).unwrap();
    assert_eq!(urgent.set(&2.into(), b"", STAMP), Err(SendError::TooManyKeys { limit: 1 }));
    sender.outlet.remove(&1.into(), Time::ZERO).unwrap();
    assert_eq!(urgent.set(&2.into(), b"", STAMP), Ok(()));
}

#[test]
fn every_send_that_succeeds_beside_a_close_arrives() {
    for _ in 0..50 {
        let (mut sender, mut receiver, _) = pair(Limits::default());
        let link = sender.link.clone();
        let sending = std::thread::spawn(move || {
            let outcomes = std::iter::repeat_with(|| sender.outlet.push(Kind::Event, b"x", STAMP));
            let until_closed = outcomes.take_while(|it| !matches!(it, Err(SendError::Closed(_))));
            until_closed.flatten().count()
        });
        while receiver.inlet.pop().is_none() {
            std::thread::yield_now();
        }
        link.close(Time::NEVER);
        assert_eq!(reason(&receiver), Some(CloseReason::ByPeer));
        let received = 1 + std::iter::from_fn(|| receiver.inlet.pop()).count();
        assert_eq!(received, sending.join().unwrap());
    }
}

#[test]
fn no_flush_succeeds_for_an_event_sent_after_the_reader_saw_its_own_close() {
    for _ in 0..200 {
        let (mut sender, receiver, _) = pair(SMALL);
        let link = receiver.link.clone();
        let closing = std::thread::spawn(move || link.close(Time::NEVER));
        while receiver.link.status() == Status::Reachable {
            std::thread::yield_now();
        }
        sender.outlet.push(Kind::Event, b"x", STAMP).unwrap();
        assert_eq!(sender.link.flushed(), Err(CloseReason::ByPeer.into()));
        closing.join().unwrap();
    }
}

#[test]
fn a_flush_after_the_peers_end_says_whether_it_had_read_everything() {
    for reads in [false, true] {
        let (mut sender, mut receiver, _) = pair(SMALL);
        sender.outlet.push(Kind::Event, b"x", STAMP).unwrap();
        assert_eq!(sender.link.flushed(), Ok(true));
        assert!(!reads || receiver.inlet.pop().is_some());
        receiver.link.close(Time::NEVER);
        let expected = if reads { Ok(true) } else { Err(CloseReason::ByPeer.into()) };
        assert_eq!(sender.link.flushed(), expected);
    }
}

#[test]
fn scribbled_memory_ends_that_channel_with_the_cause_and_no_other() {
    let (mut bystander, mut its_peer, _) = pair(SMALL);
    bystander.outlet.push(Kind::Event, b"unharmed", STAMP).unwrap();
    for seed in 0..40 {
        let (mut sender, mut receiver, memory) = pair(SMALL);
        let mut rng = Pcg64::seed_from_u64(seed);
        sender.outlet.set(&"pose".into(), &[1; 300], STAMP).unwrap();
        // Sometimes all of it, sometimes all but the page with the mark and the boards.
        let start = 4096 * (seed % 2);
        let mut garbage = vec![0; (memory.metadata().unwrap().len() - start) as usize];
        rng.fill(&mut garbage[..]);
        memory.write_all_at(&garbage, start).unwrap();

        let _ = sender.outlet.set(&"pose".into(), &[2; 300], STAMP);
        let _ = receiver.link.take_note();
        if receiver.inlet.pop().is_some() || reason(&receiver).is_none() {
            // The garbage hides every queue, so it is the heartbeat that notices.
            while reason(&receiver).is_none() {
                receiver.link.driver().turn(Time::NEVER);
            }
        }
        assert_eq!(receiver.inlet.pop(), None);
        for end in [&receiver, &sender] {
            let reason = reason(end).unwrap().to_string();
            assert!(reason.contains("shared memory is corrupt"), "seed {seed}: {reason}");
        }
    }
    assert_eq!(*its_peer.inlet.pop().unwrap().payload, *b"unharmed");
}

#[test]
fn single_flipped_bits_never_panic_either_side() {
    let mut ended = 0;
    for seed in 0..150 {
        let (mut sender, mut receiver, memory) = pair(SMALL);
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut urgent = sender.outlet.open_lane(1, Priority::Urgent).unwrap();
        let mut image = vec![0; memory.metadata().unwrap().len() as usize / 2];
        for round in 0..20 {
            let _ = sender.outlet.set(&"pose".into(), &vec![0; rng.random_range(0..600)], STAMP);
            let _ = urgent.push(Kind::Event, &[0; 200], STAMP);
            let _ = sender.link.send_note([0; 100][..].into());
            if round % 5 == 0 {
                memory.read_exact_at(&mut image, 0).unwrap();
                let used: Vec<_> =
                    (0..image.len()).step_by(8).filter(|&at| image[at] != 0).collect();
                let at = used[rng.random_range(0..used.len())] + rng.random_range(0..8);
                memory.write_all_at(&[image[at] ^ 1 << rng.random_range(0..8)], at as u64).unwrap();
            }
            (0..2).for_each(|_| drop(receiver.inlet.pop()));
            receiver.link.take_note();
        }
        ended += usize::from(reason(&receiver).is_some());
    }
    assert!(ended > 30, "{ended}");
}
