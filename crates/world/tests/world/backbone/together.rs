//! The promises of one hub, for members of different ones.

use std::time::Duration;
use std::{fs, thread};

use freshwire::CommandError;
use freshwire_world::{Audience, Error, Member, RefusalKind, TransferState, Update};

use super::nats::Nats;
use super::{eventually, exchange_pinned_events, hubs_on, next_event, see_payload, settle};
use crate::support::{PATIENCE, join, relay, until};

#[test]
fn a_late_joiner_behind_a_relay_gets_a_snapshot_and_then_pinned_events() {
    let nats = Nats::start("");
    let [east, west] = hubs_on([&nats.address; 2].map(|address| &**address));
    let ada = join(&east, "ada");
    ada.put("board", "lobby", "notes").unwrap();
    ada.put("far", "studio", "unseen").unwrap();
    settle(&ada);

    let site = relay(&west);
    let bob = join(&site, "bob");
    let mut seen: Vec<_> = bob.visible().iter().map(|object| object.id().to_owned()).collect();
    seen.sort();
    assert_eq!(seen, ["@ada", "board"]);
    exchange_pinned_events(&ada, &bob, 30);

    ada.move_to("studio").unwrap();
    until(&bob, |update| matches!(update, Update::Left(left) if left.id() == "@ada").then_some(()));
}

#[test]
fn each_audience_gets_its_events_whatever_it_is_called() {
    let nats = Nats::start("");
    let hubs = hubs_on([&*nats.address; 3]);
    let [ada, bob, eve] =
        [(0, "ada"), (1, "b.*"), (2, "e >")].map(|(hub, name)| join(&hubs[hub], name));
    bob.join_group("a.>").unwrap();
    eve.join_group("a.b").unwrap();
    eve.move_to("cafe").unwrap();
    [&bob, &eve].into_iter().for_each(settle);

    let audiences = [
        Audience::group("a.>"),
        Audience::group("a.b"),
        Audience::group("*"),
        Audience::member("b.*"),
        Audience::member("e >"),
        Audience::room("lobby"),
        Audience::room("cafe"),
        Audience::Everyone,
    ];
    (0..).zip(audiences).for_each(|(number, to)| ada.send(to, "test", [number]).unwrap());
    assert_eq!([(); 4].map(|()| next_event(&bob).data()[0]), [0, 3, 5, 7]);
    assert_eq!([(); 4].map(|()| next_event(&eve).data()[0]), [1, 4, 6, 7]);

    ada.send(Audience::member("nobody"), "test", []).unwrap();
    let refusal =
        until(&ada, |update| if let Update::Refused(r) = update { Some(r) } else { None });
    assert_eq!(refusal.kind(), RefusalKind::NotFound);
}

#[test]
fn names_and_ids_are_unique_over_all_hubs() {
    let nats = Nats::start("");
    let [east, west] = hubs_on([&*nats.address; 2]);
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    ada.put("robot", "studio", "ada's").unwrap();
    settle(&ada);

    let twin = Member::builder(west.ticket(), "ada").join();
    assert!(
        matches!(&twin, Err(Error::Refused(r)) if r.kind() == RefusalKind::NameTaken),
        "{twin:?}"
    );
    bob.put("robot", "lobby", "bob's").unwrap();
    until(&bob, |update| matches!(update, Update::Revoked(_)).then_some(()));
    bob.move_to("studio").unwrap();
    see_payload(&bob, "robot", b"ada's");
}

#[test]
fn objects_commands_and_files_cross_between_hubs() {
    let nats = Nats::start("max_payload: 4096");
    let [east, west] = hubs_on([&*nats.address; 2]);
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    settle(&bob);

    // Each is far larger than one message.
    ada.put("robot", "lobby", [1; 50_000]).unwrap();
    see_payload(&bob, "robot", &[1; 50_000]);
    ada.put("robot", "lobby", [2; 50_000]).unwrap();
    see_payload(&bob, "robot", &[2; 50_000]);
    ada.hand_over("robot", Some("bob")).unwrap();
    until(&bob, |update| {
        matches!(update, Update::Granted(robot) if robot.payload() == [2; 50_000]).then_some(())
    });
    bob.put("robot", "lobby", "driven").unwrap();
    see_payload(&ada, "robot", b"driven");
    assert_eq!(ada.object("robot").unwrap().owner(), Some("bob"));

    let call = ada.command(Some("bob"), "wave", PATIENCE).unwrap();
    until(&bob, |u| {
        if let Update::Command { command, .. } = u { command.reply("waved").ok() } else { None }
    });
    assert_eq!(call.wait().unwrap().data(), b"waved");
    let unheard = ada.command(Some("nobody"), "wave", PATIENCE).unwrap().wait();
    assert!(matches!(unheard, Err(CommandError::NotRun(_))), "{unheard:?}");

    let folder = tempfile::tempdir().unwrap();
    let content: Vec<u8> = (0..1_500_000_u32).map(|n| (n % 251) as u8).collect();
    fs::write(folder.path().join("source"), &content).unwrap();
    ada.send_file("bob", "copy", folder.path().join("source")).unwrap();
    let transfer = |member: &Member| {
        until(member, |update| match update {
            Update::File(file) => match file.state {
                TransferState::Offered => {
                    member.accept_file(file.id, folder.path()).map(|()| None).unwrap()
                }
                TransferState::Failed(why) => panic!("{why}"),
                state => matches!(state, TransferState::Done { .. }).then_some(()),
            },
            _ => None,
        })
    };
    thread::scope(|scope| {
        [&ada, &bob].map(|member| scope.spawn(move || transfer(member))).map(drop)
    });
    assert_eq!(fs::read(folder.path().join("copy")).unwrap(), content);
}

#[test]
fn a_room_that_a_hubs_members_cannot_see_does_not_reach_it() {
    let nats = Nats::start("");
    let hubs = hubs_on([&*nats.address; 3]);
    let [ada, bob, eve] =
        [(0, "ada"), (1, "bob"), (2, "eve")].map(|(hub, name)| join(&hubs[hub], name));
    eve.move_to("studio").unwrap();
    settle(&eve);

    let received = |hub: usize| hubs[hub].stats().backbone_bytes_received;
    for round in 0..100 {
        ada.set_payload([round; 20_000]).unwrap();
        see_payload(&bob, "@ada", &[round; 20_000]);
        thread::sleep(Duration::from_millis(1));
    }
    eventually(|| received(1) > 2_000_000);
    assert!(received(2) < 500_000, "{} bytes", received(2));
}

#[test]
fn an_object_that_its_new_owner_has_no_room_for_comes_back() {
    let nats = Nats::start("");
    let [east, west] = hubs_on([&*nats.address; 2]);
    let (ada, bob) = (join(&east, "ada"), join(&west, "bob"));
    for member in [&bob, &ada] {
        member.put(member.name(), "studio", vec![0; 600_000]).unwrap();
        settle(member);
    }
    ada.hand_over("ada", Some("bob")).unwrap();
    let back = until(&ada, |u| if let Update::Granted(object) = u { Some(object) } else { None });
    assert_eq!((back.id(), back.payload().len(), back.stays()), ("ada", 600_000, false));
}
