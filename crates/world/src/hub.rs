//! The server of a world.

use std::time::Duration;
use std::{fmt, io};

use freshwire::Ticket;

use crate::router::Router;
use crate::serving::{Choices, Server, choices};
use crate::{Error, Hooks, Map, Quota, Running, Stats, Stopper, World};

/// Holds a world's map and objects, and gives each member what it can see.
///
/// It works only inside [`run`](Self::run) or [`turn`](Self::turn), or after [`spawn`](Self::spawn).
#[derive(Debug)]
pub struct Hub(Server);

/// Prepares a [`Hub`].
#[must_use]
pub struct HubBuilder {
    map: Map,
    quota: Quota,
    hooks: Box<dyn Hooks>,
    choices: Choices,
    #[cfg(feature = "nats")]
    backbone: Option<crate::Backbone>,
}

impl Hub {
    /// Prepares to serve `map`.
    pub fn builder(map: Map) -> HubBuilder {
        HubBuilder {
            map,
            quota: Quota::new(),
            hooks: Box::new(()),
            choices: Choices::default(),
            #[cfg(feature = "nats")]
            backbone: None,
        }
    }

    /// Its own ticket, which admits members and relays, and signs [`Invitation`](crate::Invitation)s.
    pub fn ticket(&self) -> &Ticket {
        &self.0.ticket
    }

    /// The world, to read and change between turns.
    pub fn world(&mut self) -> World<'_> {
        World(&mut self.0.router)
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
    pub fn turn(&mut self, timeout: Duration) -> Result<(), Error> {
        self.0.turn(timeout)
    }

    /// Serves until it is stopped, and then closes.
    pub fn run(self) -> Result<(), Error> {
        self.0.run(|_| ())
    }

    /// Runs it on a thread of its own.
    pub fn spawn(self) -> io::Result<Running> {
        self.0.spawn()
    }

    /// Delivers what waits and ends every link, within 2 s.
    pub fn close(self) {
        self.0.close();
    }
}

impl HubBuilder {
    choices!();

    /// The application's hooks. Default: all who have a ticket get in, and nothing is vetted.
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.hooks = Box::new(hooks);
        self
    }

    /// The limits of each member, here and at every relay.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.quota = quota;
        self
    }

    /// The objects that it holds itself, its own and those that members have left, past which
    /// members can leave it no more. What is marked to stay already is still kept. Default: 65,536.
    pub fn max_kept_objects(mut self, objects: usize) -> Self {
        self.choices.settings.max_kept_objects = objects;
        self
    }

    /// The same for the sum of their payloads. Default: 64 MiB.
    pub fn max_kept_bytes(mut self, bytes: usize) -> Self {
        self.choices.settings.max_kept_bytes = bytes;
        self
    }

    /// Shares the world with the other hubs on this backbone. Default: it is this hub's alone.
    #[cfg(feature = "nats")]
    pub fn backbone(mut self, backbone: crate::Backbone) -> Self {
        self.backbone = Some(backbone);
        self
    }

    /// Starts listening.
    pub fn bind(self) -> Result<Hub, Error> {
        let router = Router::hub(self.map, self.quota, self.hooks, self.choices.settings)?;
        #[cfg(feature = "nats")]
        let router = match self.backbone {
            Some(backbone) => backbone.attach(router, &self.choices.options)?,
            None => router,
        };
        Server::bind(router, "hub", self.choices).map(Hub)
    }
}

impl fmt::Debug for HubBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubBuilder").field("quota", &self.quota).finish_non_exhaustive()
    }
}
