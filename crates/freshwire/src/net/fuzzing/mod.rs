//! The network path, as `crate::fuzzing` offers it.

pub mod channel;
pub mod greeting;
