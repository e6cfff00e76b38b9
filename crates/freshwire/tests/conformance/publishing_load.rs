//! A publisher under load, on virtual time: slow subscribers, large snapshots and crowds.

use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation, Wire};
use freshwire::{Activity, Channel, CloseReason, Listener, Message, Priority, Publisher};

use crate::rig::*;

fn start() -> (Simulation, Publisher) {
    let mut simulation = Simulation::new(seed());
    let publisher = Publisher::new(simulation.listen(Listener::builder("tracker")).unwrap());
    (simulation, publisher)
}

fn join(simulation: &mut Simulation, link: LinkConfig) -> (Channel, Wire) {
    simulation.connect(Channel::builder("tracker"), link).unwrap()
}

fn join_synced(simulation: &mut Simulation, link: LinkConfig) -> (Channel, Wire) {
    let (mut subscriber, wire) = join(simulation, link);
    while !matches!(next(&mut subscriber), Message::Synced) {}
    (subscriber, wire)
}

/// Starts with `number`.
fn numbered(number: u64, bytes: usize) -> Vec<u8> {
    let mut value = number.to_le_bytes().to_vec();
    value.resize(bytes, 0);
    value
}

/// The ages that a healthy subscriber sees, and why others were closed.
fn run_beside(others: &[LinkConfig]) -> (Vec<Duration>, Vec<CloseReason>) {
    let (mut simulation, publisher) = start();
    let alarms = publisher.lane(1, Priority::High).unwrap();
    let (mut healthy, _) = join_synced(&mut simulation, delayed(ms(10)));
    let mut others: Vec<_> = (others.iter().cloned())
        .map(|link| (join_synced(&mut simulation, delayed(ms(10))), link))
        .collect();
    others.iter().for_each(|((_, wire), link)| wire.reconfigure(link.clone()));
    let (mut ages, mut events) = (Vec::new(), 0);
    for tick in 0..500 {
        (0..20).for_each(|key| publisher.set(key, &numbered(tick, 200)).unwrap());
        (0..10).for_each(|it| alarms.send(&(10 * tick + it).to_le_bytes()).unwrap());
        let end = simulation.elapsed() + ms(20);
        while let Some(message) =
            healthy.recv_timeout(end.saturating_sub(simulation.elapsed())).unwrap()
        {
            ages.extend(message.age().filter(|_| tick >= 100));
            if let Message::Event(event) = message {
                assert_eq!(number(event.data()), events);
                events += 1;
            }
        }
        for ((other, _), _) in &mut others {
            while let Ok(Some(_)) = other.try_recv() {}
        }
    }
    assert_eq!(events, 5000);
    let activities = std::iter::from_fn(|| publisher.try_recv().unwrap());
    let reasons = activities.filter_map(|activity| match activity {
        Activity::Left(_, closed) => Some(closed.reason().clone()),
        _ => None,
    });
    (sorted_ages(ages), reasons.collect())
}

fn sorted_ages(mut ages: Vec<Duration>) -> Vec<Duration> {
    ages.sort();
    ages
}

#[test]
fn a_throttled_and_a_stopped_subscriber_cost_the_healthy_one_nothing() {
    let (alone, _) = run_beside(&[]);
    let (throttled, stopped) = (delayed(ms(10)).rate(200_000), delayed(ms(10)).loss(1.0));
    let (beside, closed) = run_beside(&[throttled, stopped]);
    let p99 = |ages: &[Duration]| ages[ages.len() * 99 / 100];
    assert!(p99(&beside) <= p99(&alone) + ms(1), "{:?} against {:?}", p99(&beside), p99(&alone));
    assert_eq!(closed, [CloseReason::Lagged], "only the stopped one cannot take its events");
}

