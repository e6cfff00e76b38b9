use std::time::Duration;

use freshwire_sim::{Link, LinkConfig, Preset, Time};

use crate::{drain, ms, run};

fn perfect() -> LinkConfig {
    LinkConfig::default()
}

fn numbers(arrivals: &[(u32, Duration)]) -> Vec<u32> {
    arrivals.iter().map(|&(number, _)| number).collect()
}

/// The lengths of the runs of missing packets.
fn holes(arrivals: &[(u32, Duration)]) -> Vec<u32> {
    arrivals.windows(2).map(|pair| pair[1].0 - pair[0].0 - 1).filter(|&hole| hole > 0).collect()
}

#[test]
fn a_packet_is_held_until_its_delay_has_passed() {
    let mut link = Link::new(perfect().delay(ms(20)), 1);
    link.send(Time::ZERO, 100, 'a');
    assert_eq!(link.receive(Time::ZERO + ms(19)), None);
    assert_eq!(link.receive(Time::ZERO + ms(20)), Some('a'));
    assert_eq!(link.next_arrival(), Time::NEVER);
}

#[test]
fn the_bottleneck_spaces_packets_and_drops_what_its_buffer_cannot_hold() {
    let config = perfect().rate(1_000_000).overhead(25).buffer(ms(2));
    assert_eq!(run(config, 9, ms(0), 100), [(0, ms(1)), (1, ms(2)), (2, ms(3))]);
}

#[test]
fn a_lost_packet_has_used_its_share_of_the_rate() {
    let arrivals = run(perfect().rate(1_000_000).loss(0.5), 100, ms(0), 125);
    assert!((30..70).contains(&arrivals.len()));
    assert!(arrivals.iter().all(|&(number, at)| at == ms(u64::from(number) + 1)));
}

#[test]
fn jitter_covers_its_range_and_reorders_only_if_allowed() {
    let jittery = perfect().delay(ms(10)).jitter(ms(5));
    assert!(numbers(&run(jittery.clone(), 5_000, ms(1), 100)).is_sorted());

    let arrivals = run(jittery.reorder(true), 5_000, ms(1), 100);
    assert!(!numbers(&arrivals).is_sorted());
    let delays = arrivals.iter().map(|&(number, at)| (at - ms(number.into())).as_micros());
    assert!((5_000..5_050).contains(&delays.clone().min().unwrap()));
    assert!((14_950..=15_000).contains(&delays.max().unwrap()));
}

#[test]
fn loss_and_duplication_have_their_shares() {
    let delivered = |config| run(config, 50_000, ms(1), 100).len();
    assert!((47_300..47_700).contains(&delivered(perfect().loss(0.05))));
    assert!((50_850..51_150).contains(&delivered(perfect().duplicate(0.02))));
    assert_eq!(delivered(perfect().loss(1.0).burst(ms(5))), 0);
    assert_eq!(delivered(perfect().burst(ms(5))), 50_000);
}

#[test]
fn bursts_have_their_share_and_mean_length() {
    let holes = holes(&run(perfect().loss(0.1).burst(ms(22)), 300_000, ms(1), 100));
    let lost: u32 = holes.iter().sum();
    assert!((27_000..33_000).contains(&lost), "{lost} lost");
    assert!((20..25).contains(&(lost / holes.len() as u32)));
}

#[test]
fn bursts_come_at_the_same_times_whatever_the_traffic() {
    let bursty = perfect().loss(0.2).burst(ms(30));
    let times = |count, gap| run(bursty.clone(), count, gap, 100).into_iter().map(|(_, at)| at);
    assert!(times(10_000, ms(1)).filter(|at| at.as_millis() % 10 == 0).eq(times(1_000, ms(10))));
}

#[test]
fn a_clock_that_starts_late_costs_no_catching_up() {
    let config = perfect().rate(10_000_000).loss(0.1).burst(ms(1)).background(25, 200, ms(20));
    let mut link = Link::new(config, 1);
    for number in 0..1_000 {
        link.send(Time::from_nanos(1 << 60) + ms(number.into()), 100, number);
    }
    assert!((850..950).contains(&drain(&mut link).len()));
}

#[test]
fn black_outs_lose_what_falls_in_them() {
    let config = perfect().blackout(ms(1), ms(2)).blackout_every(ms(5), ms(1), ms(3));
    assert_eq!(numbers(&run(config, 12, ms(1), 100)), [0, 3, 4, 6, 7, 9, 10]);
}

#[test]
fn a_policer_passes_its_burst_and_its_rate_without_delay() {
    let arrivals = run(perfect().policer(800_000, 5_000), 1_001, ms(1), 1_000);
    assert!((104..=105).contains(&arrivals.len()));
    assert!(arrivals.iter().all(|&(number, at)| at == ms(number.into())));
    let lifted = perfect().policer(800_000, 5_000).policer(0, 0);
    assert_eq!(run(lifted, 1_001, ms(1), 1_000).len(), 1_001);
}

#[test]
fn background_traffic_takes_its_share_of_the_bottleneck() {
    let shared = perfect().rate(10_000_000).buffer(ms(10_000)).background(25, 200, ms(20));
    // With the calls' 2 Mbit/s, a second of 10 Mbit/s takes 1.2 s.
    let &(_, last) = run(shared, 1_000, ms(1), 1_250).last().unwrap();
    assert!(last.abs_diff(ms(1_200)) < ms(1));
}

#[test]
fn a_new_rate_applies_behind_what_is_queued() {
    let mut link = Link::new(perfect().rate(100_000), 1);
    link.send(Time::ZERO, 125, 0);
    link.reconfigure(Time::ZERO, perfect().rate(1_000_000));
    assert_eq!(link.queuing_delay(Time::ZERO), ms(10));
    link.send(Time::ZERO, 125, 1);
    assert_eq!(drain(&mut link), [(0, ms(10)), (1, ms(11))]);
}

#[test]
fn a_seed_decides_everything_and_the_counters_add_up() {
    let config = LinkConfig::preset("teleop").unwrap().duplicate(0.1).policer(11_000_000, 9_000);
    let outcome = |seed| {
        let mut link = Link::new(config.clone().blackout(ms(200), ms(50)), seed);
        (0..4_000).for_each(|number| link.send(Time::ZERO + ms(number.into()), 1_500, number));
        (drain(&mut link), link.counters())
    };
    assert_eq!(outcome(1), outcome(1));
    assert_ne!(outcome(1).0, outcome(2).0);
    let (arrivals, counted) = outcome(1);
    assert_eq!(counted.delivered, arrivals.len() as u64);
    assert_eq!(counted.sent + counted.duplicated, counted.delivered + counted.dropped());
    assert!(![counted.policed, counted.overflowed, counted.blacked_out, counted.lost].contains(&0));
}

#[test]
fn presets_are_found_by_name_and_describe_themselves() {
    let wifi = "10 ms ± 5 ms in order, 10% loss in bursts of 22 ms, 5 Mbit/s with a 100 ms buffer";
    assert_eq!(LinkConfig::preset("WiFi").unwrap().to_string(), wifi);
    let lte: Preset = "lte".parse().unwrap();
    assert!(lte.down().mean_rate() > lte.up().mean_rate());
    assert!(LinkConfig::preset("wlan").unwrap_err().to_string().contains("haptic, crowd, wifi"));
}
