//! Packets grow only where the path carries them, and shrink when it stops.

use super::*;

const EVENT_BYTES: usize = 64 << 10;
/// QUIC's header and acknowledgements make full datagrams differ by this much.
const SLACK_BYTES: usize = 16;

/// The server floods the client with numbered events.
struct Flood {
    rig: Rig,
    sent: u8,
    received: u8,
}

impl Flood {
    fn new(path_bytes: usize, megabits_per_second: u64) -> Self {
        let mut pacing = Pacing::default();
        pacing.max_rate = Some(megabits_per_second * 1_000_000 / 8);
        let mut rig = Rig::on_path(pacing, path_bytes);
        rig.reconfigure(&LinkConfig::default().delay(MS));
        Self { rig, sent: 0, received: 0 }
    }

    /// Checks that events arrive whole and in order, and returns how many did.
    fn run_for(&mut self, duration: Duration) -> usize {
        const MOST_WAITING: u8 = 16;
        let (end, mut count) = (self.rig.now + duration, 0);
        while self.rig.now < end {
            if self.sent.wrapping_sub(self.received) < MOST_WAITING {
                let (event, stamp) = (vec![self.sent; EVENT_BYTES], Stamp::lasting(self.rig.now));
                self.server().engine().push(LaneId::DEFAULT, Kind::Event, &event, stamp).unwrap();
                self.sent = self.sent.wrapping_add(1);
            }
            self.rig.run_for(MS);
            while let Some(event) = self.rig.sides[CLIENT].engine().pop(self.rig.now) {
                assert!(event.payload[..] == [self.received; EVENT_BYTES]);
                self.received = self.received.wrapping_add(1);
                count += 1;
            }
        }
        count
    }

    /// The median size of the datagrams of the next moments.
    fn usual_size(&mut self) -> usize {
        self.server().sizes.clear();
        self.run_for(MS * 50);
        let sizes = &mut self.server().sizes;
        sizes.sort_unstable();
        sizes[sizes.len() / 2]
    }

    fn assert_packets_fill(&mut self, bytes: usize) {
        let size = self.usual_size();
        assert!((bytes - SLACK_BYTES..=bytes).contains(&size), "{size} bytes, not {bytes}");
    }

    fn server(&mut self) -> &mut Side {
        &mut self.rig.sides[SERVER]
    }
}

#[test]
fn a_slow_link_gets_one_large_probe_and_no_large_packets() {
    let mut flood = Flood::new(LARGE, 10);
    assert!(flood.run_for(MS * 1000) > 10);
    let sizes = &flood.server().sizes;
    assert_eq!(sizes.iter().filter(|&&size| size > BASE + SLACK_BYTES).count(), 1);
    flood.assert_packets_fill(BASE);
}

#[test]
fn a_path_that_never_takes_large_packets_loses_only_probes() {
    let mut flood = Flood::new(BASE, 60);
    assert!(flood.run_for(MS * 1000) > 50);
    assert_eq!(flood.server().sizes.iter().filter(|&&size| size > BASE).count(), 3);
    let now = flood.rig.now;
    assert_eq!(flood.server().engine().stats(now).transit.packets_lost, 0);
}

#[test]
fn a_fast_link_gets_large_packets_until_its_path_stops_taking_them() {
    let mut flood = Flood::new(LARGE, 60);
    flood.run_for(MS * 500);
    flood.assert_packets_fill(LARGE);

    flood.rig.sides.iter_mut().for_each(|side| side.path_bytes = BASE);
    for _ in 0..5 {
        assert!(flood.run_for(MS * 200) > 2, "the flood stalled when the path shrank");
    }
    flood.assert_packets_fill(BASE);
}

#[test]
fn large_packets_return_when_the_path_has_recovered() {
    let mut flood = Flood::new(LARGE, 60);
    flood.run_for(MS * 500);
    flood.server().path_bytes = BASE;
    flood.run_for(MS * 1000);
    flood.assert_packets_fill(BASE);

    flood.server().path_bytes = LARGE;
    flood.run_for(MS * 2500);
    flood.assert_packets_fill(LARGE);
}

#[test]
fn a_slow_link_is_not_held_up_by_a_path_that_shrinks() {
    let mut flood = Flood::new(LARGE, 10);
    flood.run_for(MS * 500);
    let before = flood.run_for(MS * 500);
    flood.rig.sides.iter_mut().for_each(|side| side.path_bytes = BASE);
    let after = flood.run_for(MS * 500);
    assert!(before > 5 && after + 1 >= before, "{before} events came before, and {after} after");
}
