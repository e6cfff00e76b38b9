//! Whole worlds on virtual time. `tests/world` has those on real channels.

mod format;
mod hooks;
mod limits;
mod links;
mod misbehaving;
mod model;
mod ownership;
mod relays;
mod restarts;
mod rogue;
mod stage;
mod stored;

pub(crate) use format::bytes;
#[cfg(feature = "nats")]
pub(crate) use rogue::{application, chat, name, value};
pub(crate) use stage::seeded_number;
