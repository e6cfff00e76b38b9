//! Random links: 64 kbit/s to 1 Gbit/s, up to 400 ms each way, buffers of 5 ms to 1 s, and one
//! further trouble each.

use std::ops::Range;

use freshwire_sim::LinkConfig;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::flow::Plan;
use crate::load::Load;
use crate::world::World;
use crate::{Checks, FULL_PACKET_BYTES, link, ms, seeds};

#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    Loss { share: f64 },
    Jitter { ms: f64, reorder: bool },
    ThinWayBack { times: f64 },
    Outage { ms: f64 },
}

#[derive(Debug)]
struct Case {
    mbit: f64,
    delay_ms: f64,
    buffer_ms: f64,
    trouble: Trouble,
}

impl Case {
    fn new(seed: u64, max_mbit: f64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut draw = |range: Range<f64>| {
            let value = random.random_range(range.start.ln()..range.end.ln()).exp();
            (value * 1e3).round() / 1e3
        };
        let (mbit, buffer_ms) = (draw(0.064..max_mbit), draw(5.0..1000.0));
        let delay_ms = draw(0.5..400.5) - 0.5;
        let trouble = match seed % 6 {
            0 => Trouble::None,
            1 => Trouble::Loss { share: draw(0.002..0.05) },
            kind @ (2 | 3) => {
                Trouble::Jitter { ms: draw(0.5..10.0).min(delay_ms), reorder: kind == 3 }
            }
            4 => Trouble::ThinWayBack { times: draw(2.0..50.0).min(mbit / 0.032) },
            _ => Trouble::Outage { ms: draw(50.0..3000.0) },
        };
        Self { mbit, delay_ms, buffer_ms, trouble }
    }

    fn packet_seconds(&self) -> f64 {
        FULL_PACKET_BYTES as f64 * 8e-6 / self.mbit
    }

    /// The links out and back, and the period to measure.
    fn links(&self) -> (LinkConfig, LinkConfig, Range<f64>) {
        let plain = link(self.mbit, self.delay_ms).buffer(ms(self.buffer_ms));
        let mut start = (3.0 + 0.06 * self.delay_ms).max(150.0 * self.packet_seconds());
        let out = match self.trouble {
            Trouble::None | Trouble::ThinWayBack { .. } => plain,
            Trouble::Loss { share } => plain.loss(share),
            Trouble::Jitter { ms: jitter, reorder } => plain.jitter(ms(jitter)).reorder(reorder),
            Trouble::Outage { ms: length } => {
                let dark = plain.blackout(ms(start * 1e3), ms(length));
                start += (length + 4.0 * self.delay_ms) / 1e3 + 0.25;
                dark
            }
        };
        let back = match self.trouble {
            Trouble::ThinWayBack { times } => out.clone().rate((self.mbit * 1e6 / times) as u64),
            _ => out.clone(),
        };
        let length = (5.0 + 0.05 * self.delay_ms).max(600.0 * self.packet_seconds());
        (out, back, start..start + length)
    }

    /// Whether a saturating flow uses 80% of the link, keeps the queue's 99th percentile under
    /// 50 ms and three packets, and causes under 5% loss.
    fn is_filled(&self, seed: u64) -> bool {
        let (out, back, period) = self.links();
        let world = World::asymmetric(&out, &back, seed).with(Load::BULK, 0.0..period.end);
        let traffic = world.finish().traffic;
        let used = 100.0 * traffic.mbit(period.clone()) / self.mbit;
        let queue = traffic.waits(period.clone()).percentile(99.0);
        let lost = traffic.loss_caused(period);
        let passes = used >= 80.0 && queue < 50.0 + 3e3 * self.packet_seconds() && lost < 5.0;
        if !passes {
            println!(
                "seed {seed}: {used:.0}% used, queue {queue:.0} ms, {lost:.1}% lost: {self:.3?}"
            );
        }
        passes
    }

    /// Whether state that needs a third of the link is, 19 times in 20, no older than its trip
    /// and two ticks.
    fn stays_fresh(&self, seed: u64) -> bool {
        const WIRE_BITS_A_VALUE: f64 = 8.0 * 150.0;
        let values_a_second = self.mbit * 1e6 / 3.0 / WIRE_BITS_A_VALUE;
        let hz = values_a_second.min([20.0, 60.0, 250.0][(seed / 6 % 3) as usize]);
        let load = Load { keys: (values_a_second / hz) as usize, hz, ..Load::POSE };
        let (out, back, period) = self.links();
        let plan = Plan { warm_up: period.start, ..Plan::new(load, 0.0..period.end) };
        let ages = World::asymmetric(&out, &back, seed).with_plan(plan).finish().ages;
        let jitter = if let Trouble::Jitter { ms, .. } = self.trouble { ms } else { 0.0 };
        let (age, allowed) = (ages.percentile(95.0), self.delay_ms + jitter + 2e3 / hz);
        if age > allowed {
            println!("seed {seed}: age {age:.0} ms, not {allowed:.0}, at {hz:.0} Hz: {self:.3?}");
        }
        age <= allowed
    }
}

fn sweep(seeds: Range<u64>, max_mbit: f64, passes: fn(&Case, u64) -> bool, wanted_percent: f64) {
    let count = seeds.end - seeds.start;
    let passed = seeds.filter(|&seed| passes(&Case::new(seed, max_mbit), seed)).count();
    let percent = 100.0 * passed as f64 / count as f64;
    Checks::default().check(&format!("% of {count} links passed"), percent, wanted_percent..);
}

#[test]
fn most_slow_links_are_filled_without_a_queue() {
    sweep(seeds(60), 10.0, Case::is_filled, 90.0);
}

#[test]
fn a_light_load_is_as_fresh_as_most_links_allow() {
    sweep(seeds(60), 10.0, Case::stays_fresh, 90.0);
}

#[test]
#[ignore = "takes minutes; run it in a release build"]
fn most_links_of_any_speed_are_filled_without_a_queue() {
    sweep(seeds(300), 1000.0, Case::is_filled, 90.0);
}
