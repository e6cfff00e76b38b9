//! `connect --redial`.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;

use crate::host::{Host, PATHS, event};

#[test]
fn a_killed_listener_is_found_again_with_a_reset_line_and_the_state_sent_again() {
    for path in PATHS {
        let host = Host::new();
        let mut listener = host.listen("--identity-file identity");
        let mut client = host.start(&format!("connect @ticket --path {path} --redial"));
        client.say(json!({"kind": "state", "key": "pose", "data": "kept"}));
        assert_eq!(listener.hear()["data"], "kept");
        listener.signal(Signal::STOP);
        client.write(event("in flight"));
        client.wait_for_status("unreachable");
        listener.signal(Signal::KILL);
        listener.wait();

        let restart = Instant::now();
        let mut listener = host.listen("--identity-file identity");
        let reset = client.hear();
        assert_eq!(reset["kind"], "reset");
        assert_eq!(
            reset["unacknowledged"],
            json!([{"kind": "event", "data": "in flight", "lane": 0}])
        );
        assert_eq!(listener.hear()["data"], "kept");
        assert!(restart.elapsed() < Duration::from_secs(50), "it sat out the silence");

        client.write(event("after"));
        client.finish().failed_with("may not have everything");
        assert_eq!(listener.finish().succeeded().data(), ["after"]);
    }
}

#[test]
fn a_late_reply_does_not_answer_a_command_of_the_next_connection() {
    for path in PATHS {
        let host = Host::new();
        let command = json!({"kind": "command", "id": 1, "data": "go", "lifetime_ms": 100_000});
        let mut listener = host.listen("--identity-file identity");
        let mut client = host.start(&format!("connect @ticket --path {path} --redial"));
        listener.say(command.clone());
        let old = client.hear();
        drop(listener);

        let mut listener = host.listen("--identity-file identity");
        listener.say(command);
        assert_eq!(client.hear()["kind"], "reset");
        let new = client.hear();
        client.say(json!({"kind": "reply", "id": old["id"], "data": "late"}));
        client.say(json!({"kind": "reply", "id": new["id"], "data": "right"}));
        assert_eq!(listener.hear()["data"], "right");
    }
}
