//! Putting an application's thread to sleep until a waker, a deadline or a socket wakes it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU8, Ordering::AcqRel};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use freshwire_proto::Time;
use rustix::fd::BorrowedFd;

use super::sys::Bell;
use crate::clock;
use crate::fork::ProcessBound;

/// How often a socket is looked at by a thread that could get no descriptor for a bell.
const BLIND_INTERVAL: Duration = Duration::from_millis(1);

const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const PARKED: u8 = 2;
const POLLING: u8 = 3;

/// One thread's means to sleep. A wake that comes early ends the next sleep at once.
pub(crate) struct Sleeper {
    signal: ProcessBound<Arc<Signal>>,
    waker: Waker,
}

struct Signal {
    state: AtomicU8,
    thread: Thread,
    /// Made when the thread first sleeps beside a socket; `None` if that failed.
    bell: OnceLock<Option<Bell>>,
}

impl Sleeper {
    pub(crate) fn current() -> Rc<Self> {
        thread_local! {
            static CURRENT: RefCell<Rc<Sleeper>> = RefCell::new(Sleeper::new());
        }
        let own = |current: &RefCell<Rc<Self>>| {
            // An inherited bell would take the parent's rings.
            if current.borrow().signal.is_inherited() {
                current.replace(Self::new());
            }
            Rc::clone(&current.borrow())
        };
        CURRENT.try_with(own).unwrap_or_else(|_| Self::new())
    }

    fn new() -> Rc<Self> {
        let (state, thread) = (AtomicU8::new(AWAKE), thread::current());
        let signal = Arc::new(Signal { state, thread, bell: OnceLock::new() });
        Rc::new(Self { waker: Waker::from(Arc::clone(&signal)), signal: ProcessBound::new(signal) })
    }

    pub(crate) fn waker(&self) -> &Waker {
        &self.waker
    }

    /// May return early.
    pub(crate) fn sleep(&self, deadline: Time) {
        self.while_in(PARKED, || thread::park_timeout(deadline - clock::now()));
    }

    /// Also ends when `socket` is readable, and returns whether it may be.
    pub(crate) fn sleep_beside(&self, socket: BorrowedFd<'_>, deadline: Time) -> bool {
        let Some(bell) = self.signal.bell.get_or_init(|| Bell::new().ok()) else {
            self.sleep(deadline.min(clock::now() + BLIND_INTERVAL));
            return true;
        };
        let timeout = (deadline != Time::NEVER).then(|| deadline - clock::now());
        self.while_in(POLLING, || bell.wait_beside(socket, timeout)).unwrap_or(false)
    }

    /// False if the process has no descriptor to spare.
    pub(crate) fn can_sleep_beside_sockets(&self) -> bool {
        self.signal.bell.get_or_init(|| Bell::new().ok()).is_some()
    }

    /// Forgets earlier wakes. The caller then checks whatever it waits for.
    pub(crate) fn reset(&self) {
        self.signal.state.swap(AWAKE, AcqRel);
    }

    fn while_in<T>(&self, state: u8, sleep: impl FnOnce() -> T) -> Option<T> {
        let outcome = (self.signal.state.swap(state, AcqRel) != WOKEN).then(sleep);
        self.reset();
        outcome
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        match (self.state.swap(WOKEN, AcqRel), self.bell.get()) {
            (PARKED, _) => self.thread.unpark(),
            (POLLING, Some(Some(bell))) => bell.ring(),
            _ => {}
        }
    }
}
