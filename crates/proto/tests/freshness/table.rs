//! The age of state and the delay of events, on the links that the project is measured by.

use std::fmt::Write;

use freshwire_proto::Priority;
use freshwire_sim::{LinkConfig, Trace};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::figures::Delays;
use crate::load::{Bulk, Load};
use crate::world::World;
use crate::{Checks, link, ms, seeds};

fn preset(name: &str) -> LinkConfig {
    LinkConfig::preset(name).unwrap()
}

/// Checks the age's median and 99th percentile and the events' 99th, over several seeds pooled.
fn check_row(name: &str, link: &LinkConfig, load: Load, runs: u64, targets: [f64; 3]) {
    let (mut ages, mut events) = (Delays::default(), Delays::default());
    for seed in seeds(runs) {
        let flow = World::new(link, seed).with(load, 0.0..22.0).finish();
        ages.pool(&flow.ages);
        events.pool(&flow.event_delays);
    }
    let mut checks = Checks::default();
    checks.check(&format!("{name}, age p50"), ages.percentile(50.0), ..=targets[0]);
    checks.check(&format!("{name}, age p99"), ages.percentile(99.0), ..=targets[1]);
    if load.events_a_second > 0.0 {
        checks.check(&format!("{name}, event p99"), events.percentile(99.0), ..=targets[2]);
    }
}

#[test]
fn haptic_state_and_events_hide_random_loss() {
    check_row("haptic", &preset("haptic"), Load::HAPTIC, 3, [27.0, 30.0, 30.0]);
}

#[test]
fn haptic_takes_at_most_twice_the_bytes_of_raw_udp() {
    const RAW_BYTES_A_SECOND: f64 = 1000.0 * (28.0 + 64.0) + 20.0 * 32.0;
    let flow = World::new(&preset("haptic"), 0).with(Load::HAPTIC, 0.0..10.0).finish();
    let percent = 10.0 * (flow.bytes_out + flow.bytes_back) as f64 / RAW_BYTES_A_SECOND;
    Checks::default().check("haptic, bytes as % of raw UDP's", percent, ..=200.0);
}

#[test]
fn a_crowd_too_big_for_its_link_stays_fresh() {
    check_row("crowd", &preset("crowd"), Load::CROWD, 3, [80.0, 140.0, 55.0]);
}

#[test]
fn a_crowd_pinned_by_events_stays_fresh() {
    let load = Load { pinned: true, ..Load::CROWD };
    check_row("pinned crowd", &preset("crowd"), load, 6, [105.0, 270.0, 260.0]);
}

#[test]
fn bursts_of_loss_cost_little_more_than_their_length() {
    check_row("wifi", &preset("wifi"), Load::WIFI, 20, [21.0, 85.0, 75.0]);
}

#[test]
fn heavy_reordering_is_neither_loss_nor_a_queue() {
    check_row("teleop", &preset("teleop"), Load::TELEOP, 5, [27.0, 60.0, f64::NAN]);
}

#[test]
fn a_source_that_sends_in_spells_is_not_held_back() {
    let force = Load { spells: (40, 560), events_a_second: 0.0, ..Load::HAPTIC };
    let video = Load { keys: 100, value_bytes: 1000, hz: 15.0, spells: (15, 45), ..force };
    let cases = [
        ("force at 5% loss", force, preset("haptic"), 30.0),
        ("video", video, link(50.0, 10.0).loss(0.01), 45.0),
    ];
    let mut checks = Checks::default();
    for (name, load, link, wanted) in cases {
        let mut delays = Delays::default();
        for seed in seeds(3) {
            delays.pool(&World::new(&link, seed).with(load, 0.0..30.0).finish().value_delays);
        }
        checks.check(&format!("{name}, delay p90"), delays.percentile(90.0), ..wanted);
    }
}

#[test]
fn a_bulk_message_barely_delays_an_urgent_pose() {
    let load =
        Load { state_priority: Priority::Urgent, bulk: Bulk::Once(10_000_000), ..Load::POSE };
    let mut checks = Checks::default();
    for delay in [5.0, 20.0, 50.0] {
        let link = link(10.0, delay).buffer(ms(500.0));
        let mut world = World::new(&link, 0).with(load, 0.0..12.0);
        world.run_until(14.0);
        let flow = world.finish();
        assert_eq!(flow.bulk_arrivals.len(), 1, "the bulk message took over 12 s");
        let what = format!("pose beside bulk at {delay} ms, age p99");
        checks.check(&what, flow.ages.percentile(99.0), ..delay + 30.0);
    }
}

/// A mobile uplink: its rate wanders between 1 and 12 Mbit/s, its slots come in clumps, and now
/// and then it holds everything for a moment.
fn mobile_trace(seed: u64, seconds: u64) -> Trace {
    let mut random = Pcg64Mcg::seed_from_u64(seed);
    let (mut text, mut millis, mut mbit) = (String::new(), 0, 5.0_f64);
    while millis < seconds * 1000 {
        let stall = if random.random_bool(0.002) { random.random_range(50..300) } else { 0 };
        let step = random.random_range(1..10);
        millis += step + stall;
        mbit = (mbit * random.random_range(-0.08..0.08_f64).exp()).clamp(1.0, 12.0);
        let slots = mbit * step as f64 / 12.0 + random.random_range(0.0..1.0);
        (0..slots as u64).for_each(|_| writeln!(text, "{millis}").unwrap());
    }
    text.parse().unwrap()
}

fn crowd_over(trace: Trace, seed: u64) -> Delays {
    let seconds = trace.period().as_secs_f64();
    let back = LinkConfig::default().delay(ms(20.0));
    let out = back.clone().trace(trace).buffer(ms(1000.0));
    World::asymmetric(&out, &back, seed).with(Load::CROWD, 0.0..seconds).finish().ages
}

#[test]
fn a_crowd_follows_a_mobile_link() {
    let mut ages = Delays::default();
    seeds(2).for_each(|seed| ages.pool(&crowd_over(mobile_trace(seed, 30), seed)));
    let mut checks = Checks::default();
    checks.check("mobile, age p50", ages.percentile(50.0), ..80.0);
    checks.check("mobile, age p95", ages.percentile(95.0), ..230.0);
}

#[test]
#[ignore = "needs the path of a mahimahi trace in FRESHWIRE_TRACE"]
fn a_crowd_follows_a_recorded_link() {
    let path = std::env::var("FRESHWIRE_TRACE").expect("FRESHWIRE_TRACE names a mahimahi trace");
    let mut ages = Delays::default();
    seeds(3).for_each(|seed| ages.pool(&crowd_over(Trace::load(&path).unwrap(), seed)));
    println!("recorded link, age p50: {:.1}", ages.percentile(50.0));
    Checks::default().check("recorded link, age p95", ages.percentile(95.0), ..230.0);
}
