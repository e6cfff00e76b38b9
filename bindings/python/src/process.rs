//! The process as a whole: forks, the exit, and the `freshwire` program.

use std::ffi::OsString;
use std::mem;
use std::sync::Weak;

use freshwire::ForkGuard;
use pyo3::prelude::*;

use crate::error::ForkError;
use crate::lock::Mutex;

/// Taken only with the GIL or after the interpreter's end, so never held across a fork.
static OPEN: Mutex<Vec<Weak<dyn Release>>> = Mutex::new(Vec::new());

/// A value that belongs to the process that made it. A forked child can neither use nor drop it,
/// as it shares memory with the parent, and its locks may be held by threads that are gone.
pub(crate) struct Unforked<T> {
    value: Option<T>,
    guard: ForkGuard,
}

impl<T> Unforked<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), guard: ForkGuard::new() }
    }

    #[inline]
    pub(crate) fn get(&self) -> PyResult<&T> {
        self.value.as_ref().filter(|_| self.guard.check().is_ok()).ok_or_else(inherited)
    }

    pub(crate) fn get_mut(&mut self) -> PyResult<&mut T> {
        self.value.as_mut().filter(|_| self.guard.check().is_ok()).ok_or_else(inherited)
    }

    pub(crate) fn into_inner(mut self) -> PyResult<T> {
        self.value.take_if(|_| self.guard.check().is_ok()).ok_or_else(inherited)
    }
}

fn inherited() -> PyErr {
    ForkError::new_err(
        "this was opened before the fork, and belongs to the parent process; \
         open a new one in the child",
    )
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.guard.check().is_err() {
            mem::forget(self.value.take());
        }
    }
}

/// Something to let go of when the process ends.
pub(crate) trait Release: Send + Sync {
    fn release(&self);
}

pub(crate) fn release_at_exit(handle: Weak<dyn Release>) {
    let mut open = OPEN.lock();
    if open.len() == open.capacity() {
        open.retain(|handle| handle.strong_count() > 0);
        let survivors = open.len();
        open.reserve(survivors);
    }
    open.push(handle);
}

/// Gives channels that are still open a moment to deliver and say goodbye. This comes after the
/// interpreter's end, so `atexit` handlers can still use them and no daemon thread sees them close.
#[allow(unsafe_code)]
pub(crate) fn close_at_exit() {
    extern "C" fn close_all() {
        let open = mem::take(&mut *OPEN.lock());
        open.iter().filter_map(Weak::upgrade).for_each(|handle| handle.release());
        freshwire::shutdown();
    }
    // SAFETY: `close_all` calls nothing of Python's, and extension modules are never unloaded.
    unsafe { pyo3::ffi::Py_AtExit(Some(close_all)) };
}

/// Runs the `freshwire` program, and returns its exit status. `relaunch` starts it again.
#[pyfunction]
pub(crate) fn run_program(py: Python<'_>, arguments: Vec<OsString>, relaunch: Vec<OsString>) -> u8 {
    py.detach(|| freshwire_cli::main(arguments, relaunch))
}
