//! What two members can do together, wherever each is connected.

use freshwire_world::{Audience, Update};

use crate::support::{PATIENCE, everywhere, until};

#[test]
fn an_event_comes_with_the_state_that_it_pins() {
    everywhere(|ada, bob| {
        for round in 0..50_u8 {
            ada.set_payload([round, 1]).unwrap();
            ada.set_payload([round, 2]).unwrap();
            ada.send(Audience::Everyone, "round", [round]).unwrap();
            ada.set_payload([round, 3]).unwrap();
        }
        for round in 0..50_u8 {
            let event = until(bob, |u| if let Update::Event(e) = u { Some(e) } else { None });
            assert_eq!((event.sender(), event.data()), (Some("ada"), &[round][..]));
            assert_eq!(bob.object("@ada").unwrap().payload(), [round, 2]);
        }
        until(bob, |_| (bob.object("@ada").unwrap().payload() == [49, 3]).then_some(()));
    });
}

#[test]
fn members_see_each_other_within_two_doors() {
    everywhere(|ada, bob| {
        ada.move_to("corridor-se").unwrap();
        until(bob, |update| matches!(update, Update::Left(o) if o.id() == "@ada").then_some(()));
        bob.move_to("corridor-main").unwrap();
        let seen = until(bob, |u| if let Update::Entered(o) = u { Some(o) } else { None });
        assert_eq!(seen.room(), bob.map().unwrap().room_named("corridor-se").unwrap());
    });
}

#[test]
fn an_object_changes_hands() {
    everywhere(|ada, bob| {
        ada.put("robot", "studio", "parked").unwrap();
        ada.hand_over("robot", Some("bob")).unwrap();
        let robot = until(bob, |u| if let Update::Granted(o) = u { Some(o) } else { None });
        assert_eq!((robot.owner(), robot.payload()), (Some("bob"), &b"parked"[..]));
        until(ada, |update| matches!(update, Update::Revoked(_)).then_some(()));

        bob.put("robot", "lobby", "driven").unwrap();
        until(ada, |_| ada.object("robot").filter(|robot| robot.payload() == b"driven"));
        assert!(ada.put("robot", "lobby", "stolen").is_err());
    });
}

#[test]
fn a_command_reaches_a_member_and_its_reply_comes_back() {
    everywhere(|ada, bob| {
        let call = ada.command(Some("bob"), "wave", PATIENCE).unwrap();
        until(bob, |update| match update {
            Update::Command { sender, command, .. } => {
                assert_eq!((sender.as_deref(), command.data()), (Some("ada"), &b"wave"[..]));
                command.reply("waved").ok()
            }
            _ => None,
        });
        assert_eq!(call.wait().unwrap().data(), b"waved");
    });
}
