//! A side that sends in bursts, and a peer that sends a little less often.

use std::time::Duration;

use bytes::BytesMut;
use freshwire_proto::{Kind, Limits};

use crate::pair::{MS, Pair, SECOND, clean};

const CADENCE: Duration = Duration::from_millis(40);
const PAGES: u64 = 5;

/// `a` sends a burst every 40 ms, and `b` a value every 50 ms. Returns the ages that `b` sees.
fn exchange(pair: &mut Pair, seconds: u32) -> Vec<Duration> {
    let mut ages = Vec::new();
    for millis in 0..seconds * 1000 {
        if millis % 40 == 0 {
            (0..PAGES).for_each(|page| pair.a.set(page, &[7; 1000]));
        }
        if millis % 50 == 7 {
            pair.b.set(0, &[7; 76]);
        }
        pair.run(MS);
        pair.a.records();
        ages.extend(pair.b.records().iter().map(|record| pair.b.now - record.stamp.born));
    }
    ages
}

fn in_step() -> Pair {
    let mut pair = Pair::connected(Limits::default());
    pair.a.engine.set_cadence(CADENCE);
    exchange(&mut pair, 10);
    pair
}

fn packets_sent(pair: &Pair) -> [u64; 2] {
    [&pair.a, &pair.b].map(|end| end.engine.stats(end.now).transit.packets_sent)
}

#[test]
fn acknowledgements_ride_on_data_until_the_cadence_ends() {
    let mut pair = in_step();
    let before = packets_sent(&pair);
    exchange(&mut pair, 2);
    let after = packets_sent(&pair);
    assert_eq!([after[0] - before[0], after[1] - before[1]], [50 * PAGES, 40]);

    pair.a.engine.set_cadence(Duration::ZERO);
    exchange(&mut pair, 2);
    assert!(packets_sent(&pair)[1] - after[1] > 80);
}

#[test]
fn a_burst_leaves_at_once_even_at_the_pace_of_a_long_path() {
    let mut pair = Pair::new(Limits::default(), &clean().delay(50 * MS), 1);
    pair.run(SECOND);
    pair.a.engine.set_cadence(CADENCE);
    exchange(&mut pair, 5);
    let ages = exchange(&mut pair, 2);
    assert_eq!(ages.len() as u64, 50 * PAGES);
    assert!(ages.iter().all(|&age| age <= 52 * MS), "{ages:?}");
}

#[test]
fn a_loss_within_a_burst_is_repaired_before_the_next() {
    let mut pair = in_step();
    (0..PAGES).for_each(|page| pair.a.set(page, &[page as u8; 1000]));
    let burst = pair.intercept();
    assert_eq!(burst.len() as u64, PAGES);
    pair.deliver(&burst[1..]);
    pair.run(CADENCE / 2);
    assert_eq!(pair.b.records().len() as u64, PAGES);
}

#[test]
fn a_slow_link_gets_fewer_values_and_no_standing_queue() {
    let mut pair = Pair::new(Limits::default(), &clean().rate(500_000).buffer(2 * SECOND), 1);
    pair.run(SECOND);
    pair.a.engine.set_cadence(CADENCE);
    exchange(&mut pair, 10);
    let ages = exchange(&mut pair, 10);
    assert!(ages.len() > 450, "{} of the 570 that fit", ages.len());
    assert!(ages.iter().all(|&age| age < 250 * MS), "{:?}", ages.iter().max());
}

#[test]
fn padding_is_skipped_after_values_and_after_events() {
    let mut pair = in_step();
    for (is_value, padding) in [(true, 1), (true, 2), (true, 300), (false, 1), (false, 300)] {
        if is_value {
            pair.a.set(9, b"x")
        } else {
            pair.a.push(Kind::Event, b"x")
        }
        let mut packet = BytesMut::from(&pair.intercept()[0][..]);
        pair.a.engine.pad(&mut packet, padding);
        pair.deliver(&[packet.into()]);
        assert_eq!(pair.b.read(), if is_value { "9=x" } else { "!x" });
        pair.run(5 * CADENCE);
    }
}
