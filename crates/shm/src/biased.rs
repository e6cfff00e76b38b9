//! A lock that costs nothing while it has only one handle.
//!
//! Even an uncontended mutex waits for the CPU's store buffer to drain, and a producer's buffer is
//! full of cache lines that the other process holds. So the first handle, the owner, only raises a
//! flag. A further handle, a guest, runs one heavy barrier and waits for that flag to fall; from
//! then until the last guest has gone, everybody takes the mutex.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sync::{heavy_barrier, light_barrier};
use crate::sys::has_heavy_barrier;

/// A sleep, not a yield, so that a real-time guest lets an owner of lower priority finish.
const OWNER_POLL: Duration = Duration::from_micros(20);

/// A value behind a biased lock, reached through its [`handle`](Self::handle)s.
pub struct Biased<T> {
    value: UnsafeCell<T>,
    /// Whether there is an owner.
    mutex: Mutex<bool>,
    guests: AtomicUsize,
    /// The owner is inside without the mutex.
    owner_inside: AtomicBool,
}

// SAFETY: the value is reached by one thread at a time, as in a mutex.
unsafe impl<T: Send> Sync for Biased<T> {}

impl<T> Biased<T> {
    /// Puts `value` behind the lock.
    pub fn new(value: T) -> Arc<Self> {
        Arc::new(Self {
            value: UnsafeCell::new(value),
            mutex: Mutex::new(false),
            guests: AtomicUsize::new(0),
            owner_inside: AtomicBool::new(false),
        })
    }

    /// Makes a handle. It takes microseconds if it is the second.
    pub fn handle(self: &Arc<Self>) -> BiasedHandle<T> {
        self.admit(has_heavy_barrier())
    }

    /// Makes a handle that never becomes the owner, for a short visit.
    pub fn guest(self: &Arc<Self>) -> BiasedHandle<T> {
        self.admit(false)
    }

    fn admit(self: &Arc<Self>, may_own: bool) -> BiasedHandle<T> {
        let mut has_owner = self.lock();
        let is_owner = may_own && !*has_owner;
        if is_owner {
            *has_owner = true;
        } else if self.guests.fetch_add(1, SeqCst) == 0 && *has_owner {
            // After this, either the owner sees a guest or we see its flag.
            heavy_barrier();
            // Acquire: pairs with `Inside::drop`.
            while self.owner_inside.load(Acquire) {
                std::thread::sleep(OWNER_POLL);
            }
        }
        BiasedHandle { shared: Arc::clone(self), is_owner }
    }

    fn lock(&self) -> MutexGuard<'_, bool> {
        self.mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One way into a [`Biased`] value.
pub struct BiasedHandle<T> {
    shared: Arc<Biased<T>>,
    is_owner: bool,
}

impl<T> BiasedHandle<T> {
    /// Runs `action` on the value. The action must not use or make another handle of it.
    #[inline(always)]
    pub fn with<R>(&mut self, action: impl FnOnce(&mut T) -> R) -> R {
        let inside = if self.is_owner { Inside::enter(&self.shared) } else { None };
        let _locked = inside.is_none().then(|| self.shared.lock());
        // SAFETY: either we are the owner, borrowed exclusively, with no guest admitted until we
        // leave; or we hold the mutex, and an owner that is not us has seen that it must too.
        action(unsafe { &mut *self.shared.value.get() })
    }

    /// Like [`with`](Self::with), but always by the mutex.
    pub fn with_mutex<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        let _locked = self.shared.lock();
        // SAFETY: we hold the mutex. If we are the owner, this borrow rules out a call of `with`;
        // if a guest, the owner takes the mutex as well.
        action(unsafe { &mut *self.shared.value.get() })
    }
}

impl<T> Drop for BiasedHandle<T> {
    fn drop(&mut self) {
        let mut has_owner = self.shared.lock();
        if self.is_owner {
            *has_owner = false;
        } else {
            // Release: pairs with `Inside::enter`.
            self.shared.guests.fetch_sub(1, Release);
        }
    }
}

/// The owner's raised flag.
struct Inside<'a>(&'a AtomicBool);

impl<'a> Inside<'a> {
    #[inline(always)]
    fn enter<T>(shared: &'a Biased<T>) -> Option<Self> {
        shared.owner_inside.store(true, Relaxed);
        let inside = Self(&shared.owner_inside);
        light_barrier();
        (shared.guests.load(Acquire) == 0).then_some(inside)
    }
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn guests_that_come_and_go_never_overlap_with_the_owner() {
        const VISITS: u64 = 2000;
        let increment = |count: &mut u64| *count = black_box(black_box(*count) + 1);
        let counter = Biased::new(0);
        let mut owner = counter.handle();
        let mut own = 0;
        std::thread::scope(|scope| {
            let guest = scope.spawn(|| (0..VISITS).for_each(|_| counter.guest().with(increment)));
            while !guest.is_finished() {
                owner.with(increment);
                own += 1;
            }
        });
        assert_eq!(owner.with_mutex(|count| *count), own + VISITS);
    }
}
