//! Past each limit of a world comes a refusal that says which it was.

use std::time::Duration;

use super::rogue::{Rogue, application, name};
use super::stage::{HUB, Stage, corridor, down, lan, ms, refusal, seen_by, wan};
use crate::router::Settings;
use crate::wire::Record;
use crate::{Audience, Error, Member, Quota, Refusal, RefusalKind, Update};

fn stage_with(settings: Settings) -> Stage {
    let mut stage = Stage::empty(1);
    stage.settings = settings;
    stage.start_hub(corridor(6), Quota::new(), ());
    stage.settings = Settings::default();
    stage
}

#[track_caller]
fn assert_over(refusal: impl Into<Error>, words: &str) {
    let Error::Refused(refusal) = refusal.into() else { panic!("it is no refusal") };
    assert_eq!(refusal.kind(), RefusalKind::OverQuota);
    assert!(refusal.to_string().contains(words), "{refusal}");
}

/// What `member` is refused up to the answer to a sync.
fn refusals(stage: &mut Stage, member: &Member) -> Vec<Refusal> {
    stage.sync(member).into_iter().filter_map(refusal).collect()
}

#[test]
fn a_full_world_refuses_members_also_at_a_relay_until_one_leaves() {
    let mut stage = stage_with(Settings { max_members: 2, ..Settings::default() });
    let relay = stage.relay(&[HUB], wan());
    let (ada, _bob) = (stage.join("ada", HUB), stage.join("bob", relay));
    for way in [HUB, relay] {
        let party = stage.add(&[way], lan());
        let cy = stage.start_member(party, Member::builder("", "cy"));
        assert_over(stage.dismissal(&cy), "full, with 2 members");
    }
    drop(ada);
    stage.wait(|stage| (stage.world().members().count() == 1).then_some(()));
    stage.join("cy", relay);
}

#[test]
fn logins_that_wait_for_the_hub_count_as_members() {
    let mut stage = Stage::new();
    stage.settings.max_members = 3;
    let relay = stage.relay(&[HUB], wan());
    let mut below = Rogue::relay(&mut stage, relay);
    stage.set_link(relay, down());
    for member in ["ada", "bob", "cy"] {
        below.say(&Record::Login(application(member)));
    }
    assert_over(below.dismissal(&mut stage), "full, with 3 members");
}

#[test]
fn a_link_that_never_logs_in_is_closed() {
    let mut stage = Stage::new();
    stage.step = ms(50);
    let why = Rogue::connect(&mut stage, HUB).closing(&mut stage);
    assert!(why.contains("no login came") && stage.now() < Duration::from_secs(11), "{why}");
}

#[test]
fn a_full_world_refuses_new_objects_and_lets_the_others_change() {
    let mut stage = stage_with(Settings { max_objects: 2, ..Settings::default() });
    let ada = stage.join("ada", HUB);
    ada.put("kite", "0", "").unwrap();
    ada.put("ball", "0", "").unwrap();
    ada.put("kite", "0", "red").unwrap();
    assert_over(refusals(&mut stage, &ada).remove(0), "full, with 2 objects");
    assert_over(stage.world().put("clock", "0", "").unwrap_err(), "full");
    assert_eq!(seen_by(&stage.join("bob", HUB)), ["@ada", "kite"]);
    assert_eq!(stage.world().object("kite").unwrap().payload(), b"red");
}

/// Has Ada leave a mural of 60 bytes with a hub that keeps so much, and returns Bob, at a relay.
fn after_a_mural(max_kept_objects: usize, max_kept_bytes: usize) -> (Stage, Member) {
    let mut stage =
        stage_with(Settings { max_kept_objects, max_kept_bytes, ..Settings::default() });
    let relay = stage.relay(&[HUB], wan());
    let ada = stage.join("ada", relay);
    ada.put("mural", "0", [0; 60]).unwrap();
    ada.set_stays("mural", true).unwrap();
    drop(ada);
    stage.wait(|stage| (stage.world().object("mural")?.kept_for() == Some("ada")).then_some(()));
    let bob = stage.join("bob", relay);
    (stage, bob)
}

#[test]
fn a_hub_that_keeps_too_much_takes_no_more_and_the_owner_still_has_its_object() {
    for (objects, bytes) in [(1, 1000), (9, 100)] {
        let (mut stage, bob) = after_a_mural(objects, bytes);
        bob.put("sketch", "0", [0; 41]).unwrap();
        bob.set_stays("sketch", true).unwrap();
        bob.hand_over("sketch", None).unwrap();
        let refused = refusals(&mut stage, &bob);
        assert_eq!(refused.len(), 2);
        refused.into_iter().for_each(|refusal| assert_over(refusal, "cannot keep \"sketch\""));
        let sketch = stage.world().object("sketch").cloned().unwrap();
        assert_eq!((sketch.owner(), sketch.stays()), (Some("bob"), false));

        stage.world().remove("mural").unwrap();
        bob.set_stays("sketch", true).unwrap();
        assert_eq!(refusals(&mut stage, &bob), []);
        assert!(stage.world().object("sketch").unwrap().stays());
    }
}

