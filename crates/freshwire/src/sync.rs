//! The standard locks, without poisoning.
//!
//! Each is a futex of its own. Locks that queue their waiters in one table for the whole process,
//! as `parking_lot` does, can hang in the child of a fork even if they are new.

pub(crate) use std::sync::MutexGuard;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{self, PoisonError};
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Mutex<T: ?Sized>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }
}

impl<T: ?Sized> Mutex<T> {
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

/// Makes no system call while nobody waits.
#[derive(Default)]
pub(crate) struct Condvar {
    inner: sync::Condvar,
    /// Changed only under the mutex.
    waiters: AtomicUsize,
}

impl Condvar {
    /// May return early.
    pub(crate) fn wait_for<T>(&self, guard: MutexGuard<'_, T>, timeout: Duration) {
        self.waiters.fetch_add(1, Relaxed);
        let _guard = self.inner.wait_timeout(guard, timeout);
        self.waiters.fetch_sub(1, Relaxed);
    }

    /// The caller has the mutex, or has had it since the change that it announces.
    pub(crate) fn notify_all(&self) {
        if self.waiters.load(Relaxed) > 0 {
            self.inner.notify_all();
        }
    }
}

/// Lets one thread in at a time, any number of times.
#[derive(Default)]
pub(crate) struct ReentrantLock {
    inner: Mutex<()>,
    /// The address of the holder's thread-local mark, or 0.
    holder: AtomicUsize,
}

/// The outermost hold of a [`ReentrantLock`].
pub(crate) struct Hold<'a> {
    holder: &'a AtomicUsize,
    _guard: MutexGuard<'a, ()>,
}

impl ReentrantLock {
    /// `None` if this thread has it already.
    pub(crate) fn lock(&self) -> Option<Hold<'_>> {
        thread_local! {
            static MARK: u8 = const { 0 };
        }
        let me = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        (self.holder.load(Relaxed) != me).then(|| {
            let guard = self.inner.lock();
            self.holder.store(me, Relaxed);
            Hold { holder: &self.holder, _guard: guard }
        })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.holder.store(0, Relaxed);
    }
}
