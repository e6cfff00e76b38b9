//! The network path: the protocol engine in QUIC datagrams.
//!
//! An [`Endpoint`](endpoint::Endpoint) owns one UDP socket and routes its packets. Each connection
//! starts as a handshake, which the [`dial`] or the [`Acceptor`] turns into a [`Session`](session::Session): an
//! engine and its carrier behind one lock. The application's threads and the driver all work
//! on a session directly, and whoever changes it also transmits.
//!
//! Locks are taken in the order endpoint, session, timers. Wakers and the listener are called with
//! none held, through [`Later`](session::Later).

mod accept;
mod addresses;
mod closing;
mod dial;
mod endpoint;
mod ends;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod gathering;
#[cfg(test)]
mod golden;
mod quic;
mod routes;
mod session;
mod settings;
mod socket;
mod stream;
#[cfg_attr(target_os = "linux", path = "sys/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "sys/portable.rs")]
mod sys;
#[cfg(test)]
mod tests;
mod tls;

pub(crate) use accept::{Acceptor, Access, ListenConfig};
pub(crate) use addresses::{is_this_host, resolve};
pub(crate) use dial::connect;
pub(crate) use ends::{Inlet, Outlet};
pub(crate) use gathering::{Gathering, Held};
pub(crate) use socket::{Origin, Socket};
pub use tls::{Authorities, Certificate, CertificateError};
#[cfg(feature = "sim")]
pub(crate) use {
    closing::as_the_peer_sees,
    ends::ends,
    session::{Carrier, Session},
    settings::{engine_config, hello},
};
