//! Connecting: all of a ticket's addresses are tried together, until the deadline.
//!
//! The first to prove that it is the listener gets the hello, and with it the token.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use freshwire_proto::{CloseReason, Engine, Hello, Time};
use quinn_proto::{ClientConfig, ConnectionError};

use super::closing::{self, Code};
use super::endpoint::Endpoint;
use super::ends::ends;
use super::quic::Quic;
use super::routes::Greeter;
use super::session::{Later, Session};
use super::socket::Socket;
use super::{addresses, settings, tls};
use crate::identity::random;
use crate::link::{Ends, Topic};
use crate::sync::Mutex;
use crate::ticket::Address;
use crate::{ConnectError, Driver, Options, Ticket, names};

/// How long each attempt waits for a first answer, in turn. Starting afresh keeps QUIC's back-off
/// from missing a listener that starts late, and the long wait suits the slowest links.
const PATIENCE: [Duration; 3] =
    [Duration::from_secs(2), Duration::from_secs(2), Duration::from_secs(5)];
const LOOKUP_INTERVAL: Duration = Duration::from_millis(250);

/// Keeps trying until `deadline`, so the listener may start later.
pub(crate) fn connect(
    ticket: &Ticket,
    kind: Option<&str>,
    options: &Options,
    deadline: Time,
) -> Result<Ends, ConnectError> {
    if !ticket.has_address() {
        return Err(ConnectError::NoAddress);
    }
    let tls = tls::client_config(ticket.pin(), options.authorities.as_ref())
        .ok_or(ConnectError::NoPin)?;
    let driver = Driver::for_options(options).map_err(ConnectError::io("start the driver"))?;
    let hello = settings::hello(options, ticket.name(), kind, ticket.token_bytes());
    loop {
        let race = Arc::new(Race {
            hello: hello.clone(),
            options: options.clone(),
            won: AtomicBool::new(false),
            inbox: Mutex::default(),
        });
        let dial =
            Dial { ticket, tls: &tls, driver: &driver, race, targets: Vec::new(), failure: None };
        let (session, endpoint) = dial.run(deadline)?;
        if await_welcome(&session, &driver, &hello, deadline)
            .map_err(|refusal| refusal.unwrap_or_else(|| timed_out(ticket)))?
        {
            return Ok(ends(session, endpoint, &driver, options));
        }
    }
}

/// Waits for the listener's hello. False if the listener vanished, and another try may do.
/// The error is `None` if the time ran out.
fn await_welcome(
    session: &Session<Quic>,
    driver: &Driver,
    hello: &Hello,
    deadline: Time,
) -> Result<bool, Option<ConnectError>> {
    driver.block_on(deadline, |waker| {
        session.watch(Topic::Room, waker);
        let engine = &session.lock().engine;
        engine.is_established() || engine.closed().is_some()
    });
    session.update(|state, _| match (state.carrier.lost(), state.engine.closed()) {
        _ if state.engine.is_established() => Ok(true),
        (Some(lost), _) => {
            closing::refusal(lost, &hello.service_type).map_or(Ok(false), |why| Err(Some(why)))
        }
        (None, Some(closed)) if *closed.reason() == CloseReason::TimedOut => Ok(false),
        (None, Some(closed)) => Err(Some(ConnectError::Refused(closed.reason().to_string()))),
        (None, None) => {
            state.engine.abort(CloseReason::Aborted("the client gave up connecting".into()));
            Err(None)
        }
    })
}

fn timed_out(ticket: &Ticket) -> ConnectError {
    ConnectError::TimedOut { target: ticket.addresses().collect::<Vec<_>>().join(" or ") }
}

type Winner = (Arc<Session<Quic>>, Weak<Endpoint>);

enum News {
    /// A look-up has found an address of this host.
    Found(SocketAddr, String),
    /// A look-up has failed, and will be made again.
    NotFound(ConnectError),
    /// The handshake with this target has ended.
    Failed(usize, ConnectionError),
    Won(Winner),
}

