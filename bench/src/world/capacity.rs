//! How many members one hub holds, and what decides its cost.

use std::collections::HashMap;

use anyhow::Result;
use freshwire_bots::Figures;

use super::load::{self, Run};
use super::worker::Reading;
use super::{Rig, large_map, nats, server};

const VISIBLE: usize = 50;
const MIN_DELIVERED: f64 = 0.95;
const MAX_P99_MS: f64 = 50.0;
/// A process with this share of its core has none to spare.
const SATURATED: f64 = 0.95;
const CEILING_STEP: usize = 250;

/// One server under one load.
#[derive(Clone)]
pub struct Outcome {
    figures: Figures,
    cpu_share: f64,
    grown_bytes: u64,
    is_correct: bool,
}

impl Outcome {
    pub fn new(run: Run<Reading>, grown_bytes: u64, is_correct: bool) -> Self {
        Self {
            cpu_share: run.after.share_since(run.before),
            figures: run.figures,
            grown_bytes,
            is_correct,
        }
    }

    /// Moves that the load had no time to make count as not delivered.
    fn delivered(&self) -> f64 {
        self.figures.delivered.unwrap_or(0.0) * self.figures.moves_made
    }

    fn holds(&self) -> bool {
        let is_fresh = self.figures.age_ms.is_some_and(|ages| ages.p99 < MAX_P99_MS);
        self.is_correct && is_fresh && self.delivered() >= MIN_DELIVERED
    }

    fn updates_per_cpu_second(&self) -> f64 {
        self.figures.updates as f64 / self.figures.seconds / self.cpu_share
    }

    fn verdict(&self) -> &'static str {
        match (self.figures.cpu_share >= SATURATED, self.cpu_share >= SATURATED) {
            _ if self.holds() => "holds",
            _ if !self.is_correct => "no: wrong views",
            (true, true) => "no: both ran out",
            (true, false) => "no: the load ran out",
            (false, true) => "no: the server ran out",
            (false, false) => "no",
        }
    }

    fn print(&self, label: &str) {
        let Figures { bots, visible, age_ms, cpu_share, .. } = self.figures;
        let ages = age_ms.unwrap_or_default();
        println!(
            "| {label} | {bots} | {visible:.0} | {:.1}% | {:.1} ms | {:.1} ms | {:.0}% | {:.0}% | {:.2} M | {} KiB | {} |",
            100.0 * self.delivered(),
            ages.p50,
            ages.p99,
            100.0 * self.cpu_share,
            100.0 * cpu_share,
            self.updates_per_cpu_second() / 1e6,
            (self.grown_bytes / bots as u64) >> 10,
            self.verdict(),
        );
    }
}

fn print_head() {
    println!(
        "| Server | Members | In view | Delivered | Age p50 | Age p99 | Server's CPU | Load's CPU \
         | Updates a CPU-second | Memory a member | Target |\n|---|{}---|",
        "---:|".repeat(9)
    );
}

/// Runs each load once, however many tables show it.
pub struct Capacity<'a> {
    rig: &'a Rig,
    outcomes: HashMap<(usize, usize), Outcome>,
}

impl<'a> Capacity<'a> {
    pub fn new(rig: &'a Rig) -> Self {
        Self { rig, outcomes: HashMap::new() }
    }

    fn on_one_core(&mut self, members: usize, visible: usize) -> Result<&Outcome> {
        if !self.outcomes.contains_key(&(members, visible)) {
            let outcome = self.measure(members, visible)?;
            self.outcomes.insert((members, visible), outcome);
        }
        Ok(&self.outcomes[&(members, visible)])
    }

    fn measure(&self, members: usize, visible: usize) -> Result<Outcome> {
        let Rig { cores, timing, .. } = *self.rig;
        let rooms = Some(large_map::rooms_for(members, visible));
        let hub = server::Job::Hub { rooms }.start(Some(cores.ours))?;
        let empty_bytes = hub.worker.peak_bytes()?;
        let job = load::Job { tickets: vec![hub.ticket], members, is_one_room: false, timing };
        let (run, verdict) = job.run(Some(cores.partner), || hub.worker.read_cpu())?;
        verdict.examples.iter().for_each(|example| eprintln!("{example}"));
        Ok(Outcome::new(run, hub.worker.peak_bytes()? - empty_bytes, verdict.faults == 0))
    }

