//! Asking.

use std::net::SocketAddr;
use std::time::Duration;
use std::{env, io};

use freshwire_proto::Time;
use rustix::fd::AsFd;
use thiserror::Error;

use super::DEFAULT_PORT;
use super::wire::{Answer, Request};
use crate::driver::Sleeper;
use crate::identity::random;
use crate::net::{Origin, Socket, resolve};
use crate::ticket::Address;
use crate::{ConnectError, ServiceInfo, TicketError, clock};

const PORT_VARIABLE: &str = "FRESHWIRE_NAMES_PORT";
const FIRST_WAIT: Duration = Duration::from_millis(100);
/// How long one look-up for a ticket takes at most. It is repeated until the dial's deadline.
const FIND_TIMEOUT: Duration = Duration::from_secs(1);
/// Bounds what a faulty server can make a client hold.
const MAX_SERVICES: usize = 1 << 16;

/// Why a host's services could not be listed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ListError {
    /// The host is not written as one.
    #[error(transparent)]
    Address(#[from] TicketError),
    /// Its name server did not answer in time.
    #[error(
        "no name server answered at {address}; run `freshwire names` there, and let its UDP port through"
    )]
    NoAnswer {
        /// The host and port that were asked.
        address: String,
    },
    /// The system refused something.
    #[error("cannot ask {host}: {cause}")]
    Io {
        /// The host.
        host: String,
        /// The system's answer.
        cause: io::Error,
    },
}

/// The services that listen on the network at `host`, which is `HOST` or `HOST:PORT`, by name.
///
/// # Errors
/// If the host is unknown, or its name server does not answer within `timeout`.
pub fn list(host: &str, timeout: Duration) -> Result<Vec<ServiceInfo>, ListError> {
    let deadline = clock::now() + timeout;
    let client = Client::new(host.parse()?)?;
    let mut services: Vec<ServiceInfo> = Vec::new();
    loop {
        let last = services.last().map_or_else(String::new, |last| last.name.clone());
        let answer = client.ask(&last, deadline)?;
        let known = services.len();
        services.extend(answer.services.into_iter().filter(|service| service.name > last));
        if !answer.more || services.len() == known || services.len() >= MAX_SERVICES {
            return Ok(services);
        }
    }
}

/// Where the service `name` listens, by the word of the name server on `host`.
pub(crate) fn find(host: &str, name: &str) -> Result<Vec<SocketAddr>, ConnectError> {
    let answer = Client::new(Address { host: host.to_owned(), port: None })
        .and_then(|client| client.ask(name, clock::now() + FIND_TIMEOUT))
        .map_err(ConnectError::NameServer)?;
    let service = answer.services.into_iter().find(|service| service.name == name);
    let port = service.and_then(|service| service.port);
    let port = port.ok_or_else(|| ConnectError::NotFound { name: name.to_owned() })?;
    resolve(host, port).map_err(ConnectError::io(format!("find the host {host:?}")))
}

/// The error for a dial that ended while it still waited for the name server of one of `hosts`.
pub(crate) fn unanswered(hosts: &[Address]) -> Option<ConnectError> {
    let host = hosts.iter().find(|address| address.port.is_none())?.host.clone();
    let address = Address { host, port: default_port().ok() }.to_string();
    Some(ConnectError::NameServer(ListError::NoAnswer { address }))
}

struct Client {
    address: Address,
    /// Each of the host's addresses, with a socket to ask it from.
    servers: Vec<(SocketAddr, Socket)>,
}

impl Client {
    fn new(Address { host, port }: Address) -> Result<Self, ListError> {
        let failed = |cause| ListError::Io { host: host.clone(), cause };
        let port = port.map_or_else(default_port, Ok).map_err(failed)?;
        let (mut servers, mut refusal) = (Vec::new(), None);
        for remote in resolve(&host, port).map_err(failed)? {
            match Socket::towards(remote, None) {
                Ok(socket) => servers.push((remote, socket)),
                Err(cause) => refusal = Some(cause),
            }
        }
        if servers.is_empty() {
            return Err(failed(refusal.unwrap_or(io::ErrorKind::AddrNotAvailable.into())));
        }
        Ok(Self { address: Address { host, port: Some(port) }, servers })
    }

    /// Asks the host's addresses in turn, waiting longer each round.
    fn ask(&self, first: &str, deadline: Time) -> Result<Answer, ListError> {
        let request = Request { id: random(), first };
        let mut wait = FIRST_WAIT;
        while clock::now() < deadline {
            for (remote, socket) in &self.servers {
                socket.send(Origin { remote: *remote, local: None }, &request.emit(), None);
                if let Some(answer) =
                    await_answer(socket, &request, deadline.min(clock::now() + wait))
                {
                    return Ok(answer);
                }
            }
            wait = (wait * 2).min(FIND_TIMEOUT);
        }
        Err(ListError::NoAnswer { address: self.address.to_string() })
    }
}

fn await_answer(socket: &Socket, request: &Request<'_>, deadline: Time) -> Option<Answer> {
    let mut found = None;
    while found.is_none() && clock::now() < deadline {
        Sleeper::current().sleep_beside(socket.as_fd(), deadline);
        socket.receive(|_, packet| {
            found =
                Answer::parse(&packet).filter(|answer| answer.id == request.id).or(found.take());
        });
    }
    found
}

fn default_port() -> io::Result<u16> {
    let Ok(text) = env::var(PORT_VARIABLE) else { return Ok(DEFAULT_PORT) };
    text.trim().parse().map_err(|_| {
        io::Error::other(format!(
            "{PORT_VARIABLE} is {text:?}; set it to a port number, or unset it"
        ))
    })
}
