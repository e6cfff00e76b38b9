//! One world on many hubs, over NATS.
//!
//! A *bridge*, on a thread of its own, stands where a relay has its hub, and speaks to its hub as
//! that would. So the router knows nothing of NATS, and values that the backbone cannot take yet
//! are replaced while they wait, as for any other link.

mod bridge;
mod connect;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[cfg(test)]
mod golden;
mod nats;
mod offset;
mod sibling;
mod trunk;
mod values;
mod wire;

use std::path::PathBuf;
use std::sync::mpsc;
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bridge::Bridge;
use freshwire::{Channel, ConnectError, Listener, Options};
use tokio::sync::oneshot;

use crate::Error;
use crate::dial::{Dial, Dialled, Search};
use crate::link::{Link, channel_options};
use crate::name::Name;
use crate::router::Router;
use crate::token::random;
use crate::wire::Secret;

/// A hub and its bridge share a process, so neither can outlive the other unnoticed.
const PATIENCE: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How a hub reaches the NATS servers through which it shares its world with other hubs.
///
/// ```no_run
/// # use freshwire_world::{Backbone, Hub, Map};
/// let backbone = Backbone::new("tls://nats-1.example,tls://nats-2.example").credentials_file("hub.creds");
/// Hub::builder(Map::building()).backbone(backbone).bind()?.run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Backbone {
    urls: Secret<String>,
    world: String,
    credentials_file: Option<PathBuf>,
    nkey_file: Option<PathBuf>,
    authorities_file: Option<PathBuf>,
    client_certificate: Option<(PathBuf, PathBuf)>,
    tls_first: bool,
}

impl Backbone {
    /// One or more `nats://` or `tls://` URLs, with commas between them. The first `USER:PASSWORD@`
    /// or `TOKEN@` among them is used for all. A cluster's other servers are found from these.
    pub fn new(urls: impl Into<String>) -> Self {
        Self {
            urls: Secret(urls.into()),
            world: "main".into(),
            credentials_file: None,
            nkey_file: None,
            authorities_file: None,
            client_certificate: None,
            tls_first: false,
        }
    }

    /// Keeps worlds apart that share the servers: all subjects are under `freshwire.WORLD`. It is 1
    /// to 64 ASCII letters, digits, `-` and `_`. Default: `main`.
    pub fn world(mut self, name: impl Into<String>) -> Self {
        self.world = name.into();
        self
    }

    /// Logs in with a `.creds` file.
    pub fn credentials_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.credentials_file = Some(path.into());
        self
    }

    /// Logs in with the NKey seed in this file.
    pub fn nkey_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.nkey_file = Some(path.into());
        self
    }

    /// Requires TLS, and trusts the authorities in this PEM file in place of the system's.
    pub fn authorities_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.authorities_file = Some(path.into());
        self
    }

    /// Requires TLS, and presents the certificate and key in these PEM files.
    pub fn client_certificate(
        mut self,
        certificate: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.client_certificate = Some((certificate.into(), key.into()));
        self
    }

    /// Whether to begin with the TLS handshake, for servers set to `handshake_first`. Default: no.
    pub fn tls_first(mut self, is_first: bool) -> Self {
        self.tls_first = is_first;
        self
    }

    /// Connects, meets the other hubs, and becomes the upstream of `hub`.
    pub(crate) fn attach(self, mut hub: Router, options: &Options) -> Result<Router, Error> {
        let (hub_end, bridge_end) = channel_pair(options)?;
        let link = Link::new(bridge_end).map_err(|error| Error::Backbone(error.to_string()))?;
        let bridge = Bridge::new(link, hub.map.clone(), hub.rules());
        let gauges = bridge.gauges.clone();

        let ((stop, stopped), (report, started)) = (oneshot::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("freshwire-nats".into());
        let thread = thread.spawn(move || nats::run(&self, bridge, &report, stopped));
        let thread =
            thread.map_err(|error| Error::Backbone(format!("cannot start a thread: {error}")))?;
        let dial =
            BridgeEnd { channel: Some(hub_end), is_lost: false, thread: Some((stop, thread)) };
        started
            .recv()
            .unwrap_or_else(|_| Err("the backbone's thread has failed".into()))
            .map_err(Error::Backbone)?;

        hub.attach(Name::new("a hub's name", "hub")?, Box::new(dial), PATIENCE);
        hub.backbone = Some(gauges);
        // Members must not come before its bridge has answered.
        while hub.upstream_peer().is_none() && hub.failure().is_none() {
            hub.turn(Duration::MAX);
        }
        Ok(hub)
    }
}

/// The hub's end, with the hub's `options`, and the bridge's.
fn channel_pair(options: &Options) -> Result<(Channel, Channel), Error> {
    let patient = |options: Options| channel_options(options).closed_after(PATIENCE);
    let name = format!("backbone-{:016x}", random());
    let listener = Listener::builder(&name).max_peers(1).options(patient(Options::new())).bind()?;
    let hub_end = Channel::builder(&name).options(patient(options.clone())).connect()?;
    Ok((hub_end, listener.accept().map_err(|error| Error::Backbone(error.to_string()))?))
}

/// Gives the router its one channel to the bridge, and ends the bridge when it is dropped.
struct BridgeEnd {
    channel: Option<Channel>,
    is_lost: bool,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Dial for BridgeEnd {
    fn start(&mut self, search: Search) {
        self.is_lost |= self.channel.is_none() && !search.others_only;
    }

    fn cancel(&mut self) {}

    fn poll(&mut self, _: &Waker) -> Option<Result<Dialled, ConnectError>> {
        if self.is_lost {
            return Some(Err(ConnectError::Refused(
                "the backbone has stopped; restart the hub".into(),
            )));
        }
        self.channel.take().map(|channel| Ok(Dialled { channel, ticket: 0, token: None }))
    }
}

impl Drop for BridgeEnd {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
