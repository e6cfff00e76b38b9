//! A channel that comes back: a path made of one connection after another.
//!
//! It keeps a copy of this side's state and of the events that may not have been read, and stands
//! between the handles and whichever connection is the newest. Commands and frame streams belong
//! to one connection, and end with it.

mod back_off;
mod ends;
mod lanes;
mod line;
mod reset;
#[cfg(test)]
mod tests;

pub(crate) use ends::{Inlet, Outlet};
pub(crate) use line::open;
pub use reset::Reset;
