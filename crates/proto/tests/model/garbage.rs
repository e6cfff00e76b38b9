//! Packets that no correct peer sends end the channel, and never the process.

use freshwire_proto::{CloseReason, Config, Ending, Engine, Kind, Limits, Priority, Stamp, Time};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::camera::{Camera, timed};
use crate::pair::{MS, Pair, clean};

/// Packets with every kind of frame and entry.
fn varied_packets(pair: &mut Pair) -> Vec<Vec<u8>> {
    let stamp = Stamp { born: pair.a.now, expires: pair.a.now + 500 * MS };
    pair.b.event(b"makes a level");
    pair.run(20 * MS);
    let lane = pair.a.engine.open_lane(3, Priority::High).unwrap();
    pair.a.engine.set(lane, &"name".into(), b"a", stamp).unwrap();
    pair.a.engine.command(lane, 9, b"c", stamp).unwrap();
    pair.a.engine.close_lane(lane, pair.a.now).unwrap();
    pair.a.engine.send_note(b"note"[..].into()).unwrap();
    pair.a.set(1, b"a");
    pair.a.remove(1);
    pair.a.push(Kind::Lossy, b"unit");
    let mut packets = pair.intercept();
    pair.a.set(2, &[7; 1200]);
    packets.extend(pair.intercept());
    packets
}

#[test]
fn damaged_packets_never_panic() {
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    let mut closed = 0;
    for _ in 0..4000 {
        let mut pair = Pair::connected(Limits::default());
        let mut packets = varied_packets(&mut pair);
        for _ in 0..rng.random_range(1..4) {
            let packet = rng.random_range(0..packets.len());
            let packet = &mut packets[packet];
            let at = rng.random_range(0..packet.len().min(120));
            match rng.random_range(0..4) {
                0 => packet[at] ^= 1 << rng.random_range(0..8),
                1 => packet[at] = rng.random(),
                2 => packet.truncate(at + 1),
                _ => {
                    _ = packet
                        .splice(at..=at, [0xff; 9].into_iter().chain([rng.random_range(0..2)]))
                }
            }
        }
        pair.deliver(&packets);
        closed += usize::from(matches!(
            pair.b.engine.closed().map(|it| it.reason()),
            Some(CloseReason::Protocol(_))
        ));
        pair.run(100 * MS);
        pair.b.records();
        pair.b.engine.stats(pair.b.now);
    }
    assert!(closed > 1000, "only {closed} were noticed");
}

#[test]
fn damaged_packets_of_a_stream_never_panic_or_write_outside_a_buffer() {
    let mut rng = Pcg64Mcg::seed_from_u64(2);
    let mut noticed = 0;
    for _ in 0..3000 {
        let mut pair = Pair::connected(Limits::default());
        let camera = Camera::connect(&mut pair, Priority::Bulk, timed(100, 4));
        camera.expect_damage();
        camera.shoot(&mut pair.a, 20, 500 * MS);
        camera.overrun(&mut pair.a, 2);
        camera.shoot(&mut pair.a, 30, 500 * MS);
        camera.close(&mut pair.a);
        let mut packets = pair.intercept();
        let at = rng.random_range(0..packets[0].len());
        match rng.random() {
            true => packets[0][at] = rng.random(),
            false => _ = packets[0].splice(at..=at, [0xff; 9].into_iter().chain([1])),
        }
        pair.deliver(&packets);
        pair.run(100 * MS);
        noticed += usize::from(camera.seen().ending != Some(Ending::Complete));
    }
    assert!(noticed > 500, "only {noticed} were noticed");
}

#[test]
fn a_malformed_packet_closes_the_channel_with_its_cause_and_keeps_what_had_arrived() {
    let mut pair = Pair::connected(Limits::default());
    pair.a.event(b"e");
    let mut packets = pair.intercept();
    packets[0].push(0x3f);
    pair.deliver(&packets);
    assert!(pair.b.engine.closed().unwrap().to_string().contains("a frame is of no known kind"));
    assert_eq!(pair.b.read(), "!e");
}

/// `a` believes in the default limits, while `b` holds it to `limits`.
fn disagreeing(limits: Limits) -> Pair {
    let mut pair = Pair::new(Limits::default(), &clean(), 1);
    let mut config = Config::default();
    config.hello.limits = limits;
    // `a` keeps to the first hello that it gets, so that one is replaced by a generous one.
    let mut generous = Vec::new();
    assert!(pair.b.engine.poll_transmit(pair.b.now, &mut generous));
    pair.a.engine.handle_packet(pair.a.now, &generous);
    pair.b.engine = Engine::new(pair.b.now, config);
    assert!(pair.b.engine.poll_transmit(pair.b.now, &mut Vec::new()));
    pair.run(100 * MS);
    assert_eq!((pair.a.engine.limits(), pair.b.engine.limits()), (Limits::default(), limits));
    pair
}

#[test]
fn a_peer_that_ignores_the_limits_is_closed() {
    const BYTES: usize = 16 << 10;
    let small = Limits {
        message_bytes: BYTES,
        keys: 1,
        state_bytes: BYTES,
        lanes: 1,
        events: 1,
        event_bytes: BYTES,
    };
    // Events pile up unread. Values are read, and pile up in whoever mirrors them.
    for kind in [Kind::Event, Kind::State] {
        let mut pair = disagreeing(small);
        for key in 0..1000 {
            match kind {
                Kind::State => pair.a.set(key, &[0; BYTES]),
                _ => pair.a.event(&[0; BYTES]),
            }
        }
        while pair.b.engine.closed().is_none() && pair.now < Time::ZERO + 20_000 * MS {
            pair.run(10 * MS);
            if kind == Kind::State {
                pair.b.records();
            }
        }
        assert!(pair.b.engine.closed().unwrap().to_string().contains("more than the limits allow"));
    }
}

#[test]
fn a_message_far_above_the_limit_is_refused_long_before_its_end() {
    for kind in [Kind::Event, Kind::State] {
        let mut pair = Pair::connected(Limits { message_bytes: 5000, ..Limits::default() });
        match kind {
            Kind::State => pair.a.set(1, &vec![0; 16 << 20]),
            _ => pair.a.event(&vec![0; 16 << 20]),
        }
        pair.run(1000 * MS);
        assert!(pair.b.engine.closed().unwrap().to_string().contains("larger than the limits"));
        assert!(pair.b.engine.stats(pair.b.now).transit.bytes_received < 10_000);
    }
}

#[test]
fn a_message_above_the_limit_never_reaches_the_reader() {
    for (kind, bytes) in [(Kind::Event, 101), (Kind::Lossy, 101), (Kind::State, 5000)] {
        let mut pair = Pair::connected(Limits { message_bytes: 100, ..Limits::default() });
        pair.a.event(&[b'a'; 100]);
        match kind {
            Kind::State => pair.a.set(1, &vec![0; bytes]),
            _ => pair.a.push(kind, &vec![0; bytes]),
        }
        pair.run(100 * MS);
        assert!(pair.b.engine.closed().unwrap().to_string().contains("larger than the limits"));
        assert_eq!(pair.b.read(), "!aaaaaaaa");
    }
}
