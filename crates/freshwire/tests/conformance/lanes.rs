//! Lanes: independence, priorities, closing and bounds.

use freshwire::{LaneError, Message, Options, Priority, SendError};

use crate::rig::*;

on_every_path!(
    a_key_belongs_to_its_lane,
    an_event_pins_only_its_own_lane,
    higher_priorities_are_read_first,
    the_lowest_priority_is_not_starved,
    a_full_priority_never_blocks_another,
    a_lanes_priority_is_fixed_while_it_is_open,
    two_handles_on_a_lane_share_its_order,
    closing_a_lane_delivers_its_state_and_then_drops_its_keys,
    a_lane_closes_even_when_its_queue_is_full,
    a_closed_number_reopens_behind_its_past,
    lanes_beyond_the_limit_are_refused_until_one_closes,
    lane_zero_lasts_as_long_as_its_channel,
    a_thousand_lanes_each_keep_their_order,
    statistics_list_the_open_lanes,
);

fn a_key_belongs_to_its_lane(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut other = a.lane(u32::MAX, Priority::Normal).unwrap();
    a.set("x", "zero").unwrap();
    other.set("x", "other").unwrap();
    flush(&a);
    assert_eq!(sorted(waiting(&mut b)), ["4294967295: x=other", "x=zero"]);
}

fn an_event_pins_only_its_own_lane(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut other = a.lane(1, Priority::Normal).unwrap();
    a.set("x", "1").unwrap();
    other.send("e").unwrap();
    a.set("x", "2").unwrap();
    flush(&a);
    assert_eq!(sorted(waiting(&mut b)), ["1: event e", "x=2"]);
}

fn higher_priorities_are_read_first(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for (number, priority) in (1..).zip(Priority::ALL.into_iter().rev()) {
        a.lane(number, priority).unwrap().send(&priority.to_string()).unwrap();
    }
    flush(&a);
    let expected = ["4: event urgent", "3: event high", "2: event normal", "1: event bulk"];
    assert_eq!(waiting(&mut b), expected);
}

fn the_lowest_priority_is_not_starved(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.lane(1, Priority::Bulk).unwrap().send("patient").unwrap();
    let mut urgent = a.lane(2, Priority::Urgent).unwrap();
    (0..500).for_each(|_| urgent.send("flood").unwrap());
    flush(&a);
    let place = waiting(&mut b).iter().position(|line| line == "1: event patient").unwrap();
    assert!((1..100).contains(&place), "read at place {place}");
}

fn a_full_priority_never_blocks_another(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(2));
    for (number, priority) in (1..).zip(Priority::ALL.into_iter().rev()) {
        assert_eq!(fill(&mut a.lane(number, priority).unwrap()), 2, "{priority}");
    }
    assert_eq!(a.try_send("shares the queue of lane 2"), Err(SendError::Full));
    flush(&a);
    assert_eq!(take(&mut b, 2), ["4: event 0", "4: event 1"]);
}

fn a_lanes_priority_is_fixed_while_it_is_open(rig: &Rig) {
    let (mut a, _b) = rig.pair();
    let lane = a.lane(1, Priority::High).unwrap();
    assert_eq!((lane.number(), lane.priority()), (1, Priority::High));
    drop(lane);
    for (lane, priority) in [(1, Priority::High), (0, Priority::Normal)] {
        let refusal = a.lane(lane, Priority::Bulk).unwrap_err();
        assert_eq!(refusal, LaneError::PriorityFixed { lane, priority });
    }
}

fn two_handles_on_a_lane_share_its_order(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut second = a.lane(0, Priority::Normal).unwrap();
    a.set("x", "1").unwrap();
    second.set("x", "2").unwrap();
    second.send("e").unwrap();
    a.set("x", "3").unwrap();
    flush(&a);
    assert_eq!(waiting(&mut b), ["x=2", "event e", "x=3"]);
}

