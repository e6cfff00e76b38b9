//! Waiting for the peer: by polling if the user asks for it, then by futex or through the driver.

use std::hint::spin_loop;
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::{Limits, Time};
use freshwire_shm::{BELLS, Bell, Segment, Waiter};

use crate::link::Topic;
use crate::sync::Mutex;
use crate::waiting::{self, sleep_until, spin_until};
use crate::{Driver, clock};

/// Polls for a record between two looks at the clock.
const POLLS_PER_LOOK: usize = 256;
/// How long a threadless driver may be left alone while spinning.
const SPIN_BETWEEN_TURNS: Duration = Duration::from_millis(1);

/// A sender that watches a full queue closely slows its reader, with a cache miss or a wake-up for
/// every record. If the window is at least this deep, the sender first lets some of it drain.
const DEEP_WINDOW: usize = 1024;
const DRAIN_PAUSES: usize = 256;
const DRAIN_NAP: Duration = Duration::from_micros(10);

/// The threads and tasks of this side that wait, by [`Topic`].
pub(super) struct Waiters {
    bells: [Bell; BELLS],
    watchers: [Mutex<waiting::Waiters>; BELLS],
    spin: Duration,
    deep_window: bool,
    driver: Driver,
}

impl Waiters {
    pub(super) fn new(segment: &Segment, spin: Duration, limits: &Limits, driver: Driver) -> Self {
        let bells = std::array::from_fn(|topic| segment.bell(topic));
        let deep_window = limits.events >= DEEP_WINDOW;
        Self { bells, watchers: Default::default(), spin, deep_window, driver }
    }

    pub(super) fn spins(&self) -> bool {
        !self.spin.is_zero()
    }

    /// Call it when `ready` has just failed.
    #[inline]
    pub(super) fn wait(
        &self,
        topic: Topic,
        deadline: Time,
        mut ready: impl FnMut() -> bool,
    ) -> bool {
        let lets_drain = topic == Topic::Room && self.deep_window;
        if self.spins() {
            let (polls, pauses) = if lets_drain { (1, DRAIN_PAUSES) } else { (POLLS_PER_LOOK, 1) };
            let poll = || {
                (0..polls).any(|_| {
                    (0..pauses).for_each(|_| spin_loop());
                    ready()
                })
            };
            let mut turn = None;
            if spin_until(self.spin, deadline, poll, |now| self.drive_when_due(&mut turn, now)) {
                return true;
            }
        }
        self.sleep(topic, deadline, lets_drain, &mut ready)
    }

    /// `turn` holds when a threadless driver is next due.
    fn drive_when_due(&self, turn: &mut Option<Time>, now: Time) {
        if now >= *turn.get_or_insert(now + SPIN_BETWEEN_TURNS) && self.driver.is_threadless() {
            self.driver.poll();
            *turn = Some(now + SPIN_BETWEEN_TURNS);
        }
    }

    fn sleep(
        &self,
        topic: Topic,
        deadline: Time,
        nap: bool,
        ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        if self.driver.is_threadless() {
            return self.driver.block_on(deadline, |waker| {
                self.watch(topic, waker);
                ready()
            });
        }
        if nap {
            std::thread::sleep(DRAIN_NAP.min(deadline - clock::now()));
            if ready() {
                return true;
            }
        }
        sleep_until(&self.bells[topic as usize], deadline, ready)
    }

    pub(super) fn watch(&self, topic: Topic, waker: &Waker) {
        self.watchers[topic as usize].lock().add(waker);
        self.bells[topic as usize].arm(Waiter::Watcher);
    }

    /// Answers a doorbell. It names no topic, since a full socket may have dropped another.
    pub(super) fn wake_watchers(&self) {
        for watchers in &self.watchers {
            let woken = std::mem::take(&mut *watchers.lock());
            woken.wake();
        }
    }

    /// Announces a change of status.
    pub(super) fn wake_everybody(&self) {
        self.bells.iter().for_each(Bell::rouse);
        self.wake_watchers();
    }
}
