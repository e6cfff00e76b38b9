//! What `fuzz/` drives in this crate. Each module has `run`, which takes any steps and panics only
//! at a fault of ours, and `seeds`, the valid steps that a fuzzer starts from.

pub mod links;
pub mod records;
pub(crate) mod samples;
pub(crate) mod stage;

#[cfg(feature = "nats")]
pub use crate::backbone::fuzzing as backbone;
pub use crate::token::fuzzing as token;
#[cfg(feature = "web")]
pub use crate::web::{fuzzing as http, tab::fuzzing as tab};
