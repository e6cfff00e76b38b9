//! Freshwire's lock-free queues in shared memory.

mod clock;
mod sys;

pub use clock::monotonic_nanos;
