//! The Freshwire protocol as a state machine, with no clock, socket or thread.
//!
//! This crate is internal to Freshwire: programs import `freshwire`.

#![forbid(unsafe_code)]

mod error;
mod key;
mod limits;
mod liveness;
mod payload;
mod priority;
mod record;
mod time;
mod transit;
mod wire;

pub use error::{CloseReason, Closed, LaneError, SendError};
pub use key::Key;
pub use limits::{Limits, MAX_LOSSY_BYTES, MAX_NAME_BYTES};
pub use liveness::Liveness;
pub use payload::Payload;
pub use priority::{Priority, Turns};
pub use record::{Kind, Record, Stamp};
pub use time::Time;
pub use transit::{Pacing, TransitStats};
