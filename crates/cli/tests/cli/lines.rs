//! What goes in at one end comes out at the other.

use serde_json::json;

use crate::host::{Host, PATHS, Process, ageless, event};

#[test]
fn every_kind_crosses_in_both_directions() {
    fn cross(from: &mut Process, to: &mut Process) {
        for line in [
            json!({"kind": "state", "key": u64::MAX, "data": "\"é\"\n", "lane": 0}),
            json!({"kind": "state", "key": "7", "data_base64": "/wA=", "lane": 9}),
            json!({"kind": "remove", "key": "7", "lane": 9}),
            json!({"kind": "event", "data": "", "lane": 0}),
            json!({"kind": "lossy", "data": "ping", "lane": 0}),
        ] {
            from.say(line.clone());
            assert_eq!(ageless(to.hear()), line);
        }
    }
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "");
        cross(&mut client, &mut listener);
        cross(&mut listener, &mut client);
        client.finish().succeeded();
        listener.finish().succeeded();
    }
}

#[test]
fn input_works_as_people_save_it() {
    let host = Host::new();
    let listener = host.listen("");
    host.write("saved", format!("\u{feff}  {} \r\n\r\n", host.read("ticket").trim()));
    let input = "\u{feff}{\"kind\":\"event\",\"data\":\"a\"}\r\n\r\n \t\n { \"data\": \"b\", \"kind\": \"event\" }";
    host.run("connect @saved", input).succeeded();
    assert_eq!(listener.finish().succeeded().data(), ["a", "b"]);
}

#[test]
fn a_bad_line_is_reported_by_number_and_skipped() {
    let host = Host::new();
    let listener = host.listen("");
    let too_large = json!({"kind": "lossy", "data": "x".repeat(2000)});
    let wrong_lane = json!({"kind": "event", "data": "", "priority": "urgent"});
    let input = format!("{}\noops\n{too_large}\n{wrong_lane}\n{}", event("a"), event("b"));
    host.run("connect arm", input)
        .failed_with("line 3: it is not a JSON object")
        .failed_with("line 4: a lossy unit holds at most")
        .failed_with("line 5: lane 0 has normal priority");
    assert_eq!(listener.finish().succeeded().data(), ["a", "b"]);
}

#[test]
fn a_bad_line_fails_the_listener_too() {
    let host = Host::new();
    let (mut listener, client) = host.pair("local", "");
    listener.say(json!({"kind": "reply", "id": 4, "data": ""}));
    listener.wait_for_status("line 1");
    client.finish().succeeded();
    listener.finish().failed_with("no command 4 is open");
}

#[test]
fn a_value_that_expires_is_followed_by_a_stale_notice() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "");
        client.say(json!({"kind": "state", "key": "speed", "data": "1", "lifetime_ms": 50}));
        let notice =
            std::iter::repeat_with(|| listener.hear()).find(|line| line["kind"] != "state");
        assert_eq!(ageless(notice.unwrap()), json!({"kind": "stale", "key": "speed", "lane": 0}));
    }
}

#[test]
fn a_full_queue_slows_the_input_and_loses_nothing() {
    for path in PATHS {
        let host = Host::new();
        let (listener, mut client) = host.pair(path, "--max-events 8");
        let sent: Vec<_> = (0..3000).map(|number| format!("{number:050}")).collect();
        let heard = std::thread::spawn(|| listener.finish().succeeded().data());
        sent.iter().for_each(|data| client.write(event(data)));
        client.finish().succeeded();
        assert_eq!(heard.join().unwrap(), sent);
    }
}

#[test]
fn a_slow_reader_of_the_output_gets_the_newest_value_and_no_backlog() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "");
        for number in 0..200 {
            client.say(json!({"kind": "state", "key": 1, "data": number.to_string()}));
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        client.finish().succeeded();
        assert!(listener.wait().success(), "it exits though nobody has read its output");
        let heard = listener.finish().data();
        assert!(heard.len() <= 4 && heard.last().unwrap() == "199", "{heard:?}");
    }
}

#[test]
fn a_message_limit_holds_at_both_ends_and_can_be_met_exactly() {
    let host = Host::new();
    let listener = host.listen("--max-message-bytes 4");
    host.run("connect arm", event("four") + &event("five!")).failed_with("line 2: 5 bytes exceed");
    assert_eq!(listener.finish().succeeded().data(), ["four"]);
}

#[test]
fn output_is_fit_to_be_input() {
    let host = Host::new();
    let listener = host.listen("");
    let line = json!({"kind": "state", "key": 1, "data": "a", "lifetime_ms": 1e6, "age_ms": 5e3});
    host.run("connect arm", line.to_string()).succeeded();
    let first_hand = listener.finish().succeeded().stdout;

    let listener = host.listen("");
    host.run("connect arm", first_hand).succeeded();
    let line = &listener.finish().succeeded().lines()[0];
    assert!(line["age_ms"].as_f64() > Some(5e3), "{line}");
    assert!((1.0..1e6).contains(&line["lifetime_ms"].as_f64().unwrap()), "{line}");
}

#[test]
fn a_stale_notice_is_passed_on() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "");
        client.say(json!({"kind": "state", "key": "speed", "data": "1", "lifetime_ms": 1e6}));
        assert_eq!(listener.hear()["data"], "1");
        client.say(json!({"kind": "stale", "key": "speed", "lane": 0, "age_ms": 7.5}));
        client.finish().succeeded();
        assert_eq!(ageless(listener.hear()), json!({"kind": "stale", "key": "speed", "lane": 0}));
    }
}
