//! Loom's atomics in place of the real ones, with faults that can be switched on.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::time::Duration;

pub use loom::sync::Mutex;
use loom::sync::{Condvar, atomic};

/// Short blocks, so that a few records reach a link and reuse a block.
pub const BLOCK_SLOTS: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    WeakStore,
    WeakExchange,
    SplitClaim,
    NoFence,
    /// Only the stores of zero, by which a hold is released.
    WeakRelease,
    SplitExchange,
}

thread_local! {
    /// Loom runs all of a model's threads on the thread of its test.
    pub static FAULT: Cell<Fault> = const { Cell::new(Fault::None) };
}

fn weakened_by(fault: Fault, ordering: Ordering) -> Ordering {
    if FAULT.get() == fault { Relaxed } else { ordering }
}

#[derive(Default)]
pub struct AtomicU64(atomic::AtomicU64);

impl AtomicU64 {
    pub fn load(&self, ordering: Ordering) -> u64 {
        self.0.load(ordering)
    }

    pub fn store(&self, value: u64, ordering: Ordering) {
        let ordering =
            if value == 0 { weakened_by(Fault::WeakRelease, ordering) } else { ordering };
        self.0.store(value, weakened_by(Fault::WeakStore, ordering));
    }

    pub fn fetch_max(&self, value: u64, ordering: Ordering) -> u64 {
        self.0.fetch_max(value, ordering)
    }

    pub fn fetch_or(&self, value: u64, ordering: Ordering) -> u64 {
        if FAULT.get() != Fault::SplitClaim {
            return self.0.fetch_or(value, ordering);
        }
        let old = self.0.load(ordering);
        self.0.store(old | value, Relaxed);
        old
    }

    pub fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        success: Ordering,
        failure: Ordering,
    ) -> Result<u64, u64> {
        if FAULT.get() == Fault::SplitExchange {
            let found = self.0.fetch_add(0, success);
            return if found == old { Ok(self.0.swap(new, success)) } else { Err(found) };
        }
        self.0.compare_exchange(old, new, weakened_by(Fault::WeakExchange, success), failure)
    }
}

/// A futex word, with the kernel's queue of sleepers.
#[derive(Default)]
pub struct AtomicU32 {
    word: atomic::AtomicU32,
    kernel: Mutex<()>,
    sleepers: Condvar,
}

impl Deref for AtomicU32 {
    type Target = atomic::AtomicU32;

    fn deref(&self) -> &Self::Target {
        &self.word
    }
}

pub fn futex_wait(futex: &AtomicU32, expected: u32, _timeout: Option<Duration>) {
    let kernel = futex.kernel.lock().unwrap();
    if futex.load(Relaxed) == expected {
        drop(futex.sleepers.wait(kernel));
    }
}

pub fn futex_wake_all(futex: &AtomicU32) {
    let _kernel = futex.kernel.lock();
    futex.sleepers.notify_all();
}

pub fn fence(ordering: Ordering) {
    if FAULT.get() != Fault::NoFence {
        atomic::fence(ordering);
    }
}

pub fn light_barrier() {}

pub fn heavy_barrier() {
    unreachable!("loom cannot model it, so the bell stays fenced");
}
