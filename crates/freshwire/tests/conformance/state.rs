//! State: replacement, order, removal, budgets and age.

use std::collections::BTreeMap;

use freshwire::{Key, Message, Options, Outgoing, SendError};

use crate::rig::*;

on_every_path!(
    a_newer_value_replaces_the_waiting_one_and_keeps_its_place,
    a_key_never_goes_back_and_its_last_value_arrives,
    a_slow_reader_gets_the_newest_value_and_how_many_it_replaced,
    integers_and_names_are_distinct_keys,
    a_key_belongs_to_its_direction,
    a_removed_key_is_reported_and_can_come_back,
    removing_a_key_without_a_value_does_nothing,
    state_is_accepted_while_the_event_queue_is_full,
    keys_beyond_the_budget_are_refused_until_one_is_removed,
    bytes_beyond_the_budget_are_refused_and_change_nothing,
    a_name_longer_than_255_bytes_is_refused,
    age_counts_the_wait_and_any_age_that_was_given,
);

fn a_newer_value_replaces_the_waiting_one_and_keeps_its_place(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for (key, value) in [("x", "1"), ("y", "1"), ("x", "2"), ("z", "1"), ("x", "3")] {
        a.set(key, value).unwrap();
        flush(&a);
    }
    assert_eq!(waiting(&mut b), ["x=3", "y=1", "z=1"]);
}

fn a_key_never_goes_back_and_its_last_value_arrives(rig: &Rig) {
    const ROUNDS: u64 = 200;
    let (mut a, mut b) = rig.pair();
    let mut held = BTreeMap::new();
    let mut take = |message| {
        let Message::State(state) = message else { panic!("{message:?}") };
        let value = number(state.data());
        let before = held.insert(state.key().clone(), value);
        assert!(before < Some(value), "{:?} went from {before:?} to {value}", state.key());
    };
    for round in 1..=ROUNDS {
        for key in 0..10 {
            a.set(key, &round.to_le_bytes()).unwrap();
        }
        rig.pause();
        next_now(&mut b).map(&mut take);
    }
    flush(&a);
    while next_now(&mut b).map(&mut take).is_some() {}
    assert_eq!(held, (0..10).map(|key| (Key::from(key), ROUNDS)).collect());
}

fn a_slow_reader_gets_the_newest_value_and_how_many_it_replaced(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for read in 1..=3_u64 {
        for write in (read - 1) * 200 + 1..=read * 200 {
            a.set("pose", &write.to_le_bytes()).unwrap();
            rig.sleep_if_virtual(ms(5));
        }
        flush(&a);
        let Message::State(pose) = next(&mut b) else { panic!("not state") };
        assert_eq!((number(pose.data()), pose.replaced()), (read * 200, 199));
        assert_eq!(waiting(&mut b), NOTHING);
    }
}

fn integers_and_names_are_distinct_keys(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let longest = "é".repeat(127) + "!";
    let keys: [Key; 7] =
        [0.into(), 7.into(), u64::MAX.into(), "7".into(), "".into(), "a\0b".into(), longest.into()];
    for (index, key) in keys.iter().enumerate() {
        a.set(key, &[index as u8]).unwrap();
        let Message::State(state) = next(&mut b) else { panic!("not state") };
        assert_eq!((state.key(), state.data(), state.replaced()), (key, &[index as u8][..], 0));
    }
    for key in &keys {
        a.set(key, "again").unwrap();
    }
    flush(&a);
    assert_eq!(waiting(&mut b).len(), keys.len());
}

fn a_key_belongs_to_its_direction(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.set("x", "from a").unwrap();
    b.set("x", "from b").unwrap();
    assert_eq!((take(&mut a, 1), take(&mut b, 1)), (lines(["x=from b"]), lines(["x=from a"])));
    a.remove("x").unwrap();
    assert_eq!(take(&mut b, 1), ["removed x"]);
    assert_eq!(waiting(&mut a), NOTHING);
}

