//! Objects that are kept and handed over, where a relay and its hub act at the same time.

use super::stage::{HUB, Stage, refusal, seen_by, wan};
use crate::{Member, Quota, RefusalKind, Update};

/// Ada, whose flag is to stay, and Bob, at one relay. Each may own two objects.
fn site() -> (Stage, Member, Member) {
    let mut stage = Stage::with(Quota::new().objects(2), ());
    let relay = stage.relay(&[HUB], wan());
    let (ada, bob) = (stage.join("ada", relay), stage.join("bob", relay));
    ada.put("flag", "0", "raised").unwrap();
    ada.set_stays("flag", true).unwrap();
    stage.sync(&ada);
    (stage, ada, bob)
}

#[test]
fn the_hub_keeps_a_leavers_very_last_value() {
    let (mut stage, ada, _bob) = site();
    ada.put("flag", "0", [7; 100_000]).unwrap(); // so large that a logout could overtake it
    drop(ada);
    let flag =
        stage.wait(|stage| stage.world().object("flag").filter(|o| o.owner().is_none()).cloned());
    assert_eq!(flag.payload().len(), 100_000);
}

#[test]
fn a_site_sees_what_the_hub_keeps_for_a_member_whom_it_has_put_out() {
    let (mut stage, _ada, bob) = site();
    stage.world().dismiss("ada", "enough").unwrap();
    stage.sync(&bob);
    assert_eq!(seen_by(&bob), ["flag"]);
}

#[test]
fn a_grant_that_crosses_a_claim_to_the_last_place_wins_it() {
    let (mut stage, ada, bob) = site();
    stage.world().put("robot", "0", "parked").unwrap();
    stage.world().hand_over("robot", Some("ada")).unwrap();
    ada.put("kite", "0", "").unwrap();

    stage.skip_to(&ada, |update| matches!(update, Update::Granted(_)));
    assert_eq!(stage.until(&ada, refusal).kind(), RefusalKind::OverQuota);
    stage.sync(&ada);
    ada.put("robot", "0", "driven").unwrap();
    stage.sync(&ada);
    assert_eq!(seen_by(&bob), ["@ada", "flag", "robot"]);
    assert_eq!(stage.world().object("robot").unwrap().payload(), b"driven");
}
