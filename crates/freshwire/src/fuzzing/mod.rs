//! What `fuzz/` drives in this crate. Each module has `run`, which takes any steps and panics only
//! at a fault of ours, and `seeds`, the valid steps that a fuzzer starts from.

pub(crate) mod program;
pub mod snapshot;
pub mod ticket;

pub use crate::identity::fuzzing as identity;
#[cfg(target_os = "linux")]
pub use crate::local::fuzzing::{handshake, memory};
pub use crate::names::fuzzing as names;
pub use crate::net::fuzzing::{channel, greeting};
