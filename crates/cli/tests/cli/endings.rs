//! How each side ends, and what its exit status says.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;

use crate::host::{Host, PATHS, Process, event};

#[test]
fn a_listener_outlives_the_end_of_its_input() {
    let host = Host::new();
    let (mut listener, mut client) = host.pair("local", "");
    listener.write(event("last words"));
    listener.end_input();
    assert_eq!(client.hear()["data"], "last words");
    client.write(event("still there?"));
    client.finish().succeeded();
    assert_eq!(listener.finish().succeeded().data(), ["still there?"]);
}

#[test]
fn a_receiver_ignores_its_input_and_runs_until_the_peer_closes() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "--receive-only");
        client.write("not even JSON\n");
        client.end_input();
        listener.write(event("a"));
        assert_eq!(client.hear()["data"], "a");
        listener.signal(Signal::TERM);
        client.finish().failed_with("interrupted");
        assert_eq!(listener.wait().signal(), Some(Signal::TERM.as_raw()));
    }
}

#[test]
fn a_peer_that_dies_fails_the_listener_after_what_had_arrived() {
    let host = Host::new();
    let (mut listener, mut client) = host.pair("local", "");
    client.write(event("a"));
    assert_eq!(listener.hear()["data"], "a");
    drop(client);
    listener.finish().failed_with("ended without closing");
}

#[test]
fn a_client_fails_if_the_peer_cannot_confirm_everything() {
    let host = Host::new();
    let (listener, mut client) = host.pair("network", "--flush-timeout 200ms");
    drop(listener);
    client.write(event("lost"));
    client.finish().failed_with("the peer");
}

#[test]
fn a_closed_pipe_ends_both_sides_quietly() {
    for path in PATHS {
        let host = Host::new();
        let (mut listener, mut client) = host.pair(path, "--receive-only");
        listener.write(event("enough"));
        client.hear();
        client.close_output();
        let ending = client.finish().succeeded();
        assert_eq!(ending.stderr.lines().count(), 1, "{ending:?}");
        listener.finish().succeeded();
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let host = Host::new();
    let full_disk = File::create("/dev/full").unwrap();
    let listener = Process::start(host.command("listen arm").stdout(full_disk));
    host.run("connect arm", event("a"));
    listener.finish().failed_with("cannot write the output");
}

#[test]
fn statistics_go_to_standard_error() {
    let host = Host::new();
    let (_listener, client) = host.pair("network", "--stats");
    let ending = client.finish().succeeded();
    assert!(ending.stdout.is_empty() && ending.stderr.contains("round trip"), "{ending:?}");
}

#[test]
fn an_option_out_of_range_is_named_by_its_flag() {
    let host = Host::new();
    host.run("listen arm --dscp 64", "").failed_with("--dscp is 64");
    host.run("connect arm --max-events 0", "").failed_with("--max-events is 0");
}