#[test]
fn a_joiner_on_a_slow_link_catches_up_with_a_busy_publisher() {
    const KEYS: u64 = 5000;
    const KEYS_A_TICK: u64 = 200;
    let (mut simulation, publisher) = start();
    let news = publisher.lane(1, Priority::Normal).unwrap();
    (0..KEYS).for_each(|key| publisher.set(key, &numbered(0, 1000)).unwrap());
    let (mut joiner, _) = join(&mut simulation, delayed(ms(20)).rate(8_000_000).buffer(ms(100)));
    let (joined_at, mut synced_at) = (simulation.elapsed(), None);
    assert!(matches!(publisher.recv(), Ok(Activity::Joined(_))));

    let (mut held, mut newest, mut events) = (vec![None; KEYS as usize], vec![0; KEYS as usize], 0);
    // For 10 s the publisher writes ten times what the link carries, and then it rests.
    for tick in 1..=1000 {
        if tick <= 500 {
            for key in (tick * KEYS_A_TICK..).take(KEYS_A_TICK as usize).map(|key| key % KEYS) {
                publisher.set(key, &numbered(tick, 1000)).unwrap();
                newest[key as usize] = tick;
            }
            news.send(&tick.to_le_bytes()).unwrap();
        }
        simulation.run_for(ms(20));
        while let Some(message) = next_now(&mut joiner) {
            match message {
                Message::State(state) => {
                    let key = state.key().as_integer().unwrap() as usize;
                    held[key] = Some(number(&state.data()[..8]));
                }
                Message::Event(event) => {
                    events += 1;
                    assert_eq!(number(event.data()), events);
                }
                Message::Synced => {
                    assert!(held.iter().all(|&value| value == Some(0)), "not one moment's state");
                    assert_eq!(synced_at.replace(simulation.elapsed()), None);
                }
                other => panic!("{other:?}"),
            }
        }
    }
    // The bytes alone take 5 s.
    assert!(synced_at.unwrap() - joined_at < secs(8), "{synced_at:?}");
    assert!(held.into_iter().flatten().eq(newest) && events == 500);
}

#[test]
fn a_value_is_stored_once_however_many_wait_for_it() {
    const BYTES: usize = 4 << 20;
    let (mut simulation, publisher) = start();
    let slow = delayed(ms(10)).rate(100_000);
    let _subscribers: Vec<_> =
        (0..20).map(|_| join_synced(&mut simulation, slow.clone())).collect();
    let (value, pinned) = (vec![1; BYTES], publisher.lane(1, Priority::Normal).unwrap());
    let memory = allocation_counter::measure(|| {
        publisher.set("floating", &value).unwrap();
        pinned.set("pinned", &value).unwrap();
        pinned.send("pin").unwrap();
        simulation.run_for(ms(500));
    });
    assert!((2 * BYTES as u64..3 * BYTES as u64).contains(&memory.bytes_max), "{memory:?}");
}

#[test]
fn a_subscriber_that_is_cut_off_takes_no_more_memory_as_time_passes() {
    let (mut simulation, publisher) = start();
    let (_subscriber, wire) = join_synced(&mut simulation, delayed(ms(10)));
    wire.reconfigure(delayed(ms(10)).loss(1.0));
    let publish = |ticks| {
        for _ in 0..ticks {
            (0..10).for_each(|key| publisher.set(key, &[0; 2000]).unwrap());
            simulation.run_for(ms(10));
        }
    };
    publish(100);
    let memory = allocation_counter::measure(|| publish(2000));
    assert!(memory.bytes_current < 100_000, "40 MB were published, and {memory:?}");
    assert_eq!(publisher.subscribers().len(), 1);
}

#[test]
fn a_ticks_keys_share_one_packet_for_each_of_a_crowd() {
    const TICKS: u64 = 20;
    let (mut simulation, publisher) = start();
    let mut crowd: Vec<_> =
        (0..50).map(|_| join_synced(&mut simulation, delayed(ms(1))).0).collect();
    let mut run = |ticks| {
        for _ in 0..ticks {
            (0..10).for_each(|key| publisher.set(key, &[0; 76]).unwrap());
            simulation.run_for(ms(33));
            crowd.iter_mut().for_each(|subscriber| assert_eq!(take(subscriber, 10).len(), 10));
        }
        let sent = |id| publisher.stats(id).unwrap().packets_sent;
        publisher.subscribers().into_iter().map(sent).sum::<u64>()
    };
    let before = run(5);
    let packets = run(TICKS) - before;
    assert!(packets <= 50 * TICKS * 11 / 10, "{packets}");
}

#[test]
fn a_publisher_that_never_receives_forgets_those_long_gone() {
    let (mut simulation, publisher) = start();
    for _ in 0..300 {
        let (mut visitor, _) = join_synced(&mut simulation, delayed(ms(1)));
        visitor.send("hello").unwrap();
        visitor.close(PATIENCE).unwrap();
    }
    let activities: Vec<_> = std::iter::from_fn(|| publisher.try_recv().unwrap()).collect();
    assert_eq!(activities.len(), 3 * 256, "each of the last 256 joins, speaks and leaves");
    assert!(matches!(activities[0], Activity::Joined(id) if u64::from(id) == 300 - 255));
}
