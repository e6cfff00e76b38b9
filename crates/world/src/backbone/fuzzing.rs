//! A hub with its bridge and an honest member, and rogue hubs on the backbone. A step is a message
//! of theirs, or something that the member does. Its first byte says which, and of which hub.

use std::task::{Context, Waker};
use std::time::Duration;

use super::bridge::{Action, Bridge};
use super::wire::{Body, Entry, Header, Holder, Note, Outcome, Status, Tag, TrunkStatus};
use crate::Audience;
use crate::fuzzing::records;
use crate::fuzzing::samples::{self, VISIT, about, name, value};
use crate::fuzzing::stage::{Ada, Once, PATIENCE, Stage, TICK};
use crate::link::Link;
use crate::object::Owner;
use crate::wire;

/// The rest of the step is the next note of the trunk.
const NOTE: u8 = 0;
/// It is the entries of the next batch.
const VALUES: u8 = 1;
/// It follows a good header.
const BODY: u8 = 2;
const MESSAGE: u8 = 3;
const DEED: u8 = 4;
const WAIT: u8 = 5;

struct Scene {
    bridge: Bridge,
    /// That of the bridge's own messages, which has its id and the hash of the rules.
    header: Header,
    /// For each rogue, the bytes of its trunk and its batches so far.
    sent: [(u64, u64); 2],
    ada: Ada,
    stage: Stage,
}

impl Scene {
    fn new() -> Self {
        let mut stage = Stage::new();
        stage.add_hub();
        let (hub_end, bridge_end) = stage.pair();
        let hub = &mut stage.routers[0];
        let mut bridge = Bridge::new(Link::new(bridge_end).unwrap(), hub.map.clone(), hub.rules());
        hub.attach(name("hub"), Box::new(Once(Some(hub_end))), PATIENCE);
        bridge.poll(&mut Context::from_waker(Waker::noop()));
        let header = bridge.actions().find_map(|action| match action {
            Action::Publish(_, hello) => postcard::from_bytes(&hello).ok(),
            _ => None,
        });
        let channel = stage.connect(0);
        let ada = Ada::new(&stage, channel);
        let mut scene = Self { bridge, header: header.unwrap(), sent: [(0, 0); 2], ada, stage };
        scene.settle();
        scene
    }

    fn step(&mut self, step: &[u8]) {
        let Some((first, rest)) = step.split_first() else { return };
        let (rogue, argument) = (first % 2, rest.first().copied().unwrap_or(0));
        let (trunk, batch) = &mut self.sent[usize::from(rogue)];
        // One has a lower id than the bridge's, and one a higher.
        let header = Header { hub: u64::MAX * u64::from(rogue), ..self.header };
        let mut message = wire::encode(&header);
        match first / 2 % (WAIT + 1) {
            NOTE => {
                let piece = wire::encode(&(0_i64, rest));
                wire::append(&mut message, &Body::Trunk { epoch: 0, offset: *trunk });
                *trunk += piece.len() as u64;
                self.bridge.receive(&[message, piece].concat());
                records::read::<Note>(rest);
            }
            VALUES => {
                *batch += 1;
                let tag = Tag { hub: self.header.hub, epoch: 0, batch: *batch, after: *trunk };
                wire::append(&mut message, &Body::Values { tags: vec![tag] });
                self.bridge.receive(&[&message, rest].concat());
            }
            BODY => self.bridge.receive(&[&message, rest].concat()),
            MESSAGE => self.bridge.receive(rest),
            DEED => self.ada.act(argument),
            _ => self.tick(Duration::from_millis(20) * argument.into()),
        }
        self.tick(TICK);
    }

    fn tick(&mut self, duration: Duration) {
        let next = self.bridge.poll(&mut Context::from_waker(Waker::noop()));
        assert!(next.is_some(), "another hub has ended this one's backbone");
        self.bridge.actions().for_each(drop);
        self.stage.tick(duration);
        self.ada.read();
    }

    fn settle(&mut self) {
        (0..5).for_each(|_| self.tick(TICK));
    }
}

fn play(steps: &[Vec<u8>]) -> Scene {
    let mut scene = Scene::new();
    steps.iter().for_each(|step| scene.step(step));
    scene.settle();
    scene
}

/// Nobody panics, and the hub keeps its bridge.
pub fn run(steps: &[Vec<u8>]) {
    play(steps);
}

fn step(action: u8, item: &impl serde::Serialize) -> Vec<u8> {
    [vec![action * 2], wire::encode(item)].concat()
}

/// The steps after which a rogue's member and object are part of the world.
fn opening() -> Vec<Vec<u8>> {
    let trunk = TrunkStatus { sent: 0, round: 0, received: 0, missing_in: None };
    let status = Status { trunk, batches_sent: 0, batches_heard: 0, echo: Some((0, 0)) };
    let claim = |id, holder| Note::Claim { id: name(id), rank: 9, holder };
    let notes = [
        claim("@eve", Holder::Member { visit: VISIT, is_away: false }),
        claim("hat", Holder::Object(Owner::Member(name("eve")))),
        Note::Show { number: 1, about: about("hat", "eve"), version: 0, value: value() },
        Note::Watch { rooms: vec![0, 1] },
    ];
    let meeting = [Body::Hello, Body::Status { epoch: 0, status }].map(|body| step(BODY, &body));
    meeting.into_iter().chain(notes.map(|note| step(NOTE, &note))).collect()
}

/// The opening, followed by each kind of message and each deed.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let (from, to, data) = (Some(name("eve")), name("ada"), b"go"[..].into());
    let notes = [
        Note::Claim {
            id: name("ball"),
            rank: 9,
            holder: Holder::Object(Owner::KeptFor(to.clone())),
        },
        Note::Release { id: name("hat") },
        Note::Pin { number: 1, version: 2, value: value() },
        Note::Hide { number: 1 },
        Note::Grant { about: about("hat", "ada"), value: value(), giver: from.clone() },
        Note::Group { group: name("red"), is_in: true },
        Note::Sync(1),
        Note::Synced(1),
        Note::Resend,
        Note::Event(samples::event("chat", Audience::room("a"))),
        Note::Parcel(samples::parcels()[0].clone()),
        Note::Call { call: 1, from, to, data, timeout: PATIENCE },
        Note::Cancel { call: 1 },
        Note::Outcome { call: 2, outcome: Outcome::Reply(b"done"[..].into()) },
    ];
    let mut sequels: Vec<_> = notes.iter().map(|note| vec![step(NOTE, note)]).collect();
    sequels.extend([
        vec![step(VALUES, &Entry { number: 1, version: 1, age_micros: 5, value: value() })],
        vec![step(BODY, &Body::Bye)],
        (0..Ada::DEEDS).map(|deed| vec![DEED * 2, deed]).collect(),
    ]);
    sequels.into_iter().map(|sequel| [opening(), sequel].concat()).collect()
}

#[test]
fn the_opening_gets_into_the_world_and_no_seed_does_harm() {
    assert!(play(&opening()).ada.sees("hat"));
    seeds().iter().for_each(|seed| run(seed));
}