fn closing_a_lane_delivers_its_state_and_then_drops_its_keys(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_keys(1));
    let mut lane = a.lane(1, Priority::High).unwrap();
    let mut second = a.lane(1, Priority::High).unwrap();
    lane.set("x", "last").unwrap();
    lane.close().unwrap();
    assert_eq!(second.set("x", "late"), Err(SendError::LaneClosed));
    assert_eq!(second.send("late"), Err(SendError::LaneClosed));
    assert_eq!(take(&mut b, 2), ["1: x=last", "1: closed"]);
    rig.eventually("the lane's key is free again", || {
        assert_eq!(waiting(&mut b), NOTHING);
        a.set("y", "1").is_ok()
    });
}

fn a_lane_closes_even_when_its_queue_is_full(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(2));
    let mut lane = a.lane(1, Priority::High).unwrap();
    fill(&mut lane);
    lane.set("x", "last").unwrap();
    lane.close().unwrap();
    assert_eq!(take(&mut b, 4), ["1: event 0", "1: event 1", "1: x=last", "1: closed"]);
}

fn a_closed_number_reopens_behind_its_past(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut old = a.lane(1, Priority::Bulk).unwrap();
    let mut leftover = a.lane(1, Priority::Bulk).unwrap();
    old.set("x", "old").unwrap();
    old.close().unwrap();
    let mut new = a.lane(1, Priority::Urgent).unwrap();
    new.set("x", "new").unwrap();
    assert_eq!(leftover.send("on the old lane"), Err(SendError::LaneClosed));
    assert_eq!(take(&mut b, 3), ["1: x=old", "1: closed", "1: x=new"]);
}

fn lanes_beyond_the_limit_are_refused_until_one_closes(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_lanes(2));
    let lane = a.lane(1, Priority::Normal).unwrap();
    assert_eq!(a.lane(2, Priority::Normal).unwrap_err(), LaneError::TooMany { limit: 2 });
    lane.close().unwrap();
    assert_eq!(take(&mut b, 1), ["1: closed"]);
    rig.eventually("the lane's place is free again", || {
        assert_eq!(waiting(&mut b), NOTHING);
        a.lane(2, Priority::Normal).is_ok()
    });
}

fn lane_zero_lasts_as_long_as_its_channel(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    assert_eq!(a.lane(0, Priority::Normal).unwrap().close(), Err(SendError::LaneZero));
    a.send("still open").unwrap();
    assert_eq!(take(&mut b, 1), ["event still open"]);
}

fn a_thousand_lanes_each_keep_their_order(rig: &Rig) {
    const LANES: usize = 1000;
    let (mut a, mut b) = rig.pair();
    for number in 1..=LANES {
        let mut lane = a.lane(number as u32, Priority::ALL[number % 4]).unwrap();
        lane.set("x", "1").unwrap();
        lane.send("e").unwrap();
        lane.close().unwrap();
    }
    let mut steps = vec![0; LANES + 1];
    for _ in 0..3 * LANES {
        let message = next(&mut b);
        let step = &mut steps[message.lane().unwrap() as usize];
        match (*step, &message) {
            (0, Message::State(_)) | (1, Message::Event(_)) | (2, Message::LaneClosed(_)) => {}
            _ => panic!("{message:?} at step {step}"),
        }
        *step += 1;
    }
}

fn statistics_list_the_open_lanes(rig: &Rig) {
    let (mut a, _b) = rig.pair();
    let mut waiting = a.lane(9, Priority::Bulk).unwrap();
    let _idle = a.lane(3, Priority::Urgent).unwrap();
    waiting.send("unread").unwrap();
    rig.sleep(ms(10));
    let lanes = a.stats().lanes;
    let seen: Vec<_> = lanes.iter().map(|l| (l.number, l.priority, l.backlog >= ms(9))).collect();
    let expected =
        [(0, Priority::Normal, false), (3, Priority::Urgent, false), (9, Priority::Bulk, true)];
    assert_eq!(seen, expected);
}
