//! What a relay saves, and what its site sees when the way to the hub fails.

use freshwire::Options;

use super::stage::{
    HUB, Stage, corridor, down, event, events, lan, ms, refusal, seen_by, waiting, wan,
};
use crate::{Audience, Member, Quota, RefusalKind, Update};

/// Its links close after 5 s of silence.
fn impatient() -> Stage {
    let mut stage = Stage::empty(1);
    (stage.step, stage.options) = (ms(10), Options::new().closed_after(ms(5000)));
    stage.start_hub(corridor(6), Quota::new(), ());
    stage
}

fn rejoining(update: Update) -> Option<bool> {
    if let Update::Rejoined { missed_events } = update { Some(missed_events) } else { None }
}

#[test]
fn a_relay_gets_one_copy_however_many_need_it() {
    let [for_one, for_eight] = [1, 8].map(|listeners| {
        let mut stage = Stage::new();
        stage.step = ms(10);
        let relay = stage.relay(&[HUB], wan());
        let site: Vec<_> = (0..listeners).map(|n| stage.join(&format!("m{n}"), relay)).collect();
        let ada = stage.join("ada", HUB);
        let before = stage.counters(relay)[1].sent_bytes;
        for step in 0..20 {
            ada.set_payload([step; 500]).unwrap();
            ada.send(Audience::room("0"), "chat", [b'a' + step; 500]).unwrap();
            stage.run_for(ms(50));
        }
        stage.run_for(ms(200));
        site.iter().for_each(|member| assert_eq!(events(waiting(member)).len(), 20));
        stage.counters(relay)[1].sent_bytes - before
    });
    assert!(for_one > 20_000 && for_eight < for_one + for_one / 20, "{for_one}, {for_eight}");
}

#[test]
fn what_stays_at_a_site_never_waits_for_the_wan() {
    let mut stage = Stage::new();
    let relay = stage.relay(&[HUB], wan());
    let (ada, bob) = (stage.join("ada", relay), stage.join("bob", relay));
    ada.set_payload("waving").unwrap();
    ada.send(Audience::member("bob"), "chat", "hello").unwrap();
    assert!(stage.until(&bob, event).age() < ms(10));
    assert_eq!(bob.object("@ada").unwrap().payload(), b"waving");
    stage.sync(&ada);
    assert_eq!(stage.router(HUB).stats().events, 0);
}

#[test]
fn a_site_goes_on_while_its_wan_is_down_and_converges_afterwards() {
    for (outage, is_link_lost) in [(ms(500), false), (ms(6000), true)] {
        let mut stage = impatient();
        let relay = stage.relay(&[HUB], wan());
        let [ada, bob] = ["ada", "bob"].map(|name| stage.join(name, relay));
        let [cy, di] = ["cy", "di"].map(|name| stage.join(name, HUB));
        stage.set_link(relay, down());
        stage.skip_to(&ada, |update| matches!(update, Update::Isolated));

        ada.put("kite", "1", "red").unwrap();
        ada.send(Audience::Everyone, "chat", "still here").unwrap();
        assert_eq!(stage.until(&bob, event).data(), b"still here");
        assert_eq!(bob.object("kite").unwrap().payload(), b"red");
        ada.hand_over("kite", Some("cy")).unwrap();
        assert_eq!(stage.until(&ada, refusal).kind(), RefusalKind::Isolated);
        cy.put("ball", "1", "blue").unwrap();
        drop((bob, di));

        stage.run_for(outage);
        stage.set_link(relay, wan());
        assert_eq!(stage.until(&ada, rejoining), is_link_lost);
        stage.sync(&ada);
        assert_eq!(events(stage.sync(&cy)).len(), usize::from(!is_link_lost));
        assert_eq!(seen_by(&ada), ["@cy", "ball"]);
        assert_eq!(seen_by(&cy), ["@ada", "kite"]);
    }
}