    pub fn target(&mut self) -> Result<()> {
        print_head();
        self.on_one_core(self.rig.members, VISIBLE).map(|outcome| outcome.print("hub"))
    }

    pub fn ceiling(&mut self) -> Result<()> {
        print_head();
        for members in (CEILING_STEP..).step_by(CEILING_STEP) {
            let outcome = self.on_one_core(members, VISIBLE)?;
            outcome.print("hub");
            if !outcome.holds() {
                break;
            }
        }
        Ok(())
    }

    /// More members with the same view, and then a wider view with the same members. The views are
    /// narrow, so that the bots keep up.
    pub fn pairs(&mut self) -> Result<()> {
        println!(
            "| Members | In view | Visible pairs | Members squared | Delivered | Hub's CPU | CPU a member |"
        );
        println!("|{}", "---:|".repeat(7));
        for (fifths, visible) in [(1, 10), (2, 10), (3, 10), (2, 20), (2, 40)] {
            let members = self.rig.members * fifths / 5;
            let outcome = self.on_one_core(members, visible)?;
            let Outcome { figures: Figures { visible, .. }, cpu_share, .. } = *outcome;
            println!(
                "| {members} | {visible:.0} | {:.1} k | {:.2} M | {:.1}% | {:.0}% | {:.3}% |",
                members as f64 * visible / 1e3,
                members.pow(2) as f64 / 1e6,
                100.0 * outcome.delivered(),
                100.0 * cpu_share,
                100.0 * cpu_share / members as f64
            );
        }
        Ok(())
    }

    /// Both batch more the busier they are, so each side's best load counts.
    pub fn beside_nats(&mut self) -> Result<()> {
        print_head();
        let (mut best, mut best_in_time) = ([0.0_f64; 2], [0.0_f64; 2]);
        for members in [1, 2, 3, 4].map(|eighths| self.rig.members * eighths / 8) {
            let theirs = nats::measure(self.rig, members, VISIBLE)?;
            let ours = self.on_one_core(members, VISIBLE)?;
            for (side, label, outcome) in [(0, "hub", ours), (1, "nats-server", &theirs)] {
                outcome.print(label);
                let rate = outcome.updates_per_cpu_second() / 1e6;
                best[side] = best[side].max(rate);
                best_in_time[side] =
                    best_in_time[side].max(if outcome.holds() { rate } else { 0.0 });
            }
        }
        println!("\n| Most updates a CPU-second | Hub | nats-server |\n|---|---:|---:|");
        for (label, [ours, theirs]) in [("within the target", best_in_time), ("at any age", best)] {
            println!("| {label} | {ours:.2} M | {theirs:.2} M |");
        }
        Ok(())
    }

    /// With the bots on the same few cores no more members fit, but the hub's threads show how far
    /// its work divides.
    pub fn cores(&self) -> Result<()> {
        let members = self.rig.members / 4;
        let hub =
            server::Job::Hub { rooms: Some(large_map::rooms_for(members, VISIBLE)) }.start(None)?;
        let job = load::Job {
            tickets: vec![hub.ticket],
            members,
            is_one_room: false,
            timing: self.rig.timing,
        };
        let (Run { figures, before, after }, _) = job.run(None, || hub.worker.read_threads())?;
        println!("| The hub's threads, with {members} members | CPU |\n|---|---:|");
        for (name, time) in after {
            let share = (time - before.get(&name).copied().unwrap_or_default()).as_secs_f64()
                / figures.seconds;
            let job = match &*name {
                "freshwire" => "receiving",
                "freshwire-send" => "transmitting",
                _ => "routing",
            };
            println!("| {job} | {:.0}% |", 100.0 * share);
        }
        let (delivered, ages) = (
            figures.delivered.unwrap_or(0.0) * figures.moves_made,
            figures.age_ms.unwrap_or_default(),
        );
        println!(
            "\n{:.1}% were delivered, with a p99 age of {:.1} ms.",
            100.0 * delivered,
            ages.p99
        );
        Ok(())
    }
}
