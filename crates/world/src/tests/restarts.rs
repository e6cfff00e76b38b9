//! A hub or a member starts again.

use super::stage::{HUB, Stage, corridor, lan, ms, seen_by, waiting, wan};
use crate::{Member, Quota, RefusalKind, Update};

#[test]
fn members_rejoin_a_restarted_hub_with_their_state_and_no_ghost_remains() {
    for is_clean in [true, false] {
        let mut stage = Stage::new();
        stage.step = ms(50);
        let relay = stage.relay(&[HUB], wan());
        let (ada, bob) = (stage.join("ada", HUB), stage.join("bob", relay));
        let ghost = stage.join("ghost", HUB);
        ada.put("kite", "0", "red").unwrap();
        stage.world().put("statue", "0", "").unwrap();
        stage.wait_for_view(&bob, &["@ada", "@ghost", "kite", "statue"]);

        if is_clean {
            stage.stop(HUB)
        } else {
            stage.crash(HUB)
        }
        drop(ghost);
        ada.put("kite", "1", "blue").unwrap();
        stage.start_hub(corridor(6), Quota::new(), ());
        stage.run_for(ms(if is_clean { 0 } else { 10_000 }));

        stage.skip_to(&ada, |update| matches!(update, Update::Connected));
        stage.wait_for_view(&ada, &["@bob"]);
        stage.wait_for_view(&bob, &["@ada", "kite"]);
        assert_eq!(bob.object("kite").unwrap().payload(), b"blue");
    }
}

#[test]
fn a_hub_may_come_back_with_another_map() {
    let mut stage = Stage::new();
    stage.step = ms(10);
    let relay = stage.relay(&[HUB], wan());
    let ada = stage.join("ada", relay);
    ada.move_to("5").unwrap();
    ada.put("near", "1", "").unwrap();
    ada.put("far", "4", "").unwrap();
    stage.stop(HUB);
    stage.start_hub(corridor(2), Quota::new(), ());

    let lost = stage.skip_to(&ada, |update| matches!(update, Update::Revoked(_)));
    assert!(matches!(lost, Update::Revoked(object) if object.id() == "far"));
    stage.skip_to(&ada, |update| matches!(update, Update::Synced));
    assert_eq!(seen_by(&stage.join("bob", HUB)), ["@ada", "near"]);
}

#[test]
fn a_member_who_restarts_takes_its_name_and_what_was_kept_and_leaves_no_ghost() {
    for (before, after) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
        let mut stage = Stage::new();
        stage.step = ms(10);
        let ways = [HUB, stage.relay(&[HUB], wan())];
        let party = stage.add(&[ways[before]], lan());
        let (ada, bob) = (stage.join_as(party, "ada"), stage.join("bob", HUB));
        ada.put("kite", "0", "").unwrap();
        ada.put("robot", "0", "old").unwrap();
        ada.set_stays("robot", true).unwrap();
        stage.sync(&ada);
        stage.crash(party);
        drop(ada);

        let ada = stage.join("ada", ways[after]);
        assert_eq!(ada.object("robot").unwrap().owner(), None);
        ada.put("robot", "0", "new").unwrap();
        stage.sync(&ada);
        stage.sync(&bob);
        assert_eq!(seen_by(&bob), ["@ada", "robot"]);
        let robot = bob.object("robot").unwrap();
        assert_eq!((robot.owner(), robot.payload()), (Some("ada"), &b"new"[..]));
    }
}

#[test]
fn a_living_members_name_cannot_be_taken() {
    let mut stage = Stage::new();
    stage.step = ms(20);
    let relay = stage.relay(&[HUB], wan());
    let ada = stage.join("ada", HUB);
    let party = stage.add(&[relay], lan());
    let twin = stage.start_member(party, Member::builder("", "ada"));
    assert_eq!(stage.dismissal(&twin).kind(), RefusalKind::NameTaken);
    assert_eq!(waiting(&ada).count(), 0);
}
