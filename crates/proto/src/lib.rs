//! The Freshwire protocol as a state machine, with no clock, socket or thread.
//!
//! This crate is internal to Freshwire: programs import `freshwire`.

#![forbid(unsafe_code)]

mod engine;
mod entry;
mod error;
mod frame;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[cfg(test)]
mod golden;
mod hello;
mod interest;
mod key;
mod key_map;
mod lane_id;
mod limits;
mod liveness;
mod payload;
mod priority;
mod record;
mod recv;
mod send;
mod stream;
mod time;
mod transit;
mod window;
mod wire;

pub use engine::{Changes, Config, Engine, EngineStats, Traffic};
pub use error::{CloseReason, Closed, LaneError, SendError};
pub use hello::Hello;
pub use interest::Interest;
pub use key::Key;
pub use key_map::KeyMap;
pub use lane_id::LaneId;
pub use limits::{Limits, MAX_LOSSY_BYTES, MAX_NAME_BYTES, Occupancy};
pub use liveness::Liveness;
pub use payload::Payload;
pub use priority::{Priority, Turns};
pub use record::{Kind, Record, Stamp};
pub use send::{LaneLoad, Queued};
pub use stream::{
    Ending, FrameHead, FrameSink, FrameSource, Gap, GapCause, MAX_LABEL_BYTES, MAX_STREAMS, Next,
    Refusal, StreamId, Terms, Wishes,
};
pub use time::Time;
pub use transit::{Pacing, TransitStats};
