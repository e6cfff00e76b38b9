//! A rogue on one link of a world that has an honest member too. The first step says where the rogue
//! stands. Each other is something that it sends, or that the member does.

use std::time::Duration;

use freshwire::stream::{Config, Writer};
use freshwire::{Call, Channel, Priority};

use super::samples::{self, name};
use super::stage::{Ada, PATIENCE, Stage, TICK};
use crate::link::{Incoming, Intake};
use crate::wire::{self, Entry, Record};

const BELOW_HUB: u8 = 0;
const BELOW_RELAY: u8 = 1;
const ABOVE_MEMBER: u8 = 2;
const ABOVE_RELAY: u8 = 3;
/// One that has had no `Welcome`, and so turns its member away.
const ABOVE_NEW_RELAY: u8 = 4;

/// The rest of the step is sent as a batch of one record.
const RECORD: u8 = 0;
const BATCH: u8 = 1;
const VALUES: u8 = 2;
const PARCEL: u8 = 3;
const COMMAND: u8 = 4;
const STREAM: u8 = 5;
/// Admits all who have asked, by the secrets that no fuzzer could guess.
const ADMIT: u8 = 6;
const DEED: u8 = 7;
const WAIT: u8 = 8;

struct Scene {
    rogue: Channel,
    intake: Intake,
    admissions: Vec<Record>,
    call: Option<Call>,
    stream: Option<Writer>,
    ada: Ada,
    stage: Stage,
}

impl Scene {
    fn new(place: u8) -> Self {
        let mut stage = Stage::new();
        let (rogue, channel) = if place < ABOVE_MEMBER {
            stage.add_hub();
            if place == BELOW_RELAY {
                let upstream = stage.connect(0);
                stage.add_relay(upstream);
                (0..3).for_each(|_| stage.tick(TICK));
            }
            (stage.connect(place.into()), stage.connect(0))
        } else {
            let (mut rogue, mut below) = stage.pair();
            if place == ABOVE_RELAY {
                rogue
                    .try_send(&wire::encode(&(0_i64, &wire::encode(&samples::welcome()))))
                    .unwrap();
            }
            if place >= ABOVE_RELAY {
                stage.add_relay(below);
                (0..3).for_each(|_| stage.tick(TICK));
                below = stage.connect(0);
            }
            (rogue, below)
        };
        let (ada, (intake, admissions, call, stream)) =
            (Ada::new(&stage, channel), Default::default());
        let mut scene = Self { rogue, intake, admissions, call, stream, ada, stage };
        scene.settle();
        scene
    }

    fn step(&mut self, step: &[u8]) {
        let Some((&action, rest)) = step.split_first() else { return };
        let (rogue, argument) = (&mut self.rogue, rest.first().copied().unwrap_or(0));
        match action % (WAIT + 1) {
            RECORD => _ = rogue.try_send(&wire::encode(&(0_i64, rest))),
            BATCH => _ = rogue.try_send(rest),
            VALUES => _ = rogue.lane(1, Priority::Normal).map(|mut lane| lane.set(0, rest)),
            PARCEL => _ = rogue.lane(2, Priority::Bulk).map(|mut lane| lane.try_send(rest)),
            COMMAND => self.call = rogue.try_command(rest, PATIENCE).ok(),
            STREAM => {
                let config = Config::new(&String::from_utf8_lossy(rest), 8);
                self.stream = rogue.open_stream(&config).ok();
            }
            ADMIT => {
                self.settle();
                for admission in std::mem::take(&mut self.admissions) {
                    self.step(&record(&admission));
                }
            }
            DEED => self.ada.act(argument),
            _ => self.tick(Duration::from_millis(20) * argument.into()),
        }
        self.tick(TICK);
    }

