//! The server behind the link.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::{Ticket, names};

use crate::ticket_file;

/// For a ticket's file to appear, or a name server to answer.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Target {
    pub(super) server: SocketAddr,
    ticket: Option<Ticket>,
}

impl Target {
    pub(super) fn find(text: &str) -> Result<Self> {
        let text = ticket_file::resolve(text, PATIENCE)?;
        // No address has a slash, and a damaged ticket must not be quoted: it holds a token.
        let ticket: Option<Ticket> = text.contains('/').then(|| text.parse()).transpose()?;
        let server = match &ticket {
            Some(ticket) => first_address(ticket)?,
            None => resolve(&text).context(
                "the server must be HOST:PORT, a ticket or @FILE; for a Freshwire service, \
                 start it with --bind 127.0.0.1:0 --ticket-file FILE",
            )?,
        };
        ensure!(
            server.port() != 0,
            "{server} has no port; give the one that the server listens on"
        );
        Ok(Self { server, ticket })
    }

    /// What a client needs in order to reach the server through `entrance`.
    pub(super) fn way_in(&self, entrance: &str) -> Result<String> {
        let Some(ticket) = &self.ticket else { return Ok(entrance.into()) };
        Ok(ticket.via(entrance).context("cannot use --advertise")?.to_string())
    }
}

fn first_address(ticket: &Ticket) -> Result<SocketAddr> {
    let name = ticket.name();
    let address = ticket.addresses().next().with_context(|| {
        format!("{name} is not on the network; start it with --bind 127.0.0.1:0")
    })?;
    if ticket.port().is_some() {
        return resolve(&address);
    }
    let services = names::list(&address, PATIENCE)?;
    let port =
        services.iter().find(|service| service.name == name).and_then(|service| service.port);
    let port = port.with_context(|| format!("{address} has no {name} on the network; start it"))?;
    resolve(&format!("{address}:{port}"))
}

/// UDP cannot tell which of a name's addresses is served, and more servers are on IPv4.
pub(super) fn resolve(address: &str) -> Result<SocketAddr> {
    let found =
        address.to_socket_addrs().with_context(|| format!("cannot use the address {address:?}"))?;
    found.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("{address} has no IP address"))
}