/// What the caller shares with its handshakes and look-ups.
struct Race {
    hello: Hello,
    options: Options,
    won: AtomicBool,
    inbox: Mutex<(VecDeque<News>, Option<Waker>)>,
}

impl Race {
    fn post(&self, news: News, later: &mut Later) {
        let (queue, waker) = &mut *self.inbox.lock();
        queue.push_back(news);
        later.wakers.extend(waker.take());
    }

    fn next_news(&self, driver: &Driver, deadline: Time) -> Option<News> {
        let mut news = None;
        driver.block_on(deadline, |waker| {
            let (queue, waiting) = &mut *self.inbox.lock();
            *waiting = Some(waker.clone());
            news = queue.pop_front();
            news.is_some()
        });
        news
    }
}

struct Target {
    remote: SocketAddr,
    /// The name that a certificate must bear.
    host: String,
    /// `None` once it has failed for good.
    endpoint: Option<Arc<Endpoint>>,
    attempts: usize,
}

impl Drop for Target {
    fn drop(&mut self) {
        self.give_up();
    }
}

impl Target {
    fn give_up(&mut self) {
        if let Some(endpoint) = self.endpoint.take() {
            endpoint.stop_greeting();
        }
    }
}

struct Dial<'a> {
    ticket: &'a Ticket,
    tls: &'a ClientConfig,
    driver: &'a Driver,
    race: Arc<Race>,
    targets: Vec<Target>,
    /// The most telling failure so far.
    failure: Option<ConnectError>,
}

impl Dial<'_> {
    fn run(mut self, deadline: Time) -> Result<Winner, ConnectError> {
        for address in self.ticket.hosts() {
            self.find(address)?;
        }
        let mut not_found = None;
        while let Some(news) = self.race.next_news(self.driver, deadline) {
            match news {
                News::Won(winner) => return Ok(winner),
                News::Found(remote, host) => self.add_target(remote, host),
                News::NotFound(error) => not_found = Some(error),
                News::Failed(index, cause) => {
                    match closing::refusal(&cause, &self.race.hello.service_type) {
                        Some(error) => self.fail(index, error),
                        None => self.attempt(index),
                    }
                }
            }
            if self.is_hopeless() {
                break;
            }
        }
        let not_found = not_found.or_else(|| names::unanswered(self.ticket.hosts()));
        let not_found = not_found.filter(|_| self.targets.is_empty());
        Err(self.failure.take().or(not_found).unwrap_or_else(|| timed_out(self.ticket)))
    }

    /// Whether every address of the ticket has been tried, and has failed for good.
    fn is_hopeless(&self) -> bool {
        let was_tried =
            |address: &Address| self.targets.iter().any(|target| target.host == address.host);
        self.targets.iter().all(|target| target.endpoint.is_none())
            && self.ticket.hosts().iter().all(was_tried)
            && self.race.inbox.lock().0.is_empty()
    }

    fn find(&self, address: &Address) -> Result<(), ConnectError> {
        let (race, name) = (Arc::downgrade(&self.race), self.ticket.name().to_owned());
        if address.ip().is_some() && address.port.is_some() {
            look_up(address, &name, &race);
            return Ok(());
        }
        // DNS cannot be interrupted, and must hold up neither the deadline nor other addresses.
        let address = address.clone();
        let look_up = move || {
            while look_up(&address, &name, &race) {
                thread::sleep(LOOKUP_INTERVAL);
            }
        };
        let spawned = thread::Builder::new().name("freshwire-lookup".into()).spawn(look_up);
        spawned.map(drop).map_err(ConnectError::io("start a thread to look up the host"))
    }

    fn add_target(&mut self, remote: SocketAddr, host: String) {
        if self.targets.iter().any(|target| (target.remote, &target.host) == (remote, &host)) {
            return;
        }
        let index = self.targets.len();
        self.targets.push(Target { remote, host, endpoint: None, attempts: 0 });
        let opened = Socket::towards(remote, self.race.options.dscp).and_then(|socket| {
            let settings = settings::endpoint(&random::<32>());
            let quic = quinn_proto::Endpoint::new(settings, None, socket.can_probe_sizes(), None);
            let runner = Runner { race: Arc::clone(&self.race), index };
            Endpoint::open(self.driver, socket, quic, Arc::new(runner))
        });
        match opened {
            Ok(endpoint) => {
                self.targets[index].endpoint = Some(endpoint);
                self.attempt(index);
            }
            Err(cause) => {
                self.fail(index, ConnectError::io(format!("open a socket to {remote}"))(cause))
            }
        }
    }

    fn attempt(&mut self, index: usize) {
        let Target { remote, host, endpoint: Some(endpoint), attempts } = &mut self.targets[index]
        else {
            return;
        };
        let patience = PATIENCE[*attempts % PATIENCE.len()];
        *attempts += 1;
        // A pin makes the name irrelevant, and not every host's name is one that TLS allows.
        let host = if self.ticket.pin().is_some() { "freshwire" } else { host.as_str() };
        if let Err(cause) = endpoint.dial(self.tls.clone(), *remote, host, patience) {
            let error = ConnectError::io(format!("dial {remote}"))(std::io::Error::other(cause));
            self.fail(index, error);
        }
    }

    fn fail(&mut self, index: usize, error: ConnectError) {
        self.targets[index].give_up();
        // An answer says more than a socket that could not be opened.
        if matches!(self.failure, None | Some(ConnectError::Io { .. })) {
            self.failure = Some(error);
        }
    }
}

