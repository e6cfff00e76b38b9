//! The shortest programs that break the natural but wrong readings of the lane protocol.

use freshwire_proto::{Kind, LaneId, Limits, Priority, SendError, Stamp};

use crate::pair::{MS, Pair, SECOND, clean, cut};

fn pair() -> Pair {
    Pair::connected(Limits::default())
}

fn try_event(pair: &mut Pair, lane: LaneId, data: &[u8]) -> Result<(), SendError> {
    pair.a.engine.push(lane, Kind::Event, data, Stamp::lasting(pair.a.now))
}

#[test]
fn a_value_that_both_floats_and_is_pinned_is_handed_over_once() {
    let mut pair = pair();
    pair.a.set(1, b"a");
    let floating = pair.intercept();
    pair.deliver(&floating);
    assert_eq!(pair.b.read(), "1=a");
    pair.a.event(b"e");
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "!e");
}

#[test]
fn an_acknowledgement_covers_one_version_and_not_its_key() {
    let mut pair = pair();
    pair.a.set(1, b"a");
    let first = pair.intercept();
    pair.a.set(1, b"b");
    let _lost = pair.intercept();
    pair.deliver(&first);
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "1=b");
}

#[test]
fn a_value_waits_for_the_event_before_it_and_is_released_before_the_next() {
    let mut pair = pair();
    pair.a.event(b"first");
    let first = pair.intercept();
    pair.a.set(1, b"a");
    let value = pair.intercept();
    pair.deliver(&value);
    pair.acknowledge();
    assert_eq!(pair.b.read(), "");
    pair.a.event(b"second");
    let second = pair.intercept();
    pair.deliver(&[second, first].concat());
    assert_eq!(pair.b.read(), "!first 1=a !second");
}

#[test]
fn held_values_are_kept_by_epoch_as_well_as_by_key() {
    let mut pair = pair();
    pair.a.event(b"first");
    let first = pair.intercept();
    for (value, event) in [(b"a", b"x"), (b"b", b"y")] {
        pair.a.set(1, value);
        let floating = pair.intercept();
        pair.deliver(&floating);
        pair.acknowledge();
        pair.a.event(event);
    }
    pair.deliver(&first);
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "!first 1=a !x 1=b !y");
}

#[test]
fn a_value_that_arrives_behind_its_event_is_dropped() {
    let mut pair = pair();
    pair.a.set(1, b"a");
    pair.a.push(Kind::Lossy, b"late");
    let late = pair.intercept();
    pair.a.set(1, b"b");
    pair.a.event(b"e");
    let pinned = pair.intercept();
    pair.deliver(&[pinned, late].concat());
    assert_eq!(pair.b.read(), "1=b !e");
}

#[test]
fn a_removal_is_pinned_though_its_value_was_never_acknowledged() {
    let mut pair = pair();
    pair.a.set(1, b"a");
    let value = pair.intercept();
    pair.deliver(&value);
    assert_eq!(pair.b.read(), "1=a");
    pair.a.remove(1);
    pair.a.event(b"e");
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "-1 !e");
}

#[test]
fn a_duplicated_packet_repeats_no_lossy_unit() {
    let mut pair = pair();
    pair.a.push(Kind::Lossy, b"once");
    let unit = pair.intercept();
    pair.deliver(&[unit.clone(), unit].concat());
    assert_eq!(pair.b.read(), "~once");
}

#[test]
fn a_command_and_a_close_pin_as_an_event_does() {
    let mut pair = pair();
    let (lane, stamp) =
        (pair.a.engine.open_lane(7, Priority::High).unwrap(), Stamp::lasting(pair.a.now));
    pair.a.engine.set(lane, &1.into(), b"a", stamp).unwrap();
    let _lost = pair.intercept();
    pair.a.engine.command(lane, 1, b"c", stamp).unwrap();
    pair.a.engine.set(lane, &1.into(), b"b", stamp).unwrap();
    let _lost = pair.intercept();
    pair.a.engine.close_lane(lane, pair.a.now).unwrap();
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "1=a ?c 1=b closed:7");
}

