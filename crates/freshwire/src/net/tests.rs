//! A listener and clients that speak QUIC well and the protocol badly.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use freshwire_proto::{CloseReason, Config, Engine, Hello, Time};
use quinn_proto::ConnectionError;

use super::addresses::source_of;
use super::endpoint::Endpoint;
use super::quic::Quic;
use super::routes::Greeter;
use super::session::{Later, Session};
use super::{Acceptor, ListenConfig, Socket, closing, settings, tls};
use crate::handshakes::{HANDSHAKE_TIMEOUT, MAX_HANDSHAKES};
use crate::link::{Admit, Ends};
use crate::sync::Mutex;
use crate::{Channel, Driver, Listener, Message, Options, Path, Service, Ticket, clock};

const PATIENCE: Duration = Duration::from_secs(30);

/// Says its piece once the handshake is done, and reports how each connection ends.
struct Rogue {
    packets: Mutex<Vec<Vec<u8>>>,
    endings: Sender<ConnectionError>,
}

impl Greeter for Rogue {
    fn greet(&self, _: Time, quic: &mut Quic) -> Option<Engine> {
        self.packets.lock().drain(..).for_each(|packet| quic.send_unchecked(packet));
        None
    }

    fn opened(&self, _: Arc<Session<Quic>>, _: Weak<Endpoint>, _: &mut Later) {}

    fn failed(&self, cause: ConnectionError, _: &mut Later) {
        let _ = self.endings.send(cause);
    }
}

fn listen(test: &str) -> Listener {
    let name = format!("net-{test}-{}", std::process::id());
    Listener::builder(name).network("127.0.0.1:0").bind().unwrap()
}

fn misbehave(driver: &Driver, ticket: &Ticket, packets: Vec<Vec<u8>>) -> Receiver<ConnectionError> {
    misbehave_from("127.0.0.1:0", driver, ticket, packets)
}

fn misbehave_from(
    address: &str,
    driver: &Driver,
    ticket: &Ticket,
    packets: Vec<Vec<u8>>,
) -> Receiver<ConnectionError> {
    let remote = ticket.addresses().next().unwrap().parse().unwrap();
    let (endings, ended) = mpsc::channel();
    let rogue = Arc::new(Rogue { packets: Mutex::new(packets), endings });
    let quic = quinn_proto::Endpoint::new(settings::endpoint(b"rogue"), None, false, None);
    let socket = Socket::bind(address.parse().unwrap(), None).unwrap();
    let endpoint = Endpoint::open(driver, socket, quic, rogue).unwrap();
    let tls = tls::client_config(ticket.pin(), None).unwrap();
    endpoint.dial(tls, remote, "x", PATIENCE).unwrap();
    ended
}

fn first_packet(listener: &Listener) -> Vec<u8> {
    let ticket = listener.ticket();
    packet_with(settings::hello(&Options::new(), ticket.name(), None, ticket.token_bytes()))
}

fn packet_with(hello: Hello) -> Vec<u8> {
    let mut packet = Vec::new();
    let mut engine = Engine::new(Time::ZERO, Config { hello, ..Config::default() });
    assert!(engine.poll_transmit(Time::ZERO, &mut packet));
    packet
}

fn connect(listener: &Listener) -> (Channel, Channel) {
    let client =
        Channel::builder(listener.ticket()).path(Path::Network).timeout(PATIENCE).connect();
    (client.unwrap(), listener.accept_timeout(PATIENCE).unwrap().unwrap())
}

fn assert_talks((client, server): &mut (Channel, Channel)) {
    client.send(b"ping").unwrap();
    let mut messages = std::iter::from_fn(|| server.recv_timeout(PATIENCE).unwrap());
    assert!(messages.any(|message| matches!(message, Message::Event(_))));
}

#[test]
fn another_version_is_refused_with_the_reason() {
    /// After the packet's number and time, and the frame's type and length.
    const VERSION_OFFSET: usize = 4;
    let listener = listen("version");
    let mut packet = first_packet(&listener);
    packet[VERSION_OFFSET] += 1;
    let lost = misbehave(&Driver::companion().unwrap(), listener.ticket(), vec![packet])
        .recv_timeout(PATIENCE)
        .unwrap();
    let refusal = closing::refusal(&lost, "").unwrap().to_string();
    assert!(refusal.contains("another version"), "{refusal}");
    assert_talks(&mut connect(&listener));
}

