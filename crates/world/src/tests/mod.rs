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

pub(crate) use stage::seeded_number;
