//! The name server, which tells other hosts the ports of this host's services.
//!
//! Services on one host need no name server. With one, a ticket may leave out its port, and
//! [`list`] shows a host's services. It gives out names, types and ports, and never a pin or a
//! token: a wrong answer can delay a client, but cannot lead it to an impostor.

mod client;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod server;
mod wire;

pub use client::{ListError, list};
pub(crate) use client::{find, unanswered};
pub use server::Server;

/// The UDP port on which clients ask, unless `FRESHWIRE_NAMES_PORT` names another.
pub const DEFAULT_PORT: u16 = 7311;
