//! Three hubs on a cluster of three NATS servers, with bots that check the world through its faults.

use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::host::{Host, Process};

struct Node {
    process: Process,
    url: String,
    route: String,
}

/// A node that is not `advertised` tells its clients of no other, so they cannot fail over.
fn node(host: &Host, name: &str, seed: Option<&Node>, advertised: bool) -> Node {
    let routes =
        seed.map(|seed| format!("routes: [\"nats://{}\"]", seed.route)).unwrap_or_default();
    let cluster =
        format!("name: test, listen: \"127.0.0.1:-1\", no_advertise: {}, {routes}", !advertised);
    host.write(name, format!("listen: \"127.0.0.1:-1\"\ncluster {{ {cluster} }}"));
    // Debian puts it where only root's PATH looks.
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let mut command = Command::new("nats-server");
    command.env("PATH", path).arg("-c").arg(host.file(name)).stdout(Stdio::null());
    let mut process = Process::start(command.stderr(Stdio::piped()));
    let mut address =
        |words| process.wait_for_status(words).split_whitespace().last().unwrap().to_owned();
    let (url, route) = (address("client connections on"), address("route connections on"));
    Node { process, url, route }
}

fn hub(host: &Host, name: &str, node: &Node) -> Process {
    host.start(&format!("hub --backbone nats://{} --ticket-file {name}", node.url))
}

fn wait_for(hub: &mut Process, words: &str, times: usize) {
    (0..times).for_each(|_| _ = hub.wait_for_status(words));
}

#[test]
fn the_world_holds_while_a_server_dies_a_hub_is_cut_off_and_a_hub_is_killed() {
    let host = Host::new();
    let first = node(&host, "first.conf", None, true);
    let second = node(&host, "second.conf", Some(&first), true);
    let third = node(&host, "third.conf", Some(&first), false);
    let mut hubs =
        [("a", &first), ("b", &second), ("c", &third)].map(|(name, node)| hub(&host, name, node));
    hubs.iter_mut().for_each(|hub| wait_for(hub, "met a hub", 2));
    let [a, b, c] = &mut hubs;

    let mut bots = host.start(
        "bots @a @b @c --count 18 --duration 10min --path network --timeout 60s --patience 30s --json",
    );
    bots.wait_for_status("are walking");

    first.process.signal(Signal::KILL);
    wait_for(a, "lost the backbone", 1);
    wait_for(a, "has the backbone", 1);

    third.process.signal(Signal::STOP);
    wait_for(c, "a hub has gone", 2);
    wait_for(a, "a hub has gone", 1);
    third.process.signal(Signal::CONT);
    wait_for(c, "met a hub", 2);
    wait_for(a, "met a hub", 1);

    b.signal(Signal::KILL);
    wait_for(a, "a hub has gone", 1);

    bots.signal(Signal::INT);
    let report = bots.finish().succeeded().lines().remove(0);
    assert_eq!(report["held"], true);
    assert!(
        report["outages"].as_u64().unwrap() >= 18
            && report["events_received"].as_u64().unwrap() > 100,
        "{report}"
    );
}
