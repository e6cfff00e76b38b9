//! A listener on loopback, and a client that completes QUIC's handshake with it. The steps are the
//! datagrams that the client sends then. It closes with the last of them as its reason.

use std::sync::{Arc, Weak};
use std::time::Duration;

use freshwire_proto::{Config, Engine, Time};
use quinn_proto::ConnectionError;

use crate::fuzzing::program::{self, Deed, Program};
use crate::link::{Admit, Ends};
use crate::net::closing::{self, Code};
use crate::net::endpoint::Endpoint;
use crate::net::quic::Quic;
use crate::net::routes::Greeter;
use crate::net::session::{Later, Session};
use crate::net::{Acceptor, Access, ListenConfig, Socket, settings, tls};
use crate::sync::Mutex;
use crate::{Channel, Driver, Service};

const TOKEN: &str = "secret";
/// What a datagram always has room for.
const MOST_BYTES: usize = 1100;
/// Each flight of the handshake, and of what follows it, needs a turn.
const TURNS: usize = 6;

struct Client {
    datagrams: Mutex<Vec<Vec<u8>>>,
    /// A close may overtake the datagrams, so a client that must get in stays.
    leaves: bool,
}

impl Greeter for Client {
    fn greet(&self, now: Time, quic: &mut Quic) -> Option<Engine> {
        let mut datagrams = self.datagrams.lock();
        let reason = datagrams.pop()?;
        if datagrams.is_empty() && self.leaves {
            quic.close(now, Code::Aborted, String::from_utf8_lossy(&reason).into());
        } else {
            datagrams.drain(..).for_each(|datagram| quic.send_unchecked(datagram));
            datagrams.push(reason);
        }
        None
    }

    fn opened(&self, _: Arc<Session<Quic>>, _: Weak<Endpoint>, _: &mut Later) {}

    fn failed(&self, cause: ConnectionError, _: &mut Later) {
        let refusal = closing::refusal(&cause, "poses").map(|refusal| refusal.to_string());
        assert!(!refusal.unwrap_or_default().contains(char::is_control));
    }
}

#[derive(Default)]
struct Lobby(Mutex<Option<Ends>>);

impl Admit for Lobby {
    fn reserve(&self) -> bool {
        true
    }

    fn release(&self) {}

    fn admit(&self, ends: Ends) {
        *self.0.lock() = Some(ends);
    }

    fn stop(&self, _: String) {}
}

/// Only a client with the token gets in, and a channel works on the limits that it claims.
pub fn run(steps: &[Vec<u8>]) {
    let has_token = |step: &Vec<u8>| step.windows(TOKEN.len()).any(|it| it == TOKEN.as_bytes());
    assert!(!gets_in(steps, true, |_, turns| turns == TURNS) || steps.iter().any(has_token));
}

fn gets_in(steps: &[Vec<u8>], leaves: bool, is_done: impl Fn(bool, usize) -> bool) -> bool {
    let driver = Driver::new().unwrap();
    let (options, lobby) = (program::options().driver(&driver), Arc::new(Lobby::default()));
    let access = Access::Check(Arc::new(|token| token == TOKEN));
    let config = ListenConfig { bind: "127.0.0.1:0".into(), access, ..ListenConfig::default() };
    let service = Service::new("arm", Some("poses")).unwrap();
    let listener = Acceptor::bind(&service, config, &options, lobby.clone()).unwrap();

    let remote = listener.ticket().addresses().next().unwrap().parse().unwrap();
    let datagrams = steps.iter().filter(|step| step.len() <= MOST_BYTES).take(8).cloned();
    let client = Arc::new(Client { datagrams: Mutex::new(datagrams.collect()), leaves });
    let quic = quinn_proto::Endpoint::new(settings::endpoint(b"client"), None, false, None);
    let socket = Socket::towards(remote, None).unwrap();
    let endpoint = Endpoint::open(&driver, socket, quic, client).unwrap();
    let tls = tls::client_config(listener.ticket().pin(), None).unwrap();
    endpoint.dial(tls, remote, "x", Duration::from_secs(60)).unwrap();
    let mut turns = 0..;
    while !is_done(lobby.0.lock().is_some(), turns.next().unwrap()) {
        driver.poll();
    }
    endpoint.stop_greeting();

    let Some(ends) = lobby.0.lock().take() else { return false };
    let mut program = Program::new(Channel::from_ends(ends, &options));
    for deed in [Deed::Set, Deed::Event, Deed::Command, Deed::OpenLane, Deed::Read] {
        program.act(deed as u8, &[1, 200, 81]);
    }
    true
}

/// A client that gets in, and then leaves.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let hello = settings::hello(&program::options(), "arm", Some("poses"), TOKEN.as_bytes());
    let mut packet = Vec::new();
    Engine::new(Time::ZERO, Config { hello, ..Config::default() })
        .poll_transmit(Time::ZERO, &mut packet);
    vec![vec![packet, b"goodbye".into()]]
}

#[test]
fn the_seed_gets_in() {
    let start = std::time::Instant::now();
    assert!(
        gets_in(&seeds()[0], false, |is_in, _| is_in || start.elapsed() > Duration::from_secs(30))
    );
}
