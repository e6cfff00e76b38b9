//! Thousands of headless members on one thread, for `freshwire bots` and the benchmarks. This is
//! not a public API.
//!
//! A [`Crowd`] walks through a world. Being one process, it knows where each of its bots really is,
//! and so can judge what each is shown.

mod crowd;
mod fault;
mod figures;
mod plan;
mod referee;
mod stamp;
mod sys;
mod walk;

pub use crowd::Crowd;
pub use fault::Verdict;
pub use figures::{Ages, Figures, Tally};
pub use plan::{Plan, Walk};
pub use stamp::MIN_PAYLOAD_BYTES;
pub use sys::raise_file_limit;
