//! Cuts a draw into units that each stand alone, and joins those that arrive.

mod codec;
mod mode;
mod splitter;
mod unit;
mod vertex;

pub use mode::Mode;
pub use splitter::{MIN_UNIT_BYTES, Splitter};
pub use unit::{Unit, UnitError};
pub use vertex::{Attributes, Vertex};
