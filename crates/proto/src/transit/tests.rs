//! Two ends, driven by hand. The controller is tested on whole links, in `tests/freshness`.

use proptest::prelude::*;

use super::header::Arrival;
use super::output::{MAX_PROBE_WAIT, REMEMBERED_PROBES};
use super::*;
use crate::wire::Reader;

const CARRIER_BYTES: usize = 53;
const PACKET_BYTES: usize = 1162;
const WEEKS: Duration = Duration::from_secs(3 * 7 * 24 * 3600);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn at(millis: u64) -> Time {
    Time::ZERO + ms(millis)
}

fn end(now: Time) -> Transit<u64> {
    Transit::new(now, Pacing::default(), CARRIER_BYTES, PACKET_BYTES, ms(20))
}

/// A numbered packet whose cargo is its number.
fn data(from: &mut Transit<u64>, now: Time) -> Vec<u8> {
    let (mut packet, number) = (Vec::new(), from.sent.next_number());
    from.begin_packet(now, true, &mut packet);
    from.end_packet(now, packet.len(), Some(number));
    packet
}

fn bare_ack(from: &mut Transit<u64>, now: Time) -> Vec<u8> {
    let mut packet = Vec::new();
    from.begin_packet(now, false, &mut packet);
    from.end_packet(now, packet.len(), None);
    packet
}

fn deliver(to: &mut Transit<u64>, now: Time, packet: &[u8]) -> Option<Header> {
    to.receive(now, &mut Reader::new(packet)).unwrap()
}

fn fates(of: &mut Transit<u64>) -> Vec<(Fate, u64)> {
    std::iter::from_fn(|| of.poll_fate()).collect()
}

#[test]
fn the_format_is_fixed() {
    let header = Header { number: 70, sent: Time::from_nanos(300_000), has_ack: true };
    let held = Duration::from_micros(200);
    let ack = Ack { ranges: vec![8..11, 1..6], arrivals: vec![Arrival { number: 9, held }] };
    let bytes = [0x8d, 1, 0xac, 2, 10, 2, 2, 1, 4, 1, 1, 0xc8, 1];

    let mut written = Vec::new();
    header.write(&mut written);
    ack.write(&mut written);
    assert_eq!(written, bytes);

    let (mut reader, mut read) = (Reader::new(&bytes), Ack::default());
    assert_eq!(Header::read(&mut reader), Ok(header));
    assert_eq!(read.read(&mut reader), Ok(()));
    assert_eq!(read, ack);
}

#[test]
fn a_lost_acknowledgement_loses_nothing() {
    let (mut a, mut b) = (end(at(0)), end(at(0)));
    deliver(&mut b, at(10), &data(&mut a, at(0)));
    let _lost_packet = data(&mut a, at(1));
    let _lost_ack = bare_ack(&mut b, at(10));
    deliver(&mut b, at(12), &data(&mut a, at(2)));
    deliver(&mut a, at(22), &bare_ack(&mut b, at(12)));
    assert_eq!(fates(&mut a), [(Fate::Arrived, 1), (Fate::Arrived, 3), (Fate::Lost, 2)]);
    assert_eq!(a.rtt(), ms(20));
}

#[test]
fn an_acknowledgement_of_an_unsent_packet_is_malformed() {
    let (mut a, mut b, mut stranger) = (end(at(0)), end(at(0)), end(at(0)));
    deliver(&mut b, at(1), &data(&mut a, at(0)));
    let ack = bare_ack(&mut b, at(1));
    assert!(stranger.receive(at(2), &mut Reader::new(&ack)).is_err());
    stranger.start_numbers_at(2);
    data(&mut stranger, at(2));
    assert!(stranger.receive(at(2), &mut Reader::new(&ack)).is_err());
}

#[test]
fn a_packet_that_was_only_late_makes_loss_detection_patient() {
    let (mut a, mut b) = (end(at(0)), end(at(0)));
    let mut overtake = |start: u64| {
        let slow = data(&mut a, at(start));
        deliver(&mut b, at(start + 15), &data(&mut a, at(start + 5)));
        deliver(&mut a, at(start + 25), &bare_ack(&mut b, at(start + 15)));
        deliver(&mut b, at(start + 18), &slow);
        deliver(&mut a, at(start + 28), &bare_ack(&mut b, at(start + 18)));
        fates(&mut a)
    };
    assert_eq!(overtake(0), [(Fate::Arrived, 2), (Fate::Lost, 1), (Fate::Late, 1)]);
    assert_eq!(overtake(100), [(Fate::Arrived, 4), (Fate::Arrived, 3)]);
}

#[test]
fn silence_is_probed_at_a_bounded_interval_in_bounded_memory() {
    let mut a = end(at(0));
    data(&mut a, at(0));
    let (mut now, mut told) = (at(0), Vec::new());
    for _ in 0..2000 {
        let next = a.poll_timeout();
        assert!(next > now && next - now <= MAX_PROBE_WAIT, "{:?}", next - now);
        now = next;
        a.handle_timeout(now);
        told.extend(fates(&mut a));
        if a.wants_ping(now) && a.clearance(now).is_some() {
            data(&mut a, now);
        }
    }
    assert!(
        told.len() > 1000
            && told.iter().copied().eq((1..).map(|n| (Fate::Lost, n)).take(told.len()))
    );
    assert!(now - a.sent.oldest().unwrap() <= MAX_PROBE_WAIT * (REMEMBERED_PROBES + 1));
}

