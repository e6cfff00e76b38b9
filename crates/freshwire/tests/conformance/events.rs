//! Events and lossy units: order, pinning, sizes and bounds.

use std::collections::BTreeMap;

use freshwire::{Key, MAX_LOSSY_BYTES, Message, Options, Outgoing, SendError};

use crate::rig::*;

on_every_path!(
    events_arrive_exactly_once_and_in_order,
    an_event_sees_the_state_as_it_was_when_sent,
    every_event_of_a_random_program_pins_every_key,
    a_full_queue_refuses_and_changes_nothing,
    the_bytes_of_waiting_events_are_bounded,
    an_event_larger_than_the_byte_budget_goes_alone,
    a_backlog_limit_refuses_events_but_not_state,
    the_backlog_counts_an_age_that_was_given,
    the_lesser_of_the_two_ends_limits_holds,
    an_oversized_message_is_refused_and_the_channel_goes_on,
    an_event_cannot_have_a_lifetime,
    lossy_units_stay_between_their_events,
    lossy_units_queue_and_are_refused_like_events,
    a_lossy_unit_must_fit_a_packet,
    sizes_around_every_boundary_arrive_intact,
    batches_keep_the_order_and_the_bound,
);

on_clean_paths!(a_value_an_event_a_command_and_a_reply_can_each_hold_16_mib);

fn events_arrive_exactly_once_and_in_order(rig: &Rig) {
    const EVENTS: u64 = 3000;
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(256));
    let mut sent = 0;
    for expected in 0..EVENTS {
        if sent == expected {
            a.send_timeout(&sent.to_le_bytes(), PATIENCE).unwrap();
            sent += 1;
        }
        while sent < EVENTS && a.try_send(&sent.to_le_bytes()).is_ok() {
            sent += 1;
        }
        let Message::Event(event) = next(&mut b) else { panic!("not an event") };
        assert_eq!(number(event.data()), expected);
    }
    flush(&a);
    assert_eq!(waiting(&mut b), NOTHING);
}

fn an_event_sees_the_state_as_it_was_when_sent(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for _ in 0..rig.repeats(50) {
        a.set("x", "1").unwrap();
        a.set("x", "2").unwrap();
        a.send("look").unwrap();
        a.set("x", "3").unwrap();
        flush(&a);
        assert_eq!(waiting(&mut b), ["x=2", "event look", "x=3"]);
    }
}

fn every_event_of_a_random_program_pins_every_key(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut dice = Dice::new(7);
    let (mut truth, mut pins) = (BTreeMap::new(), Vec::new());
    let (mut held, mut events) = (BTreeMap::new(), 0);
    let mut read = |message, pins: &[BTreeMap<Key, Vec<u8>>]| match message {
        Message::State(state) => drop(held.insert(state.key().clone(), state.data().to_vec())),
        Message::Removed(removed) => drop(held.remove(removed.key())),
        Message::Event(event) => {
            assert_eq!(number(event.data()), events as u64);
            assert!(held == pins[events], "the state is wrong at event {events}");
            events += 1;
        }
        other => panic!("{other:?}"),
    };
    for step in 0..=2000 {
        let key = Key::from(dice.below(12));
        match if step == 2000 { 0 } else { dice.below(10) } {
            0 => {
                a.send(&(pins.len() as u64).to_le_bytes()).unwrap();
                pins.push(truth.clone());
            }
            1 => {
                a.remove(&key).unwrap();
                truth.remove(&key);
            }
            2..=4 => drop(next_now(&mut b).map(|message| read(message, &pins))),
            5 => rig.sleep_if_virtual(ms(2)),
            _ => {
                let value = pattern([4, 90, 300, 3000][dice.below(4) as usize], step);
                a.set(&key, &value).unwrap();
                truth.insert(key, value);
            }
        }
    }
    flush(&a);
    while next_now(&mut b).map(|message| read(message, &pins)).is_some() {}
    assert_eq!(events, pins.len());
}

