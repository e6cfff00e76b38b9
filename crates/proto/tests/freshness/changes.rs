//! Links that change under a running flow.

use freshwire_sim::LinkConfig;

use crate::load::Load;
use crate::world::World;
use crate::{Checks, link, millis, ms, seeds};

#[test]
fn the_rate_follows_a_tenfold_step_within_two_seconds() {
    let bloated = |mbit| link(mbit, 20.0).buffer(ms(1000.0));
    let mut checks = Checks::default();
    for seed in seeds(2) {
        let mut world = World::new(&bloated(20.0), seed).with(Load::BULK, 0.0..16.0);
        world.run_until(4.0);
        for (step, mbit) in [(4.0, 2.0), (10.0, 20.0)] {
            world.reconfigure(bloated(mbit));
            let errors = (20..=60).map(|tenths| {
                world.run_until(step + f64::from(tenths) / 10.0);
                (world.stats().estimated_rate as f64 * 8e-6 / mbit - 1.0).abs()
            });
            let error = 100.0 * errors.fold(0.0, f64::max);
            let (traffic, settled) = (&world.flows[0].traffic, step + 2.0..step + 6.0);
            let used = 100.0 * traffic.mbit(step + 2.0..step + 2.5) / mbit;
            let queue = traffic.waits(settled).percentile(100.0);
            checks.check(
                &format!("step to {mbit} Mbit/s, worst % error of the estimate"),
                error,
                ..25.0,
            );
            checks.check(&format!("step to {mbit} Mbit/s, % used"), used, 70.0..);
            checks.check(&format!("step to {mbit} Mbit/s, longest queue"), queue, ..50.0);
        }
    }
}

#[test]
fn silence_stops_the_sender_and_the_end_of_it_is_noticed_at_once() {
    let mut checks = Checks::default();
    for seconds in [0.5, 40.0] {
        let clean = link(10.0, 20.0);
        let dark = clean.clone().blackout(ms(3000.0), ms(seconds * 1e3));
        for (way, out, back) in
            [("out", &dark, &clean), ("back", &clean, &dark), ("both", &dark, &dark)]
        {
            let end = 3.0 + seconds;
            let flow = World::asymmetric(out, back, 0).with(Load::BULK, 0.0..end + 1.0).finish();
            let what = format!("{seconds} s dark, {way}");
            checks.check(
                &format!("{what}, kbit/s into it"),
                1e3 * flow.traffic.mbit(3.25..end),
                ..60.0,
            );
            let used = 10.0 * flow.traffic.mbit(end + 0.25..end + 0.75);
            checks.check(&format!("{what}, % used after 0.25 s"), used, 70.0..);
        }
    }
}

#[test]
fn state_is_fresh_again_soon_after_a_black_out() {
    let dark = link(10.0, 20.0).blackout(ms(2000.0), ms(10_000.0));
    let plan = crate::flow::Plan {
        warm_up: 12.25,
        ..crate::flow::Plan::new(Load { pinned: false, ..Load::WIFI }, 0.0..14.0)
    };
    let ages = World::new(&dark, 0).with_plan(plan).finish().ages;
    Checks::default().check("oldest value from 0.25 s after", ages.percentile(100.0), ..60.0);
}

#[test]
fn a_longer_route_is_not_a_queue() {
    let mut checks = Checks::default();
    for extra in [10.0, 50.0] {
        let route = |delay| link(10.0, delay).buffer(ms(500.0));
        let mut world = World::new(&route(20.0), 0).with(Load::BULK, 0.0..14.0);
        world.run_until(4.0);
        world.reconfigure(route(20.0 + extra));
        let traffic = world.finish().traffic;
        checks.check(&format!("{extra} ms longer, % used"), 10.0 * traffic.mbit(8.0..14.0), 90.0..);
        let queue = traffic.waits(8.0..14.0).percentile(99.0);
        checks.check(&format!("{extra} ms longer, queue p99"), queue, ..25.0);
    }
}

#[test]
fn the_statistics_describe_the_link() {
    let jittery = LinkConfig::jitter(link(2.0, 30.0).loss(0.05), ms(1.5));
    let mut world = World::new(&jittery, 0).with(Load::CROWD, 0.0..15.0);
    world.run_until(15.0);
    let (stats, mut checks) = (world.stats(), Checks::default());
    checks.check("round trip", millis(stats.rtt), 60.0..85.0);
    checks.check("jitter", millis(stats.jitter), 0.5..2.5);
    checks.check("% lost", 100.0 * stats.loss, 3.0..7.0);
    checks.check("queuing delay", millis(stats.queuing_delay), ..20.0);
    checks.check("Mbit/s", stats.estimated_rate as f64 * 8e-6, 1.8..2.2);
    checks.check("clock error", millis(stats.clock_error.unwrap()), 28.0..35.0);
    assert_eq!(stats.bytes_sent, world.flows[0].bytes_out as u64);
}
