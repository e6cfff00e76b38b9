//! What the carrier relies on in quinn, checked with real QUIC on virtual time.

use std::net::Ipv4Addr;

use freshwire_proto::{Config, Key, Kind, LaneId, Pacing, Stamp};
use freshwire_sim::{Link, LinkConfig};
use quinn_proto::{DatagramEvent, Endpoint};

use super::*;
use crate::clock;
use crate::net::{Certificate, settings, tls};
use crate::sync::Mutex;

mod sizes;

const STEP: Duration = Duration::from_micros(250);
const MS: Duration = Duration::from_millis(1);
const ONE_WAY: Duration = Duration::from_millis(25);
const CLIENT: usize = 0;
const SERVER: usize = 1;
const BASE: usize = settings::BASE_DATAGRAM_BYTES as usize;
const LARGE: usize = LARGE_DATAGRAM_BYTES as usize;

type Packet = (SocketAddr, Vec<u8>);

#[derive(Default)]
struct Tray(Mutex<Vec<Packet>>);

impl Outbox for Tray {
    fn max_segments(&self) -> usize {
        BATCH_PACKETS
    }

    fn send(&self, to: Origin, packets: &[u8], segment_bytes: Option<usize>) {
        let packets = packets.chunks(segment_bytes.unwrap_or(packets.len()));
        self.0.lock().extend(packets.map(|packet| (to.remote, packet.to_vec())));
    }
}

struct Side {
    address: SocketAddr,
    endpoint: Endpoint,
    tray: Arc<Tray>,
    link: Link<(SocketAddr, Packet)>,
    quic: Option<Quic>,
    engine: Option<Engine>,
    handshake_ended: Time,
    /// The path from this side drops larger datagrams.
    path_bytes: usize,
    /// The size of each datagram that this side has sent.
    sizes: Vec<usize>,
}

impl Side {
    fn new(port: u16, server: Option<quinn_proto::ServerConfig>, path_bytes: usize) -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            endpoint: Endpoint::new(
                settings::endpoint(b"secret"),
                server.map(Arc::new),
                true,
                None,
            ),
            tray: Arc::default(),
            link: Link::new(LinkConfig::default().delay(ONE_WAY), port.into()),
            quic: None,
            engine: None,
            handshake_ended: Time::NEVER,
            path_bytes,
            sizes: Vec::new(),
        }
    }

    fn receive(&mut self, now: Time, from: SocketAddr, packet: &[u8]) {
        let (now, answer) = (to_instant(now), &mut Vec::new());
        match self.endpoint.handle(now, from, None, None, BytesMut::from(packet), answer) {
            Some(DatagramEvent::ConnectionEvent(_, event)) => self.quic().handle_event(event),
            Some(DatagramEvent::NewConnection(incoming)) => {
                let (_, connection) = self.endpoint.accept(incoming, now, answer, None).unwrap();
                self.quic = Some(Quic::new(connection, self.tray.clone()));
            }
            _ => {}
        }
    }

    fn work(&mut self, now: Time, pacing: Pacing) {
        let Some(quic) = &mut self.quic else { return };
        quic.handle_timeout(now);
        quic.report_to(&mut self.endpoint, ConnectionHandle(0));
        if quic.connection.is_handshaking() {
            quic.flush(now);
        } else {
            self.handshake_ended = self.handshake_ended.min(now);
            let config = || Config { pacing, ..Config::default() };
            let engine = self.engine.get_or_insert_with(|| Engine::new(now, config()));
            quic.deliver(now, engine);
            engine.handle_timeout(now);
            quic.transmit(now, engine);
        }
        for packet in self.tray.0.lock().drain(..) {
            self.sizes.push(packet.1.len());
            if packet.1.len() <= self.path_bytes {
                self.link.send(now, packet.1.len(), (self.address, packet));
            }
        }
    }

    fn quic(&mut self) -> &mut Quic {
        self.quic.as_mut().unwrap()
    }

    fn engine(&mut self) -> &mut Engine {
        self.engine.as_mut().unwrap()
    }

    /// The engine's packets that wait inside QUIC.
    fn stuck_packets(&mut self, now: Time) -> u64 {
        self.engine().stats(now).transit.packets_sent
            - self.quic().connection.stats().frame_tx.datagram
    }
}

