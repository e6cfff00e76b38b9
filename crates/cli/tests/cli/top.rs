//! `freshwire top`, watching other processes.

use std::process::{Command, Stdio};
use std::time::Duration;

use freshwire::Path;
use freshwire_world::Member;
use serde_json::{Value, json};

use crate::host::{Host, PATHS, Process};

const QUICK: &str = "top --interval 50ms";

/// The first refresh that `is_wanted`. One that never comes ends with the process's watchdog.
fn refresh(top: &mut Process, mut is_wanted: impl FnMut(&Value) -> bool) -> Value {
    std::iter::repeat_with(|| top.hear()).find(|refresh| is_wanted(refresh)).unwrap()
}

fn row<'a>(refresh: &'a Value, field: &str, value: &str) -> &'a Value {
    let mut rows = refresh["rows"].as_array().unwrap().iter();
    rows.find(|row| row[field] == value).unwrap_or(&Value::Null)
}

fn is_positive(figure: &Value) -> bool {
    figure.as_f64() > Some(0.0)
}

#[test]
fn both_ends_of_a_channel_are_shown_on_either_path() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "");
        let mut top = host.start(&format!("{QUICK} --json --sort age"));
        let seen = refresh(&mut top, |refresh| {
            client.say(json!({"kind": "event", "data": "grip"}));
            listener.hear();
            is_positive(&row(refresh, "role", "connected")["sent"]["messages_per_second"])
                && is_positive(&row(refresh, "role", "accepted")["age_p99_ms"])
        });
        assert_eq!((&seen["version"], &seen["hub"]), (&json!(1), &Value::Null));
        let (reader, sender) = (&seen["rows"][0], row(&seen, "role", "connected"));
        let labels = ["role", "program", "name", "path"].map(|field| &reader[field]);
        assert_eq!(labels, ["accepted", "freshwire", "arm", path]);
        assert!(is_positive(&reader["received"]["messages_per_second"]));
        assert_ne!(reader["pid"], sender["pid"]);
        assert_eq!(sender["loss"].is_number(), path == "network");

        top.close_output();
        assert_eq!(top.finish().succeeded().stderr, "");
    }
}

#[test]
fn a_stopped_program_is_named_and_the_others_are_still_shown() {
    let host = Host::new();
    let (_listener, client) = host.pair("local", "");
    let mut top = host.start(&format!("{QUICK} --json"));
    let seen = refresh(&mut top, |refresh| !row(refresh, "role", "connected").is_null());
    let silent = json!([row(&seen, "role", "connected")["pid"]]);
    client.suspend();
    let seen = refresh(&mut top, |refresh| refresh["silent_pids"] == silent);
    assert_eq!(row(&seen, "role", "accepted")["name"], "arm");
}

#[test]
fn plain_output_has_no_escapes_and_an_empty_view_says_what_to_do() {
    let host = Host::new();
    let once = |flags| host.run(&format!("{QUICK} --once {flags}"), "").succeeded().stdout;
    assert!(once("").contains("freshwire listen arm"));
    let _listener = host.listen("");
    let answered = |flags| {
        std::iter::repeat_with(|| once(flags)).find(|text| !text.contains("No answer")).unwrap()
    };
    let table = answered("--filter ar");
    assert!(table.contains("  arm   listener  ") && !table.contains('\x1b'), "{table}");
    assert!(answered("--filter leg").contains("No name has \"leg\" in it."));
    for flags in ["top --interval 1ms", "top --path local"] {
        assert_eq!(host.run(flags, "").status.code(), Some(2), "{flags}");
    }
}

#[test]
fn a_narrow_terminal_is_redrawn_within_its_width_and_left_as_it_was() {
    const BOLD: &str = "\x1b[1m";
    const CTRL_C: &str = "\x03";
    for no_color in ["", "1"] {
        let host = Host::new();
        let _listener = host.listen("");
        // util-linux's `script` runs a command on a terminal of its own.
        let mut script = Command::new("script");
        let line = format!("stty cols 30 rows 24 -echo; exec \"$PROGRAM\" {QUICK}");
        script.args(["--quiet", "--return", "--command", &line, "/dev/null"]);
        script.envs([("SHELL", "/bin/sh"), ("TERM", "xterm"), ("NO_COLOR", no_color)]);
        script.env("PROGRAM", env!("CARGO_BIN_EXE_freshwire")).env_remove("CLICOLOR");
        script.env("FRESHWIRE_DIR", host.file("names"));
        script.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut top = Process::start(&mut script);
        let mut shown = String::new();
        while shown.matches("arm").count() < 2 {
            let line = top.hear_text();
            assert!(!line.is_empty(), "it ended after {shown:?}");
            shown += &(line + "\n");
        }
        assert_eq!(shown.contains(BOLD), no_color.is_empty(), "{shown:?}");
        assert!(shown.matches("\x1b[H").count() >= 2, "{shown:?}");
        let text = anstream::adapter::strip_str(&shown).to_string();
        assert!(text.lines().all(|line| line.chars().count() <= 30), "{text}");

        top.write(CTRL_C);
        let ending = top.finish();
        assert_eq!(ending.status.code(), Some(130), "{ending:?}");
        assert!(ending.stdout.ends_with("\x1b[0m\x1b[?7h\r\n"), "{ending:?}");
    }
}

#[test]
fn a_hub_shows_its_members_links_to_its_own_ticket_alone() {
    let host = Host::new();
    let mut hub = host.start("hub --ticket-file hub");
    hub.wait_for_status("listening");
    let member = Member::builder(host.read("hub"), "ada").path(Path::Network);
    let _ada = member.timeout(Duration::from_secs(60)).join().unwrap();

    let mut top = host.start(&format!("{QUICK} @hub --path network --timeout 60s --json"));
    let seen = refresh(&mut top, |refresh| !row(refresh, "peer", "ada")["sent"].is_null());
    assert_eq!(row(&seen, "peer", "ada")["path"], "network");
    assert_eq!(seen["hub"]["members"], 1);
    let table = host.run(&format!("{QUICK} @hub --timeout 60s --once"), "").succeeded().stdout;
    assert!(table.contains("1 member,") && table.contains(" ada "), "{table}");

    host.run("invite @hub --ticket-file guest", "").succeeded();
    host.run("top @guest --path network --timeout 60s --once", "")
        .failed_with("an invitation cannot inspect");
}
