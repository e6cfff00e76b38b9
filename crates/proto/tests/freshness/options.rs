//! The user's overrides, and processes that do not run when they should.

use freshwire_proto::Pacing;

use crate::flow::{Flow, Plan};
use crate::host::Host;
use crate::load::Load;
use crate::world::World;
use crate::{Checks, link, millis, ms, seeds};

fn saturate(pacing: Pacing) -> Flow {
    let plan = Plan { pacing, ..Plan::new(Load::BULK, 0.0..8.0) };
    World::new(&link(10.0, 20.0).loss(0.01), 0).with_plan(plan).finish()
}

#[test]
fn a_fixed_gap_is_kept_exactly() {
    let mut checks = Checks::default();
    for gap in [2.0, 32.0] {
        let flow = saturate(Pacing::default().with_fixed_gap(ms(gap)));
        let full = flow.traffic.during(2.0..8.0).iter().filter(|offer| offer.bytes > 500);
        let times: Vec<_> = full.map(|offer| offer.sent).collect();
        let least = times.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap();
        checks.check("least gap", millis(least), gap..);
        checks.check("mean gap", 6000.0 / times.len() as f64, ..1.02 * gap);
    }
}

#[test]
fn a_rate_cap_is_reached_and_not_passed() {
    let flow = saturate(Pacing::default().with_max_rate(250_000));
    Checks::default().check("Mbit/s under a cap of 2", flow.traffic.mbit(1.0..8.0), 1.95..2.01);
}

#[test]
fn the_queue_follows_the_delay_target() {
    let mut checks = Checks::default();
    for (target, range) in [(1.0, 0.0..5.0), (40.0, 35.0..80.0)] {
        let flow = saturate(Pacing::default().with_delay_target(ms(target)));
        let queue = flow.traffic.waits(3.0..8.0).percentile(99.0);
        checks.check(&format!("queue p99 with a target of {target}"), queue, range);
        checks.check("% used", 10.0 * flow.traffic.mbit(3.0..8.0), 85.0..);
    }
}

#[test]
fn a_caller_that_runs_once_a_frame_still_fills_the_link() {
    let host = Host::Frames(ms(1000.0 / 60.0));
    let run = |load| {
        let plan = Plan { host, ..Plan::new(load, 0.0..10.0) };
        World::new(&link(20.0, 20.0), 0).with_plan(plan).finish()
    };
    let mut checks = Checks::default();
    checks.check("% used at 60 Hz", 5.0 * run(Load::BULK).traffic.mbit(4.0..10.0), 80.0..);
    // A frame's wait at each end, and a frame until the next value.
    checks.check("a crowd's age p99 at 60 Hz", run(Load::CROWD).ages.percentile(99.0), ..75.0);
}

#[test]
fn stalls_of_a_busy_host_are_not_congestion() {
    let mut checks = Checks::default();
    for seed in seeds(1) {
        let run = |load, link| {
            let plan = Plan { host: Host::Busy, ..Plan::new(load, 0.0..10.0) };
            World::new(&link, seed).with_plan(plan).finish()
        };
        // Both ends run at once for only half of the time.
        for (mbit, delay) in [(2.0, 20.0), (50.0, 20.0), (50.0, 0.1)] {
            let used = 100.0 * run(Load::BULK, link(mbit, delay)).traffic.mbit(3.0..10.0) / mbit;
            checks.check(&format!("% of {mbit} Mbit/s used, {delay} ms away"), used, 45.0..);
        }
        // The trip, and the longest stall at each end.
        let ages = run(Load::HAPTIC, link(10.0, 25.0).loss(0.05)).ages;
        checks.check("haptic, age p99", ages.percentile(99.0), ..25.0 + 60.0);
    }
}
