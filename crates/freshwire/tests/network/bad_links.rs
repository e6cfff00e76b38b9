//! Real QUIC through loss, reordering, address changes and damage.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use freshwire::{Channel, CloseReason, Message, Options};
use freshwire_sim::{LinkConfig, Proxy};

use crate::relay::Relay;
use crate::support::*;

fn send_numbers(channel: &mut Channel, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| channel.send(&number.to_be_bytes().repeat(50)).unwrap());
}

fn expect_numbers(channel: &mut Channel, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| assert_eq!(next_event(channel), number.to_be_bytes().repeat(50)));
}

#[test]
fn the_handshake_and_all_events_get_through_loss_reordering_and_duplication() {
    let ms = Duration::from_millis;
    let link =
        LinkConfig::default().delay(ms(5)).jitter(ms(4)).reorder(true).loss(0.2).duplicate(0.1);
    let listener = listen().bind().unwrap();
    let proxy = Proxy::start(address(&listener), link.clone(), link, 1).unwrap();
    let mut client = dial(&listener.ticket().via(proxy.local_addr()).unwrap()).connect().unwrap();
    send_numbers(&mut client, 0..300);
    client.close(PATIENCE).unwrap_or_else(|error| panic!("{error}: {:?}", client.stats()));
    expect_numbers(&mut accept(&listener), 0..300);
}

#[test]
fn a_channel_follows_its_client_to_a_new_address_and_port() {
    let listener = listen().bind().unwrap();
    let relay = Relay::start(&listener);
    let (mut client, mut server) = connect(&listener, &relay.ticket);
    // More moves than there are spare connection ids.
    for step in 0..8 {
        let numbers = step * 50..(step + 1) * 50;
        send_numbers(&mut client, numbers.clone());
        relay.rebind(Ipv4Addr::new(127, 0, 0, 2 + step as u8 / 2));
        send_numbers(&mut server, numbers.clone());
        expect_numbers(&mut server, numbers.clone());
        expect_numbers(&mut client, numbers);
    }
}

#[test]
fn a_client_that_only_listens_is_found_again_at_its_new_address() {
    let listener = listen().bind().unwrap();
    let relay = Relay::start(&listener);
    let mut pair = connect(&listener, &relay.ticket);
    assert_talks(&mut pair);
    pair.1.flush(PATIENCE).unwrap();
    relay.rebind(Ipv4Addr::new(127, 0, 0, 2));
    send_numbers(&mut pair.1, 0..50);
    expect_numbers(&mut pair.0, 0..50);
}

#[test]
fn malformed_packets_change_nothing() {
    let listener = listen().bind().unwrap();
    let relay = Relay::start(&listener);
    let mut pair = connect(&listener, &relay.ticket);
    let mut count = 0;
    relay.tamper(move |packet| {
        count += 1;
        let mut flipped = packet.to_vec();
        flipped[count % packet.len()] ^= 1 << (count % 8);
        let cut = packet[..count % packet.len()].to_vec();
        vec![flipped, cut, vec![count as u8; count * 7 % 1400], packet.to_vec()]
    });
    for _ in 0..100 {
        assert_talks(&mut pair);
    }
    assert_serves_on(&listener);
}

#[test]
fn a_dead_peer_holds_up_nobody_and_is_closed_in_the_end() {
    let patient = Options::new().closed_after(Duration::from_secs(3600));
    let listener = listen().options(patient).bind().unwrap();
    let relay = Relay::start(&listener);
    let options = Options::new()
        .unreachable_after(Duration::from_secs(1))
        .closed_after(Duration::from_secs(3));
    let mut cut_off = dial(&relay.ticket).options(options).connect().unwrap();
    let mut dead = accept(&listener);
    relay.tamper(|_| Vec::new());
    while dead.try_send(&[0; 8000]).is_ok() {}

    let (mut client, mut server) = connect(&listener, listener.ticket());
    send_numbers(&mut server, 0..2000);
    expect_numbers(&mut client, 0..2000);
    assert_eq!(await_close(&mut cut_off).reason(), &CloseReason::TimedOut);
}

#[test]
fn a_blackout_is_told_and_loses_nothing() {
    let listener = listen().bind().unwrap();
    let relay = Relay::start(&listener);
    let options = Options::new().unreachable_after(Duration::from_millis(200));
    let mut client = dial(&relay.ticket).options(options).connect().unwrap();
    relay.tamper(|_| Vec::new());
    send_numbers(&mut client, 0..50);
    assert!(matches!(client.recv_timeout(PATIENCE), Ok(Some(Message::Unreachable))));
    relay.tamper(|packet| vec![packet.to_vec()]);
    assert!(matches!(client.recv_timeout(PATIENCE), Ok(Some(Message::Reachable))));
    expect_numbers(&mut accept(&listener), 0..50);
}

#[test]
fn an_abort_reaches_the_peer_with_its_reason_made_printable() {
    let listener = listen().bind().unwrap();
    let (mut client, server) = connect(&listener, listener.ticket());
    server.abort("too\u{1b}slow");
    assert_eq!(await_close(&mut client).reason(), &CloseReason::Aborted("too slow".into()));
}

#[test]
fn with_many_handshakes_pending_a_client_proves_its_address_and_gets_in() {
    const RETRY: u8 = 0b1011_0000; // long header, type 3; the bit between may be greased
    let listener = listen().bind().unwrap();
    let is_retry = |packet: &[u8]| packet[0] & RETRY == RETRY;
    let retried = Arc::new(AtomicBool::new(false));

    // Clients that give up leave their first packets, and so half-open handshakes. These expire,
    // so a slow machine may need more than one client to see a retry.
    let mut packet = [0; 2048];
    eventually("a client gets in after a retry", || {
        let (socket, silent) = silent_socket();
        let abandoned = dial(&listener.ticket().via(silent).unwrap()).timeout(Duration::ZERO);
        abandoned.connect().unwrap_err();
        let (size, _) = socket.recv_from(&mut packet).unwrap();
        let (stranger, _) = silent_socket();
        stranger.send_to(&packet[..size], address(&listener)).unwrap();
        stranger.recv(&mut packet).unwrap();
        if is_retry(&packet) {
            let (relay, seen) = (Relay::start(&listener), Arc::clone(&retried));
            relay.tamper(move |packet| {
                seen.fetch_or(is_retry(packet), Ordering::Relaxed);
                vec![packet.to_vec()]
            });
            assert_talks(&mut connect(&listener, &relay.ticket));
        }
        retried.load(Ordering::Relaxed)
    });
}

#[test]
fn many_clients_at_once_share_one_port() {
    let listener = listen().bind().unwrap();
    thread::scope(|scope| {
        for number in 0..64 {
            let ticket = listener.ticket();
            scope.spawn(move || {
                let mut client = dial(ticket).connect().unwrap();
                client.send(&[number]).unwrap();
                assert_eq!(next_event(&mut client), [number]);
            });
        }
        for _ in 0..64 {
            let mut server = accept(&listener);
            let event = next_event(&mut server);
            server.send(&event).unwrap();
        }
    });
}
