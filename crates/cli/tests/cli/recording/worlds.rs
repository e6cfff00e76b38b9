//! A world's round trip.

use freshwire::{Path, Ticket};
use freshwire_world::{Audience, Member, MemberBuilder, Update};
use rustix::process::Signal;
use serde_json::json;

use super::{FIRST_WORLD, PATIENCE, serve, written_with};
use crate::host::{Host, PATHS};

const MAP: &str = "\
[[room]]\nname = 'hall'\nmin = [0, 0, 0]\nmax = [4, 3, 4]
[[room]]\nname = 'shed'\nmin = [209, 0, 0]\nmax = [212, 3, 4]\n";
const HALL: [f32; 3] = [1.0, 1.5, 0.1];
const SHED: [f32; 3] = [210.0, 0.0, 2.0];

fn member(ticket: &Ticket, name: &str) -> MemberBuilder {
    Member::builder(ticket, name).path(Path::Network).timeout(PATIENCE)
}

fn wait_for(member: &Member, wanted: impl Fn(&Update) -> bool) {
    while !wanted(&member.recv_timeout(PATIENCE).unwrap().expect("nothing came")) {}
}

/// Returns once the hub has taken all that the member has done.
fn settle(member: &Member) {
    let _ = member.command(Some("nobody"), "", PATIENCE).unwrap().wait();
}

fn record(host: &Host) -> anyhow::Result<()> {
    host.write("map.toml", MAP);
    let (_hub, ticket) = serve(host, "hub map.toml");
    let ada = member(&ticket, "ada").at(HALL).payload("awake").join()?;
    ada.put("rover", SHED, [0, 1])?;
    settle(&ada);
    let mut recorder =
        host.start("record class.mcap @ticket --groups crew --name rec --timeout 60s");
    recorder.wait_for_status("recording");
    // It declines this once it has recorded all that came before.
    let is_recorded = |member: &Member| member.command(Some("rec"), "", PATIENCE).unwrap().wait();
    is_recorded(&ada).unwrap_err();

    ada.send(Audience::Everyone, "chat", "hello")?;
    ada.move_with(SHED, "busy")?;
    ada.send(Audience::room("shed"), "chat", "here")?;
    is_recorded(&ada).unwrap_err();
    let bob = member(&ticket, "bob").at(HALL).join()?;
    ada.hand_over("rover", Some("bob"))?;
    wait_for(&bob, |update| matches!(update, Update::Granted(_)));
    bob.put("rover", HALL, "driving")?;
    bob.send(Audience::group("crew"), "drive", "mine")?;
    bob.remove("rover")?;
    bob.send(Audience::Everyone, "drive", "gone")?;
    is_recorded(&bob).unwrap_err();
    recorder.signal(Signal::TERM);
    recorder.finish().succeeded();
    Ok(())
}

/// Replays into a new hub with the recording's map, and compares what each event pins.
fn expect_the_class(host: &Host, file: &str) {
    host.write("copy.toml", host.run(&format!("replay {file} --print-map"), "").succeeded().stdout);
    let (_hub, ticket) = serve(host, "hub copy.toml");
    let watcher = member(&ticket, "watcher").observer(true).join().unwrap();
    watcher.join_group("crew").unwrap();
    watcher.watch(["hall", "shed"]).unwrap();
    settle(&watcher);
    let replay = host.start(&format!("replay {file} @ticket --prefix x- --timeout 60s"));
    let mut heard = Vec::new();
    while heard.len() < 4 {
        let Update::Event(event) = watcher.recv_timeout(PATIENCE).unwrap().unwrap() else {
            continue;
        };
        let mut pinned = watcher.visible();
        pinned.retain(|object| object.owner() == event.sender());
        pinned.sort_by(|one, other| one.id().cmp(other.id()));
        let pinned = pinned.iter().map(|object| {
            format!("; {} {:?} {}", object.id(), object.position(), object.payload().escape_ascii())
        });
        let (audience, data) = (event.audience(), event.data().escape_ascii());
        heard.push(format!("{} {data} {audience:?}{}", event.topic(), String::from_iter(pinned)));
    }
    // Nothing orders the events of different senders.
    heard.sort_by_key(|line| line.starts_with("drive"));
    assert_eq!(
        heard,
        [
            format!("chat hello Everyone; @x-ada {HALL:?} awake; x-rover {SHED:?} \\x00\\x01"),
            format!("chat here Room(\"shed\"); @x-ada {SHED:?} busy; x-rover {SHED:?} \\x00\\x01"),
            format!("drive mine Group(\"crew\"); @x-bob {HALL:?} ; x-rover {HALL:?} driving"),
            format!("drive gone Everyone; @x-bob {HALL:?} "),
        ]
    );
    replay.finish().succeeded();
    while !watcher.visible().is_empty() {
        wait_for(&watcher, |update| matches!(update, Update::Left(_)));
    }
}

#[test]
fn members_objects_and_events_survive_the_round_trip() {
    let host = Host::new();
    record(&host).unwrap();
    expect_the_class(&host, "class.mcap");
}

#[test]
fn the_first_release_s_recording_plays_whole() {
    let host = Host::new();
    host.write("first.mcap", FIRST_WORLD);
    expect_the_class(&host, "first.mcap");
}

#[test]
fn a_live_member_keeps_its_name_and_another_map_is_explained() {
    let host = Host::new();
    host.write("first.mcap", FIRST_WORLD);
    let _hub = serve(&host, "hub");
    host.run("replay first.mcap @ticket --timeout 60s", "").failed_with("--print-map");
    host.run("record new.mcap @ticket --redial --timeout 60s", "").failed_with("is a world");
    assert!(!host.file("new.mcap").exists());

    host.write("map.toml", MAP);
    let (_hub, ticket) = serve(&host, "hub map.toml");
    let ada = member(&ticket, "ada").join().unwrap();
    host.run("replay first.mcap @ticket --timeout 60s", "").failed_with("--prefix");
    ada.close(PATIENCE).unwrap();
}

#[test]
fn an_id_that_one_member_gives_up_is_free_for_the_next_at_once() {
    let object = |id: &str, owner: &str| {
        json!({"kind": "object", "id": id, "owner": owner, "room": "hall", "position": HALL,
            "stays": false, "data": ""})
    };
    let mut entries = vec![object("@ada", "ada"), object("@bob", "bob")];
    // It is removed by itself, and once as its owner leaves.
    let turns = [("ada", "rover"), ("bob", "rover")].repeat(20);
    for (owner, gone) in turns.into_iter().chain([("ada", "@ada"), ("bob", "rover")]) {
        // The event pins the object, which a removal could otherwise replace on its way.
        let event = json!({"kind": "world_event", "sender": owner, "audience": "everyone",
            "topic": "drive", "data": ""});
        entries.extend([object("rover", owner), event, json!({"kind": "left", "id": gone})]);
    }
    let host = Host::new();
    let about = [("version", "1"), ("source", "world"), ("map", MAP)];
    host.write("turns.mcap", written_with("freshwire", &about, &entries));
    host.write("map.toml", MAP);
    let _hub = serve(&host, "hub map.toml");
    for path in PATHS {
        let replay =
            format!("replay turns.mcap @ticket --path {path} --prefix {path}- --timeout 60s");
        host.run(&replay, "").succeeded();
    }
}
