//! What a publisher gives its subscribers.

use freshwire::stream::{Config, Item};
use freshwire::{
    Activity, Channel, ConnectError, LaneError, Message, Mirror, Options, Outgoing, Priority,
    Publisher, SendError, SharedBytes, SubscriberId,
};

use crate::rig::*;

on_every_path!(
    a_joiner_gets_the_state_then_synced_then_what_follows,
    synced_comes_with_no_state,
    synced_waits_for_every_lane_and_priority,
    a_snapshot_keeps_ages_and_lifetimes,
    events_pin_the_state_for_each_subscriber,
    replaced_values_are_counted,
    a_subscriber_gets_only_the_lanes_that_it_asks_for,
    a_lane_closes_and_opens_again,
    any_sender_can_end_a_snapshot,
);
on_clean_paths!(
    large_values_and_events_reach_everybody,
    lossy_units_that_have_no_room_close_nobody,
    refusals_change_nothing,
    subscribers_share_a_stream,
);

pub(crate) fn activity(publisher: &Publisher) -> Activity {
    publisher.recv_timeout(PATIENCE).unwrap().expect("nothing happened")
}

#[track_caller]
pub(crate) fn joined(publisher: &Publisher) -> SubscriberId {
    match activity(publisher) {
        Activity::Joined(id) => id,
        other => panic!("{other:?} came in place of a join"),
    }
}

/// Describes what comes before `Synced`.
pub(crate) fn snapshot(subscriber: &mut Channel) -> Vec<String> {
    let lines = std::iter::repeat_with(|| describe(&next(subscriber)));
    sorted(lines.take_while(|line| line != "synced").collect())
}

pub(crate) fn synced(rig: &Rig, publisher: &Publisher) -> (SubscriberId, Channel) {
    let mut subscriber = rig.subscribe(publisher);
    snapshot(&mut subscriber);
    (joined(publisher), subscriber)
}

fn a_joiner_gets_the_state_then_synced_then_what_follows(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    publisher.set("a", "1").unwrap();
    publisher.set("gone", "1").unwrap();
    publisher.send("before its time").unwrap();
    publisher.set("a", "2").unwrap();
    publisher.remove("gone").unwrap();

    let mut subscriber = rig.subscribe(&publisher);
    joined(&publisher);
    publisher.send("live").unwrap();
    publisher.set("a", "3").unwrap();
    assert_eq!(take(&mut subscriber, 4), ["a=2", "synced", "event live", "a=3"]);
}

fn synced_comes_with_no_state(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let mut mirror = Mirror::new(rig.subscribe(&publisher).split().1);
    assert!(!mirror.is_synced());
    assert!(matches!(mirror.recv_timeout(PATIENCE), Ok(Some(Message::Synced))));
    assert!(mirror.is_synced());
}

fn synced_waits_for_every_lane_and_priority(rig: &Rig) {
    // The snapshot is far larger than the window of events, and has more lanes than that.
    let publisher = rig.publisher(Options::new().max_events(2).max_event_bytes(1000));
    let mut expected = Vec::new();
    for (number, priority) in (1..=8).zip(Priority::ALL.into_iter().cycle()) {
        let lane = publisher.lane(number, priority).unwrap();
        for key in 0..20 {
            lane.set(key, &[0; 200]).unwrap();
            expected.push(format!("{number}: {key}=<200 bytes>"));
        }
    }
    let mut subscriber = rig.subscribe(&publisher);
    assert_eq!(snapshot(&mut subscriber), sorted(expected));
    publisher.send("live").unwrap();
    assert_eq!(take(&mut subscriber, 1), ["event live"]);
}

fn a_snapshot_keeps_ages_and_lifetimes(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    publisher.set("kept", Outgoing::new("1").age(secs(1000)).lifetime(secs(500))).unwrap();
    publisher.set("over", Outgoing::new("1").lifetime(ms(1))).unwrap();
    rig.sleep(ms(100));
    let mut subscriber = rig.subscribe(&publisher);
    let Message::State(kept) = next(&mut subscriber) else { panic!("the value comes first") };
    assert!(
        kept.age() + subscriber.stats().clock_error >= secs(1000) + ms(100),
        "{:?}",
        kept.age()
    );
    assert!((secs(400)..=secs(500) - ms(100)).contains(&kept.remaining().unwrap()));
    assert_eq!(take(&mut subscriber, 2), ["stale over", "synced"]);
}