fn a_full_queue_refuses_and_changes_nothing(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(3));
    assert_eq!(fill(&mut a), 3);
    a.set("x", "1").unwrap();
    assert_eq!(a.try_send("refused"), Err(SendError::Full));
    let start = rig.elapsed();
    assert_eq!(a.send_timeout("refused", ms(20)), Err(SendError::Full));
    assert!(rig.elapsed() - start >= ms(19));
    a.set("x", "2").unwrap(); // a refused event pins nothing, so this replaces "1"
    flush(&a);

    assert_eq!(waiting(&mut b), ["event 0", "event 1", "event 2", "x=2"]);
    a.send_timeout("accepted", PATIENCE).unwrap();
    assert_eq!(take(&mut b, 1), ["event accepted"]);
}

fn the_bytes_of_waiting_events_are_bounded(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_event_bytes(35_000));
    let accepted = (0..100).take_while(|_| a.try_send(&[0; 10_000]).is_ok()).count();
    assert_eq!(accepted, 3);
    take(&mut b, accepted);
    a.send_timeout(&[0; 10_000], PATIENCE).unwrap();
}

fn an_event_larger_than_the_byte_budget_goes_alone(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_event_bytes(1000));
    for _ in 0..2 {
        a.send_timeout(&[0; 5000], PATIENCE).unwrap();
        assert_eq!(a.try_send(&[0; 5000]), Err(SendError::Full));
        assert_eq!(take(&mut b, 1), ["event <5000 bytes>"]);
    }
}

fn a_backlog_limit_refuses_events_but_not_state(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_backlog(ms(20)));
    assert_eq!(a.backlog(), ms(0));
    a.send("first").unwrap();
    rig.sleep(ms(40));
    assert!(a.backlog() >= ms(39));
    assert!(a.stats().lanes[0].backlog >= ms(39));
    assert_eq!(a.try_send("refused"), Err(SendError::Full));
    assert_eq!(a.try_send_lossy("refused"), Err(SendError::Full));
    assert_eq!(a.try_command("refused", PATIENCE).unwrap_err(), SendError::Full);
    a.set("x", "1").unwrap();

    assert_eq!(take(&mut b, 2), ["event first", "x=1"]);
    a.send_timeout("second", PATIENCE).unwrap();
    assert_eq!(take(&mut b, 1), ["event second"]);
}

fn the_backlog_counts_an_age_that_was_given(rig: &Rig) {
    let (mut a, _b) = rig.pair_with(Options::new().max_backlog(PATIENCE));
    a.send(Outgoing::new("old").age(secs(3600))).unwrap();
    assert!(a.backlog().abs_diff(secs(3600)) < PATIENCE);
    assert_eq!(a.try_send("next"), Err(SendError::Full));
}

fn the_lesser_of_the_two_ends_limits_holds(rig: &Rig) {
    let (a, b) = rig.pair_of(Options::new().max_events(5), Options::new().max_keys(9));
    assert_eq!(a.limits(), b.limits());
    assert_eq!((a.limits().max_events, a.limits().max_keys, a.limits().max_lanes), (5, 9, 4096));
}

fn an_oversized_message_is_refused_and_the_channel_goes_on(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_message_bytes(100));
    let too_large = SendError::TooLarge { bytes: 101, limit: 100 };
    assert_eq!(a.set("x", &[0; 101]).unwrap_err(), too_large);
    assert_eq!(a.send(&[0; 101]).unwrap_err(), too_large);
    assert_eq!(a.send_lossy(&[0; 101]).unwrap_err(), too_large);
    assert_eq!(a.command(&[0; 101], PATIENCE).unwrap_err(), too_large);
    a.send(&[0; 100]).unwrap();
    assert_eq!(take(&mut b, 1), ["event <100 bytes>"]);
}

fn an_event_cannot_have_a_lifetime(rig: &Rig) {
    let (mut a, _b) = rig.pair();
    assert_eq!(a.send(Outgoing::new("e").lifetime(secs(1))), Err(SendError::EventWithLifetime));
}

