//! Keeps a forked child away from what its parent had.
//!
//! The child has copies of every lock, perhaps held by a thread that it lacks, and shares the
//! parent's sockets and memory. So it neither uses nor drops anything that is older than itself.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::sys::fork::watch_forks;
pub use crate::sys::fork::{ForkPause, Unshared};

/// How many forks lie behind this process. It changes only while the process has one thread.
pub(crate) static FORKS: AtomicU32 = AtomicU32::new(0);

/// Tells the process in which something was made from that process's descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(u32);

impl Generation {
    /// That of this process.
    #[inline]
    pub fn current() -> Self {
        watch_forks();
        Self(FORKS.load(Relaxed))
    }

    /// Whether it is that of an ancestor.
    #[inline(always)]
    pub fn is_inherited(self) -> bool {
        self.0 != FORKS.load(Relaxed)
    }
}

/// A value that a forked child leaks in place of dropping. Its users ask before they touch it.
pub struct ProcessBound<T> {
    value: ManuallyDrop<T>,
    generation: Generation,
}

impl<T> ProcessBound<T> {
    /// Binds `value` to this process.
    #[inline]
    pub fn new(value: T) -> Self {
        Self::of(Generation::current(), value)
    }

    /// For a value that is made from another, which may be inherited.
    #[inline]
    pub fn of(generation: Generation, value: T) -> Self {
        Self { value: ManuallyDrop::new(value), generation }
    }

    /// Whose it is.
    #[inline(always)]
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Whether it belongs to an ancestor of this process.
    #[inline(always)]
    pub fn is_inherited(&self) -> bool {
        self.generation.is_inherited()
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for ProcessBound<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for ProcessBound<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: this is the only place that drops it, and nothing uses it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// A lazy static that each process makes for itself. A `LazyLock` would hang the child of a fork
/// that came while another thread was making the value.
pub struct PerProcess<T: 'static> {
    /// Null, or leaked.
    slot: AtomicPtr<(Generation, OnceLock<T>)>,
    make: fn() -> T,
    shares: PhantomData<OnceLock<T>>,
}

impl<T> PerProcess<T> {
    /// `make` runs on the first use in each process.
    pub const fn new(make: fn() -> T) -> Self {
        Self { slot: AtomicPtr::new(std::ptr::null_mut()), make, shares: PhantomData }
    }
}

impl<T> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        loop {
            let found = self.slot.load(Acquire);
            // SAFETY: a pointer in the slot comes from a box that is never freed.
            if let Some((generation, value)) = unsafe { found.as_ref() }
                && !generation.is_inherited()
            {
                return value.get_or_init(self.make);
            }
            // The loser of a race leaks an empty cell.
            let new = Box::into_raw(Box::new((Generation::current(), OnceLock::new())));
            let _ = self.slot.compare_exchange(found, new, AcqRel, Acquire);
        }
    }
}
