//! A picture's way over the network, from each program's [`Painter`] to the [`Picture`].
//!
//! A lossy unit is received only between the same two events as it was sent, and a lost event holds
//! up all behind it. So a frame is not sent in the order of its calls. Its state changes go first,
//! as one script that marks the place of each draw; then its parcels of geometry, which name their
//! draws; then the swap. That is two events a frame, however often the state changes.

mod canvas;
mod drawing;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod painter;
mod picture;
mod program;
mod wire;

pub use canvas::{Canvas, ProgramStats};
pub use painter::{Delivery, PaintError, Painter};
pub use picture::{Activity, Picture, PictureError};

/// The service type of a picture's listener and of its painters' channels. It names the version of
/// all that they say to each other.
pub const SERVICE_TYPE: &str = "freshwire-gl/1";