    fn tick(&mut self, duration: Duration) {
        self.stage.tick(duration);
        self.ada.read();
        while let Ok(Some(message)) = self.rogue.try_recv() {
            self.intake.take(message).expect("what an honest neighbour says can be read");
        }
        while let Some(incoming) = self.intake.next() {
            if let Incoming::Record(record, _) = incoming
                && let Record::Login(login) = *record
            {
                self.admissions.push(Record::Admit { member: login.name, visit: login.visit });
            }
        }
    }

    fn settle(&mut self) {
        (0..3).for_each(|_| self.tick(TICK));
    }
}

fn play(steps: &[Vec<u8>]) -> Option<(u8, Scene)> {
    let (place, steps) = steps.split_first()?;
    let place = place.first()? % (ABOVE_NEW_RELAY + 1);
    let mut scene = Scene::new(place);
    steps.iter().for_each(|step| scene.step(step));
    scene.settle();
    Some((place, scene))
}

/// Nobody panics, and a rogue costs nobody above it a link.
pub fn run(steps: &[Vec<u8>]) {
    let Some((BELOW_HUB | BELOW_RELAY, scene)) = play(steps) else { return };
    assert!(!scene.ada.has_lost_connection, "the honest member was thrown out");
    assert!(
        !scene.stage.routers.iter().any(|router| router.is_isolated()),
        "the relay was cut off"
    );
}

fn record(record: &Record) -> Vec<u8> {
    [vec![RECORD], wire::encode(record)].concat()
}

/// The steps after which the rogue's member and objects are part of the world.
fn openings() -> Vec<Vec<Vec<u8>>> {
    let member = |place| (place, vec![record(&samples::login(place, false))]);
    let relay = |place| {
        let register = vec![record(&samples::register(place)), vec![WAIT, 0]];
        (place, [register, member(place).1].concat())
    };
    let places = [
        member(BELOW_HUB),
        relay(BELOW_HUB),
        member(BELOW_RELAY),
        relay(BELOW_RELAY),
        (ABOVE_MEMBER, vec![record(&samples::welcome()), vec![ADMIT]]),
        (ABOVE_RELAY, vec![vec![ADMIT]]),
    ];
    let wait = [vec![WAIT, 0], vec![WAIT, 0], vec![WAIT, 0]];
    let shows = samples::shows().map(|show| record(&show));
    places.map(|(place, greeting)| [&[vec![place]], &greeting[..], &wait, &shows].concat()).into()
}

/// Each opening, followed by each kind of message and each deed.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let entry = Entry { slot: 1, after: 2, version: 1, age_micros: 5, value: samples::value() };
    let calling = Record::Calling { from: Some(name("eve")), to: Some(name("ada")) };
    let mut sequels: Vec<_> = samples::records().iter().map(|it| vec![record(it)]).collect();
    sequels.extend([
        vec![[vec![VALUES], wire::encode(&entry)].concat()],
        vec![record(&calling), vec![COMMAND, 1], record(&Record::Called)],
        vec![
            [&[STREAM], &b"mic"[..]].concat(),
            vec![DEED, 7],
            [&[STREAM], &b"mic@eve"[..]].concat(),
        ],
        samples::parcels().map(|parcel| [vec![PARCEL], wire::encode(&parcel)].concat()).into(),
        (0..Ada::DEEDS).map(|deed| vec![DEED, deed]).collect(),
    ]);
    let mut seeds = vec![
        vec![vec![BELOW_HUB], record(&samples::login(BELOW_HUB, true))],
        vec![vec![ABOVE_NEW_RELAY], record(&samples::welcome())],
    ];
    for opening in openings() {
        seeds.extend(sequels.iter().map(|sequel| [&opening[..], sequel].concat()));
    }
    seeds
}

#[test]
fn each_opening_gets_into_the_world_and_no_seed_does_harm() {
    for (number, opening) in openings().iter().enumerate() {
        let (_, scene) = play(opening).unwrap();
        assert!(scene.ada.is_connected && scene.ada.sees("hat"), "opening {number}");
    }
    seeds().iter().for_each(|seed| run(seed));
}
