//! A member or a relay that breaks the rules is told so, and nobody else notices.

use freshwire::Priority;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::format::samples;
use super::rogue::{Rogue, application, chat, name, show, value};
use super::stage::{HUB, Party, Stage, event, events, lan, ms, seen_by, waiting};
use crate::RefusalKind::{BadName, BadPlace, BadToken, NameTaken, NotOwner, OverQuota};
use crate::parcel::{Parcel, Part};
use crate::wire::{self, Record};
use crate::{Audience, Event, Member, Position, Quota, Update};

const INSIDE: Position = [5.0, 1.0, 5.0];

/// Two honest members, one at the hub and one at a relay. The first owns a kite.
struct Scene {
    ada: Member,
    bob: Member,
    /// The router that the rogue is to use.
    way: Party,
    stage: Stage,
}

impl Scene {
    fn at_hub_and_relay(test: impl Fn(&mut Self)) {
        for way in 0..2 {
            let mut stage = Stage::with(Quota::new().objects(4).state_bytes(1000), ());
            let ways = [HUB, stage.relay(&[HUB], lan())];
            let (ada, bob) = (stage.join("ada", ways[0]), stage.join("bob", ways[1]));
            ada.put("kite", "0", "red").unwrap();
            ada.put("far kite", "5", "red").unwrap();
            stage.sync(&ada);
            stage.sync(&bob);
            test(&mut Self { ada, bob, way: ways[way], stage });
        }
    }

    /// The updates of both honest members, once they have shown that they can still talk.
    fn updates(&mut self) -> Vec<Update> {
        self.stage.run_for(ms(50));
        let updates = waiting(&self.ada).chain(waiting(&self.bob)).collect();
        self.ada.send(Audience::member("bob"), "chat", "all well?").unwrap();
        assert_eq!(self.stage.until(&self.bob, event).sender(), Some("ada"));
        for id in ["kite", "far kite"] {
            let kite = self.stage.world().object(id).cloned().unwrap();
            assert_eq!((kite.owner(), kite.payload()), (Some("ada"), &b"red"[..]));
        }
        updates
    }

    #[track_caller]
    fn assert_undisturbed(&mut self) {
        let updates = self.updates();
        assert!(updates.is_empty(), "{updates:?}");
    }
}

#[test]
fn anothers_object_cannot_be_written_removed_or_handed_over() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        for (id, owner) in [("kite", "eve"), ("kite", "ada"), ("far kite", "eve"), ("@ada", "eve")]
        {
            eve.say(&show(0, id, owner, value(5, [55.0, 1.0, 5.0], b"mine")));
            assert_eq!(eve.refusal(&mut scene.stage).kind(), NotOwner, "{id} as {owner}'s");
            eve.say(&Record::Pin { slot: 0, version: 9, value: value(0, INSIDE, b"mine") });
            eve.say(&Record::Hide { slot: 0 });
        }
        for from in ["eve", "ada"] {
            let (from, to) = (Some(name(from)), Some(name("eve")));
            eve.say(&Record::HandOver { from, id: name("kite"), to });
            assert_eq!(eve.refusal(&mut scene.stage).kind(), NotOwner);
        }
        scene.assert_undisturbed();
    });
}

#[test]
fn neither_a_member_nor_a_relay_can_speak_for_another() {
    for begin in [Rogue::member, Rogue::relay] {
        Scene::at_hub_and_relay(|scene| {
            let mut eve = begin(&mut scene.stage, scene.way);
            let offer = Part::Offer { name: "notes".into(), size: 1 };
            eve.post(&Parcel { from: name("ada"), to: name("bob"), transfer: 1, part: offer });
            eve.say(&chat(Some("ada"), 1));
            eve.say(&chat(None, 1));
            eve.say(&show(0, "@bob", "bob", value(0, INSIDE, b"")));
            eve.say(&Record::Calling { from: Some(name("ada")), to: Some(name("bob")) });
            let _call = eve.channel.try_command("jump", ms(1000)).unwrap();
            for _ in 0..5 {
                let why = eve.refusal(&mut scene.stage).to_string();
                assert!(why.contains("cannot speak for"), "{why}");
            }
            scene.assert_undisturbed();
        });
    }
}

