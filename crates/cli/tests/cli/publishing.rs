//! `freshwire publish` and its subscribers.

use std::thread;

use freshwire::stream::{Config, Memory};
use freshwire::{Listener, Options, Publisher};
use rustix::process::Signal;
use serde_json::json;

use crate::host::{Host, PATHS, Process, ageless, event};

fn publish(host: &Host, flags: &str) -> Process {
    let arguments = format!("publish tracker --bind 127.0.0.1:0 --ticket-file ticket {flags}");
    let mut publisher = host.start(&arguments);
    publisher.wait_for_status("listening");
    publisher
}

/// A subscriber of a publisher that has no state for it yet.
fn subscribe(host: &Host, path: &str, flags: &str) -> Process {
    let mut subscriber = host.start(&format!("connect @ticket --path {path} {flags}"));
    assert_eq!(ageless(subscriber.hear()), json!({"kind": "synced", "lane": 0}));
    subscriber
}

#[test]
fn a_late_subscriber_starts_from_the_state_and_all_end_with_the_input() {
    let host = Host::new();
    let mut publisher = publish(&host, "");
    let mut early = subscribe(&host, "local", "--receive-only");
    publisher.say(json!({"kind": "state", "key": "head", "data": "1"}));
    assert_eq!(early.hear()["data"], "1");
    let mut late = host.start("connect @ticket --path network --receive-only");
    assert_eq!([late.hear(), late.hear()].map(|line| line["kind"].clone()), ["state", "synced"]);

    publisher.write(event("bye"));
    let said = publisher.finish().succeeded().stderr;
    assert!(said.contains("subscriber 2 joined") && said.contains("subscriber 2 left\n"), "{said}");
    for subscriber in [early, late] {
        assert_eq!(subscriber.finish().succeeded().data(), ["bye"]);
    }
}

#[test]
fn commands_of_several_subscribers_get_their_own_replies() {
    let host = Host::new();
    let mut publisher = publish(&host, "");
    let mut subscribers = PATHS.map(|path| subscribe(&host, path, ""));
    for (number, subscriber) in (1..).zip(&mut subscribers) {
        subscriber.say(json!({"kind": "command", "id": "mine", "data": "zoom"}));
        let command = publisher.hear();
        assert_eq!([&command["subscriber"], &command["id"]], [number, number]);
    }
    for (id, path) in (1..).zip(PATHS) {
        publisher.say(json!({"kind": "reply", "id": id, "data": path}));
    }
    for (subscriber, path) in subscribers.into_iter().zip(PATHS) {
        assert_eq!(subscriber.finish().succeeded().data(), [path]);
    }
}

#[test]
fn a_subscriber_can_ask_for_lanes_and_its_output_can_be_published() {
    let host = Host::new();
    let mut publisher = publish(&host, "");
    let subscriber = subscribe(&host, "local", "--receive-only --lanes 1,3");
    for lane in 0..4 {
        publisher.say(json!({"kind": "event", "lane": lane, "data": lane.to_string()}));
    }
    publisher.finish().succeeded();
    let ending = subscriber.finish().succeeded();
    assert_eq!(ending.data(), ["1", "3"]);
    let synced = json!({"kind": "synced", "lane": 0, "age_ms": 0.0});
    host.run("publish again", format!("{synced}\n{}", ending.stdout)).succeeded();
}

#[test]
fn a_stopped_subscriber_is_closed_as_lagging_and_the_other_gets_every_event() {
    let host = Host::new();
    let mut publisher = publish(&host, "--max-events 64");
    let [stopped, mut healthy] = PATHS.map(|path| subscribe(&host, path, "--receive-only"));
    stopped.signal(Signal::STOP);
    // The last are sent when it has surely stopped.
    for number in 0..200 {
        publisher.write(event(&number.to_string()));
        assert_eq!(healthy.hear()["data"], number.to_string());
    }
    publisher.wait_for_status("subscriber 1 left: the subscriber fell too far behind");
    stopped.signal(Signal::CONT);
    stopped.finish().failed_with("too far behind");
    publisher.finish().succeeded();
}

