//! Offers a service, and hands over the peers that connect to it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use freshwire_proto::Time;

use crate::fork::ProcessBound;
use crate::link::{Admit, Ends};
#[cfg(feature = "sim")]
use crate::sim;
use crate::sync::Mutex;
use crate::wait_set::{Membership, Sealed};
use crate::waiting::Waiters;
use crate::{
    AcceptError, BindError, Certificate, Channel, Driver, Options, OptionsError, Service, Ticket,
    WaitSet, Waitable, clock, local, net,
};

/// Peers beyond this many that have not been accepted are refused as busy.
const MAX_WAITING: usize = 1024;

/// Offers a service under a name: to this user on this host, and on the network if asked.
///
/// Peers connect, and can send, before they are accepted. Dropping the listener frees its name and
/// turns away those that still wait; accepted channels live on.
///
/// ```
/// use freshwire::{Channel, Listener};
///
/// let listener = Listener::builder("doc-listener").network("127.0.0.1:0").bind()?;
/// let ticket = listener.ticket().to_string(); // give this to the other side
///
/// let client = Channel::connect(&ticket)?;
/// let server = listener.accept()?;
/// assert_eq!(client.path(), server.path());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Listener {
    ticket: Ticket,
    lobby: ProcessBound<Arc<Lobby>>,
    driver: Driver,
    membership: Option<Membership>,
    _acceptors: ProcessBound<(Option<local::Acceptor>, Option<net::Acceptor>)>,
}

/// The choices for a [`Listener`].
#[must_use]
pub struct ListenerBuilder {
    name: String,
    service_type: Option<String>,
    options: Options,
    max_peers: usize,
    any_user: bool,
    network: net::ListenConfig,
    on_network: bool,
    /// A choice that was made, and has no meaning without the network.
    needs_network: Option<&'static str>,
}

impl Listener {
    /// Prepares to offer a service. Its name is 1 to 255 bytes of printable text.
    pub fn builder(name: impl Into<String>) -> ListenerBuilder {
        ListenerBuilder {
            name: name.into(),
            service_type: None,
            options: Options::default(),
            max_peers: usize::MAX,
            any_user: false,
            network: net::ListenConfig::default(),
            on_network: false,
            needs_network: None,
        }
    }

    /// What a client needs to connect. It is a secret: whoever has it gets in.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// Waits for the next peer.
    pub fn accept(&self) -> Result<Channel, AcceptError> {
        loop {
            if let Some(channel) = self.accept_until(Time::NEVER)? {
                return Ok(channel);
            }
        }
    }

    /// The next peer, if one waits.
    pub fn try_accept(&self) -> Result<Option<Channel>, AcceptError> {
        self.check_process()?;
        if self.driver.is_threadless() {
            self.driver.poll();
        }
        match &self.membership {
            Some(member) => {
                member.look(|waker| self.lobby.take(Some(waker)).transpose()).transpose()
            }
            None => self.lobby.take(None),
        }
    }

    /// Waits up to `timeout` for the next peer.
    pub fn accept_timeout(&self, timeout: Duration) -> Result<Option<Channel>, AcceptError> {
        match self.try_accept() {
            Ok(None) => self.accept_until(clock::now() + timeout),
            outcome => outcome,
        }
    }

