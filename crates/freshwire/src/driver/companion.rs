//! The one thread that serves every channel that has no driver of its own.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, process};

use freshwire_proto::Time;
use parking_lot::Mutex;

use super::Driver;
use super::sys::ThreadId;

/// How long [`shutdown`] waits for channels that are still closing.
const LINGER: Duration = Duration::from_millis(500);
const LINGER_CHECK_INTERVAL: Duration = Duration::from_millis(1);

static COMPANION: Mutex<Option<Companion>> = Mutex::new(None);

struct Companion {
    driver: Driver,
    thread: JoinHandle<()>,
    id: ThreadId,
    process: u32,
}

impl Companion {
    fn start() -> io::Result<Self> {
        let driver = Driver::new()?;
        driver.0.core.has_thread.store(true, SeqCst);
        let (report, id) = mpsc::channel();
        let served = driver.clone();
        let thread = thread::Builder::new().name("freshwire".into()).spawn(move || {
            let _ = report.send(ThreadId::current());
            while !served.is_threadless() {
                // An application's waker that panics must not silence every channel.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| served.turn(Time::NEVER)));
            }
        })?;
        let id = id.recv().map_err(io::Error::other)?;
        Ok(Self { driver, thread, id, process: process::id() })
    }

    /// Takes the companion out of `slot`, unless it was left behind by a fork.
    fn take(slot: &mut Option<Self>) -> Option<Self> {
        let companion = slot.take()?;
        if companion.process == process::id() {
            return Some(companion);
        }
        // Its descriptors are shared with the parent, so dropping it would disturb the parent.
        std::mem::forget(companion);
        None
    }

    fn with<T>(use_it: impl FnOnce(&Self) -> io::Result<T>) -> io::Result<T> {
        let mut slot = COMPANION.lock();
        let companion = Self::take(&mut slot).map_or_else(Self::start, Ok)?;
        use_it(slot.insert(companion))
    }
}

impl Driver {
    /// The driver of the companion thread, which starts on first use.
    pub(crate) fn companion() -> io::Result<Self> {
        Companion::with(|companion| Ok(companion.driver.clone()))
    }

    /// Sets the companion thread's nice value, from -20 (most favoured) to 19.
    pub(crate) fn set_companion_nice(nice: i32) -> io::Result<()> {
        Companion::with(|companion| companion.id.set_nice(nice))
    }
}

/// Ends the library's thread, for programs that unload it or are about to exit.
///
/// Channels that were dropped and are still closing get half a second to finish. Those that are
/// still open work on as if they had a [`Driver`] of their own, and a new channel starts a new
/// thread.
pub fn shutdown() {
    let Some(Companion { driver, thread, .. }) = Companion::take(&mut COMPANION.lock()) else {
        return;
    };
    let on_companion = thread.thread().id() == thread::current().id();
    let (core, start) = (&driver.0.core, Instant::now());
    while !on_companion && core.lingering.load(SeqCst) > 0 && start.elapsed() < LINGER {
        thread::sleep(LINGER_CHECK_INTERVAL);
    }
    core.has_thread.store(false, SeqCst);
    driver.interrupt();
    if !on_companion {
        // The thread catches its panics.
        let _ = thread.join();
    }
}