#[test]
fn a_malformed_packet_ends_only_its_own_channel() {
    let listener = listen("malformed");
    let mut healthy = connect(&listener);
    let ended = misbehave(
        &Driver::companion().unwrap(),
        listener.ticket(),
        vec![first_packet(&listener), vec![0xff; 40]],
    );
    let mut faulty = listener.accept_timeout(PATIENCE).unwrap().unwrap();
    let closed = faulty.recv_timeout(PATIENCE).unwrap_err();
    assert!(matches!(closed.reason(), CloseReason::Protocol(_)), "{closed}");
    let told = closing::close_reason(&ended.recv_timeout(PATIENCE).unwrap()).to_string();
    assert!(told.contains("break the protocol"), "{told}");
    assert_talks(&mut healthy);
}

/// Counts the peers that get in.
#[derive(Default)]
struct Count(AtomicUsize);

impl Admit for Count {
    fn reserve(&self) -> bool {
        true
    }

    fn release(&self) {}

    fn admit(&self, _: Ends) {
        self.0.fetch_add(1, Relaxed);
    }

    fn stop(&self, _: String) {}
}

#[test]
fn clients_that_never_say_hello_take_bounded_room_for_a_bounded_time_and_keep_nobody_out() {
    // With no thread, the listener is looked at between any two batches of packets.
    let (driver, admitted) = (Driver::new().unwrap(), Arc::new(Count::default()));
    let (service, options) = (Service::new("mute", None).unwrap(), Options::new().driver(&driver));
    let config = ListenConfig { bind: "127.0.0.1:0".into(), ..ListenConfig::default() };
    let acceptor = Acceptor::bind(&service, config, &options, admitted.clone()).unwrap();
    let (ticket, start, began) = (acceptor.ticket(), Instant::now(), clock::now());
    let clients = Driver::new().unwrap();
    let serve = || {
        clients.poll();
        driver.poll();
        let pending = acceptor.endpoint.pending_handshakes();
        assert!(pending <= MAX_HANDSHAKES && start.elapsed() < 4 * PATIENCE, "{pending} pending");
        pending
    };
    let hello = settings::hello(&options, ticket.name(), None, ticket.token_bytes());
    let get_in_from = |address| {
        let before = admitted.0.load(Relaxed);
        let _client = misbehave_from(address, &clients, ticket, vec![packet_with(hello.clone())]);
        while admitted.0.load(Relaxed) == before {
            serve();
        }
    };
    let mut rogues = Vec::new();
    let mut fill = || {
        while serve() < MAX_HANDSHAKES {
            rogues.push(misbehave_from("127.0.0.2:0", &clients, ticket, Vec::new()));
        }
    };

    // Time stands still, so no handshake is old enough to give way to one from its own host.
    clock::set_virtual(Some(began));
    fill();
    get_in_from("127.0.0.1:0");
    fill();
    clock::set_virtual(Some(began + HANDSHAKE_TIMEOUT / 2));
    get_in_from("127.0.0.2:0");
    assert!(serve() > MAX_HANDSHAKES / 2);
    // The clients no longer run, so none that was turned away can begin again.
    clock::set_virtual(Some(began + 2 * HANDSHAKE_TIMEOUT));
    driver.poll();
    assert_eq!(acceptor.endpoint.pending_handshakes(), 0);
    clock::set_virtual(None);
}

#[test]
fn a_host_is_one_source_whatever_its_port_and_its_address_in_an_ipv6_network() {
    let source = |address: &str| source_of(address.parse().unwrap());
    assert_eq!(source("192.0.2.1:1"), source("[::ffff:192.0.2.1]:2"));
    assert_ne!(source("[::ffff:192.0.2.1]:1"), source("[::ffff:192.0.2.2]:1"));
    assert_eq!(source("[2001:db8:0:1::1]:1"), source("[2001:db8:0:1:ffff::2]:2"));
    assert_ne!(source("[2001:db8:0:1::1]:1"), source("[2001:db8:0:2::1]:1"));
}
