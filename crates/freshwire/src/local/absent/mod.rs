//! What stands for the local path on a system that has none.
//!
//! No channel can take the path. Listeners still hold their names, so that those are unique on
//! the host, and its name server can tell their ports.

#[path = "../card.rs"]
mod card;
mod ends;
mod folder;

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::Time;

use crate::link::{Admit, Ends};
use crate::{BindError, ConnectError, Driver, Options, Service, ServiceInfo, Ticket};
pub(crate) use ends::{Inlet, Outlet};
use folder::Claim;
pub(crate) use folder::services;

fn absent(advice: &str) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, format!("only Linux has the local path; {advice}"))
}

pub(crate) fn connect(
    _: &Service,
    _: Option<&Ticket>,
    _: &Options,
    _deadline: Time,
) -> Result<Ends, ConnectError> {
    let cause = absent("connect with the ticket of a listener that is bound to the network");
    Err(ConnectError::io("connect through shared memory")(cause))
}

/// No other process can inspect this one.
pub(crate) enum Door {}

impl Door {
    pub(crate) fn open(_: &Driver, _: impl Fn(&str) -> Option<String>) -> io::Result<Self> {
        Err(absent("a program can still inspect itself"))
    }
}

pub(crate) fn survey(
    _question: &str,
    _patience: Duration,
    _hear: impl FnMut(&str) -> io::Result<Option<String>>,
) -> io::Result<Vec<u32>> {
    Err(absent("other processes cannot be inspected without it"))
}

/// Holds the name of a listener on the network. Dropping it frees the name.
pub(crate) struct Acceptor {
    _claim: Claim,
}

impl Acceptor {
    pub(crate) fn bind(
        service: &Service,
        ticket: Option<&Ticket>,
        any_user: bool,
        _: &Options,
        _: Arc<dyn Admit>,
    ) -> Result<Self, BindError> {
        let refuse = |advice| BindError::io("listen through shared memory")(absent(advice));
        if any_user {
            return Err(refuse("leave out `any_user`, and give other users the ticket"));
        }
        let ticket =
            ticket.ok_or_else(|| refuse("call `network` too, say with \"127.0.0.1:0\""))?;
        let Service { name, kind } = service.clone();
        match Claim::new(&ServiceInfo { name, service_type: kind, port: ticket.port() }) {
            Ok(Some(claim)) => Ok(Self { _claim: claim }),
            Ok(None) => Err(BindError::NameInUse { name: service.name.clone() }),
            Err(cause) => Err(BindError::io(format!("listen in {}", folder::describe()))(cause)),
        }
    }
}