fn events_pin_the_state_for_each_subscriber(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let subscribers = [(); 3].map(|()| synced(rig, &publisher).1);
    for round in 0..50_u64 {
        publisher.set("x", &(2 * round).to_le_bytes()).unwrap();
        publisher.set("x", &(2 * round + 1).to_le_bytes()).unwrap();
        publisher.send(&round.to_le_bytes()).unwrap();
        rig.sleep_if_virtual(ms(round % 2));
    }
    for mut subscriber in subscribers {
        let (mut held, mut round) = (0, 0);
        while round < 50 {
            match next(&mut subscriber) {
                Message::State(x) => held = number(x.data()),
                Message::Event(event) => {
                    assert_eq!((number(event.data()), held), (round, 2 * round + 1));
                    round += 1;
                }
                other => panic!("{other:?}"),
            }
        }
    }
}

fn replaced_values_are_counted(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let (_, mut subscriber) = synced(rig, &publisher);
    // More than the journal holds, in sizes that it can replace and sizes that it cannot.
    const VALUES: u64 = 10_000;
    for value in 1..=VALUES {
        publisher.set("x", &value.to_le_bytes().repeat(1 + value as usize % 2)).unwrap();
    }
    let mut held = 0;
    while held < VALUES {
        let Message::State(x) = next(&mut subscriber) else { panic!("only state was sent") };
        held += 1 + x.replaced();
        assert_eq!(number(&x.data()[..8]), held);
    }
}

fn a_subscriber_gets_only_the_lanes_that_it_asks_for(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let lane = |number| publisher.lane(number, Priority::Normal).unwrap();
    (0..3).for_each(|number| lane(number).set("x", &[0; 20_000]).unwrap());
    lane(2).set("x", "wanted").unwrap();
    let mut subscriber = rig.connect(rig.dialer(publisher.ticket()).lanes([2, 4]));
    assert_eq!(snapshot(&mut subscriber), ["2: x=wanted"]);

    (0..=4).filter(|&number| number != 2).for_each(|number| lane(number).send("hi").unwrap());
    publisher.close(PATIENCE).unwrap();
    assert_eq!(take(&mut subscriber, 1), ["4: event hi"]);
    assert!(ending(&mut subscriber).is_clean());
    assert!(subscriber.stats().bytes_received < 10_000);
}

fn a_lane_closes_and_opens_again(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let (_, mut early) = synced(rig, &publisher);
    let lane = publisher.lane(1, Priority::Bulk).unwrap();
    lane.set("old", "1").unwrap();
    lane.clone().close().unwrap();
    publisher.lane(1, Priority::Urgent).unwrap().set("new", "2").unwrap();
    assert_eq!(lane.set("old", "3"), Err(SendError::LaneClosed));

    assert_eq!(take(&mut early, 3), ["1: old=1", "1: closed", "1: new=2"]);
    assert_eq!(snapshot(&mut rig.subscribe(&publisher)), ["1: new=2"]);
}

fn any_sender_can_end_a_snapshot(rig: &Rig) {
    let (mut server, mut client) = rig.pair();
    let map = SharedBytes::from(pattern(5000, 1));
    freshwire::gather(|| {
        server.lane(1, Priority::Bulk).unwrap().set("map", Outgoing::shared(&map)).unwrap();
        server.mark_synced().unwrap();
        server.mark_synced().unwrap();
    });
    assert_eq!(take(&mut client, 2), ["1: map=<5000 bytes>", "synced"]);
    server.close(PATIENCE).unwrap();
    assert!(ending(&mut client).is_clean());
}

