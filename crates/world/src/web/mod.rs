//! A world's door for browsers, and for those who operate it.
//!
//! A [`Gateway`] serves HTTP beside a hub or a relay:
//!
//! | Path | What is there |
//! |---|---|
//! | `/` | a page with a live floor plan |
//! | `/freshwire.js` | the ES module that makes a tab a member |
//! | `/world` | the module's WebSocket |
//! | `/metrics` | the [`Stats`], for Prometheus |
//! | `/stats` | the members and each relay's saving, as JSON |
//! | `/health` | 200, or 503 while it is cut off from the rest of the world |
//!
//! ```
//! use std::time::Duration;
//! use freshwire_world::web::Gateway;
//! use freshwire_world::{Hub, Invitation, Map};
//!
//! let hub = Hub::builder(Map::building()).bind()?.spawn()?;
//! let invitation = Invitation::new(Duration::from_secs(3600)).issue(hub.ticket())?;
//! let gateway = Gateway::builder(hub.ticket().clone(), move || hub.stats()).bind()?;
//! println!("open {}", gateway.link(&invitation));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod http;
mod metrics;
mod origins;
mod routes;
mod server;
mod socket;
pub(crate) mod tab;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::{fmt, io};

use freshwire::Ticket;
use origins::Origins;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use server::{Server, Site};

use crate::Stats;
use crate::dial::Routes;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Serves browsers, metrics and health on threads of its own. Dropping it stops it.
#[must_use = "dropping this stops the gateway"]
pub struct Gateway {
    url: String,
    _server: Server,
}

/// Prepares a [`Gateway`].
#[must_use]
pub struct GatewayBuilder {
    world: Routes,
    stats: Box<dyn Fn() -> Stats + Send + Sync>,
    address: String,
    origins: Vec<String>,
    tls: Option<io::Result<Arc<rustls::ServerConfig>>>,
    max_tabs: usize,
}

impl Gateway {
    /// Prepares to serve the hub or relay that has this ticket, or this name on this host. `stats`
    /// gives its latest statistics.
    ///
    /// `world` only leads there. Each tab logs in with a token of its own, and has that one's rights.
    pub fn builder(
        world: impl fmt::Display,
        stats: impl Fn() -> Stats + Send + Sync + 'static,
    ) -> GatewayBuilder {
        GatewayBuilder {
            world: Routes::new(world),
            stats: Box::new(stats),
            address: "127.0.0.1:0".into(),
            origins: Vec::new(),
            tls: None,
            max_tabs: 512,
        }
    }

    /// Where it is, such as `http://127.0.0.1:8080/`. If it serves every interface, this names loopback.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The page's address with the token of `ticket`, which should be an
    /// [`Invitation`](crate::Invitation). The token is in the fragment, which browsers never send.
    pub fn link(&self, ticket: &Ticket) -> String {
        let token = utf8_percent_encode(ticket.token().unwrap_or_default(), ESCAPED);
        format!("{}#token={token}", self.url)
    }
}

impl GatewayBuilder {
    /// The TCP address to listen on. Default: a free port on loopback.
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = address.into();
        self
    }

    /// Lets pages from `origin`, such as `https://game.example`, connect, or with `*` all pages.
    /// Default: only those that the gateway itself serves.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Serves HTTPS with this PEM certificate chain and unencrypted private key. Default: HTTP.
    pub fn certificate(mut self, chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        self.tls = Some(socket::tls_config(chain.as_ref(), key.as_ref()));
        self
    }

    /// The tabs that may be connected, each with a thread. Requests for pages, metrics and health
    /// have 64 further places. Default: 512.
    pub fn max_tabs(mut self, tabs: usize) -> Self {
        self.max_tabs = tabs;
        self
    }

    /// Starts listening.
    pub fn bind(self) -> io::Result<Gateway> {
        let Self { world, stats, address, origins, tls, max_tabs } = self;
        let (tls, origins) = (tls.transpose()?, Origins::new(&origins)?);
        let listener = TcpListener::bind(&address).map_err(|error| {
            let advice = "give a free ADDR:PORT of this host, such as 127.0.0.1:8080";
            io::Error::new(
                error.kind(),
                format!("cannot serve HTTP on {address}: {error}; {advice}"),
            )
        })?;
        let bound = listener.local_addr()?;
        let reached = match bound.ip().is_unspecified() {
            true => SocketAddr::from((Ipv4Addr::LOCALHOST, bound.port())),
            false => bound,
        };
        let url = format!("{}://{reached}/", if tls.is_some() { "https" } else { "http" });
        let is_private = bound.ip().is_loopback();
        let site = Site::new(world, stats, origins, tls, is_private, max_tabs);
        Ok(Gateway { url, _server: Server::start(listener, site)? })
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gateway").field(&self.url).finish()
    }
}

impl fmt::Debug for GatewayBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GatewayBuilder").field("address", &self.address).finish_non_exhaustive()
    }
}