#[test]
fn a_late_value_never_brings_a_removed_key_back() {
    // The first is stopped by the tombstone, the second by the floor that replaces it.
    for delay in [MS, 20 * SECOND] {
        let mut pair = pair();
        pair.a.set(1, b"a");
        let late = pair.intercept();
        pair.a.remove(1);
        let removal = pair.intercept();
        pair.deliver(&removal);
        pair.run(delay);
        pair.deliver(&late);
        assert_eq!(pair.b.read(), "");
    }
}

#[test]
fn a_removal_cancels_a_waiting_value_only_if_the_key_was_absent() {
    let mut pair = pair();
    pair.a.set(1, b"a");
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "1=a");
    pair.a.set(1, b"b");
    pair.a.set(2, b"c");
    pair.run(SECOND);
    pair.a.remove(1);
    pair.a.remove(2);
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "-1");
}

#[test]
fn keys_that_come_and_go_leave_nothing_behind_with_a_reader_that_never_reads() {
    let limits = Limits {
        keys: 4,
        state_bytes: 4000,
        message_bytes: 1000,
        event_bytes: 1,
        events: 1,
        lanes: 1,
    };
    let mut pair = Pair::connected(limits);
    pair.a.set(0, b"first");
    // Were any of them kept, the receiver's guard on its memory would close the channel.
    for key in 1..=120_000 {
        pair.a.set(key, b"a");
        if key % 2 == 0 {
            pair.run(MS);
            pair.a.remove(key - 1);
            pair.a.remove(key);
            pair.run(20 * MS);
        }
    }
    assert_eq!((pair.b.engine.closed().cloned(), pair.b.read()), (None, "0=first".into()));
}

#[test]
fn an_event_is_charged_for_acknowledged_values_that_a_slow_reader_must_keep() {
    let mut pair = Pair::connected(Limits { event_bytes: 10_000, ..Limits::default() });
    let accepted = (0..100).take_while(|_| {
        pair.a.set(1, &[0; 1000]);
        pair.run(100 * MS);
        try_event(&mut pair, LaneId::DEFAULT, b"e").is_ok()
    });
    assert_eq!(accepted.count(), 8);
    assert_eq!(pair.b.records().len(), 17, "the newest value waits behind the last event");
    pair.run(100 * MS);
    assert_eq!(try_event(&mut pair, LaneId::DEFAULT, b"e"), Ok(()));
}

#[test]
fn events_larger_than_the_window_go_one_at_a_time_and_block_no_other_priority() {
    let mut pair = Pair::connected(Limits { event_bytes: 2000, ..Limits::default() });
    let same = pair.a.engine.open_lane(1, Priority::Normal).unwrap();
    let other = pair.a.engine.open_lane(2, Priority::Bulk).unwrap();
    pair.a.event(&[b'a'; 5000]);
    assert_eq!(try_event(&mut pair, same, &[b'b'; 5000]), Err(SendError::Full));
    assert_eq!(try_event(&mut pair, other, b"c"), Ok(()));
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "!aaaaaaaa !c");
    pair.run(SECOND);
    assert_eq!(try_event(&mut pair, same, &[b'b'; 5000]), Ok(()));
}

#[test]
fn room_comes_back_though_the_report_of_it_is_lost() {
    let mut pair = Pair::connected(Limits { events: 1, ..Limits::default() });
    pair.a.event(b"a");
    pair.run(30 * MS);
    assert_eq!(try_event(&mut pair, LaneId::DEFAULT, b"b"), Err(SendError::Full));
    pair.reconfigure(&cut());
    assert_eq!(pair.b.read(), "!a");
    pair.run(MS);
    pair.reconfigure(&clean());
    pair.run(100 * MS);
    assert!(pair.a.engine.poll_changes().room);
    assert_eq!(try_event(&mut pair, LaneId::DEFAULT, b"b"), Ok(()));
}

