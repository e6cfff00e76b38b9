//! A saturating flow fills the link, and neither queues nor causes loss.

use freshwire_sim::LinkConfig;

use crate::flow::Flow;
use crate::load::Load;
use crate::world::World;
use crate::{Checks, link, ms, seeds};

fn saturate(link: &LinkConfig, seconds: f64, seed: u64) -> Flow {
    World::new(link, seed).with(Load::BULK, 0.0..seconds).finish()
}

#[test]
fn a_bulk_transfer_fills_a_fast_link_despite_random_loss() {
    let mut checks = Checks::default();
    for (loss, wanted) in [(0.0, 85.0), (0.02, 70.0)] {
        for seed in seeds(1) {
            let flow = saturate(&link(100.0, 20.0).loss(loss), 8.0, seed);
            let what = format!("payload Mbit/s of 100 at loss {loss}");
            checks.check(&what, flow.goodput(2.0..8.0), wanted..);
        }
    }
}

#[test]
fn a_policer_or_a_short_buffer_costs_little_loss() {
    let policed = |mbit: f64, burst| link(100.0, 20.0).policer((mbit * 1e6) as u64, burst);
    let short = |mbit| link(mbit, 20.0).buffer(ms(5.0));
    let cases = [
        ("policer", 0.5, policed(0.5, 5_000)),
        ("policer", 2.0, policed(2.0, 15_000)),
        ("policer", 10.0, policed(10.0, 100_000)),
        ("policer close by", 2.0, policed(2.0, 15_000).delay(ms(0.5))),
        ("short buffer close by", 0.7, link(0.7, 0.25).buffer(ms(21.0))),
        ("5 ms buffer", 2.0, short(2.0)),
        ("5 ms buffer", 10.0, short(10.0)),
        ("5 ms buffer", 30.0, short(30.0)),
    ];
    let mut checks = Checks::default();
    for (name, mbit, link) in cases {
        for seed in seeds(1) {
            let traffic = saturate(&link, 20.0, seed).traffic;
            let what = format!("{name} at {mbit} Mbit/s");
            checks.check(&format!("{what}, % lost"), traffic.loss_caused(2.0..20.0), ..5.0);
            checks.check(
                &format!("{what}, % used"),
                100.0 * traffic.mbit(2.0..20.0) / mbit,
                80.0..,
            );
        }
    }
}

#[test]
fn jitter_and_heavy_loss_are_not_congestion() {
    let preset = |name| LinkConfig::preset(name).unwrap();
    let cases = [
        ("wifi", 5.0, preset("wifi"), 30.0),
        ("fast wifi", 50.0, preset("wifi").rate(50_000_000), 30.0),
        ("reordering", 10.0, preset("teleop"), 80.0),
        ("20% loss", 10.0, link(10.0, 20.0).loss(0.2), 20.0),
        ("40% loss", 10.0, link(10.0, 20.0).loss(0.4), 40.0),
    ];
    let mut checks = Checks::default();
    for (name, mbit, link, longest_queue) in cases {
        for seed in seeds(1) {
            let traffic = saturate(&link, 15.0, seed).traffic;
            checks.check(
                &format!("{name}, % used"),
                100.0 * traffic.mbit(5.0..15.0) / mbit,
                80.0..,
            );
            let queue = traffic.waits(5.0..15.0).percentile(99.0);
            checks.check(&format!("{name}, queue p99"), queue, ..longest_queue);
        }
    }
}

#[test]
fn a_fast_local_link_is_filled_at_once() {
    let flow = saturate(&link(1000.0, 0.1).buffer(ms(5.0)), 0.4, 0);
    Checks::default().check("local Mbit/s after 0.2 s", flow.traffic.mbit(0.2..0.4), 800.0..);
}
