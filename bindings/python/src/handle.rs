//! A library object that Python's threads and tasks share.

use std::mem;
use std::sync::{Arc, Condvar, MutexGuard};
use std::task::{Wake, Waker};
use std::time::Duration;

use pyo3::prelude::*;

use crate::asyncio::Task;
use crate::error::closed_here;
use crate::lock::Mutex;
use crate::process::{Release, Unforked, release_at_exit};

/// Clones refer to one object. Its lock is never held while Python code runs, and nobody waits for
/// the lock with the GIL, so the two cannot deadlock.
pub(crate) struct Handle<T>(Arc<Unforked<Shared<T>>>);

pub(crate) struct Shared<T> {
    object: Mutex<Option<T>>,
    /// Held while waiting for `object`, so that a thread that blocks in slices cannot barge.
    turnstile: Mutex<()>,
    /// What to say once the object has been taken.
    gone: &'static str,
    pub(crate) bell: Arc<Bell>,
    /// Rings the bell.
    pub(crate) waker: Waker,
}

impl<T: Send + 'static> Handle<T> {
    /// Call it with the GIL.
    pub(crate) fn new(object: T, gone: &'static str) -> Self {
        let bell = Arc::<Bell>::default();
        let (object, waker) = (Mutex::new(Some(object)), bell.clone().into());
        let shared = Arc::new(Unforked::new(Shared {
            object,
            turnstile: Mutex::default(),
            gone,
            bell,
            waker,
        }));
        release_at_exit(Arc::<Unforked<Shared<T>>>::downgrade(&shared));
        Self(shared)
    }

    #[inline]
    pub(crate) fn shared(&self) -> PyResult<&Shared<T>> {
        self.0.get()
    }

    /// Does something that does not wait.
    #[inline]
    pub(crate) fn with<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut T) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        let shared = self.shared()?;
        shared.with_slot(py, |slot| action(shared.open(slot)?))
    }

    /// Like [`with`](Self::with), for what opens files, reserves memory or takes a second lock.
    pub(crate) fn without_gil<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut T) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        let shared = self.shared()?;
        py.detach(|| shared.lock(action))
    }

    /// Puts what `change` makes of the object in its place.
    pub(crate) fn replace(&self, py: Python<'_>, change: fn(T) -> T) -> PyResult<()> {
        self.shared()?.with_slot(py, |slot| *slot = slot.take().map(change));
        Ok(())
    }

    /// Takes the object, unless it is gone or another process's. Whoever waits on it gets an error.
    pub(crate) fn take(&self, py: Python<'_>) -> Option<T> {
        let shared = self.shared().ok()?;
        let object = shared.with_slot(py, Option::take);
        shared.waker.wake_by_ref();
        object
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send> Shared<T> {
    /// For a caller without the GIL.
    pub(crate) fn lock<R>(&self, action: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        action(self.open(&mut self.lock_in_turn())?)
    }

    /// Gives nothing if another thread is at work.
    #[inline]
    pub(crate) fn try_lock<R>(
        &self,
        action: impl FnOnce(&mut T) -> PyResult<Option<R>>,
    ) -> PyResult<Option<R>> {
        self.object.try_lock().map_or(Ok(None), |mut slot| action(self.open(&mut slot)?))
    }

    #[inline]
    fn with_slot<R: Send>(
        &self,
        py: Python<'_>,
        action: impl FnOnce(&mut Option<T>) -> R + Send,
    ) -> R {
        match self.object.try_lock() {
            Some(mut slot) => action(&mut slot),
            None => py.detach(|| action(&mut self.lock_in_turn())),
        }
    }

    fn lock_in_turn(&self) -> MutexGuard<'_, Option<T>> {
        let _next_in_line = self.turnstile.lock();
        self.object.lock()
    }

    #[inline]
    fn open<'a>(&self, slot: &'a mut Option<T>) -> PyResult<&'a mut T> {
        slot.as_mut().ok_or_else(|| closed_here(self.gone))
    }
}

impl<T: Send> Release for Unforked<Shared<T>> {
    fn release(&self) {
        let slot = self.get().ok().map(Shared::lock_in_turn);
        drop(slot.and_then(|mut slot| slot.take()));
    }
}

/// Wakes everybody who waits on one handle. The library sees this one waker, however many waits
/// begin and are cancelled, so none leaves anything behind.
#[derive(Default)]
pub(crate) struct Bell {
    state: Mutex<Rings>,
    threads: Condvar,
}

#[derive(Default)]
struct Rings {
    count: u64,
    tasks: Vec<Task>,
}

impl Bell {
    pub(crate) fn rings(&self) -> u64 {
        self.state.lock().count
    }

    /// Sleeps until it has rung more often than `rings`, or for `timeout`.
    pub(crate) fn sleep(&self, rings: u64, timeout: Duration) {
        drop(self.threads.wait_timeout_while(self.state.lock(), timeout, |it| it.count == rings));
    }

    pub(crate) fn add(&self, task: &Task) {
        let tasks = &mut self.state.lock().tasks;
        if !tasks.contains(task) {
            tasks.push(task.clone());
        }
    }

    pub(crate) fn remove(&self, task: &Task) {
        self.state.lock().tasks.retain(|known| known != task);
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.count += 1;
        let tasks = mem::take(&mut state.tasks);
        drop(state);
        self.threads.notify_all();
        tasks.iter().for_each(Task::wake);
    }
}