struct Rig {
    began: Time,
    now: Time,
    pacing: Pacing,
    sides: [Side; 2],
}

impl Rig {
    /// The engines send at once whatever they are given, so that only QUIC can hold it up.
    fn unpaced() -> Self {
        let mut pacing = Pacing::default();
        pacing.fixed_gap = Some(Duration::from_micros(1));
        Self::new(pacing)
    }

    fn new(pacing: Pacing) -> Self {
        Self::on_path(pacing, LARGE)
    }

    fn on_path(pacing: Pacing, path_bytes: usize) -> Self {
        let certificate = Certificate::self_signed(&[1; 32]);
        let mut sides = [(1, None), (2, Some(certificate.server_config()))]
            .map(|(port, server)| Side::new(port, server, path_bytes));
        let (now, server) = (from_instant(to_instant(clock::now())), sides[SERVER].address);
        let tls = tls::client_config(certificate.pin().as_ref(), None).unwrap();
        let (_, connection) =
            sides[CLIENT].endpoint.connect(to_instant(now), tls, server, "x").unwrap();
        sides[CLIENT].quic = Some(Quic::new(connection, sides[CLIENT].tray.clone()));
        let mut rig = Self { began: now, now, pacing, sides };
        rig.run_for(ONE_WAY * 20);
        assert!(rig.sides.iter_mut().all(|side| side.engine().is_established()));
        rig
    }

    fn reconfigure(&mut self, link: &LinkConfig) {
        self.sides.iter_mut().for_each(|side| side.link.reconfigure(self.now, link.clone()));
    }

    fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.now += STEP;
            for (from, to) in [(CLIENT, SERVER), (SERVER, CLIENT)] {
                while let Some((source, (target, packet))) = self.sides[from].link.receive(self.now)
                {
                    if target == self.sides[to].address {
                        self.sides[to].receive(self.now, source, &packet);
                    }
                }
                self.sides[to].work(self.now, self.pacing);
            }
        }
    }

    /// The server writes a key and lets `interval` pass. Returns the age of what the client reads.
    fn write(&mut self, interval: Duration) -> Option<Duration> {
        let stamp = Stamp::lasting(self.now);
        self.sides[SERVER].engine().set(LaneId::DEFAULT, &Key::from(1), &[0; 500], stamp).unwrap();
        self.run_for(interval);
        self.sides[CLIENT].engine().pop(self.now).map(|record| self.now - record.stamp.born)
    }

    /// The server's packets that QUIC sent, and that the client's engine got.
    fn sent_and_received(&mut self) -> (u64, u64) {
        let sent = self.sides[SERVER].quic().connection.stats().frame_tx.datagram;
        (sent, self.sides[CLIENT].engine().stats(self.now).transit.packets_received)
    }

    /// How many of the server's packets QUIC drops at this rate, on a link that only reorders.
    fn dropped_by_reordering(interval: Duration) -> u64 {
        let mut rig = Self::unpaced();
        rig.reconfigure(&LinkConfig::default().delay(MS * 50).jitter(MS * 49).reorder(true));
        (0..3000).for_each(|_| _ = rig.write(interval));
        let (sent, _) = rig.sent_and_received();
        assert!(sent > 1500, "the engine sent only {sent} packets");
        rig.run_for(MS * 100);
        sent.saturating_sub(rig.sent_and_received().1)
    }
}

#[test]
fn a_client_ends_its_handshake_after_one_round_trip() {
    let rig = Rig::unpaced();
    let [client, server] = rig.sides.map(|side| side.handshake_ended - rig.began);
    assert!(client < ONE_WAY * 3 && server < ONE_WAY * 4, "{client:?}, {server:?}");
}

#[test]
fn the_base_packet_of_the_engine_fits_a_datagram_on_any_path() {
    let mut rig = Rig::on_path(Pacing::default(), BASE);
    let config = settings::engine_config(&crate::Options::new(), Default::default(), true, ONE_WAY);
    assert_eq!(
        rig.sides[CLIENT].quic().connection.datagrams().max_size(),
        Some(config.max_packet_bytes)
    );
}

