//! Freshwire's lock-free queues in shared memory.
//!
//! This crate is internal to Freshwire: programs import `freshwire`. It holds all the library's
//! unsafe code, and knows nothing of lanes, keys or budgets.
//!
//! The other process is not trusted. Whatever it writes, this side stays within its mapping,
//! finishes every call in bounded time, and at worst reports [`Corrupt`].

#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, unused_imports, reason = "queues serve the local path")
)]

mod bell;
mod biased;
mod clock;
mod cpu;
pub mod fork;
pub mod frames;
#[cfg(all(test, target_os = "linux"))]
mod golden;
mod queue;
mod region;
#[cfg(target_os = "linux")]
mod segment;
mod sync;
#[allow(unsafe_code)]
#[cfg_attr(target_os = "linux", path = "sys/linux/mod.rs")]
#[cfg_attr(windows, path = "sys/windows/mod.rs")]
mod sys;

#[cfg(not(any(target_os = "linux", windows)))]
compile_error!("Freshwire runs on Linux and Windows; docs/platforms.md says what a port needs");

pub use bell::{Armed, Bell, Ringer, Waiter};
pub use biased::{Biased, BiasedHandle};
pub use clock::monotonic_nanos;
pub use queue::{
    Capacity, Consumer, Corrupt, Draft, Header, INLINE_BYTES, Producer, Progress, Recall, Taken,
};
#[cfg(windows)]
pub use sys::sharpen_timers;
pub use sys::{Handle, has_heavy_barrier, set_realtime_priority};
#[cfg(target_os = "linux")]
pub use {
    segment::{BELLS, Board, Farewell, LAYOUT_VERSION, QUEUES, Segment},
    sys::peer_user,
};

#[cfg(all(test, target_os = "linux"))]
mod tests;
