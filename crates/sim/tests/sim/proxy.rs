use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use freshwire_sim::{LinkConfig, Proxy};

use crate::ms;

const PATIENCE: Duration = Duration::from_secs(30);

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = vec![0; 1 << 16];
    let (length, from) = socket.recv_from(&mut buffer).unwrap();
    (buffer[..length].to_vec(), from)
}

fn proxy_for(server: &UdpSocket, link: LinkConfig) -> Proxy {
    Proxy::start(server.local_addr().unwrap(), link.clone(), link, 1).unwrap()
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(ms(1));
    }
}

#[test]
fn each_client_gets_its_own_replies_no_sooner_than_the_delay() {
    let server = socket();
    let proxy = proxy_for(&server, LinkConfig::default().delay(ms(15)));
    let clients = [(socket(), vec![]), (socket(), vec![1; 10]), (socket(), vec![2; 60_000])];
    let start = Instant::now();
    for (client, payload) in &clients {
        client.send_to(payload, proxy.local_addr()).unwrap();
    }
    for _ in &clients {
        let (payload, from) = receive(&server);
        server.send_to(&payload, from).unwrap();
    }
    for (client, payload) in &clients {
        assert_eq!(receive(client), (payload.clone(), proxy.local_addr()));
        assert!(start.elapsed() >= ms(30));
    }
    let counters = proxy.stop().unwrap();
    assert_eq!((counters.clients, counters.down.delivered_bytes), (3, 60_010 + 3 * 28));
}

#[test]
fn a_cut_loses_packets_until_it_is_restored_even_across_a_reconfiguration() {
    let (server, client) = (socket(), socket());
    let proxy = proxy_for(&server, LinkConfig::default());
    proxy.cut();
    proxy.reconfigure(LinkConfig::default().duplicate(1.0), LinkConfig::default());
    client.send_to(b"lost", proxy.local_addr()).unwrap();
    wait_until(|| proxy.counters().up.blacked_out == 1);
    proxy.restore();
    client.send_to(b"twice", proxy.local_addr()).unwrap();
    assert_eq!([receive(&server).0, receive(&server).0], [b"twice"; 2]);
}

#[test]
fn a_server_that_refuses_is_counted_and_survived() {
    let (server, client) = (socket(), socket());
    // A socket connected elsewhere holds its port, and refuses everyone else.
    server.connect(client.local_addr().unwrap()).unwrap();
    let proxy = proxy_for(&server, LinkConfig::default());
    client.send_to(b"anybody?", proxy.local_addr()).unwrap();
    wait_until(|| proxy.counters().refused == 1);
    assert!(proxy.is_running());
}

#[test]
fn a_proxy_will_not_forward_to_itself() {
    let address = socket().local_addr().unwrap();
    let started =
        Proxy::start_on(address, address, LinkConfig::default(), LinkConfig::default(), 1);
    assert_eq!(started.unwrap_err().kind(), ErrorKind::InvalidInput);
}
