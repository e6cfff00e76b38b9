//! The choices for a listener, and binding it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Listener, Lobby};
use crate::fork::ProcessBound;
#[cfg(feature = "sim")]
use crate::sim;
use crate::{BindError, Certificate, Driver, Options, OptionsError, Service, Ticket, local, net};

const DEFAULT_MAX_PEERS: usize = 16_384;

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

impl ListenerBuilder {
    pub(super) fn new(name: String) -> Self {
        Self {
            name,
            service_type: None,
            options: Options::default(),
            max_peers: DEFAULT_MAX_PEERS,
            any_user: false,
            network: net::ListenConfig::default(),
            on_network: false,
            needs_network: None,
        }
    }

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

    /// Refuses peers as busy while this many channels wait or have a handle. Default: 16,384.
    pub fn max_peers(mut self, peers: usize) -> Self {
        self.max_peers = peers;
        self
    }

    /// Lets other users of this host connect by name, with no ticket, if they share the folder
    /// that `FRESHWIRE_DIR` names. Default: this user only.
    pub fn any_user(mut self, any_user: bool) -> Self {
        self.any_user = any_user;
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
    /// Default: off.
    pub fn unique_name(mut self, unique: bool) -> Self {
        self.network.unique_name = unique;
        if unique { self.needing_network("unique_name") } else { self }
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
        let listing = lobby.list(&driver, &service.name);
        let local =
            local::Acceptor::bind(&service, ticket.as_ref(), any_user, &options, lobby.clone())?;
        Ok(Listener {
            ticket: ticket.unwrap_or_else(|| Ticket::local(&service.name)),
            lobby: ProcessBound::new(lobby),
            driver,
            membership: None,
            listing,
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
        let (driver, membership, listing) = (driver.clone(), None, Default::default());
        let (lobby, _acceptors) = (ProcessBound::new(lobby), ProcessBound::new((None, None)));
        Ok((Listener { ticket, lobby, driver, membership, listing, _acceptors }, door))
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

impl fmt::Debug for ListenerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListenerBuilder").field("name", &self.name).finish_non_exhaustive()
    }
}
