//! The hub's application, with members at the hub and behind a chain of relays.

use freshwire::{Command, CommandError};

use super::stage::{HUB, Party, Stage, event, events, lan, ms, refusal, seen_by, wan};
use crate::{Audience, Event, Hooks, Login, Member, Quota, RefusalKind, Update, World};

struct Teacher;

impl Hooks for Teacher {
    fn check_login(&mut self, _: &World, login: &Login) -> Result<(), String> {
        match login.is_observer() && login.credential() != b"sesame" {
            true => Err(format!("{} needs the password", login.name())),
            false => Ok(()),
        }
    }

    fn vetted_topics(&self) -> Vec<String> {
        vec!["chat".into()]
    }

    fn vet(&mut self, _: &World, event: &Event) -> Result<(), String> {
        if event.data() == b"rude" { Err("mind your words".into()) } else { Ok(()) }
    }

    fn joined(&mut self, world: &mut World, member: &str) {
        world.put(&format!("desk of {member}"), "5", "taken").unwrap();
    }

    fn left(&mut self, world: &mut World, member: &str) {
        world.remove(&format!("desk of {member}")).unwrap();
    }

    fn event(&mut self, world: &mut World, event: Event) {
        world.dismiss(event.sender().unwrap(), "as you wish").unwrap();
    }

    fn command(&mut self, world: &mut World, member: &str, command: Command) {
        let pose = world.object(&format!("@{member}")).unwrap().payload().to_vec();
        command.try_reply(&pose).unwrap();
    }
}

/// Runs `test` with the hub, a relay, and a relay below that.
fn everywhere(test: impl Fn(&mut Stage, Party)) {
    for way in 0..3 {
        let mut stage = Stage::with(Quota::new(), Teacher);
        stage.step = ms(10);
        let site = stage.relay(&[HUB], wan());
        let ways = [HUB, site, stage.relay(&[site], lan())];
        test(&mut stage, ways[way]);
    }
}

#[test]
fn the_application_decides_on_each_login_and_can_put_a_member_out() {
    everywhere(|stage, way| {
        let owl = |password| Member::builder("", "owl").observer(true).credential(password);
        let party = stage.add(&[way], lan());
        let wrong = stage.start_member(party, owl("please"));
        let why = stage.dismissal(&wrong);
        assert_eq!(
            (why.kind(), &*why.to_string()),
            (RefusalKind::Denied, "owl needs the password")
        );
        assert_eq!(stage.world().objects().count(), 0);

        let owl = stage.start_member(party, owl("sesame"));
        stage.skip_to(&owl, |update| matches!(update, Update::Synced));
        owl.watch(["5"]).unwrap();
        stage.skip_to(&owl, |update| matches!(update, Update::Synced));
        assert_eq!(seen_by(&owl), ["desk of owl"]);

        owl.send(Audience::Hub, "dismiss me", "").unwrap();
        assert_eq!(stage.dismissal(&owl).to_string(), "as you wish");
        assert_eq!(stage.world().objects().count(), 0);
    });
}

#[test]
fn a_vetted_event_reaches_nobody_unless_it_passes_and_keeps_its_place_and_its_pins() {
    everywhere(|stage, way| {
        let [ada, near, far] = [("ada", way), ("near", way), ("far", HUB)];
        let [ada, near, far] = [ada, near, far].map(|(name, way)| stage.join(name, way));
        for (topic, text) in [("chat", "rude"), ("chat", "kind"), ("gesture", "wave")] {
            ada.set_payload(text).unwrap();
            ada.send(Audience::Everyone, topic, text).unwrap();
        }
        ada.set_payload("idle").unwrap();

        assert_eq!(stage.until(&ada, refusal).to_string(), "mind your words");
        for listener in [&near, &far] {
            for text in [b"kind", b"wave"] {
                assert_eq!(stage.until(listener, event).data(), text);
                assert_eq!(listener.object("@ada").unwrap().payload(), text);
            }
        }
    });
}

#[test]
fn a_vetted_event_outlives_its_sender_and_reaches_whoever_takes_its_link() {
    let mut stage = Stage::with(Quota::new(), Teacher);
    let site = stage.relay(&[HUB], wan().delay(ms(200)));
    let ada = stage.join("ada", site);
    let annex = stage.add(&[site], lan());
    ada.send(Audience::Everyone, "chat", "farewell").unwrap();
    drop(ada);
    stage.run_for(ms(50));
    stage.start_relay(annex);
    stage.wait(|stage| (stage.router(annex).stats().events == 1).then_some(()));
}

#[test]
fn commands_go_both_ways_with_the_state_that_they_pin() {
    everywhere(|stage, way| {
        let ada = stage.join("ada", way);
        ada.set_payload("hand up").unwrap();
        let mut call = ada.command(None, "look", ms(5000)).unwrap();
        ada.set_payload("hand down").unwrap();
        assert_eq!(stage.wait(|_| call.try_wait()).unwrap().data(), b"hand up");

        let mut call = stage.world().command("ada", "sit", ms(5000)).unwrap();
        stage.until(&ada, |update| match update {
            Update::Command { sender: None, command } => command.fail("no chair").ok(),
            _ => None,
        });
        let outcome = stage.wait(|_| call.try_wait());
        assert!(matches!(outcome, Err(CommandError::Failed(why)) if why == b"no chair"));

        let mut call = ada.command(Some("nobody"), "", ms(5000)).unwrap();
        assert!(matches!(stage.wait(|_| call.try_wait()), Err(CommandError::NotRun(_))));
    });
}

#[test]
fn the_application_addresses_one_member_a_subset_or_all() {
    everywhere(|stage, way| {
        let members = [("ada", way), ("bob", way), ("cy", HUB)];
        let members = members.map(|(name, way)| stage.join(name, way));
        members[1].join_group("choir").unwrap();
        members[1].move_to("3").unwrap();
        stage.sync(&members[1]);

        let mut world = stage.world();
        world.send(Audience::member("ada"), "news", "one").unwrap();
        world.send(Audience::Members(vec!["bob".into(), "cy".into()]), "news", "two").unwrap();
        world.send(Audience::group("choir"), "news", "group").unwrap();
        world.send(Audience::room("0"), "news", "room").unwrap();
        world.send(Audience::Everyone, "news", "all").unwrap();
        assert!(world.send(Audience::member("nobody"), "news", "none").is_err());

        let heard = members.each_ref().map(|member| events(stage.sync(member)).join(" "));
        assert_eq!(heard, ["one room all", "two group all", "two room all"]);
    });
}
