//! `freshwire bots`, against hubs and relays in this process.

use freshwire_world::{Audience, Hub, Map, Member, Relay, Running};
use rustix::process::Signal;

use crate::host::Host;

/// For a busy machine. Bots that find nothing wrong do not wait this long.
const PATIENT: &str = "--patience 60s --timeout 60s";
const ONE_ROOM: &str = "version = 1\n[[room]]\nname = 'cell'\nmin = [0, 0, 0]\nmax = [2, 2, 2]";

fn hub(host: &Host, file: &str, map: Map) -> Running {
    let hub = Hub::builder(map).bind().unwrap().spawn().unwrap();
    host.write(file, hub.ticket().to_string());
    hub
}

fn relay(host: &Host, file: &str, hub: &Running) -> Running {
    let relay = Relay::builder(hub.ticket()).bind().unwrap().spawn().unwrap();
    host.write(file, relay.ticket().to_string());
    relay
}

#[test]
fn two_crowds_and_a_person_share_a_world() {
    let host = Host::new();
    let hub = hub(&host, "hub", Map::building());
    let _relay = relay(&host, "relay", &hub);
    let person = Member::builder(hub.ticket(), "ada").payload([7; 76]).join().unwrap();
    let start =
        |flags| host.start(&format!("bots @hub @relay --count 9 --duration 1s {PATIENT} {flags}"));
    let mut crowds = [start("--one-room --json"), start("--walk random"), start("")];
    crowds[0].wait_for_status("walking");
    person.send(Audience::Everyone, "bot", [0; 32]).unwrap();
    let [in_one_room, at_random, in_corridors] = crowds.map(|crowd| crowd.finish().succeeded());

    let report = &in_one_room.lines()[0];
    assert_eq!((&report["held"], &report["visible"]), (&true.into(), &8.0.into()), "{report}");
    assert!(report["bytes_sent"].as_u64() > Some(0), "{report}");
    assert!(at_random.stdout.contains("held") && in_corridors.stdout.contains("held"));
}

#[test]
fn bots_on_two_worlds_fail() {
    let host = Host::new();
    let _hubs = ["one", "other"].map(|file| hub(&host, file, Map::building()));
    let flags = "--count 2 --seconds 0.1 --one-room --patience 200ms --timeout 60s --json";
    let ending = host.run(&format!("bots @one @other {flags}"), "");
    assert_eq!(ending.failed_with("bot 0 did not see bot 1").lines()[0]["held"], false);
}

#[test]
fn bots_fall_back_when_their_relay_ends_and_report_when_interrupted() {
    let host = Host::new();
    let hub = hub(&host, "hub", Map::building());
    let relay = relay(&host, "relay", &hub);
    let mut bots = host
        .start(&format!("bots @relay @hub --count 6 --duration 1h --one-room --json {PATIENT}"));
    bots.wait_for_status("walking");
    relay.stop().unwrap();
    bots.signal(Signal::INT);
    let report = &bots.finish().succeeded().lines()[0];
    assert!(report["outages"].as_u64() > Some(0), "{report}");
}

#[test]
fn mistakes_are_explained() {
    let host = Host::new();
    let _hubs = [hub(&host, "hub", Map::building()), hub(&host, "cell", ONE_ROOM.parse().unwrap())];
    let run =
        |arguments| host.run(&format!("bots {arguments} --duration 100ms --count 2 {PATIENT}"), "");
    run("@cell").succeeded();
    run("@cell --walk corridors").failed_with("lacks the corridors");
    run("@hub @cell").failed_with("different maps");
    run("@hub freshwire://").failed_with("ticket 2");
    run("@hub --payload-bytes 2MB").failed_with("quota");
    assert!(run("@hub --moves-per-second 0").stderr.contains("from 0.1 to 1000"));
}

/// From 200 links on a hub sends in padded bursts, and from 200 bots on they need no thread.
#[test]
fn a_crowded_hub_keeps_the_rule() {
    let host = Host::new();
    let _hub = hub(&host, "hub", Map::building());
    let flags = "--count 210 --duration 2s --moves-per-second 1 --walk random --path network";
    host.run(&format!("bots @hub {flags} {PATIENT}"), "").succeeded();
}