#[test]
fn lost_lossy_units_return_their_credit() {
    let mut pair = Pair::connected(Limits { events: 2, ..Limits::default() });
    for _ in 0..10 {
        pair.a.push(Kind::Lossy, b"lost");
        pair.a.push(Kind::Lossy, b"lost");
        let _lost = pair.intercept();
        pair.run(SECOND);
    }
    pair.a.push(Kind::Lossy, b"a");
    pair.a.event(b"e");
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "~a !e");
}

#[test]
fn a_large_value_that_is_always_replaced_still_arrives_over_a_lossy_link() {
    let mut pair = pair();
    pair.reconfigure(&clean().loss(0.05).rate(20_000_000));
    let mut arrived = 0;
    for step in 0..500_u32 {
        pair.a.set(1, &step.to_le_bytes().repeat(28_000));
        pair.run(10 * MS);
        for value in pair.b.records() {
            assert_eq!(*value.payload, value.payload[..4].repeat(28_000));
            arrived += 1;
        }
    }
    assert!(arrived >= 20, "{arrived}");
}

#[test]
fn a_large_value_holds_up_no_small_one_on_its_lane() {
    let mut pair = pair();
    pair.reconfigure(&clean().rate(2_000_000));
    pair.a.set(1, &vec![0; 1 << 20]);
    pair.run(SECOND);
    pair.a.set(2, b"small");
    pair.run(100 * MS);
    assert_eq!(pair.b.read(), "2=small");
}

#[test]
fn an_expired_value_and_a_withdrawn_command_leave_markers_that_keep_their_place() {
    let mut pair = pair();
    pair.a.set(1, b"old");
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "1=old");
    let stamp = Stamp { born: pair.a.now, expires: pair.a.now + MS / 2 };
    pair.a.engine.set(LaneId::DEFAULT, &1.into(), b"new", stamp).unwrap();
    let command =
        pair.a.engine.command(LaneId::DEFAULT, 1, b"c", Stamp::lasting(pair.a.now)).unwrap();
    assert!(pair.a.engine.withdraw(command));
    let packets = pair.intercept();
    assert!(!pair.a.engine.withdraw(command), "it has left");
    pair.deliver(&packets);
    let records = pair.b.records();
    assert_eq!(records.iter().map(|it| it.kind).collect::<Vec<_>>(), [Kind::State, Kind::Command]);
    assert!(records.iter().all(|it| it.payload.is_empty() && it.stamp.expires <= pair.b.now));
}

#[test]
fn a_late_copy_for_a_closed_lane_runs_no_event_twice() {
    let mut pair = pair();
    let lane = pair.a.engine.open_lane(1, Priority::Normal).unwrap();
    try_event(&mut pair, lane, b"once").unwrap();
    let late = pair.intercept();
    pair.a.engine.close_lane(lane, pair.a.now).unwrap();
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "!once closed:1");
    pair.deliver(&late);
    assert_eq!(pair.b.read(), "");
}

#[test]
fn a_reopened_lane_waits_behind_its_close_whatever_its_priority() {
    let mut pair = pair();
    for (priority, data) in [(Priority::Bulk, b"old"), (Priority::Urgent, b"new")] {
        let lane = pair.a.engine.open_lane(1, priority).unwrap();
        try_event(&mut pair, lane, data).unwrap();
        pair.a.engine.close_lane(lane, pair.a.now).unwrap();
    }
    pair.run(SECOND);
    assert_eq!(pair.b.read(), "!old closed:1 !new closed:1");
}

#[test]
fn busy_lanes_of_one_priority_share_the_link() {
    let mut pair = pair();
    pair.reconfigure(&clean().rate(2_000_000));
    let events = pair.a.engine.open_lane(1, Priority::Normal).unwrap();
    let mut bytes = [0, 0];
    for _ in 0..300 {
        (0..100).for_each(|key| pair.a.set(key, &[0; 300]));
        while try_event(&mut pair, events, &[0; 100]).is_ok() {}
        pair.run(10 * MS);
        pair.b.records().iter().for_each(|it| bytes[it.lane as usize] += it.payload.len());
    }
    assert!(bytes[0] * 2 > bytes[1] && bytes[1] * 2 > bytes[0], "{bytes:?}");
}
