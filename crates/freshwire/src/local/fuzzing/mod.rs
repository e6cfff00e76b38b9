//! The local path, as `crate::fuzzing` offers it.

pub mod handshake;
pub mod memory;
