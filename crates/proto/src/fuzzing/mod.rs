//! What `fuzz/` drives in this crate. Each module has `run`, which takes any steps and panics only
//! at a fault of ours, and `seeds`, the valid steps that a fuzzer starts from.

mod end;
mod frames;
pub mod hello;
pub mod packets;