    /// Waits for the next peer, on any executor. Dropping the future loses nobody.
    pub async fn accept_async(&self) -> Result<Channel, AcceptError> {
        poll_fn(|context| {
            self.check_process()?;
            self.lobby.take(Some(context.waker())).transpose().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    pub(crate) fn options(&self) -> &Options {
        &self.lobby.options
    }

    pub(crate) fn driver(&self) -> &Driver {
        &self.driver
    }

    /// For a caller on the driver. If this gives nothing, `waker` is woken once it may.
    pub(crate) fn take_or_watch(&self, waker: &Waker) -> Option<Channel> {
        self.lobby.take(Some(waker)).ok().flatten()
    }

    fn check_process(&self) -> Result<(), AcceptError> {
        if self.lobby.is_inherited() { Err(AcceptError::Forked) } else { Ok(()) }
    }

    fn accept_until(&self, deadline: Time) -> Result<Option<Channel>, AcceptError> {
        self.check_process()?;
        let mut outcome = Ok(None);
        self.driver.block_on(deadline, |waker| {
            outcome = self.lobby.take(Some(waker));
            !matches!(outcome, Ok(None))
        });
        outcome
    }
}

impl ListenerBuilder {
    /// States what the service speaks. A client that asks for another type is refused.
    pub fn service_type(mut self, service_type: impl Into<String>) -> Self {
        self.service_type = Some(service_type.into());
        self
    }

    /// The settings of every accepted channel.
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// Refuses peers as busy while this many channels wait or have a handle. Default: no limit.
    pub fn max_peers(mut self, peers: usize) -> Self {
        self.max_peers = peers;
        self
    }

    /// Lets other users of this host connect by name, with no ticket, if they share the folder
    /// that `FRESHWIRE_DIR` names. Default: this user only.
    pub fn any_user(mut self) -> Self {
        self.any_user = true;
        self
    }

    /// Also listens on this UDP address, as `ADDRESS:PORT`. `"[::]:0"` means every interface, IPv4
    /// and IPv6, on a free port. Default: this host only.
    pub fn network(mut self, address: impl fmt::Display) -> Self {
        self.network.bind = address.to_string();
        self.on_network = true;
        self
    }

    /// Puts this address, `HOST` or `HOST:PORT`, in the ticket in place of the bound one: for a
    /// forwarded port or a DNS name. Call it again to list more.
    pub fn advertise(mut self, address: impl fmt::Display) -> Self {
        self.network.advertise.push(address.to_string());
        self.needing_network("advertise")
    }

    /// Keeps the key, token and port in this file, which is made if need be, so that the ticket
    /// outlives a restart. Default: a new identity each time.
    pub fn identity_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.network.identity_file = Some(path.into());
        self.needing_network("identity_file")
    }

    /// Ends the name with a dash and 8 hex digits that follow from the key, so that several such
    /// services can share a host. The ticket has the whole name, which an identity file keeps.
    pub fn unique_name(mut self) -> Self {
        self.network.unique_name = true;
        self.needing_network("unique_name")
    }

    /// Presents a certificate from an authority, in place of a key that the ticket pins.
    pub fn certificate(mut self, certificate: Certificate) -> Self {
        self.network.certificate = Some(certificate);
        self.needing_network("certificate")
    }

    /// Lets in the network clients whose token `check` accepts, in place of one random token. It
    /// runs on the driver, so it must be quick. See [`Ticket::with_token`].
    pub fn check_token(mut self, check: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.network.access = net::Access::Check(Arc::new(check));
        self.needing_network("check_token")
    }

    /// As [`check_token`](Self::check_token), but the ticket keeps its own token, which gets in
    /// too. Of this, `check_token` and `public`, the last one called holds.
    pub fn also_admit(mut self, check: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.network.access = net::Access::TicketOr(Arc::new(check));
        self.needing_network("also_admit")
    }

    /// Lets in anyone who can reach the port, with no token.
    pub fn public(mut self) -> Self {
        self.network.access = net::Access::Public;
        self.needing_network("public")
    }

    /// Starts listening.
    pub fn bind(self) -> Result<Listener, BindError> {
        let service = Service::new(&self.name, self.service_type.as_deref())?;
        self.check()?;
        let Self { options, max_peers, any_user, network, on_network, .. } = self;
        let driver = Driver::for_options(&options).map_err(BindError::io("start the driver"))?;
        let lobby = Arc::new(Lobby::new(options.clone(), max_peers));
        let network = on_network
            .then(|| net::Acceptor::bind(&service, network, &options, lobby.clone()))
            .transpose()?;
        let ticket = network.as_ref().map(|network| network.ticket().clone());
        let service = service.renamed(ticket.as_ref().map_or(&service.name, Ticket::name))?;
        let local =
            local::Acceptor::bind(&service, ticket.as_ref(), any_user, &options, lobby.clone())?;
        Ok(Listener {
            ticket: ticket.unwrap_or_else(|| Ticket::local(&service.name)),
            lobby: ProcessBound::new(lobby),
            driver,
            membership: None,
            _acceptors: ProcessBound::new((Some(local), network)),
        })
    }

    /// A listener with no socket, and the way in for a simulation's clients.
    #[cfg(feature = "sim")]
    pub(crate) fn bind_simulated(
        self,
        driver: &Driver,
    ) -> Result<(Listener, sim::Door), BindError> {
        let service = Service::new(&self.name, self.service_type.as_deref())?;
        self.check()?;
        let (options, ticket) = (self.options.driver(driver), Ticket::local(&service.name));
        let lobby = Arc::new(Lobby::new(options.clone(), self.max_peers));
        let door = sim::Door { service, options, lobby: Arc::<Lobby>::downgrade(&lobby) };
        let (driver, membership) = (driver.clone(), None);
        let (lobby, _acceptors) = (ProcessBound::new(lobby), ProcessBound::new((None, None)));
        Ok((Listener { ticket, lobby, driver, membership, _acceptors }, door))
    }

    fn needing_network(mut self, option: &'static str) -> Self {
        self.needs_network = Some(option);
        self
    }

    fn check(&self) -> Result<(), OptionsError> {
        if self.max_peers == 0 {
            return Err(OptionsError::new("max_peers", "is 0; choose 1 or more"));
        }
        if let (Some(option), false) = (self.needs_network, self.on_network) {
            let problem = "applies only on the network; call `network` too, or leave it out";
            return Err(OptionsError::new(option, problem));
        }
        self.options.check()
    }
}

/// Where peers wait between their handshake and `accept`.
struct Lobby {
    options: Options,
    max_peers: usize,
    /// Peers that shake hands, wait here, or have been accepted and still have a handle.
    seats: Arc<AtomicUsize>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    channels: VecDeque<Channel>,
    waiters: Waiters,
    stopped: Option<AcceptError>,
}

/// One peer's count against `max_peers`.
pub(crate) struct Seat(Arc<AtomicUsize>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Lobby {
    fn new(options: Options, max_peers: usize) -> Self {
        Self { options, max_peers, seats: Arc::default(), queue: Mutex::default() }
    }

    /// If this gives nothing, `waker` is woken once it would.
    fn take(&self, waker: Option<&Waker>) -> Result<Option<Channel>, AcceptError> {
        let mut queue = self.queue.lock();
        if let Some(channel) = queue.channels.pop_front() {
            return Ok(Some(channel));
        }
        if let Some(waker) = waker {
            queue.waiters.add(waker);
        }
        queue.stopped.clone().map_or(Ok(None), Err)
    }
}

impl Admit for Lobby {
    fn reserve(&self) -> bool {
        let one_more = |seats| (seats < self.max_peers).then_some(seats + 1);
        self.queue.lock().channels.len() < MAX_WAITING
            && self.seats.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }

    fn release(&self) {
        drop(Seat(self.seats.clone()));
    }

    fn admit(&self, ends: Ends) {
        let channel = Channel::seated(ends, &self.options, Some(Seat(self.seats.clone())));
        let mut queue = self.queue.lock();
        if queue.stopped.is_some() {
            drop(queue);
            return turn_away(channel);
        }
        queue.channels.push_back(channel);
        let waiters = mem::take(&mut queue.waiters);
        drop(queue);
        waiters.wake();
    }

    fn stop(&self, reason: String) {
        let mut queue = self.queue.lock();
        queue.stopped.get_or_insert(AcceptError::Stopped(reason));
        let waiters = mem::take(&mut queue.waiters);
        drop(queue);
        waiters.wake();
    }
}

/// A clean close would tell the peer that somebody had been there to read.
fn turn_away(channel: Channel) {
    channel.abort("the listener stopped before accepting it");
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.lobby.is_inherited() {
            return;
        }
        self.lobby.stop("it was dropped".into());
        let waiting = mem::take(&mut self.lobby.queue.lock().channels);
        waiting.into_iter().for_each(turn_away);
    }
}

impl Waitable for Listener {}

impl Sealed for Listener {
    fn join(&mut self, place: Option<(&WaitSet, usize)>) {
        self.membership = place.map(|(set, token)| Membership::new(set, token, &self.driver));
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