#[test]
fn a_relay_cannot_log_out_or_replace_anothers_member() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::relay(&mut scene.stage, scene.way);
        for member in ["ada", "bob"] {
            eve.say(&Record::Logout { member: name(member), visit: application(member).visit });
            eve.say(&Record::Away { member: name(member), is_away: true });
            eve.say(&Record::Login(application(member)));
            assert_eq!(eve.dismissal(&mut scene.stage).kind(), NameTaken);
        }
        scene.assert_undisturbed();
    });
}

#[test]
fn a_position_that_is_no_number_or_in_no_room_is_refused() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        eve.say(&show(0, "@eve", "eve", value(0, INSIDE, b"")));
        assert_eq!(scene.updates().len(), 2);
        let places = [
            (0, [f32::NAN, 1.0, 5.0], "finite"),
            (0, [5.0, f32::INFINITY, 5.0], "finite"),
            (0, [-1.0, 1.0, 5.0], "no room"),
            (3, INSIDE, "no room"),
            (u16::MAX, INSIDE, "no room"),
        ];
        for (version, (room, position, cause)) in (1..).zip(places) {
            eve.say(&Record::Pin { slot: 0, version, value: value(room, position, b"") });
            eve.say(&show(1, "ball", "eve", value(room, position, b"")));
            for _ in 0..2 {
                let why = eve.refusal(&mut scene.stage);
                assert!(why.kind() == BadPlace && why.to_string().contains(cause), "{why}");
            }
        }
        scene.assert_undisturbed();
    });
}

#[test]
fn only_an_observer_sees_without_being_seen() {
    Scene::at_hub_and_relay(|scene| {
        let pairs = |scene: &Scene| scene.stage.router(scene.way).stats().visible_pairs;
        let before = pairs(scene);
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        eve.say(&show(0, "@eve", "eve", value(0, INSIDE, b"")));
        eve.say(&Record::Hide { slot: 0 });
        eve.say(&Record::Watch { rooms: vec![0] });
        assert_eq!(eve.refusal(&mut scene.stage).kind(), BadPlace);
        scene.updates();
        assert_eq!(pairs(scene), before);
    });
}

#[test]
fn state_beyond_the_quota_is_refused() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        let far = |payload: &[u8]| value(5, [55.0, 1.0, 5.0], payload);
        (0..5).for_each(|n| eve.say(&show(n, &format!("ball-{n}"), "eve", far(b""))));
        eve.say(&Record::Pin { slot: 0, version: 1, value: far(&[0; 1001]) });
        for limit in ["4 objects", "1000 bytes"] {
            let why = eve.refusal(&mut scene.stage);
            assert!(why.kind() == OverQuota && why.to_string().contains(limit), "{why}");
        }
        scene.assert_undisturbed();
        assert_eq!(scene.stage.world().objects().filter(|o| o.owner() == Some("eve")).count(), 4);
    });
}

#[test]
fn a_flood_of_events_is_cut_off_at_the_quota_and_its_sender_dismissed() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        let batch = (1..8000).map(|serial| wire::encode(&chat(Some("eve"), serial)));
        let batch: Vec<u8> = batch.flat_map(|record| wire::encode(&(0_i64, record))).collect();
        eve.channel.try_send(&batch).unwrap();
        assert_eq!(eve.refusal(&mut scene.stage).kind(), OverQuota);
        assert_eq!(eve.dismissal(&mut scene.stage).kind(), OverQuota);

        scene.stage.run_for(ms(500));
        // A router lets twice a burst pass, which here is 584 requests.
        assert!((1100..1200).contains(&events(waiting(&scene.ada)).len()));
        assert!((1100..1200).contains(&events(scene.updates()).len()));
    });
}

#[test]
fn a_flood_of_pieces_of_a_file_that_nobody_has_accepted_is_cut_off_too() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        let chunk = Part::Chunk { offset: 0, data: [0; 32 << 10][..].into() };
        let parcel = Parcel { from: name("eve"), to: name("ada"), transfer: 1, part: chunk };
        scene.stage.wait(|_| {
            eve.post(&parcel);
            let mut records = std::iter::from_fn(|| eve.next().unwrap());
            records.find(|record| matches!(record, Record::Refused { .. }))
        });
        scene.assert_undisturbed();
    });
}

#[test]
fn a_file_name_with_a_path_in_it_reaches_nobody() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        for file in ["../notes", "/notes", "a\\b", "C:notes", "..", "", "a\0b"] {
            let part = Part::Offer { name: file.into(), size: 1 };
            eve.post(&Parcel { from: name("eve"), to: name("bob"), transfer: 1, part });
            assert_eq!(eve.refusal(&mut scene.stage).kind(), BadName, "{file:?}");
        }
        scene.assert_undisturbed();
    });
}