#[test]
fn a_login_at_a_site_that_is_cut_off_goes_on_to_the_next_ticket_or_says_why_not() {
    let mut stage = impatient();
    let relay = stage.relay(&[HUB], wan());
    stage.set_link(relay, down());
    let parties = [stage.add(&[relay, HUB], lan()), stage.add(&[relay], lan())];
    let _ada = stage.join_as(parties[0], "ada");
    let bob = stage.start_member(parties[1], Member::builder("", "bob").timeout(ms(1000)));
    assert_eq!(stage.dismissal(&bob).kind(), RefusalKind::Isolated);
}

#[test]
fn a_site_that_is_cut_off_forgets_the_syncs_of_those_who_leave() {
    let mut stage = impatient();
    let relay = stage.relay(&[HUB], wan());
    let [ada, bob] = ["ada", "bob"].map(|name| stage.join(name, relay));
    stage.set_link(relay, down());
    stage.run_for(ms(6000));
    [&ada, &bob, &bob].iter().for_each(|member| member.sync().unwrap());
    stage.run_for(ms(100));
    assert!(stage.router(relay).unfinished().contains(&("syncs", 3)));

    drop(bob);
    stage.run_for(ms(100));
    assert!(stage.router(relay).unfinished().contains(&("syncs", 1)));
    stage.set_link(relay, wan());
    stage.skip_to(&ada, |update| matches!(update, Update::Synced));
}

#[test]
fn a_relay_that_stops_signs_off_with_its_members_last_values() {
    let mut stage = Stage::new();
    let relay = stage.relay(&[HUB], wan());
    let (ada, bob) = (stage.join("ada", relay), stage.join("bob", HUB));
    ada.put("flag", "0", "raised").unwrap();
    ada.set_stays("flag", true).unwrap();
    stage.sync(&ada);
    ada.put("flag", "0", "lowered").unwrap();
    stage.run_for(ms(10));

    let began = stage.now();
    stage.stop(relay);
    stage.wait_for_view(&bob, &["flag"]);
    assert!(stage.now() - began < ms(1000), "the hub only noticed the silence");
    assert_eq!(bob.object("flag").unwrap().payload(), b"lowered");
    assert_eq!(stage.router(HUB).stats().relays, []);
    stage.skip_to(&ada, |update| matches!(update, Update::Disconnected));
}

#[test]
fn members_fall_back_to_the_hub_when_their_relay_dies() {
    let mut stage = impatient();
    let relay = stage.relay(&[HUB], wan());
    let party = stage.add(&[relay, HUB], lan());
    let (ada, bob) = (stage.join_as(party, "ada"), stage.join("bob", HUB));
    ada.join_group("crew").unwrap();
    stage.crash(relay);
    ada.put("kite", "0", "red").unwrap();

    stage.skip_to(&ada, |update| matches!(update, Update::Disconnected));
    stage.skip_to(&ada, |update| matches!(update, Update::Synced));
    stage.wait_for_view(&bob, &["@ada", "kite"]);
    bob.send(Audience::group("crew"), "chat", "welcome back").unwrap();
    assert_eq!(stage.until(&ada, event).data(), b"welcome back");
}

#[test]
fn members_stay_when_their_relay_connects_again_beside_its_old_link() {
    let mut stage = Stage::new();
    stage.step = ms(10);
    let site = stage.relay(&[HUB], wan());
    let annex = stage.relay(&[site, site], lan());
    let (ada, bob) = (stage.join("ada", annex), stage.join("bob", HUB));
    stage.sever(annex);

    let missed = stage.until(&ada, |update| {
        assert!(!matches!(update, Update::Disconnected));
        rejoining(update)
    });
    assert!(missed);
    ada.send(Audience::Everyone, "chat", "back").unwrap();
    assert_eq!(stage.until(&bob, event).data(), b"back");
    assert_eq!(seen_by(&bob), ["@ada"]);
}
