//! One waker for all that a member waits on, which wakes everyone who waits on the member.

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use crate::clock::Time;

#[derive(Default)]
pub(super) struct Bell(Mutex<Vec<Waker>>);

impl Bell {
    pub(super) fn listen(&self, waker: &Waker) {
        let mut listeners = self.0.lock();
        if !listeners.iter().any(|listener| listener.will_wake(waker)) {
            listeners.push(waker.clone());
        }
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let listeners = mem::take(&mut *self.0.lock());
        listeners.into_iter().for_each(Waker::wake);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Unparks the calling thread. It is always the same one, so a bell lists it once.
pub(super) fn thread_waker() -> Waker {
    thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());
    WAKER.with(Waker::clone)
}

/// Wakes a waker from a thread of its own, until it is dropped. If no thread can be had, its owner
/// notices the time only when it is woken for something else.
pub(super) struct Alarm {
    _is_wanted: mpsc::Sender<()>,
}

impl Alarm {
    pub(super) fn at(deadline: Time, waker: Waker) -> Self {
        // It rings on, in case the channels' clock is behind the thread's.
        Self::after(move || (deadline - Time::now()).max(Duration::from_millis(1)), waker)
    }

    pub(super) fn every(interval: Duration, waker: Waker) -> Self {
        Self::after(move || interval, waker)
    }

    fn after(pause: impl Fn() -> Duration + Send + 'static, waker: Waker) -> Self {
        let (_is_wanted, dropped) = mpsc::channel();
        let _ = thread::Builder::new().name("freshwire-alarm".into()).spawn(move || {
            while dropped.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
                waker.wake_by_ref();
            }
        });
        Self { _is_wanted }
    }
}
