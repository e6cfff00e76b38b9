//! How one end of a stream waits for the other, and learns that the stream has ended.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{hint, mem};

use freshwire_proto::Time;
use freshwire_shm::{Bell, Waiter};

use super::Ended;
use crate::Driver;
use crate::shared::Shared;
use crate::sync::Mutex;
use crate::waiting::{Waiters, sleep_until, spin_until};

/// Polls between two looks at the clock while spinning.
const POLLS_PER_LOOK: u32 = 64;

/// One end's side of its tie with one other end. As a waker, it wakes all who wait on it.
pub(crate) struct Signal {
    bell: Bell,
    watchers: Mutex<Waiters>,
    ended: OnceLock<Ended>,
    /// At the producer: no process can touch the frames that this reader held.
    reader_is_gone: AtomicBool,
}

impl Signal {
    pub(super) fn new(bell: Bell) -> Arc<Self> {
        let (watchers, ended, reader_is_gone) = Default::default();
        Arc::new(Self { bell, watchers, ended, reader_is_gone })
    }

    #[inline]
    pub(crate) fn ended(&self) -> Option<&Ended> {
        self.ended.get()
    }

    /// Only the first reason counts.
    pub(crate) fn end(self: &Arc<Self>, reason: Ended) {
        if self.end_quietly(reason) {
            self.wake_by_ref();
        }
    }

    /// For a caller that holds a lock, and must wake later if this returns true.
    pub(super) fn end_quietly(&self, reason: Ended) -> bool {
        self.ended.set(reason).is_ok()
    }

    pub(super) fn mark_reader_gone(&self) {
        self.reader_is_gone.store(true, Release);
    }

    pub(super) fn reader_is_gone(&self) -> bool {
        self.reader_is_gone.load(Acquire)
    }

    /// Wakes `waker` once, at the next change. The caller checks again afterwards.
    pub(crate) fn watch(&self, waker: &Waker) {
        self.watchers.lock().add(waker);
        self.bell.arm(Waiter::Watcher);
    }

    /// What the other end's doorbell does.
    pub(crate) fn wake_watchers(&self) {
        let watchers = mem::take(&mut *self.watchers.lock());
        watchers.wake_or_defer();
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.bell.rouse();
        self.wake_watchers();
    }
}

/// How a handle waits.
pub(crate) struct Patience {
    pub(super) driver: Driver,
    spin: Duration,
    threadless: bool,
    /// A stream keeps its channel open, as a lane does.
    pub(super) channel: Option<Arc<Shared>>,
}

impl Patience {
    pub(crate) fn new(driver: &Driver, spin: Duration, channel: Option<Arc<Shared>>) -> Self {
        Self { driver: driver.clone(), spin, threadless: driver.is_threadless(), channel }
    }

    pub(crate) fn of_channel(shared: &Arc<Shared>) -> Self {
        Self::new(shared.link.driver(), shared.streams.spin, Some(Arc::clone(shared)))
    }

    /// Lets a driver that has no thread catch up, and returns whether there is one.
    #[inline]
    pub(super) fn catch_up(&self) -> bool {
        if self.threadless {
            self.driver.poll();
        }
        self.threadless
    }

    /// Blocks until `ready` holds or `deadline` passes, and returns whether it held.
    #[inline]
    pub(super) fn wait(
        &self,
        signal: &Signal,
        deadline: Time,
        mut ready: impl FnMut() -> bool,
    ) -> bool {
        if !self.spin.is_zero() && !self.driver.is_virtual() && self.spin(deadline, &mut ready) {
            return true;
        }
        if !self.threadless {
            return sleep_until(&signal.bell, deadline, ready);
        }
        self.driver.block_on(deadline, |waker| {
            signal.watch(waker);
            ready()
        })
    }

    #[inline]
    fn spin(&self, deadline: Time, mut ready: impl FnMut() -> bool) -> bool {
        let poll = || {
            (0..POLLS_PER_LOOK).any(|_| {
                hint::spin_loop();
                ready()
            })
        };
        spin_until(self.spin, deadline, poll, |_| _ = self.catch_up())
    }
}