#[test]
fn an_object_cannot_outgrow_what_the_hub_keeps_once_it_is_marked() {
    let (mut stage, bob) = after_a_mural(9, 100);
    bob.put("sketch", "0", [0; 40]).unwrap();
    bob.set_stays("sketch", true).unwrap();
    assert_eq!(refusals(&mut stage, &bob), []);
    bob.put("sketch", "0", [0; 41]).unwrap();
    assert_over(refusals(&mut stage, &bob).remove(0), "cannot keep");
    let sketch = stage.world().object("sketch").cloned().unwrap();
    assert_eq!((sketch.payload().len(), sketch.stays()), (41, false));
}

#[test]
fn an_event_names_only_so_many_members() {
    let mut stage = Stage::new();
    let crowd = Audience::Members(vec!["a".into(); 16_385]);
    let sent = stage.join("ada", HUB).try_send(crowd, "chat", "");
    assert_over(sent.unwrap_err(), "may name 16384 members");
}

#[test]
fn a_command_too_large_for_a_link_is_refused_whatever_the_quota() {
    let mut stage = Stage::with(Quota::new().event_bytes(8 << 20), ());
    let call = stage.join("ada", HUB).try_command(None, vec![0; 5 << 20], ms(1000));
    assert_over(call.unwrap_err(), "at most 3 MiB");
}

#[test]
fn a_member_subscribes_to_only_so_many_streams() {
    let mut stage = Stage::with(Quota::new().events_per_second(2000), ());
    let ada = stage.join("ada", HUB);
    (0..=1024).for_each(|stream| ada.subscribe("bob", &stream.to_string()).unwrap());
    let [refused] = refusals(&mut stage, &ada).try_into().unwrap();
    assert_over(refused, "1024 streams");
}

#[test]
fn a_credential_and_a_members_name_have_a_longest_length() {
    let start = |name: &str, credential| {
        let mut stage = Stage::new();
        let party = stage.add(&[HUB], lan());
        stage
            .try_start_member(party, Member::builder("", name).credential(vec![0; credential]))
            .map(drop)
    };
    start(&"a".repeat(64), 4096).unwrap();
    assert_over(start("ada", 4097).unwrap_err(), "4 KiB");
    assert!(start(&"a".repeat(65), 0).unwrap_err().to_string().contains("at most 64 bytes"));
}

#[test]
fn a_ninth_relay_in_a_chain_is_refused_for_good() {
    let mut stage = Stage::new();
    let eighth = (0..8).fold(HUB, |above, _| stage.relay(&[above], lan()));
    let ninth = stage.add(&[eighth], lan());
    stage.start_relay(ninth);
    assert_over(stage.wait(|stage| stage.router(ninth).failure().cloned()), "may have 8 relays");
    stage.join("ada", eighth);
}

#[test]
fn relays_that_fall_back_on_each_other_form_no_cycle_and_return_to_the_hub() {
    let mut stage = Stage::new();
    stage.step = ms(10);
    let relays = [stage.relay(&[HUB, 2], lan()), stage.relay(&[HUB, 1], lan())];
    let (ada, bob) = (stage.join("ada", relays[0]), stage.join("bob", relays[1]));
    stage.stop(HUB);
    stage.run_for(Duration::from_secs(3));
    stage.start_hub(corridor(6), Quota::new(), ());
    stage.wait(|stage| (stage.world().members().count() == 2).then_some(()));
    for member in [&ada, &bob] {
        stage.until(member, |update| {
            assert!(!matches!(update, Update::Disconnected), "the site was to go on");
            matches!(update, Update::Rejoined { .. }).then_some(())
        });
    }
    stage.wait_for_view(&ada, &["@bob"]);
}

#[test]
fn a_relay_leaves_an_upstream_that_turns_out_to_be_below_it() {
    let mut stage = Stage::new();
    let (first, second) = (stage.relay(&[HUB, 2], lan()), stage.relay(&[1], lan()));
    stage.sever(second); // so it does not hear that the first is cut off
    stage.stop(HUB);
    let has_first = |stage: &Stage| stage.router(second).has_relays();
    stage.wait(|stage| has_first(stage).then_some(()));
    stage.wait(|stage| {
        assert!(stage.router(first).is_isolated());
        (!has_first(stage)).then_some(())
    });
}

#[test]
fn the_relays_below_learn_of_a_new_way_to_the_hub() {
    let mut stage = Stage::new();
    let (east, west) = (stage.relay(&[HUB], lan()), stage.relay(&[HUB], lan()));
    let site = stage.relay(&[east, west], lan());
    let mut below = Rogue::connect(&mut stage, site);
    below.register(name("annex"));
    below.until(&mut stage, |record| matches!(record, Record::Welcome(_)).then_some(()));
    stage.stop(east);
    let keys = below.until(&mut stage, |record| match record {
        Record::Keys(keys) => Some(keys),
        _ => None,
    });
    let key_of = |router| stage.router(router).keyring().public_keys()[0];
    assert_eq!(keys, [site, west, HUB].map(key_of));
}
