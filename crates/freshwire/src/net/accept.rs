//! Listening: who is let in, and the ticket that says how.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use freshwire_proto::{CloseReason, Engine, Hello, Time};
use quinn_proto::ConnectionError;
use ring::digest::{SHA256, digest};

use super::closing::Code;
use super::endpoint::Endpoint;
use super::ends::ends;
use super::quic::Quic;
use super::routes::Greeter;
use super::session::{Later, Session};
use super::socket::Socket;
use super::{Certificate, addresses, settings};
use crate::identity::Identity;
use crate::link::Admit;
use crate::ticket::{Address, MAX_ADDRESSES};
use crate::{BindError, Driver, Options, OptionsError, Service, Ticket};

/// How long a fixed port is waited for: its last user may still be closing its channels.
const PORT_PATIENCE: Duration = Duration::from_millis(500);
/// The same while channels of this process are known to be closing.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);
const PORT_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// How a listener appears on the network.
#[derive(Clone, Debug, Default)]
pub(crate) struct ListenConfig {
    /// `ADDRESS:PORT`. Port 0 means the identity file's, or else any.
    pub(crate) bind: String,
    /// What the ticket says in place of the bound address. One without a port gets the bound port.
    pub(crate) advertise: Vec<String>,
    pub(crate) identity_file: Option<PathBuf>,
    /// Whether the service's name gets an ending from the identity.
    pub(crate) unique_name: bool,
    pub(crate) access: Access,
    pub(crate) certificate: Option<Certificate>,
}

/// Who may connect.
#[derive(Clone, Default)]
pub(crate) enum Access {
    /// Whoever has the ticket's token.
    #[default]
    Ticket,
    /// Anyone.
    Public,
    /// Whoever has a token that this accepts. It runs on the driver with the endpoint locked.
    Check(TokenCheck),
    /// Either of those.
    TicketOr(TokenCheck),
}

type TokenCheck = Arc<dyn Fn(&str) -> bool + Send + Sync>;

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ticket => "Ticket",
            Self::Public => "Public",
            Self::Check(_) => "Check",
            Self::TicketOr(_) => "TicketOr",
        })
    }
}

/// Takes clients on one UDP port until it is dropped. Their channels outlive it.
pub(crate) struct Acceptor {
    pub(super) endpoint: Arc<Endpoint>,
    ticket: Ticket,
}

impl Acceptor {
    pub(crate) fn bind(
        service: &Service,
        config: ListenConfig,
        options: &Options,
        sink: Arc<dyn Admit>,
    ) -> Result<Self, BindError> {
        let advertised = parse_advertised(&config.advertise)?;
        let driver = Driver::for_options(options).map_err(BindError::io("start the driver"))?;
        let file = config.identity_file.as_deref();
        let mut identity =
            file.map_or_else(|| Ok(Identity::generate()), Identity::load_or_generate)?;
        let service = match config.unique_name {
            true => service.renamed(&identity.unique_name(&service.name))?,
            false => service.clone(),
        };
        let socket = bind_socket(&config.bind, identity.port(), options, &driver)?;
        let address = socket.address();
        if let Some(file) = file {
            identity.keep(file, address.port())?;
        }

        let own = Certificate::self_signed(identity.key());
        let pin = own.pin().filter(|_| config.certificate.is_none());
        let token = matches!(config.access, Access::Ticket | Access::TicketOr(_))
            .then(|| identity.token().to_owned());
        let ticket = Ticket::new(&service.name, ticket_addresses(advertised, address), pin, token);

        let tls = Arc::new(config.certificate.unwrap_or(own).server_config());
        let settings = settings::endpoint(identity.key());
        let quic = quinn_proto::Endpoint::new(settings, Some(tls), socket.can_probe_sizes(), None);
        let gate = Gate {
            service,
            access: config.access,
            token: identity.token().to_owned(),
            options: options.clone(),
            driver: driver.clone(),
            sink,
        };
        let endpoint = Endpoint::open(&driver, socket, quic, Arc::new(gate))
            .map_err(BindError::io("watch the socket"))?;
        Ok(Self { endpoint, ticket })
    }

    pub(crate) fn ticket(&self) -> &Ticket {
        &self.ticket
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        self.endpoint.stop_greeting();
    }
}

fn parse_advertised(texts: &[String]) -> Result<Vec<Address>, BindError> {
    if texts.len() > MAX_ADDRESSES {
        let problem = format!("lists more than the {MAX_ADDRESSES} addresses that a ticket holds");
        return Err(OptionsError::new("advertise", format!("{problem}; remove some")).into());
    }
    let parse = |text: &String| {
        let invalid = |cause| io::Error::new(ErrorKind::InvalidInput, cause);
        text.parse().map_err(invalid).map_err(BindError::io(format!("advertise {text:?}")))
    };
    texts.iter().map(parse).collect()
}

