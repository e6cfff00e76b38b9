//! A seeded model test. Each seed runs a hub, three relays and nine members through rounds of random
//! deeds and faults. Every update is checked as it is received. After each round the network heals,
//! and all must come to see exactly what the rule says.
//!
//! `FRESHWIRE_SEEDS=500` runs that many seeds, and `FRESHWIRE_SEEDS=37..38` a range.

mod actor;
mod deeds;
mod faults;
mod ledger;
mod rest;

use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use actor::Actor;
use freshwire::Options;
use ledger::{Delivery, Ledger};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::stage::{HUB, Party, Stage, ms};

const ROOMS: usize = 5;
const RELAYS: [Party; 3] = [1, 2, 3];
const NAMES: [&str; 9] = ["ada", "bob", "cy", "di", "ed", "flo", "gus", "owl", "owlet"];
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(6);

struct Model {
    /// One for each name, while it has a member.
    actors: Vec<Option<Actor>>,
    ledger: Ledger,
    to_hub: mpsc::Sender<Delivery>,
    at_hub: mpsc::Receiver<Delivery>,
    /// The links that are down, and when each comes back.
    outages: Vec<(Party, Duration)>,
    random: Pcg64,
    stage: Stage,
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut stage = Stage::empty(seed);
        // Short, so that a round sees links end as well as fall silent.
        stage.options = Options::new().unreachable_after(ms(1000)).closed_after(ms(3000));
        stage.settings.member_timeout = ms(1500);
        let (to_hub, at_hub) = mpsc::channel();
        let mut model = Self {
            actors: NAMES.iter().map(|_| None).collect(),
            ledger: Ledger::default(),
            to_hub,
            at_hub,
            outages: Vec::new(),
            random: Pcg64::seed_from_u64(seed),
            stage,
        };
        let annex = *model.pick(&[&[1][..], &[1, HUB], &[1, 2]]);
        for tickets in [&[HUB], &[HUB], annex] {
            let link = model.link();
            model.stage.add(tickets, link);
        }
        model.restart_routers();
        (0..NAMES.len()).for_each(|seat| model.join(seat));
        model
    }

    fn run(mut self) -> Ledger {
        self.come_to_rest();
        for _ in 0..ROUNDS {
            self.play_round();
            self.come_to_rest();
        }
        self.wind_up();
        self.ledger
    }

    fn play_round(&mut self) {
        let faults_per_step = *self.pick(&[0.0, 0.01, 0.03]);
        let end = self.stage.now() + ROUND;
        self.stage.step = ms(20);
        while self.stage.now() < end {
            for _ in 0..self.random.random_range(0..4) {
                self.do_something();
            }
            if self.random.random_bool(faults_per_step) {
                self.break_something();
            }
            self.end_outages(self.stage.now());
            self.tick();
        }
    }

    fn tick(&mut self) {
        self.stage.tick();
        self.at_hub.try_iter().for_each(|delivery| self.ledger.take_at_hub(delivery));
        for seat in &mut self.actors {
            if seat.as_mut().is_some_and(|actor| !actor.receive(&mut self.ledger)) {
                *seat = None;
            }
        }
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.random.random_range(0..choices.len())]
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("FRESHWIRE_SEEDS") else { return 0..12 };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().expect("a number or a range")..end.parse().expect("a number or a range")
}

#[test]
fn every_member_sees_what_the_rule_says_whatever_happens() {
    let (mut failed, mut pins, mut deliveries) = (Vec::new(), 0, 0);
    for seed in seeds() {
        let run = thread::Builder::new().name(format!("seed {seed}"));
        match run.spawn(move || Model::new(seed).run().checked).unwrap().join() {
            Ok(checked) => (pins, deliveries) = (pins + checked.pins, deliveries + checked.owed),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    println!("{pins} pinned values and {deliveries} owed events were checked");
    assert!(pins > 0 && deliveries > 0);
}
