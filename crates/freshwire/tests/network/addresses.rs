//! Finding the listener.

use std::net::UdpSocket;
use std::thread;
use std::time::Duration;

use freshwire::{BindError, ConnectError, Listener, Options};

use crate::support::*;

fn listen_on(address: &str) -> freshwire::ListenerBuilder {
    Listener::builder(unique_name()).network(address)
}

#[test]
fn one_port_serves_both_families_and_answers_from_the_address_that_was_dialled() {
    // Marked packets take another way out.
    for options in [Options::new(), Options::new().dscp(46)] {
        for wildcard in ["[::]:0", "0.0.0.0:0"] {
            let listener = listen_on(wildcard).options(options.clone()).bind().unwrap();
            let (ticket, port) = (listener.ticket(), listener.ticket().port().unwrap());
            assert!(!address(&listener).ip().is_unspecified());
            let ipv6 =
                (wildcard == "[::]:0" && UdpSocket::bind("[::1]:0").is_ok()).then_some("[::1]");
            for host in ["127.0.0.1", "127.0.0.2", "localhost"].into_iter().chain(ipv6) {
                assert_talks(&mut connect(
                    &listener,
                    &ticket.via(format!("{host}:{port}")).unwrap(),
                ));
            }
        }
    }
}

#[test]
fn a_silent_address_and_a_stranger_do_not_hold_up_the_right_one() {
    let (listener, stranger) = (listen().bind().unwrap(), listen().bind().unwrap());
    let (_socket, silent) = silent_socket();
    let (wrong, right) = (address(&stranger), address(&listener));
    let ticket = format!("{}&alt={wrong}&alt={right}", listener.ticket().via(silent).unwrap());
    assert_talks(&mut connect(&listener, &ticket.parse().unwrap()));
}

#[test]
fn two_addresses_of_one_listener_make_one_channel() {
    let listener = listen_on("0.0.0.0:0").bind().unwrap();
    let port = listener.ticket().port().unwrap();
    let first = listener.ticket().via(format!("127.0.0.1:{port}")).unwrap();
    let ticket = format!("{first}&alt=127.0.0.2:{port}").parse().unwrap();
    assert_talks(&mut connect(&listener, &ticket));
    assert!(listener.accept_timeout(Duration::from_millis(100)).unwrap().is_none());
}

#[test]
fn the_ticket_holds_the_advertised_addresses() {
    let builder = listen().advertise("robot.example:9000").advertise("2001:db8::1");
    let addresses: Vec<_> = builder.bind().unwrap().ticket().addresses().collect();
    assert_eq!(addresses[0], "robot.example:9000");
    assert!(addresses[1].starts_with("[2001:db8::1]:") && addresses.len() == 2);
    assert!(listen().advertise("a b").bind().unwrap_err().to_string().contains("HOST:PORT"));
}

#[test]
fn a_client_that_starts_first_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let name = unique_name();
    let builder =
        || Listener::builder(&name).network("127.0.1.1:0").identity_file(folder.path().join("id"));
    let first_run = builder().bind().unwrap();
    let (ticket, place) = (first_run.ticket().clone(), address(&first_run));
    drop(first_run);

    let placeholder = UdpSocket::bind(place).unwrap();
    let client = thread::spawn(move || {
        let mut client = dial(&ticket).connect().unwrap();
        client.send(b"first").unwrap();
        client.close(PATIENCE).unwrap();
    });
    placeholder.recv(&mut [0]).unwrap();
    drop(placeholder);
    let listener = builder().bind().unwrap();
    client.join().unwrap();
    let mut server = accept(&listener);
    assert_eq!(next_event(&mut server), b"first");
    assert!(await_close(&mut server).is_clean());
}

#[test]
fn a_timeout_names_the_address_and_not_the_token() {
    let ((_socket, silent), listener) = (silent_socket(), listen().bind().unwrap());
    let ticket = listener.ticket().via(silent).unwrap().with_token("secret").unwrap();
    let error = dial(&ticket).timeout(Duration::from_millis(50)).connect().unwrap_err();
    assert!(matches!(error, ConnectError::TimedOut { .. }));
    assert!(
        error.to_string().contains(&silent.to_string()) && !format!("{error:?}").contains("secret")
    );
}

#[test]
fn a_port_in_use_and_a_malformed_address_are_reported() {
    let (_socket, taken) = silent_socket();
    let error = listen_on(&taken.to_string()).bind().unwrap_err();
    assert!(matches!(error, BindError::PortInUse { address } if address == taken), "{error}");
    assert!(listen_on("7000").bind().unwrap_err().to_string().contains("0.0.0.0:7000"));
}
