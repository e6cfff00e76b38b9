//! Filters that send less of a sampled signal, and rebuild it at the receiver.
//!
//! | Signal | At the sender | At the receiver |
//! |---|---|---|
//! | force, velocity | [`Deadband`] | the value held, or an [`Interpolator`] |
//! | pose | [`Reckoner`] | a [`Predictor`] |
//!
//! None of them allocates, reads a clock or knows a channel. Each refuses a sample with a NaN or an
//! infinity and stays as it was, so a broken sensor falls silent and its lifetime runs out.
//!
//! ```
//! use std::time::{Duration, Instant};
//! use freshwire::teleop::{self, Deadband};
//!
//! let mut band = Deadband::new(0.10).floor(0.01).refresh(Duration::from_millis(50));
//! let now = Instant::now();
//! assert_eq!(band.offer([0.0, 0.0, 2.0], now)?, Some([0.0, 0.0, 2.0]));
//! assert_eq!(band.offer([0.0, 0.1, 2.1], now)?, None); // too small a change to feel
//!
//! if let Some(force) = band.offer([0.0, 0.0, 2.5], now)? {
//!     let bytes = teleop::encode(force); // for `channel.set("force", ..)`
//!     assert_eq!(teleop::decode(&bytes)?, [0.0, 0.0, 2.5]);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod deadband;
mod encoding;
mod interpolator;
mod pose;
mod predictor;
mod reckoner;
mod rotation;
mod signal;

pub use deadband::Deadband;
pub use encoding::{DecodeError, Encoded, decode, encode};
pub use interpolator::Interpolator;
pub use pose::{Motion, Pose};
pub use predictor::Predictor;
pub use reckoner::Reckoner;
pub use signal::{BadSample, Signal};

#[cfg(test)]
mod tests;
