//! Offers a service, and hands over the peers that connect to it.

mod builder;
mod lobby;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use freshwire_proto::Time;

pub use self::builder::ListenerBuilder;
use self::lobby::Lobby;
pub(crate) use self::lobby::Seat;
use crate::fork::ProcessBound;
use crate::inspect::Listing;
use crate::{
    AcceptError, BindError, Channel, Driver, Membership, Options, Ticket, Waitable, clock, local,
    net,
};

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
    /// A publisher shows itself in its place.
    pub(crate) listing: Listing,
    _acceptors: ProcessBound<(Option<local::Acceptor>, Option<net::Acceptor>)>,
}

impl Listener {
    /// Offers a service to this user on this host. [`builder`](Self::builder) has the other choices.
    pub fn bind(name: impl Into<String>) -> Result<Self, BindError> {
        Self::builder(name).bind()
    }

    /// Prepares to offer a service. Its name is 1 to 255 bytes of printable text.
    pub fn builder(name: impl Into<String>) -> ListenerBuilder {
        ListenerBuilder::new(name.into())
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

impl Drop for Listener {
    fn drop(&mut self) {
        if !self.lobby.is_inherited() {
            self.lobby.close();
        }
    }
}

impl Waitable for Listener {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.membership = membership.map(|it| it.with_driver(&self.driver));
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}
