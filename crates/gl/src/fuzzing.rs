//! What `fuzz/` drives in this crate. Each module has `run`, which takes any steps and panics only
//! at a fault of ours, and `seeds`, the valid steps that a fuzzer starts from.

pub use crate::net::fuzzing as picture;
pub use crate::record::fuzzing as capture;
pub use crate::screen::fuzzing as calls;
