//! Offers a service, and finds those of others.

use std::collections::HashSet;
use std::path::PathBuf;

use freshwire::Certificate;
use pyo3::prelude::*;

use crate::arguments::Seconds;
use crate::error::{ConnectError, OrRaise, TimeoutError, invalid};
use crate::handle::Handle;
use crate::memory::Data;
use crate::message::describe;
use crate::operation::{Operation, Outcome, Turn, Wait, on_thread};
use crate::options::each;
use crate::protocols::{Leave, context_manager, iterable};
use crate::ticket::Ticket;
use crate::{Object, options};

/// Offers a service under a name: to this user on this host, and on the network if asked.
///
/// Peers connect, and can send, before they are accepted. Iterating over it accepts them.
///
/// - `service_type`: what it speaks. A client that asks for another type is refused.
/// - `options`: the `Options` of every accepted channel.
/// - `max_peers`: refuse peers while this many channels wait or are still referenced: 16,384.
/// - `any_user`: admit other users of this host who share the folder `FRESHWIRE_DIR`.
/// - `network`: also listen on this UDP `ADDRESS:PORT`; `"[::]:0"` is anywhere, on a free port.
/// - `advertise`: put these addresses in the ticket, in place of the bound one.
/// - `identity_file`: keep the key, token and port there, so that the ticket outlives a restart.
/// - `certificate`: a chain from an authority and its key, both as PEM, in place of a pinned key.
/// - `tokens`: admit these, in place of one random token. See `Ticket.with_token`.
/// - `public`: admit anyone who can reach the port.
#[pyclass(frozen, module = "freshwire")]
pub(crate) struct Listener {
    pub(crate) handle: Handle<freshwire::Listener>,
    /// What a client needs to connect. It is a secret: whoever has it gets in.
    #[pyo3(get)]
    ticket: Py<Ticket>,
}

impl Listener {
    fn peer(&self) -> impl Wait {
        Operation::new(&self.handle, |listener, turn| match turn {
            Turn::Try => listener.try_accept().or_raise(),
            _ => turn.poll(listener.accept_async()).transpose().or_raise(),
        })
        .late(|| TimeoutError::new_err("no peer connected within the timeout"))
    }
}

impl Leave for Listener {
    fn leave(&self, py: Python<'_>, _: bool) -> PyResult<bool> {
        self.close(py);
        Ok(false)
    }
}

context_manager!(Listener);
iterable!(Listener, peer);

#[pymethods]
impl Listener {
    #[new]
    #[pyo3(signature = (
        name, *, service_type = None, options = None, max_peers = None, any_user = false,
        network = None, advertise = None, identity_file = None, certificate = None, tokens = None,
        public = false,
    ))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords")]
    fn new(
        py: Python<'_>,
        name: &str,
        service_type: Option<&str>,
        options: Option<&Bound<'_, PyAny>>,
        max_peers: Option<usize>,
        any_user: bool,
        network: Option<&str>,
        advertise: Option<&Bound<'_, PyAny>>,
        identity_file: Option<PathBuf>,
        certificate: Option<(Data, Data)>,
        tokens: Option<&Bound<'_, PyAny>>,
        public: bool,
    ) -> PyResult<Self> {
        let mut builder =
            freshwire::Listener::builder(name).options(options::read(options)?).any_user(any_user);
        if let Some(peers) = max_peers {
            builder = builder.max_peers(peers);
        }
        if let Some(service_type) = service_type {
            builder = builder.service_type(service_type);
        }
        if let Some(address) = network {
            builder = builder.network(address);
        }
        if let Some(addresses) = advertise {
            let addresses = each::<String>("advertise", addresses)?;
            builder = addresses.iter().fold(builder, |builder, it| builder.advertise(it));
        }
        if let Some(path) = identity_file {
            builder = builder.identity_file(path);
        }
        if let Some((chain, key)) = certificate {
            builder = builder.certificate(Certificate::from_pem(&chain, &key).map_err(invalid)?);
        }
        match (tokens, public) {
            (Some(_), true) => return Err(invalid("`tokens` cannot go with `public`; choose one")),
            // A callback would need the GIL on the thread that serves every link.
            (Some(tokens), false) => {
                let tokens: HashSet<String> = each("tokens", tokens)?.into_iter().collect();
                builder = builder.check_token(move |token| tokens.contains(token));
            }
            (None, true) => builder = builder.public(),
            (None, false) => {}
        }
        let listener = py.detach(|| builder.bind()).or_raise()?;
        let ticket = Py::new(py, Ticket(listener.ticket().clone()))?;
        Ok(Self { handle: Handle::new(listener, GONE), ticket })
    }

    /// Wait for the next peer; `TimeoutError` after `timeout`.
    #[pyo3(signature = (timeout = None))]
    fn accept(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.peer().wait(py, timeout)
    }

    /// The next peer, or `None` if none waits.
    fn try_accept(&self, py: Python<'_>) -> Object {
        self.peer().try_now(py)
    }

    /// `accept` for asyncio. Cancelling it loses nobody.
    #[pyo3(signature = (timeout = None))]
    fn accept_async(&self, py: Python<'_>, timeout: Option<Seconds>) -> Object {
        self.peer().coroutine(py, timeout)
    }

    /// Free the name, and turn away the peers that still wait. Accepted channels live on.
    fn close(&self, py: Python<'_>) {
        self.handle.take(py);
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["ticket"])
    }
}

pub(crate) const GONE: &str = "the listener is closed, or has been given to a publisher";

/// The services that this user can reach by name here, or those that `host`'s name server lists.
#[pyfunction]
#[pyo3(signature = (host = None, *, timeout = Seconds::FIVE))]
pub(crate) fn services(py: Python<'_>, host: Option<String>, timeout: Seconds) -> Object {
    let Some(host) = host else { return py.detach(freshwire::services)?.into_object(py) };
    let ask = move || freshwire::names::list(&host, timeout.0);
    on_thread(move || ask().map_err(|error| ConnectError::new_err(error.to_string())))
        .wait(py, None)
}
