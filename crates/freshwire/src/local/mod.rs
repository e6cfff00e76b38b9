//! The local path: queues in shared memory, found and kept alive through a Unix socket.
//!
//! `docs/local-path.md` describes the mechanism.

mod acceptor;
mod budget;
mod card;
mod connect;
mod flood;
mod folder;
mod format;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod handshake;
mod inlet;
mod inspection;
mod lanes;
mod link;
mod notes;
mod outlet;
mod pulse;
mod refusal;
mod send_queue;
mod stream;
mod sys;
mod waiting;

pub(crate) use acceptor::Acceptor;
pub(crate) use connect::connect;
pub(crate) use folder::services;
pub(crate) use inlet::Inlet;
pub(crate) use inspection::{Door, survey};
pub(crate) use outlet::Outlet;

#[cfg(test)]
mod tests;
