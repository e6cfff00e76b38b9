//! The two ways in which a command takes Ctrl-C and `SIGTERM`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use crate::sys;

/// For a command that looks up from its work, and ends in good order. A second signal kills it.
#[derive(Clone)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(crate) fn on_signal() -> Result<Self> {
        let stop = Self(Arc::default());
        let flag = Arc::clone(&stop.0);
        sys::stop_on_signal(move || flag.store(true, Ordering::Relaxed))
            .context("cannot watch for signals")?;
        Ok(stop)
    }

    pub(crate) fn is_asked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// For a command that may be blocked on a pipe. A signal during `work` calls `abort`, which spares
/// a network peer the minute that it would take to notice, and then ends the process.
pub(crate) fn aborting<T>(
    abort: impl FnOnce() + Send + 'static,
    work: impl FnOnce() -> T,
) -> Result<T> {
    /// Locked for good by a signal, so that the end of the work cannot choose another exit status.
    static EXIT: Mutex<()> = Mutex::new(());
    sys::before_ending_by_signal(move || {
        std::mem::forget(EXIT.lock());
        abort();
        freshwire::shutdown();
    })
    .context("cannot watch for signals")?;
    let outcome = work();
    drop(EXIT.lock());
    Ok(outcome)
}