#[test]
fn a_flood_of_events_reaches_a_subscriber_without_a_gap() {
    for path in PATHS {
        let host = Host::new();
        let mut publisher = publish(&host, "");
        let subscriber = subscribe(&host, path, "--receive-only");
        let reader = thread::spawn(move || subscriber.finish());
        let events: Vec<_> = (0..12_000).map(|number| number.to_string()).collect();
        publisher.write(events.iter().map(|data| event(data)).collect::<String>());
        publisher.finish().succeeded();
        // A machine that stalls can make any subscriber lag, but never skip.
        let ending = reader.join().unwrap();
        let heard = ending.data();
        assert_eq!(heard, events[..heard.len()]);
        assert_eq!(heard.len() == events.len(), ending.status.success());
    }
}

#[test]
fn a_bad_line_is_skipped_and_fails_the_exit() {
    let host = Host::new();
    let mut publisher = publish(&host, "");
    let subscriber = subscribe(&host, "local", "--receive-only");
    publisher.say(json!({"kind": "command", "id": 1, "data": "who?"}));
    publisher.write(event("a"));
    publisher.finish().failed_with("skipped line 1: a publisher sends no commands");
    assert_eq!(subscriber.finish().succeeded().data(), ["a"]);
}

#[test]
fn a_subscriber_that_cannot_confirm_everything_fails_the_exit() {
    let host = Host::new();
    let mut publisher = publish(&host, "--flush-timeout 200ms");
    drop(subscribe(&host, "network", "--receive-only"));
    publisher.write(event("lost"));
    publisher.finish().failed_with("a subscriber may not have everything");
}

#[test]
fn an_interrupted_publisher_tells_its_subscribers() {
    let host = Host::new();
    let publisher = publish(&host, "");
    let subscribers = PATHS.map(|path| subscribe(&host, path, "--receive-only"));
    publisher.signal(Signal::TERM);
    for subscriber in subscribers {
        subscriber.finish().failed_with("interrupted");
    }
}

#[test]
fn a_reply_to_a_subscriber_that_has_gone_harms_no_other() {
    for path in PATHS {
        let host = Host::new();
        let mut publisher = publish(&host, "");
        let mut viewer = host.start(&format!("connect @ticket --path {path} --receive-only"));
        assert_eq!(viewer.hear()["kind"], "synced");
        let mut caller = host.start(&format!("connect @ticket --path {path}"));
        caller.say(json!({"kind": "command", "id": 1, "data": "zoom", "lifetime_ms": 100_000}));
        let command = publisher.hear();
        caller.signal(Signal::TERM);
        publisher.wait_for_status("left");

        publisher.say(json!({"kind": "reply", "id": command["id"], "data": "late"}));
        publisher.write(event("goes on"));
        publisher.finish().succeeded();
        assert_eq!(viewer.finish().succeeded().data(), ["goes on"]);
    }
}

#[test]
fn a_subscriber_costs_the_publishers_streams_nothing() {
    // There is room for the producer's buffers, and none for a reader's.
    let options = Options::new().stream_memory(&Memory::new(6 << 20));
    let listener = Listener::builder(format!("camera-{}", std::process::id())).options(options);
    let publisher = Publisher::new(listener.network("127.0.0.1:0").bind().unwrap());
    let _camera = publisher.open_stream(&Config::new("camera", 1 << 20)).unwrap();

    let host = Host::new();
    host.write("ticket", publisher.ticket().to_string());
    let mut subscriber = host.start("connect @ticket --path network --receive-only");
    assert_eq!(subscriber.hear()["kind"], "synced");
    drop(publisher);
    subscriber.finish().succeeded();
}

#[test]
fn a_stopped_subscriber_on_the_network_does_not_hold_up_the_end() {
    let host = Host::new();
    let mut publisher = publish(&host, "--unreachable-after 300ms --closed-after 1h");
    let stopped = subscribe(&host, "network", "--receive-only");
    let healthy = subscribe(&host, "local", "--receive-only");
    stopped.suspend();
    publisher.write(event("last"));
    publisher.finish().failed_with("as it is unreachable");
    assert_eq!(healthy.finish().succeeded().data(), ["last"]);
}
