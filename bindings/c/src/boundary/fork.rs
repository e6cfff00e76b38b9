//! A child of a fork starts with no handles: their locks may belong to threads that it lacks, and
//! their objects to the parent's peers.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, Once};

use super::slots::{self, Spare};

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Keeps the table still while this thread forks.
    static PAUSE: Cell<Option<MutexGuard<'static, Spare>>> = const { Cell::new(None) };
}

pub(super) fn watch() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the handlers are plain functions, and the C library drops them if we are unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}

pub(super) fn has_forked() -> bool {
    HAS_FORKED.load(Relaxed)
}

extern "C" fn before() {
    let _ = PAUSE.try_with(|pause| pause.set(Some(slots::spare())));
}

extern "C" fn in_parent() {
    let _ = PAUSE.try_with(Cell::take);
}

extern "C" fn in_child() {
    slots::abandon_all();
    HAS_FORKED.store(true, Relaxed);
    in_parent();
}