fn a_removed_key_is_reported_and_can_come_back(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.set("x", "1").unwrap();
    assert_eq!(take(&mut b, 1), ["x=1"]);

    a.set("x", "2").unwrap();
    a.remove("x").unwrap();
    flush(&a);
    assert_eq!(waiting(&mut b), ["removed x"]);

    a.set("x", "3").unwrap();
    assert_eq!(take(&mut b, 1), ["x=3"]);
    a.remove("x").unwrap();
    a.set("x", "4").unwrap();
    flush(&a);
    assert_eq!(waiting(&mut b), ["x=4"]);
}

fn removing_a_key_without_a_value_does_nothing(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.remove("never set").unwrap();
    a.send("next").unwrap();
    assert_eq!(take(&mut b, 1), ["event next"]);
}

fn state_is_accepted_while_the_event_queue_is_full(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(4).max_keys(50));
    let events = fill(&mut a);
    for round in 0..20_u8 {
        for key in 0..50 {
            a.set(key, &[round; 300]).unwrap();
        }
    }
    take(&mut b, events);
    flush(&a);
    let values: Vec<_> = std::iter::from_fn(|| next_now(&mut b)).collect();
    assert_eq!(values.len(), 50);
    assert!(values.iter().all(|value| matches!(value, Message::State(s) if s.data() == [19; 300])));
}

fn keys_beyond_the_budget_are_refused_until_one_is_removed(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_keys(2));
    a.set(1, "a").unwrap();
    a.set(2, "b").unwrap();
    assert_eq!(a.set(3, "c"), Err(SendError::TooManyKeys { limit: 2 }));
    a.set(2, "B").unwrap();
    flush(&a);
    assert_eq!(sorted(waiting(&mut b)), ["1=a", "2=B"]);

    a.remove(1).unwrap();
    assert_eq!(take(&mut b, 1), ["removed 1"]);
    // A removed key counts until the sender learns that the reader is past it.
    rig.eventually("the key's place is free again", || {
        assert_eq!(waiting(&mut b), NOTHING);
        a.set(3, "c").is_ok()
    });
    assert_eq!(take(&mut b, 1), ["3=c"]);
}

fn bytes_beyond_the_budget_are_refused_and_change_nothing(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_state_bytes(10));
    a.set("x", "123456").unwrap();
    assert_eq!(a.set("y", "12345"), Err(SendError::TooMuchState { bytes: 11, limit: 10 }));
    assert_eq!(a.set("x", "12345678901"), Err(SendError::TooMuchState { bytes: 11, limit: 10 }));
    flush(&a);
    assert_eq!(waiting(&mut b), ["x=123456"]);

    a.set("x", "1").unwrap();
    a.set("y", "123456789").unwrap();
    flush(&a);
    assert_eq!(sorted(waiting(&mut b)), ["x=1", "y=123456789"]);
}

fn a_name_longer_than_255_bytes_is_refused(rig: &Rig) {
    let (mut a, _b) = rig.pair();
    let name = "n".repeat(256);
    assert_eq!(a.set(&name, "x"), Err(SendError::NameTooLong { bytes: 256 }));
    assert_eq!(a.remove(&name), Err(SendError::NameTooLong { bytes: 256 }));
}

fn age_counts_the_wait_and_any_age_that_was_given(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    // A year is longer than most hosts have been up, so the message predates their clocks.
    for given in [ms(0), ms(500), secs(365 * 24 * 3600)] {
        let (start, first_error) = (rig.elapsed(), b.stats().clock_error);
        a.set("x", Outgoing::new("1").age(given)).unwrap();
        a.send(Outgoing::new("e").age(given)).unwrap();
        flush(&a);
        rig.sleep(ms(30));
        for _ in 0..2 {
            let age = next(&mut b).age().unwrap();
            let most = rig.elapsed() - start;
            let error = first_error.max(b.stats().clock_error) + ms(1);
            assert!(age + error >= given + ms(30), "{age:?} is too young");
            assert!(age <= given + most + error, "{age:?} is too old");
        }
    }
}
