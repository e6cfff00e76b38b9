//! Flows that share a bottleneck.

use crate::load::Load;
use crate::world::World;
use crate::{Checks, link, seeds};

#[test]
fn a_flow_keeps_its_share_beside_cubic_whichever_came_first() {
    let mut checks = Checks::default();
    for (order, ours, theirs) in [("before", 0.0, 2.0), ("after", 2.0, 0.0)] {
        let mut shares = Vec::new();
        for seed in seeds(3) {
            let world = World::new(&link(10.0, 20.0), seed).with_cubic(theirs..30.0);
            shares.push(10.0 * world.with(Load::BULK, ours..30.0).finish().traffic.mbit(7.0..30.0));
        }
        shares.sort_by(f64::total_cmp);
        checks.check(&format!("least % of the link, starting {order} Cubic"), shares[0], 25.0..);
        checks.check(
            &format!("most % of the link, starting {order} Cubic"),
            shares[shares.len() - 1],
            ..60.0,
        );
    }
}

#[test]
fn a_flow_that_takes_cubics_queue_for_the_path_is_not_starved() {
    let mut checks = Checks::default();
    for seed in seeds(3) {
        let world = World::new(&link(10.0, 50.0), seed).with_cubic(0.0..40.0);
        let share = 10.0 * world.with(Load::BULK, 10.0..40.0).finish().traffic.mbit(20.0..40.0);
        checks.check("% of a long link, joining Cubic late", share, 25.0..60.0);
    }
}

#[test]
fn the_queue_empties_when_cubic_has_left() {
    let mut checks = Checks::default();
    for flows in [1, 3] {
        for seed in seeds(1) {
            let world = World::new(&link(10.0, 20.0), seed).with_cubic(3.0..15.0);
            let world = (0..flows).fold(world, |world, _| world.with(Load::BULK, 0.0..35.0));
            let queue = world.finish().traffic.waits(27.0..35.0).percentile(99.0);
            checks.check(&format!("{flows} left behind by Cubic, queue p99"), queue, ..25.0);
        }
    }
}

#[test]
fn four_flows_share_equally_and_keep_the_queue_short() {
    let mut checks = Checks::default();
    for seed in seeds(2) {
        let join = |world: World, start| world.with(Load::BULK, start..45.0);
        let mut world =
            [0.0, 5.0, 10.0, 15.0].into_iter().fold(World::new(&link(10.0, 20.0), seed), join);
        world.run_until(45.0);
        let strays =
            world.flows.iter().map(|flow| (flow.traffic.mbit(25.0..45.0) / 2.5 - 1.0).abs());
        checks.check("four flows, worst % from equal", 100.0 * strays.fold(0.0, f64::max), ..20.0);
        let queue = world.flows[0].traffic.waits(25.0..45.0).percentile(99.0);
        checks.check("four flows, queue p99", queue, ..25.0);
    }
}
