//! A site's way into a world.

use std::time::Duration;
use std::{fmt, io};

use freshwire::{Path, Ticket};

use crate::clock::Time;
use crate::dial::{Dialler, Routes, SEARCH_GRACE};
use crate::name::Name;
use crate::router::Router;
use crate::serving::{Choices, Server, choices};
use crate::token::random;
use crate::{Error, Map, Running, Stats, Stopper};

/// Stands in for the hub at a site. Members and further relays use it just as they use a hub.
///
/// It delivers between its own members itself, also while the hub is out of reach, and gets one
/// copy of anything from outside. It works only inside [`run`](Self::run) or [`turn`](Self::turn),
/// or after [`spawn`](Self::spawn).
#[derive(Debug)]
pub struct Relay(Server);

/// Prepares a [`Relay`].
#[derive(Debug)]
#[must_use]
pub struct RelayBuilder {
    routes: Routes,
    name: Option<String>,
    timeout: Duration,
    choices: Choices,
}

impl Relay {
    /// Prepares to register with a hub or another relay, by its ticket or its name on this host.
    pub fn builder(hub: impl fmt::Display) -> RelayBuilder {
        let timeout = Duration::from_secs(10);
        RelayBuilder { routes: Routes::new(hub), name: None, timeout, choices: Choices::default() }
    }

    /// Its own ticket, which admits members and relays, and signs [`Invitation`](crate::Invitation)s.
    /// The hub's invitations are good here too, with [`Ticket::with_token`].
    pub fn ticket(&self) -> &Ticket {
        &self.0.ticket
    }

    /// The hub's map.
    pub fn map(&self) -> &Map {
        &self.0.router.map
    }

    /// Its statistics.
    pub fn stats(&self) -> Stats {
        self.0.router.stats()
    }

    /// A handle that stops it.
    pub fn stopper(&self) -> Stopper {
        self.0.stopper.clone()
    }

    /// Waits up to `timeout` for something to do, does it, and returns. Call it in a loop.
    ///
    /// # Errors
    /// If the hub has refused it for good. A hub that is merely away is dialled again.
    pub fn turn(&mut self, timeout: Duration) -> Result<(), Error> {
        self.0.turn(timeout)
    }

    /// Serves until it is stopped or refused for good, and then closes.
    pub fn run(self) -> Result<(), Error> {
        self.0.run(|_| ())
    }

    /// Runs it on a thread of its own.
    pub fn spawn(self) -> io::Result<Running> {
        self.0.spawn()
    }

    /// Signs off at the hub and ends every link, within 2 s.
    pub fn close(self) {
        self.0.close();
    }
}

impl RelayBuilder {
    choices!();

    /// What the hub's logs and statistics call it. Default: `relay-` and a random number.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// A further hub of the same world, for when those before it do not answer.
    pub fn fallback(mut self, hub: impl fmt::Display) -> Self {
        self.routes.add(hub);
        self
    }

    /// The one path to take to the hub. Default: the local one if it can.
    pub fn path(mut self, path: impl Into<Option<Path>>) -> Self {
        self.routes.path = path.into();
        self
    }

    /// How long [`bind`](Self::bind) waits for the hub. Default: 10 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Registers with the hub, gets its map, and starts listening.
    pub fn bind(self) -> Result<Relay, Error> {
        let Self { mut routes, name, timeout, choices } = self;
        let name = name.unwrap_or_else(|| format!("relay-{:04x}", random() >> 48));
        let name = Name::new("a relay's name", &name)?;
        routes.check()?;
        routes.options = choices.options.clone();
        let dialler = Box::new(Dialler::new(routes));
        let mut router = Router::relay(name, dialler, timeout, choices.settings);
        let deadline = Time::now() + timeout + SEARCH_GRACE;
        while router.map.rooms().is_empty() {
            router.turn(deadline - Time::now());
            match router.failure() {
                Some(error) => return Err(error.clone()),
                None if Time::now() >= deadline => return Err(Error::TimedOut),
                None => {}
            }
        }
        Server::bind(router, "relay", choices).map(Relay)
    }
}
