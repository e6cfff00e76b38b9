//! Listeners, clients and processes for the tests.

use std::ffi::OsStr;
use std::net::{SocketAddr, UdpSocket};
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use freshwire::{
    Channel, ChannelBuilder, Closed, Listener, ListenerBuilder, Message, Path, Ticket,
};

/// Far longer than anything takes, even on a loaded machine, and shorter than the 60 s of silence
/// after which a channel closes by itself.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
const CHILD_VARIABLE: &str = "FRESHWIRE_TEST_CHILD";

pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("network-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn listen() -> ListenerBuilder {
    Listener::builder(unique_name()).network("127.0.0.1:0")
}

pub(crate) fn dial(ticket: &Ticket) -> ChannelBuilder {
    Channel::builder(ticket).path(Path::Network).timeout(PATIENCE)
}

pub(crate) fn accept(listener: &Listener) -> Channel {
    listener.accept_timeout(PATIENCE).unwrap().expect("nobody connected")
}

/// A client by `ticket`, and the listener's end of its channel.
pub(crate) fn connect(listener: &Listener, ticket: &Ticket) -> (Channel, Channel) {
    (dial(ticket).connect().unwrap(), accept(listener))
}

pub(crate) fn address(listener: &Listener) -> SocketAddr {
    listener.ticket().addresses().next().unwrap().parse().unwrap()
}

/// A port that never answers.
pub(crate) fn silent_socket() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// The ticket with one field's value changed, or with the field left out.
pub(crate) fn with_field(ticket: &Ticket, key: &str, value: Option<&str>) -> Ticket {
    let text = ticket.to_string();
    let (place, fields) = text.split_once('?').unwrap();
    let others = fields.split('&').filter(|field| !field.starts_with(&format!("{key}=")));
    let fields: Vec<_> =
        others.map(String::from).chain(value.map(|value| format!("{key}={value}"))).collect();
    format!("{place}?{}", fields.join("&")).parse().unwrap()
}

pub(crate) fn next_event(channel: &mut Channel) -> Vec<u8> {
    loop {
        if let Message::Event(event) =
            channel.recv_timeout(PATIENCE).unwrap().expect("no event came")
        {
            return event.data().to_vec();
        }
    }
}

pub(crate) fn await_close(channel: &mut Channel) -> Closed {
    loop {
        match channel.recv_timeout(PATIENCE) {
            Ok(message) => drop(message.expect("the channel stayed open")),
            Err(closed) => return closed,
        }
    }
}

/// Sends an event each way.
pub(crate) fn assert_talks((client, server): &mut (Channel, Channel)) {
    client.send(b"ping").unwrap();
    assert_eq!(next_event(server), b"ping");
    server.send(b"pong").unwrap();
    assert_eq!(next_event(client), b"pong");
}

/// Checks that the listener admitted nobody so far, and still admits those who have its ticket.
pub(crate) fn assert_serves_on(listener: &Listener) {
    assert!(listener.try_accept().unwrap().is_none());
    assert_talks(&mut connect(listener, listener.ticket()));
}

pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never saw that {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Whether this process was started by [`this_test_again`].
pub(crate) fn is_child() -> bool {
    env::var_os(CHILD_VARIABLE).is_some()
}

/// A command that runs the calling test alone in a new process, started by `launcher` if any.
pub(crate) fn this_test_again(launcher: &[&str]) -> Command {
    let program = env::current_exe().unwrap();
    let mut words = launcher.iter().map(OsStr::new).chain([program.as_os_str()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD_VARIABLE, "1");
    command
}

pub(crate) fn assert_passes(child: &mut Command) {
    let output = child.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}

/// For tests that measure or change the whole process. It has a folder of names to itself.
pub(crate) fn in_own_process(test: impl FnOnce()) {
    if is_child() {
        return test();
    }
    let folder = tempfile::tempdir().unwrap();
    assert_passes(this_test_again(&[]).env("FRESHWIRE_DIR", folder.path()));
}