#[test]
fn clocks_weeks_apart_are_bounded_by_the_fastest_trips() {
    let far = |millis| at(millis) - WEEKS;
    let (mut a, mut b) = (end(at(0)), end(far(0)));
    deliver(&mut b, far(30), &data(&mut a, at(0)));
    deliver(&mut a, at(40), &data(&mut b, far(30)));
    assert!(a.clock().is_some() && b.clock().is_none());
    let header = deliver(&mut b, far(70), &data(&mut a, at(40))).unwrap();

    // It left at 40, but the way there takes 30 and the way back 10.
    let clock = b.clock().unwrap();
    let near = |time: Time, millis| time.as_nanos().abs_diff(far(millis).as_nanos()) < 50_000;
    assert!(near(clock.to_local(header.sent), 50) && near(clock.earliest(header.sent), 30));
    assert_eq!(clock.error().as_millis(), 20);
}

#[test]
fn the_offset_follows_drift_and_a_clock_that_stood_still() {
    for (parts_a_million, pause) in [(100, 0), (-100, 0), (0, 5_000), (0, -5_000)] {
        let theirs = |millis: u64| {
            let jump = if millis > 300_000 { pause * 1_000_000 } else { 0 };
            Time::from_nanos(millis as i64 * (1_000_000 + parts_a_million) + jump)
        };
        let (mut a, mut b) = (end(at(0)), end(theirs(0)));
        for start in (5_000..600_000).step_by(10_000) {
            deliver(&mut b, theirs(start + 10), &data(&mut a, at(start)));
            let reply = data(&mut b, theirs(start + 10));
            let sent = deliver(&mut a, at(start + 20), &reply).unwrap().sent;
            let clock = a.clock().unwrap();
            assert!(clock.earliest(sent) <= at(start + 10));
            let error = clock.to_local(sent).as_nanos().abs_diff(at(start + 10).as_nanos());
            assert!(error < 2_000_000, "{error} ns at {start} ms, {parts_a_million} ppm");
        }
    }
}

#[test]
fn a_ping_pong_never_waits_and_needs_no_bare_acknowledgement() {
    let mut ends = [end(at(0)), end(at(0))];
    let mut now = at(0);
    for turn in 0..100_000 {
        let from = &mut ends[turn % 2];
        assert!(from.clearance(now).is_some_and(|clearance| !clearance.probe), "turn {turn}");
        let packet = data(from, now);
        from.ran_dry(now);
        assert!(packet.len() < 24 && !from.ack_is_due(now + ms(100)));
        now += if turn % 20_000 == 999 { ms(40) } else { Duration::from_micros(9) };
        deliver(&mut ends[1 - turn % 2], now, &packet);
    }
}

proptest! {
    #[test]
    fn each_packet_is_accepted_at_most_once_and_has_one_fate(
        first in prop::sample::select(vec![1, 60, (1 << 31) - 9, (1 << 32) - 9, 1 << 62]),
        steps in prop::collection::vec((0..6u8, any::<prop::sample::Index>()), 0..1500),
    ) {
        let (mut a, mut b) = (end(at(0)), end(at(0)));
        a.start_numbers_at(first);
        let (mut packets, mut acks) = (vec![data(&mut a, at(0))], vec![bare_ack(&mut b, at(0))]);
        let (mut accepted, mut now) = (std::collections::BTreeSet::new(), at(0));
        for (step, pick) in steps {
            now += ms(1);
            match step {
                0 | 1 => packets.push(data(&mut a, now)),
                2 => if let Some(header) = deliver(&mut b, now, pick.get::<Vec<u8>>(&packets)) {
                    prop_assert!(accepted.insert(header.number));
                },
                3 => acks.push(bare_ack(&mut b, now)),
                4 => drop(deliver(&mut a, now, pick.get::<Vec<u8>>(&acks))),
                _ => a.handle_timeout(now),
            }
        }
        accepted.insert(deliver(&mut b, now, &data(&mut a, now)).unwrap().number);
        deliver(&mut a, now + ms(60_000), &bare_ack(&mut b, now));

        let (late, mut told): (Vec<_>, _) = fates(&mut a).into_iter().partition(|it| it.0 == Fate::Late);
        prop_assert!(late.iter().all(|&(_, it)| accepted.contains(&it) && told.contains(&(Fate::Lost, it))));
        told.sort_by_key(|&(_, number)| number);
        prop_assert!(told.iter().map(|&(_, number)| number).eq(first..a.sent.next_number()));
        prop_assert!(told.iter().all(|(fate, number)| *fate == Fate::Lost || accepted.contains(number)));
    }

    #[test]
    fn no_acknowledgement_however_absurd_breaks_the_sender(
        acks in prop::collection::vec((0..51u32, 0..51u32, 0..40u32, 1..4u64), 1..200),
    ) {
        let (mut a, mut now) = (end(at(0)), at(0));
        for (sent_bits, held_bits, wait_bits, count) in acks {
            (0..count).for_each(|_| drop(data(&mut a, now)));
            now += Duration::from_nanos((1 << wait_bits) - 1);
            let (number, mut packet) = (a.sent.next_number() - 1, Vec::new());
            let sent = Time::ZERO + Duration::from_micros(1 << sent_bits);
            Header { number: 0, sent, has_ack: true }.write(&mut packet);
            let arrivals = vec![Arrival { number, held: Duration::from_micros(1 << held_bits) }];
            Ack { ranges: Vec::from_iter(Some(number..number + 1)), arrivals }.write(&mut packet);
            deliver(&mut a, now, &packet);
            prop_assert!(a.stats().rtt <= ms(10_000) && a.next_clearance() < now + ms(600_000));
        }
    }
}
