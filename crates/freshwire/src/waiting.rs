//! Wakers that wait for a moment, or for one thing together, and threads that wait for a bell.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashSet;
use freshwire_proto::Time;
use freshwire_shm::{Bell, Waiter};

use crate::clock;
use crate::driver::{Driver, Timer};

/// Repeats `poll` until it succeeds, for at most `spin`, and returns whether it did. `between` is
/// given the time after each failure.
#[inline(always)]
pub(crate) fn spin_until(
    spin: Duration,
    deadline: Time,
    mut poll: impl FnMut() -> bool,
    mut between: impl FnMut(Time),
) -> bool {
    let mut end = None;
    loop {
        if poll() {
            return true;
        }
        // The clock is read only after a first round, which is all that a prompt peer needs.
        let now = clock::now();
        if now >= *end.get_or_insert(deadline.min(now + spin)) {
            return false;
        }
        between(now);
    }
}

/// Sleeps on `bell` until `ready` holds or `deadline` passes, and returns whether it held.
pub(crate) fn sleep_until(bell: &Bell, deadline: Time, mut ready: impl FnMut() -> bool) -> bool {
    loop {
        let timeout = (deadline != Time::NEVER).then(|| deadline - clock::now());
        if timeout == Some(Duration::ZERO) {
            return ready();
        }
        let armed = bell.arm(Waiter::Sleeper);
        if ready() {
            return true;
        }
        bell.sleep(armed, timeout);
        // Arming again first would cost the other end a system call that wakes nobody.
        if ready() {
            return true;
        }
    }
}

/// A timer that is made when it is first needed, and follows a task from waker to waker.
#[derive(Default)]
pub(crate) struct Alarm(Option<(Timer, Waker)>);

impl Alarm {
    /// Wakes `waker` at `at`, in place of whatever was set before.
    pub(crate) fn set(&mut self, driver: &Driver, at: Time, waker: &Waker) {
        if at == Time::NEVER {
            self.0 = None;
            return;
        }
        self.0.take_if(|(_, known)| !known.will_wake(waker));
        let (timer, _) = self.0.get_or_insert_with(|| (driver.timer(waker.clone()), waker.clone()));
        timer.set(at);
    }
}

/// The wakers of those who wait for one thing.
#[derive(Default)]
pub(crate) struct Waiters(Vec<Waker>);

impl Waiters {
    pub(crate) fn add(&mut self, waker: &Waker) {
        // Searching them all would make a crowd of tasks cost its square. Older duplicates are
        // harmless, and go before the list grows.
        const SEARCHED: usize = 8;
        if self.0.iter().rev().take(SEARCHED).any(|known| known.will_wake(waker)) {
            return;
        }
        if self.0.len() > SEARCHED && self.0.len() == self.0.capacity() {
            self.drop_duplicates();
        }
        self.0.push(waker.clone());
    }

    /// Keeps their order, and leaves room for as many again.
    #[cold]
    fn drop_duplicates(&mut self) {
        let mut seen = HashSet::default();
        self.0.retain(|waker| seen.insert((waker.data(), ptr::from_ref(waker.vtable()))));
        self.0.reserve(self.0.len());
    }

    /// Leaves the waking to the owner of `wakers`.
    pub(crate) fn move_to(&mut self, wakers: &mut Vec<Waker>) {
        wakers.append(&mut self.0);
    }

    /// Takes `self`, so that the caller can move it out of its lock first.
    pub(crate) fn wake(self) {
        self.0.into_iter().for_each(Waker::wake);
    }

    /// As [`wake`](Self::wake), except within [`defer_wakes`].
    pub(crate) fn wake_or_defer(mut self) {
        if IS_DEFERRING.get() {
            DEFERRED.with_borrow_mut(|deferred| deferred.append(&mut self.0));
            ANY_DEFERRED.set(true);
        }
        self.wake();
    }
}

thread_local! {
    static IS_DEFERRING: Cell<bool> = const { Cell::new(false) };
    static ANY_DEFERRED: Cell<bool> = const { Cell::new(false) };
    static DEFERRED: RefCell<Vec<Waker>> = const { RefCell::new(Vec::new()) };
}

/// Works on a stream while holding a lock that its watchers may want. Those whom it would wake
/// are kept for [`take_deferred_wakes`], which this thread must call next.
pub(crate) fn defer_wakes<T>(work: impl FnOnce() -> T) -> T {
    let was_deferring = IS_DEFERRING.replace(true);
    let outcome = work();
    IS_DEFERRING.set(was_deferring);
    outcome
}

#[inline]
pub(crate) fn take_deferred_wakes(wakers: &mut Vec<Waker>) {
    if ANY_DEFERRED.replace(false) {
        DEFERRED.with_borrow_mut(|deferred| wakers.append(deferred));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::driver::waker_fn;

    #[test]
    fn a_crowd_that_keeps_asking_takes_bounded_room_and_all_are_woken() {
        const CROWD: usize = 100;
        let wakes = Arc::new([const { AtomicUsize::new(0) }; CROWD]);
        let wakers: [_; CROWD] = std::array::from_fn(|index| {
            let wakes = Arc::clone(&wakes);
            waker_fn(move || _ = wakes[index].fetch_add(1, Relaxed))
        });
        let mut waiters = Waiters::default();
        wakers.iter().cycle().take(100 * CROWD).for_each(|waker| waiters.add(waker));
        assert!(waiters.0.len() <= 4 * CROWD);
        waiters.wake();
        assert!(wakes.iter().all(|count| count.load(Relaxed) > 0));
    }
}
