//! The one thread that serves every channel that has no driver of its own.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use freshwire_proto::Time;

use super::Driver;
use crate::Options;
use crate::fork::PerProcess;
use crate::sync::Mutex;

/// How long [`shutdown`] waits for channels that are still closing.
const LINGER: Duration = Duration::from_millis(500);
const LINGER_CHECK_INTERVAL: Duration = Duration::from_millis(1);

static COMPANION: PerProcess<Mutex<Option<Companion>>> = PerProcess::new(Mutex::default);

struct Companion {
    driver: Driver,
    thread: JoinHandle<()>,
    /// Its real-time priority, or 0.
    priority: u8,
}

impl Companion {
    fn start() -> io::Result<Self> {
        let driver = Driver::new()?;
        driver.0.core.has_thread.store(true, SeqCst);
        let served = driver.clone();
        let thread = thread::Builder::new().name("freshwire".into()).spawn(move || {
            while !served.is_threadless() {
                // An application's waker that panics must not silence every channel.
                let _ = panic::catch_unwind(AssertUnwindSafe(|| served.turn(Time::NEVER)));
            }
        })?;
        Ok(Self { driver, thread, priority: 0 })
    }

    /// All channels share the thread, so the highest priority that any has asked for holds.
    fn raise_to(&mut self, priority: u8) -> io::Result<()> {
        if priority > self.priority {
            freshwire_shm::set_realtime_priority(&self.thread, priority)?;
            self.priority = priority;
        }
        Ok(())
    }

    fn with<T>(use_it: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        let mut slot = COMPANION.lock();
        let companion = slot.take().map_or_else(Self::start, Ok)?;
        use_it(slot.insert(companion))
    }
}

impl Driver {
    /// The driver of the companion thread, which starts on first use.
    pub(crate) fn companion() -> io::Result<Self> {
        Companion::with(|companion| Ok(companion.driver.clone()))
    }

    /// The driver that `options` name, or else the companion's, at the priority that they ask for.
    pub(crate) fn for_options(options: &Options) -> io::Result<Self> {
        match (&options.driver, options.thread_priority) {
            (Some(driver), _) => Ok(driver.clone()),
            (None, None) => Self::companion(),
            (None, Some(priority)) => Companion::with(|companion| {
                companion.raise_to(priority)?;
                Ok(companion.driver.clone())
            }),
        }
    }
}

/// Ends the library's thread, for programs that unload it or are about to exit.
///
/// Channels that were dropped and are still closing get half a second to finish. Those that are
/// still open work on as if they had a [`Driver`] of their own, from their next call: a call that
/// already waits does not drive them, nor does a wait set until they are inserted again. A new
/// channel starts a new thread.
pub fn shutdown() {
    let Some(Companion { driver, thread, .. }) = COMPANION.lock().take() else {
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
