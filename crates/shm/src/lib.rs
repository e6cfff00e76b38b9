//! Freshwire's lock-free queues in shared memory.
//!
//! This crate is internal to Freshwire: programs import `freshwire`. It holds all the library's
//! unsafe code, and knows nothing of lanes, keys or budgets.
//!
//! The other process is not trusted. Whatever it writes, this side stays within its mapping,
//! finishes every call in bounded time, and at worst reports [`Corrupt`].

mod bell;
mod biased;
mod clock;
pub mod fork;
pub mod frames;
mod queue;
mod realtime;
mod region;
mod segment;
mod sync;
mod sys;

pub use bell::{Armed, Bell, Ringer, Waiter};
pub use biased::{Biased, BiasedHandle};
pub use clock::monotonic_nanos;
pub use queue::{
    Capacity, Consumer, Corrupt, Draft, Header, INLINE_BYTES, Producer, Progress, Recall, Taken,
};
pub use realtime::set_realtime_priority;
pub use segment::{BELLS, Board, Farewell, LAYOUT_VERSION, QUEUES, Segment};
pub use sys::{has_heavy_barrier, peer_user};

#[cfg(test)]
mod tests;
