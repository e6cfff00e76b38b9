//! One waker for all that a member waits on, which wakes everyone who waits on the member.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;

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
