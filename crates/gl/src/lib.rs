//! Remote OpenGL over a lossy link: holes, never garbage.
//!
//! State changes travel reliably and drawn vertices as lossy units, so a lost packet leaves a clean
//! hole and the frame rate survives. The idea is from Thibault, Cavin, Festor and Fleury,
//! "Unreliable Transport Protocol for Commodity-Based OpenGL Distributed Visualization".
//!
//! | To | See |
//! |---|---|
//! | cut a mesh or a point cloud into packets | [`Splitter`], [`Unit`] |
//! | send a drawing | [`Painter`] |
//! | receive one, from any number of programs | [`Picture`], [`Canvas`] |
//! | change OpenGL's state | [`GlCall`], [`enums`] |
//! | send an unmodified program's drawing | [`Capture`] |
//! | draw with the real OpenGL | [`Screen`] |

mod call;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod geometry;
mod net;
mod record;
mod screen;
mod varint;

pub use call::{Floats, GlCall, enums};
pub use geometry::{Attributes, MIN_UNIT_BYTES, Mode, Splitter, Unit, UnitError, Vertex};
pub use net::{
    Activity, Canvas, Delivery, PaintError, Painter, Picture, PictureError, ProgramStats,
    SERVICE_TYPE,
};
pub use record::{Capture, Captured};
pub use screen::{Pixels, Screen, ScreenError};

/// Compiles the manual's code as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/opengl.md")]
struct Manual;