impl Drop for Dial<'_> {
    /// A handshake that wins after the deadline must not stay open with nobody to use it.
    fn drop(&mut self) {
        self.targets.clear();
        let unread = std::mem::take(&mut self.race.inbox.lock().0);
        for news in unread {
            if let News::Won((session, _)) = news {
                let reason = CloseReason::Aborted("the client gave up connecting".into());
                session.update(|state, _| state.engine.abort(reason));
            }
        }
    }
}

/// Posts what `address` stands for, and returns whether to look again.
fn look_up(address: &Address, name: &str, race: &Weak<Race>) -> bool {
    let Address { host, port } = address;
    if race.strong_count() == 0 {
        return false;
    }
    let found = match port {
        Some(port) => addresses::resolve(host, *port)
            .map_err(ConnectError::io(format!("find the host {host:?}"))),
        None => names::find(host, name),
    };
    let Some(race) = race.upgrade() else { return false };
    // A name server may yet tell of another port, if the service restarts.
    let again = found.is_err() || port.is_none();
    let later = &mut Later::default();
    match found {
        Ok(remotes) => remotes
            .into_iter()
            .for_each(|remote| race.post(News::Found(remote, host.clone()), later)),
        Err(error) => race.post(News::NotFound(error), later),
    }
    again
}

/// One target's part in the race.
struct Runner {
    race: Arc<Race>,
    index: usize,
}

impl Greeter for Runner {
    fn greet(&self, now: Time, quic: &mut Quic) -> Option<Engine> {
        let Race { hello, options, won, .. } = &*self.race;
        if won.swap(true, Ordering::Relaxed) {
            quic.close(now, Code::Done, String::new());
            return None;
        }
        let rtt = quic.connection().min_rtt();
        Some(Engine::new(now, settings::engine_config(options, hello.clone(), quic.is_ipv4(), rtt)))
    }

    fn opened(&self, session: Arc<Session<Quic>>, endpoint: Weak<Endpoint>, later: &mut Later) {
        self.race.post(News::Won((session, endpoint)), later);
    }

    fn failed(&self, cause: ConnectionError, later: &mut Later) {
        self.race.post(News::Failed(self.index, cause), later);
    }
}
