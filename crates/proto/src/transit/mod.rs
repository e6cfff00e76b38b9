//! Everything about packets, and nothing about what they carry.

mod pacing;

pub use pacing::Pacing;