fn large_values_and_events_reach_everybody(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let [first, second, event] = [1, 2, 3].map(|seed| pattern(300_000, seed));
    publisher.set("map", &first).unwrap();
    let mut subscribers = [(); 2].map(|()| rig.subscribe(&publisher));
    for subscriber in &mut subscribers {
        assert!(matches!(next(subscriber), Message::State(map) if map.data() == first));
        assert_eq!(take(subscriber, 1), ["synced"]);
    }
    publisher.send(&event).unwrap();
    publisher.set("map", &second).unwrap();
    for subscriber in &mut subscribers {
        assert!(matches!(next(subscriber), Message::Event(it) if it.data() == event));
        assert!(matches!(next(subscriber), Message::State(map) if map.data() == second));
    }
}

fn lossy_units_that_have_no_room_close_nobody(rig: &Rig) {
    let publisher = rig.publisher(Options::new().max_events(4));
    let (id, mut subscriber) = synced(rig, &publisher);
    (0..100).for_each(|unit| publisher.send_lossy(&unit.to_string()).unwrap());
    publisher.flush(PATIENCE).unwrap();
    assert_eq!(take(&mut subscriber, 4), ["lossy 0", "lossy 1", "lossy 2", "lossy 3"]);
    assert_eq!((waiting(&mut subscriber), publisher.subscribers()), (vec![], vec![id]));
}

fn refusals_change_nothing(rig: &Rig) {
    let options = Options::new().max_keys(1).max_state_bytes(4).max_lanes(2).max_message_bytes(8);
    let publisher = rig.publisher(options);
    let (_, mut early) = synced(rig, &publisher);
    publisher.set("a", "1").unwrap();
    assert_eq!(publisher.set("b", "1"), Err(SendError::TooManyKeys { limit: 1 }));
    assert_eq!(publisher.set("a", "12345"), Err(SendError::TooMuchState { bytes: 5, limit: 4 }));
    assert_eq!(publisher.send("123456789"), Err(SendError::TooLarge { bytes: 9, limit: 8 }));
    let mortal = Outgoing::new("1").lifetime(secs(1));
    assert_eq!(publisher.send(mortal), Err(SendError::EventWithLifetime));
    assert_eq!(publisher.clone().close(), Err(SendError::LaneZero));
    let open = |number, priority| publisher.lane(number, priority).map(drop);
    open(1, Priority::High).unwrap();
    assert!(matches!(open(1, Priority::Bulk), Err(LaneError::PriorityFixed { .. })));
    assert_eq!(open(2, Priority::High), Err(LaneError::TooMany { limit: 2 }));

    publisher.send("end").unwrap();
    assert_eq!(take(&mut early, 2), ["a=1", "event end"]);
    assert_eq!(snapshot(&mut rig.subscribe(&publisher)), ["a=1"]);
}

fn subscribers_share_a_stream(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let open = |name| publisher.open_stream(&Config::new(name, 10_000)).unwrap();
    let stream_of = |subscriber: &mut Channel| loop {
        if let Message::Stream(reader) = next(subscriber) {
            break reader;
        }
    };
    let subscribe = || rig.connect(rig.dialer(publisher.ticket()).streams(["left"]));
    let mut early = subscribe();
    joined(&publisher);
    let (mut unwanted, mut camera) = (open("right"), open("left"));
    let mut late = subscribe();
    let (_stopped, mut readers) = (subscribe(), [stream_of(&mut early), stream_of(&mut late)]);

    for time in 0..20 {
        camera.send(&pattern(10_000, time), time).unwrap();
        for reader in &mut readers {
            let Ok(Some(Item::Frame(frame))) = reader.recv_timeout(PATIENCE) else { panic!() };
            assert!(frame.time() == time && *frame.data() == pattern(10_000, time));
        }
    }
    assert_eq!(unwanted.stats().readers, 0);
    drop((readers, early, late));
    rig.eventually("two readers have gone", || camera.stats().readers == 1);
}

#[test]
fn an_interest_that_does_not_fit_the_handshake_is_refused() {
    let scattered = Channel::builder("nobody").lanes((0..1000).map(|lane| 2 * lane)).try_connect();
    assert!(matches!(scattered, Err(ConnectError::Options(error)) if error.option() == "lanes"));
    let one_run = Channel::builder(unique_name()).lanes(0..100_000).try_connect();
    assert!(matches!(one_run, Err(ConnectError::NotFound { .. })));
}
