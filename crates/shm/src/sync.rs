//! What the queue and the bell synchronise with. The loom tests put a model in its place.

pub(crate) use std::sync::Mutex;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, fence};

pub(crate) use crate::sys::{futex_wait, futex_wake_all, heavy_barrier};

/// Slots in one block of a queue. With its link, a block fills 16 KiB.
pub(crate) const BLOCK_SLOTS: u32 = 127;

/// Acts as a full fence towards a thread that runs [`heavy_barrier`], and costs nothing.
#[inline]
pub(crate) fn light_barrier() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}