fn ticket_addresses(advertised: Vec<Address>, bound: SocketAddr) -> Vec<Address> {
    if advertised.is_empty() {
        return addresses::reachable_at(bound);
    }
    let with_port = |Address { host, port }| Address { host, port: port.or(Some(bound.port())) };
    advertised.into_iter().map(with_port).collect()
}

fn bind_socket(
    text: &str,
    kept_port: Option<u16>,
    options: &Options,
    driver: &Driver,
) -> Result<Socket, BindError> {
    let first = text.trim().to_socket_addrs().and_then(|mut all| {
        all.next().ok_or_else(|| io::Error::new(ErrorKind::NotFound, "the host has no address"))
    });
    let action = format!("listen on {text:?}, which should be like 0.0.0.0:7000 or [::]:0");
    let mut address = first.map_err(BindError::io(action))?;
    if let (0, Some(port)) = (address.port(), kept_port) {
        address.set_port(port);
    }
    let (start, mut patience) = (Instant::now(), PORT_PATIENCE);
    loop {
        if driver.is_lingering() {
            patience = CLOSING_PATIENCE.min(start.elapsed() + PORT_PATIENCE);
        }
        match Socket::bind(address, options.dscp) {
            Err(error) if error.kind() != ErrorKind::AddrInUse => {
                return Err(BindError::io(format!("listen on {address}"))(error));
            }
            Err(_) if start.elapsed() >= patience => {
                return Err(BindError::PortInUse { address });
            }
            Err(_) => match &options.driver {
                Some(driver) => driver.run_for(PORT_CHECK_INTERVAL),
                None => thread::sleep(PORT_CHECK_INTERVAL),
            },
            Ok(socket) => return Ok(socket),
        }
    }
}

fn explain_bad_hello(fault: &CloseReason) -> String {
    let fault =
        if let CloseReason::Protocol(fault) = fault { fault.clone() } else { fault.to_string() };
    format!("it does not understand this client ({fault}); run one version on both sides")
}

/// Checks each client's hello.
struct Gate {
    service: Service,
    access: Access,
    token: String,
    options: Options,
    driver: Driver,
    sink: Arc<dyn Admit>,
}

impl Gate {
    /// The token comes first, so that a stranger learns nothing of the service.
    fn check(&self, hello: &Hello) -> Result<(), (Code, String)> {
        let Service { name, kind } = &self.service;
        if !self.accepts(&hello.token) {
            Err((Code::WrongToken, "the token is not accepted".into()))
        } else if hello.service != *name {
            let asked = &hello.service;
            Err((
                Code::WrongName,
                format!("it serves {name:?}, not {asked:?}; get its ticket again"),
            ))
        } else if !hello.service_type.is_empty() && Some(&hello.service_type) != kind.as_ref() {
            Err((Code::WrongType, kind.clone().unwrap_or_default()))
        } else if !self.sink.reserve() {
            Err((Code::Busy, "it has no room for another peer".into()))
        } else {
            Ok(())
        }
    }

    fn accepts(&self, token: &[u8]) -> bool {
        // Comparing hashes takes a time that says nothing of the token.
        let is_own =
            || digest(&SHA256, token).as_ref() == digest(&SHA256, self.token.as_bytes()).as_ref();
        let passes = |check: &TokenCheck| {
            str::from_utf8(token).is_ok_and(|token| {
                panic::catch_unwind(AssertUnwindSafe(|| check(token))).unwrap_or(false)
            })
        };
        match &self.access {
            Access::Ticket => is_own(),
            Access::Public => true,
            Access::Check(check) => passes(check),
            Access::TicketOr(check) => is_own() || passes(check),
        }
    }
}

impl Greeter for Gate {
    fn greet(&self, now: Time, quic: &mut Quic) -> Option<Engine> {
        let (packet, hello) = std::iter::from_fn(|| quic.take_packet())
            .find_map(|packet| Hello::find(&packet).map(|hello| (packet, hello)))?;
        let hello = hello.map_err(|fault| (Code::BadHello, explain_bad_hello(&fault)));
        if let Err((code, reason)) = hello.and_then(|hello| self.check(&hello)) {
            tracing::info!(remote = %quic.connection().remote_address(), ?code, "refused a client");
            quic.close(now, code, reason);
            return None;
        }
        let Service { name, kind } = &self.service;
        let ours = settings::hello(&self.options, name, kind.as_deref(), &[]);
        let rtt = quic.connection().min_rtt();
        let mut engine =
            Engine::new(now, settings::engine_config(&self.options, ours, quic.is_ipv4(), rtt));
        engine.let_peer_ask_first();
        engine.handle_packet(now, &packet);
        Some(engine)
    }

    fn opened(&self, session: Arc<Session<Quic>>, endpoint: Weak<Endpoint>, later: &mut Later) {
        let ends = ends(session, endpoint, &self.driver, &self.options);
        later.admissions.push((Arc::clone(&self.sink), ends));
    }

    fn failed(&self, cause: ConnectionError, _: &mut Later) {
        tracing::debug!(%cause, "a handshake failed");
    }
}