fn lossy_units_stay_between_their_events(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for round in 0..40_u8 {
        for unit in 0..5 {
            a.send_lossy(&[round, unit]).unwrap();
            rig.sleep_if_virtual(ms(3));
        }
        a.send(&[round]).unwrap();
    }
    let (mut round, mut units) = (0, std::collections::BTreeSet::new());
    while round < 40 {
        match next(&mut b) {
            Message::Lossy(unit) => {
                assert_eq!(unit.data()[0], round, "a unit crossed an event");
                assert!(units.insert(unit.data().to_vec()), "a unit came twice");
            }
            Message::Event(_) => round += 1,
            other => panic!("{other:?}"),
        }
    }
    if rig.loses_packets() {
        assert!((50..200).contains(&units.len()), "{} units: none is ever resent", units.len());
    } else {
        assert_eq!(units.len(), 200);
    }
}

fn lossy_units_queue_and_are_refused_like_events(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(4));
    // Enough rounds that a lost unit which kept its place would block the queue for good.
    for _ in 0..rig.repeats(30) {
        for _ in 0..3 {
            a.send_lossy_timeout("unit", PATIENCE).unwrap();
            rig.sleep_if_virtual(ms(3));
        }
        a.send_timeout("end", PATIENCE).unwrap();
        if !rig.loses_packets() {
            assert_eq!(a.try_send_lossy("refused"), Err(SendError::Full));
            assert_eq!(take(&mut b, 3), ["lossy unit"; 3]);
        }
        while !matches!(next(&mut b), Message::Event(_)) {}
    }
}

fn a_lossy_unit_must_fit_a_packet(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let bytes = MAX_LOSSY_BYTES + 1;
    assert_eq!(a.send_lossy(&vec![0; bytes]), Err(SendError::LossyTooLarge { bytes }));
    for size in [0, MAX_LOSSY_BYTES] {
        let unit = pattern(size, 1);
        rig.eventually("a unit gets through", || {
            a.send_lossy(&unit).unwrap();
            flush(&a);
            matches!(next_now(&mut b), Some(Message::Lossy(got)) if got.data() == unit)
        });
    }
}

fn sizes_around_every_boundary_arrive_intact(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let edges =
        (1..=130).chain((1100..1500).step_by(23)).chain([4095, 4096, 4097, 65_536, 200_001]);
    for size in [0].into_iter().chain(edges) {
        let (value, event) = (pattern(size, 1), pattern(size, 2));
        a.set("a key whose name is too long to be kept inline", &value).unwrap();
        a.send(&event).unwrap();
        assert!(matches!(next(&mut b), Message::State(got) if got.data() == value), "{size}");
        assert!(matches!(next(&mut b), Message::Event(got) if got.data() == event), "{size}");
    }
}

fn a_value_an_event_a_command_and_a_reply_can_each_hold_16_mib(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let data = pattern(16 << 20, 3);
    a.set("map", &data).unwrap();
    assert!(matches!(next(&mut b), Message::State(got) if got.data() == data));
    a.send_timeout(&data, PATIENCE).unwrap();
    assert!(matches!(next(&mut b), Message::Event(got) if got.data() == data));

    let call = a.command(&data, 2 * PATIENCE).unwrap();
    let command = next_command(&mut b);
    assert!(command.data() == data);
    command.reply(&data).unwrap();
    assert!(call.wait().unwrap().data() == data);

    let bytes = data.len() + 1;
    assert_eq!(a.send(&vec![0; bytes]), Err(SendError::TooLarge { bytes, limit: 16 << 20 }));
}

fn batches_keep_the_order_and_the_bound(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for event in 0..7 {
        a.send(&event.to_string()).unwrap();
    }
    flush(&a);
    let mut batch = Vec::new();
    assert_eq!(b.recv_batch(&mut batch, 0), Ok(0));
    assert_eq!(b.recv_batch(&mut batch, 2), Ok(2));
    assert_eq!(b.try_recv_batch(&mut batch, 1), Ok(1));
    assert_eq!(rig.block_on(b.recv_batch_async(&mut batch, 2)), Ok(2));
    assert_eq!(b.recv_batch_timeout(&mut batch, 100, PATIENCE), Ok(2));
    assert_eq!(b.try_recv_batch(&mut batch, 100), Ok(0));
    let expected: Vec<_> = (0..7).map(|event| format!("event {event}")).collect();
    assert_eq!(batch.iter().map(describe).collect::<Vec<_>>(), expected);
}