#[test]
fn nothing_waits_inside_quic_on_a_lossy_link() {
    let mut rig = Rig::unpaced();
    rig.reconfigure(&LinkConfig::default().delay(ONE_WAY).loss(0.05));
    for _ in 0..3000 {
        rig.write(MS);
        assert_eq!(rig.sides[SERVER].stuck_packets(rig.now), 0);
    }
    assert!(rig.sent_and_received().1 > 2500);
}

#[test]
fn quic_adds_few_packets_of_its_own() {
    let mut rig = Rig::unpaced();
    (0..3000).for_each(|_| _ = rig.write(MS));
    let own: u64 = rig
        .sides
        .iter_mut()
        .map(|side| side.quic().connection.stats())
        .map(|stats| stats.udp_tx.datagrams - stats.frame_tx.datagram)
        .sum();
    assert!(own < 3000 / 20, "{own} packets carried nothing of ours");
}

#[test]
fn no_packet_is_made_while_a_new_address_is_validated() {
    let mut rig = Rig::unpaced();
    (0..200).for_each(|_| _ = rig.write(MS));
    rig.sides[CLIENT].address.set_port(3);
    let (mut most_stuck, mut heard) = (0, 0);
    for _ in 0..1000 {
        heard += u32::from(rig.write(MS).is_some());
        most_stuck = most_stuck.max(rig.sides[SERVER].stuck_packets(rig.now));
    }
    assert!((1..=2).contains(&most_stuck), "{most_stuck} packets waited");
    assert!(heard > 400, "only {heard} values reached the new address");
}

#[test]
fn a_client_that_only_listens_is_reached_within_a_second_of_moving() {
    for phase in 0..5 {
        let mut rig = Rig::new(Pacing::default());
        rig.sides[SERVER].engine().let_peer_ask_first();
        rig.run_for(MS * 130 * phase);
        rig.sides[CLIENT].address = (Ipv4Addr::new(127, 0, 0, 2), 3).into();
        let stamp = Stamp::lasting(rig.now);
        rig.sides[SERVER].engine().push(LaneId::DEFAULT, Kind::Event, b"x", stamp).unwrap();
        rig.run_for(Duration::from_secs(1));
        assert!(rig.sides[CLIENT].engine().pop(rig.now).is_some(), "in phase {phase}");
    }
}

#[test]
fn fresh_state_flows_soon_after_a_long_blackout() {
    let mut rig = Rig::new(Pacing::default());
    let clear = LinkConfig::default().delay(ONE_WAY);
    rig.reconfigure(&clear.clone().loss(1.0));
    (0..3000).for_each(|_| _ = rig.write(MS * 10));
    rig.reconfigure(&clear);
    let ages: Vec<_> = (0..100).filter_map(|_| rig.write(MS * 10)).collect();
    assert!(ages.len() > 30, "only {} values came in the first second", ages.len());
    assert!(ages.iter().all(|&age| age < ONE_WAY * 4), "stale values came: {ages:?}");
}

#[test]
fn reordering_drops_nothing_within_quics_window_of_128_packets() {
    assert_eq!(Rig::dropped_by_reordering(MS), 0);
    assert_ne!(Rig::dropped_by_reordering(STEP), 0, "the documented limit has been lifted");
}

#[test]
fn events_survive_reordering_beyond_quics_window() {
    let mut rig = Rig::unpaced();
    rig.reconfigure(&LinkConfig::default().delay(MS * 50).jitter(MS * 49).reorder(true));
    for number in 0..2000_u32 {
        let (event, stamp) = (number.to_be_bytes().repeat(250), Stamp::lasting(rig.now));
        rig.sides[SERVER].engine().push(LaneId::DEFAULT, Kind::Event, &event, stamp).unwrap();
        rig.run_for(STEP);
    }
    rig.run_for(Duration::from_secs(15));
    let events = std::iter::from_fn(|| rig.sides[CLIENT].engine().pop(rig.now));
    assert!(
        events.map(|event| event.payload[..4].to_vec()).eq((0..2000_u32).map(u32::to_be_bytes))
    );
}
