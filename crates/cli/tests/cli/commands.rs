//! Each command ends in one reply line.

use serde_json::json;

use crate::host::{Host, PATHS, ageless};

#[test]
fn replies_come_in_any_order_under_the_callers_ids_and_are_waited_for() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "--command-timeout 100s");
        client.say(json!({"kind": "command", "id": "first", "data": "home"}));
        client.say(json!({"kind": "command", "id": 77, "data": "fly"}));
        client.end_input();
        let (home, fly) = (listener.hear(), listener.hear());
        assert_eq!((&home["kind"], &home["data"]), (&json!("command"), &json!("home")));

        listener.say(json!({"kind": "reply", "id": fly["id"], "error": "no wings"}));
        assert_eq!(
            ageless(client.hear()),
            json!({"kind": "reply", "id": 77, "outcome": "failed", "error": "no wings", "lane": 0})
        );
        listener.say(json!({"kind": "reply", "id": home["id"], "data": "homed"}));
        assert_eq!(
            ageless(client.hear()),
            json!({"kind": "reply", "id": "first", "data": "homed", "lane": 0})
        );
        client.finish().succeeded();
        listener.finish().succeeded();
    }
}

#[test]
fn unread_state_does_not_keep_a_caller_from_finishing() {
    let host = Host::new();
    let (mut listener, mut client) = host.pair("local", "--command-timeout 100s");
    listener.say(json!({"kind": "state", "key": 1, "data": "a"}));
    client.wait_for_output();
    client.say(json!({"kind": "command", "id": 1, "data": ""}));
    client.end_input();
    let id = listener.hear()["id"].clone();
    listener.say(json!({"kind": "state", "key": 1, "data": "b"}));
    listener.say(json!({"kind": "reply", "id": id, "data": "done"}));
    assert!(client.wait().success());
    let mut heard = client.finish().data();
    heard.sort();
    assert_eq!(heard, ["a", "b", "done"]);
}

#[test]
fn a_command_that_nobody_answers_ends_at_its_deadline() {
    for path in PATHS {
        let host = Host::new();
        let (_listener, mut client) = host.pair(path, "");
        client.say(json!({"kind": "command", "id": 1, "data": "", "lifetime_ms": 100}));
        let lines = client.finish().failed_with("commands with no answer: 1").lines();
        assert_eq!(lines.len(), 1);
        assert!(matches!(lines[0]["outcome"].as_str(), Some("unknown" | "not_run")), "{lines:?}");
    }
}

#[test]
fn a_command_whose_handler_dies_ends_as_unknown() {
    let host = Host::new();
    let (mut listener, mut client) = host.pair("local", "--command-timeout 100s");
    client.say(json!({"kind": "command", "id": 1, "data": ""}));
    listener.hear();
    drop(listener);
    assert_eq!(client.hear()["outcome"], "unknown");
    assert_eq!(client.finish().status.code(), Some(1));
}
