//! How a publisher's subscribers come, are heard, and go.

use freshwire::sim::Simulation;
use freshwire::stream::{Config, Item};
use freshwire::{
    Activity, Channel, CloseReason, FlushError, Listener, Message, Options, Publisher, SendError,
    SubscriberId, WaitSet,
};

use crate::publishing::{activity, joined, snapshot, synced};
use crate::rig::*;

on_every_path!(
    a_subscriber_that_lags_is_closed_and_the_other_is_not,
    the_application_hears_joins_messages_and_leaves,
    one_subscriber_can_be_told_and_closed,
    what_one_is_told_keeps_its_place_whoever_has_left,
    closing_delivers_everything_to_all,
    a_prepared_publisher_admits_nobody_until_it_starts,
    a_restart_leaves_no_ghost,
    a_wait_set_and_a_task_are_woken,
);
on_clean_paths!(
    a_subscriber_with_lower_limits_is_told_so,
    an_abort_reaches_everybody,
    a_publisher_that_never_receives_frees_its_places,
    subscribers_take_turns,
    a_subscribers_stream_is_handed_over_after_it_has_left,
);

#[track_caller]
fn left(publisher: &Publisher) -> (SubscriberId, CloseReason) {
    match activity(publisher) {
        Activity::Left(id, closed) => (id, closed.reason().clone()),
        other => panic!("{other:?} came in place of a leave"),
    }
}

fn a_subscriber_that_lags_is_closed_and_the_other_is_not(rig: &Rig) {
    let publisher = rig.publisher(Options::new().max_events(64));
    let (_, mut healthy) = synced(rig, &publisher);
    let (laggard, mut idle) = synced(rig, &publisher);
    for event in 0..100 {
        publisher.send(&event.to_string()).unwrap();
        assert_eq!(take(&mut healthy, 1), [format!("event {event}")]);
        // The sender learns of room only with the acknowledgements.
        if event % 16 == 0 {
            publisher.flush(PATIENCE).unwrap();
        }
    }
    assert_eq!(left(&publisher), (laggard, CloseReason::Lagged));

    let mut events = 0;
    let closed = loop {
        match idle.recv_timeout(PATIENCE) {
            Ok(event) => assert_eq!(describe(&event.unwrap()), format!("event {events}")),
            Err(closed) => break closed,
        }
        events += 1;
    };
    assert_eq!((closed.reason(), events <= 64), (&CloseReason::Lagged, true));
}

fn the_application_hears_joins_messages_and_leaves(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let (first, _quiet) = synced(rig, &publisher);
    let (second, mut talker) = synced(rig, &publisher);
    assert_eq!(publisher.subscribers(), [first, second]);
    assert_eq!(publisher.path(second), Some(rig.path()));
    assert_eq!(publisher.stats(second).unwrap().lanes.len(), 1);

    let mut call = talker.command("zoom", PATIENCE).unwrap();
    let Activity::Message(from, Message::Command(zoom)) = activity(&publisher) else { panic!() };
    assert_eq!((from, zoom.data()), (second, &b"zoom"[..]));
    zoom.reply("done").unwrap();
    assert_eq!(call.wait_timeout(PATIENCE).unwrap().unwrap().data(), b"done");

    talker.send("bye").unwrap();
    talker.close(PATIENCE).unwrap();
    rig.eventually("it is seen off", || publisher.path(second).is_none());
    let Activity::Message(from, bye) = activity(&publisher) else { panic!("its words come first") };
    assert_eq!((from, describe(&bye)), (second, "event bye".into()));
    assert_eq!(left(&publisher), (second, CloseReason::ByPeer));
    assert_eq!(publisher.subscribers(), [first]);
}

fn one_subscriber_can_be_told_and_closed(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let [(one, mut first), (two, mut second), (_, mut third)] =
        [(); 3].map(|()| synced(rig, &publisher));
    publisher.set("x", "1").unwrap();
    publisher.send_to(one, "only you").unwrap();
    publisher.close_subscriber(one);
    publisher.send("the rest").unwrap();

    assert_eq!(take(&mut first, 2), ["x=1", "event only you"]);
    assert_eq!(ending(&mut first).reason(), &CloseReason::ByPeer);
    assert_eq!(left(&publisher), (one, CloseReason::Locally));
    assert_eq!(take(&mut second, 2), ["x=1", "event the rest"]);
    publisher.abort_subscriber(two, "rude");
    assert_eq!(ending(&mut second).reason(), &CloseReason::Aborted("rude".into()));
    publisher.send_to(two, "too late").unwrap();
    publisher.send("last").unwrap();
    assert_eq!(take(&mut third, 3), ["x=1", "event the rest", "event last"]);
}

