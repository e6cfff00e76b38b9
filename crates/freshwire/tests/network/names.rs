//! The name server.

use std::time::Duration;
use std::{env, thread};

use freshwire::names::{self, ListError, Server};
use freshwire::{ConnectError, Listener};

use crate::support::*;

#[test]
fn it_lists_every_network_service_and_exits_after_the_last() {
    in_own_process(|| {
        let bind = |n| {
            Listener::builder(format!("{n:0200}")).service_type("t").network("127.0.0.1:0").bind()
        };
        let listeners: Vec<_> = (0..20).map(|n| bind(n).unwrap()).collect();
        let private = Listener::builder("private").bind().unwrap();
        let server = Server::bind("127.0.0.1:0").unwrap().exit_when_idle(true);
        let host = server.local_addr();
        let running = thread::spawn(|| server.run());

        silent_socket().0.send_to(b"FWN?\x01junk", host).unwrap();
        let listed = names::list(&host.to_string(), PATIENCE).unwrap();
        let listed = listed.iter().map(|it| (&*it.name, it.service_type.as_deref(), it.port));
        assert!(listed.eq(listeners.iter().map(|it| (
            it.ticket().name(),
            Some("t"),
            it.ticket().port()
        ))));

        drop((listeners, private));
        eventually("the name server exits", || running.is_finished());
        running.join().unwrap().unwrap();
    });
}

#[test]
fn a_ticket_without_a_port_asks_it() {
    const VARIABLE: &str = "FRESHWIRE_NAMES_PORT";
    const HOST: &str = "127.0.3.1";
    if !is_child() {
        let folder = tempfile::tempdir().unwrap();
        let port = std::net::UdpSocket::bind((HOST, 0)).unwrap().local_addr().unwrap().port();
        let mut child = this_test_again(&[]);
        return assert_passes(
            child.env("FRESHWIRE_DIR", folder.path()).env(VARIABLE, port.to_string()),
        );
    }
    let server = Server::bind(format!("{HOST}:{}", env::var(VARIABLE).unwrap())).unwrap();
    let listener = Listener::builder("arm").network(format!("{HOST}:0")).bind().unwrap();
    let ticket = listener.ticket().via(HOST).unwrap();
    let error = dial(&ticket).timeout(Duration::from_millis(100)).connect().unwrap_err();
    assert!(matches!(error, ConnectError::NameServer(_)), "{error}");

    thread::spawn(|| server.run());
    assert_talks(&mut connect(&listener, &ticket));
    drop(listener);
    eventually("the service is reported missing", || {
        let outcome = dial(&ticket).timeout(Duration::from_millis(300)).connect();
        matches!(outcome, Err(ConnectError::NotFound { .. }))
    });
}

#[test]
fn a_host_without_one_is_reported() {
    let (_socket, silent) = silent_socket();
    let error = names::list(&silent.to_string(), Duration::from_millis(50)).unwrap_err();
    assert!(matches!(error, ListError::NoAnswer { .. }), "{error}");
}
