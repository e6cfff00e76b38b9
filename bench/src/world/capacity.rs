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
const CEILING_STEP: usize = 500;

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
            let outcome = self.measure(members, visible, true)?;
            self.outcomes.insert((members, visible), outcome);
        }
        Ok(&self.outcomes[&(members, visible)])
    }

    fn measure(&self, members: usize, visible: usize, is_pinned: bool) -> Result<Outcome> {
        let Rig { cores, timing, .. } = *self.rig;
        let rooms = Some(large_map::rooms_for(members, visible));
        let hub = server::Job::Hub { rooms }.start(is_pinned.then_some(cores.ours))?;
        let empty_bytes = hub.worker.peak_bytes()?;
        let job = load::Job { tickets: vec![hub.ticket], members, is_one_room: false, timing };
        let (run, verdict) =
            job.run(is_pinned.then_some(cores.partner), || hub.worker.read_cpu())?;
        verdict.examples.iter().for_each(|example| eprintln!("{example}"));
        Ok(Outcome::new(run, hub.worker.peak_bytes()? - empty_bytes, verdict.faults == 0))
    }

    pub fn target(&mut self) -> Result<()> {
        print_head();
        self.on_one_core(self.rig.members, VISIBLE).map(|outcome| outcome.print("hub"))
    }

    /// Goes up from the target while it holds, or down until it does.
    pub fn ceiling(&mut self) -> Result<()> {
        print_head();
        let mut members = self.rig.members;
        let goes_up = self.on_one_core(members, VISIBLE)?.holds();
        while members > 0 {
            let outcome = self.on_one_core(members, VISIBLE)?;
            outcome.print("hub");
            if outcome.holds() != goes_up {
                break;
            }
            members =
                if goes_up { members + CEILING_STEP } else { members.saturating_sub(CEILING_STEP) };
        }
        Ok(())
    }

    /// A cost that followed members squared would show as four times the first column's.
    pub fn pairs(&mut self) -> Result<()> {
        println!(
            "| Members | In view | Visible pairs | Members squared | Hub's CPU | CPU a pair and second |"
        );
        println!("|{}", "---:|".repeat(6));
        let most = self.rig.members;
        for (members, visible) in
            [(most / 4, 50), (most / 2, 50), (most, 50), (most / 2, 25), (most / 2, 100)]
        {
            let Outcome { figures, cpu_share, .. } = self.on_one_core(members, visible)?;
            let pairs = members as f64 * figures.visible;
            println!(
                "| {members} | {:.0} | {:.0} k | {:.2} M | {:.0}% | {:.1} us |",
                figures.visible,
                pairs / 1e3,
                members.pow(2) as f64 / 1e6,
                100.0 * cpu_share,
                1e6 * cpu_share / pairs
            );
        }
        Ok(())
    }

    /// nats-server batches more the busier it is, so its best load counts.
    pub fn beside_nats(&mut self) -> Result<()> {
        print_head();
        let mut best = [0.0_f64; 2];
        for members in [4, 2, 1].map(|part| self.rig.members / part) {
            let theirs = nats::measure(self.rig, members, VISIBLE)?;
            let ours = self.on_one_core(members, VISIBLE)?;
            for (best, (label, outcome)) in
                best.iter_mut().zip([("hub", ours), ("nats-server", &theirs)])
            {
                outcome.print(label);
                *best = best.max(outcome.updates_per_cpu_second());
            }
        }
        println!("\nThe hub's best is {:.2} times nats-server's best.", best[0] / best[1]);
        Ok(())
    }

    pub fn cores(&mut self) -> Result<()> {
        print_head();
        let members = self.rig.members / 2;
        self.on_one_core(members, VISIBLE)?.print("hub on one core");
        self.measure(members, VISIBLE, false).map(|outcome| outcome.print("hub on all cores"))
    }
}