fn what_one_is_told_keeps_its_place_whoever_has_left(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let [(gone, _first), mut second, mut third] = [(); 3].map(|()| synced(rig, &publisher));
    publisher.abort_subscriber(gone, "first out");
    assert_eq!(left(&publisher).0, gone);
    rig.eventually("it is seen off", || publisher.stats(gone).is_none());

    for id in [gone, third.0] {
        publisher.send_to(id, "alone").unwrap();
    }
    assert_eq!(take(&mut third.1, 1), ["event alone"]);
    for (value, id) in [("1", third.0), ("2", second.0), ("3", third.0)] {
        publisher.set("x", value).unwrap();
        publisher.send_to(id, value).unwrap();
    }
    publisher.send("end").unwrap();
    let pinned = |subscriber: &mut Channel| {
        let lines = std::iter::repeat_with(|| describe(&next(subscriber)));
        let lines: Vec<_> = lines.take_while(|line| line != "event end").collect();
        let pins = lines.windows(2).filter(|pair| pair[1].starts_with("event"));
        pins.map(|pair| pair.join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(pinned(&mut second.1), ["x=2 event 2"]);
    assert_eq!(pinned(&mut third.1), ["x=1 event 1", "x=3 event 3"]);
}

fn closing_delivers_everything_to_all(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let subscribers = [(); 3].map(|()| synced(rig, &publisher).1);
    publisher.send("a").unwrap();
    rig.block_on(publisher.flush_async(PATIENCE)).unwrap();
    assert_eq!(publisher.try_flush(), Ok(true));
    publisher.set("x", "last").unwrap();
    rig.block_on(publisher.close_async(PATIENCE)).unwrap();
    assert_eq!(publisher.try_close(PATIENCE), Ok(true));
    assert!(matches!(publisher.send("b"), Err(SendError::Closed(_))));

    for mut subscriber in subscribers {
        assert_eq!(take(&mut subscriber, 2), ["event a", "x=last"]);
        assert!(ending(&mut subscriber).is_clean());
        assert_eq!(left(&publisher).1, CloseReason::Locally);
    }
    assert_eq!(publisher.recv().unwrap_err().reason(), &CloseReason::Locally);
}

fn a_prepared_publisher_admits_nobody_until_it_starts(rig: &Rig) {
    let publisher = Publisher::prepare(rig.bind(rig.listener(&unique_name())));
    let mut subscriber = rig.subscribe(&publisher);
    rig.sleep(ms(20));
    publisher.set("x", "1").unwrap();
    publisher.start();
    assert_eq!(take(&mut subscriber, 2), ["x=1", "synced"]);
}

fn a_restart_leaves_no_ghost(rig: &Rig) {
    let name = unique_name();
    let old = Publisher::new(rig.bind(rig.listener(&name)));
    old.set("ghost", "1").unwrap();
    let (_, mut subscriber) = synced(rig, &old);
    old.send("last words").unwrap();
    drop(old);
    assert_eq!(take(&mut subscriber, 1), ["event last words"]);
    assert!(ending(&mut subscriber).is_clean());

    let new = Publisher::new(rig.bind(rig.listener(&name)));
    new.set("x", "2").unwrap();
    let mut subscriber = rig.subscribe(&new);
    assert_eq!(snapshot(&mut subscriber), ["x=2"]);
    let before = joined(&new);
    drop(subscriber);
    assert_eq!(left(&new).0, before);
    let (after, _subscriber) = synced(rig, &new);
    assert_eq!((new.subscribers(), after > before), (vec![after], true));
}

fn a_wait_set_and_a_task_are_woken(rig: &Rig) {
    let (mut publisher, set) = (rig.publisher(Options::new()), WaitSet::new());
    set.insert(7, &mut publisher);
    let (id, mut subscriber) = synced(rig, &publisher);
    assert!(publisher.try_recv().unwrap().is_none());
    subscriber.send("for the set").unwrap();
    rig.eventually("the set reports it", || {
        set.try_wait() == [7] && publisher.try_recv().unwrap().is_some()
    });

    let send = async { subscriber.send("for the task").unwrap() };
    let (heard, ()) = rig.block_on(zip(publisher.recv_async(), send));
    assert!(matches!(heard, Ok(Activity::Message(from, Message::Event(_))) if from == id));
}

fn a_subscriber_with_lower_limits_is_told_so(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    (0..3).for_each(|key| publisher.set(key, "1").unwrap());
    let options = rig.adapt(Options::new().max_keys(2));
    let mut small = rig.connect(rig.dialer(publisher.ticket()).options(options));
    let closed = loop {
        match small.recv_timeout(PATIENCE) {
            Ok(message) => assert!(matches!(message, Some(Message::State(_))), "{message:?}"),
            Err(closed) => break closed,
        }
    };
    assert!(closed.to_string().contains("limits are too low: all 2 keys"), "{closed}");
}

fn an_abort_reaches_everybody(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let subscribers = [(); 2].map(|()| synced(rig, &publisher).1);
    publisher.abort("no camera");
    for mut subscriber in subscribers {
        assert_eq!(ending(&mut subscriber).reason(), &CloseReason::Aborted("no camera".into()));
    }
}

fn a_publisher_that_never_receives_frees_its_places(rig: &Rig) {
    let publisher = Publisher::new(rig.bind(rig.listener(&unique_name()).max_peers(1)));
    for _ in 0..3 {
        let mut subscriber = rig.subscribe(&publisher);
        snapshot(&mut subscriber);
        let id = publisher.subscribers()[0];
        subscriber.send("never read").unwrap();
        subscriber.close(PATIENCE).unwrap();
        rig.eventually("it is seen off", || publisher.path(id).is_none());
    }
}

fn subscribers_take_turns(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let [(_, mut chatty), (quiet, mut polite)] = [(); 2].map(|()| synced(rig, &publisher));
    (0..100).for_each(|_| chatty.send("again").unwrap());
    flush(&chatty);
    polite.send("once").unwrap();
    flush(&polite);
    rig.sleep(ms(50));
    let is_quiet = |it| matches!(it, Activity::Message(from, _) if from == quiet);
    assert!((0..100).map(|_| activity(&publisher)).any(is_quiet));
}

fn a_subscribers_stream_is_handed_over_after_it_has_left(rig: &Rig) {
    let publisher = rig.publisher(Options::new());
    let (id, subscriber) = synced(rig, &publisher);
    let mut scans = subscriber.open_stream(&Config::new("scans", 100).lossless(true)).unwrap();
    scans.send(b"the only one", 0).unwrap();
    scans.close(PATIENCE).unwrap();
    subscriber.close(PATIENCE).unwrap();
    rig.eventually("it has been seen off", || publisher.path(id).is_none());

    let Activity::Message(_, Message::Stream(mut scans)) = activity(&publisher) else {
        panic!("the stream was dropped");
    };
    assert!(matches!(scans.recv(), Ok(Item::Frame(frame)) if *frame.data() == *b"the only one"));
    assert_eq!(left(&publisher), (id, CloseReason::ByPeer));
}

#[test]
fn flush_and_close_time_out_on_a_subscriber_that_is_cut_off() {
    let mut simulation = Simulation::new(seed());
    let publisher = Publisher::new(simulation.listen(Listener::builder("p")).unwrap());
    let mut connect = || simulation.connect(Channel::builder("p"), delayed(ms(5))).unwrap();
    let ((_cut_off, wire), (mut healthy, _)) = (connect(), connect());
    snapshot(&mut healthy);
    wire.reconfigure(delayed(ms(5)).loss(1.0));
    publisher.send("a").unwrap();
    assert_eq!(publisher.flush(secs(1)), Err(FlushError::TimedOut));
    assert_eq!(publisher.close(secs(1)), Err(FlushError::TimedOut));
    assert_eq!(take(&mut healthy, 1), ["event a"]);
    assert!(ending(&mut healthy).is_clean());
}