#[test]
fn a_login_with_no_token_is_turned_away() {
    Scene::at_hub_and_relay(|scene| {
        let register = Record::Register { name: name("rogue"), token: None };
        for greeting in [Record::Login(application("eve")), register] {
            let mut eve = Rogue::connect(&mut scene.stage, scene.way);
            eve.say(&greeting);
            assert_eq!(eve.dismissal(&mut scene.stage).kind(), BadToken);
        }
        scene.assert_undisturbed();
    });
}

#[test]
fn what_breaks_the_format_closes_that_link_with_the_reason() {
    type Breach = fn(&mut Rogue);
    let breaches: [(Breach, &str); 12] = [
        (|eve| eve.channel.try_send(&[0xff; 20]).unwrap(), "cannot be decoded"),
        (|eve| eve.say_bytes(&[63]), "cannot be decoded"),
        (|eve| eve.channel.lane(1, Priority::Normal).unwrap().set(0, &[0xff]).unwrap(), "decoded"),
        (|eve| eve.channel.lane(2, Priority::Bulk).unwrap().send(&[0xff]).unwrap(), "decoded"),
        (|eve| eve.say(&Record::Hide { slot: 3 }), "empty slot"),
        (|eve| eve.say(&show(u32::MAX, "ball", "eve", value(0, INSIDE, b""))), "skipped"),
        (|eve| eve.say(&Record::Login(application("mallory"))), "out of place"),
        (|eve| eve.say(&Record::Discard { id: name("kite") }), "out of place"),
        // Each of these would take many times its size if it were decoded.
        (|eve| eve.channel.try_send(&[0, 1, 4].repeat(8193)).unwrap(), "too many parts"),
        (
            |eve| eve.channel.lane(1, Priority::Normal).unwrap().set(0, &[0; 18 * 8193]).unwrap(),
            "too many parts",
        ),
        (|eve| eve.say(&Record::Watch { rooms: vec![0; 128 << 10] }), "too large"),
        (
            |eve| {
                let Record::Event(event) = chat(Some("eve"), 1) else { unreachable!() };
                let to = Audience::Members(vec![String::new(); 16_385]);
                eve.say(&Record::Event(Event { to, ..event }));
            },
            "cannot be decoded",
        ),
    ];
    Scene::at_hub_and_relay(|scene| {
        for (breach, cause) in breaches {
            let mut eve = Rogue::member(&mut scene.stage, scene.way);
            breach(&mut eve);
            let why = eve.closing(&mut scene.stage);
            assert!(why.contains(cause), "{why}");
            scene.assert_undisturbed();
        }
    });
}

#[test]
fn an_optional_record_of_a_later_version_is_skipped() {
    Scene::at_hub_and_relay(|scene| {
        let mut eve = Rogue::member(&mut scene.stage, scene.way);
        eve.say_bytes(&[Record::FIRST_OPTIONAL, 1, 2, 3]);
        eve.say(&chat(Some("eve"), 1));
        assert_eq!(events(scene.updates()), ["hi", "hi"]);
    });
}

#[test]
fn no_sequence_of_damaged_records_harms_a_router() {
    let records: Vec<_> = samples().iter().map(|(record, _)| wire::encode(record)).collect();
    Scene::at_hub_and_relay(|scene| {
        let mut random = Pcg64::seed_from_u64(scene.way as u64);
        for round in 0..100 {
            let mut eve = [Rogue::member, Rogue::relay][round % 2](&mut scene.stage, scene.way);
            eve.say_bytes(&records[0]);
            for _ in 0..12 {
                // Mostly those that may go towards the hub, since any other ends the link.
                let choices = if random.random_bool(0.9) { 15 } else { records.len() };
                let mut record = records[random.random_range(0..choices)].clone();
                if random.random_bool(0.2) {
                    let at = random.random_range(0..record.len());
                    record[at] = random.random();
                }
                eve.say_bytes(&record);
            }
            drop(eve);
            scene.stage.run_for(ms(20));
        }
        scene.updates();
        assert!(seen_by(&scene.bob).contains(&"kite".into()));
        assert_eq!(scene.stage.world().members().collect::<Vec<_>>(), ["ada", "bob"]);
    });
}
