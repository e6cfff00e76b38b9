//! Any number of timers on one alarm.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Waker;

use freshwire_proto::Time;
use freshwire_shm::fork::Generation;
use slab::Slab;

use super::sys::Alarm;
use crate::clock;
use crate::sync::Mutex;

/// A driver's timers.
pub(crate) struct Timers {
    /// `None` on virtual time.
    alarm: Option<Arc<Alarm>>,
    queue: Mutex<Queue>,
    /// The timers of an inherited driver do nothing.
    generation: Generation,
}

struct Queue {
    entries: Slab<Entry>,
    by_time: BTreeSet<(Time, usize)>,
    /// When the alarm rings. Setting it costs microseconds, so it is only ever moved earlier.
    armed: Time,
    /// Whether the loop is awake, and so will set the alarm itself before it sleeps.
    awake: bool,
}

struct Entry {
    waker: Waker,
    due: Time,
}

/// Wakes its waker on the driver, once for each time that it is set. Drop it to stop it.
pub(crate) struct Timer {
    timers: Arc<Timers>,
    key: usize,
}

impl Timers {
    pub(super) fn new(alarm: Option<Arc<Alarm>>) -> Self {
        let queue = Queue {
            entries: Slab::new(),
            by_time: BTreeSet::new(),
            armed: Time::NEVER,
            awake: true,
        };
        Self { alarm, queue: Mutex::new(queue), generation: Generation::current() }
    }

    pub(crate) fn insert(self: &Arc<Self>, waker: Waker) -> Timer {
        if self.generation.is_inherited() {
            return Timer { timers: Arc::clone(self), key: usize::MAX };
        }
        let key = self.queue.lock().entries.insert(Entry { waker, due: Time::NEVER });
        Timer { timers: Arc::clone(self), key }
    }

    #[cfg(feature = "sim")]
    pub(super) fn next(&self) -> Time {
        self.queue.lock().next()
    }

    /// Sees that the alarm rings by `deadline` and by the next timer. False if one is due now.
    pub(super) fn prepare_sleep(&self, deadline: Time) -> bool {
        let mut queue = self.queue.lock();
        let next = queue.next().min(deadline);
        if next <= clock::now() {
            return false;
        }
        queue.awake = false;
        self.ring_by(&mut queue, next);
        true
    }

    /// Ends a sleep, and collects the wakers of the timers that are due.
    pub(super) fn take_due(&self, alarm_rang: bool, wakers: &mut Vec<Waker>) {
        let mut queue = self.queue.lock();
        queue.awake = true;
        if alarm_rang {
            queue.armed = Time::NEVER;
        }
        let now = clock::now();
        while let Some(&(due, key)) = queue.by_time.first()
            && due <= now
        {
            queue.reschedule(key, Time::NEVER);
            wakers.push(queue.entries[key].waker.clone());
        }
    }

    /// Lets go of every waker.
    pub(super) fn clear(&self) {
        let mut queue = self.queue.lock();
        let forget = |(_, entry): (_, &mut Entry)| {
            std::mem::replace(&mut entry.waker, Waker::noop().clone())
        };
        let wakers: Vec<_> = queue.entries.iter_mut().map(forget).collect();
        drop(queue); // a waker may own a timer
        drop(wakers);
    }

    fn ring_by(&self, queue: &mut Queue, time: Time) {
        if let Some(alarm) = &self.alarm
            && time < queue.armed
        {
            queue.armed = time;
            alarm.set(time);
        }
    }
}

impl Queue {
    fn next(&self) -> Time {
        self.by_time.first().map_or(Time::NEVER, |&(due, _)| due)
    }

    fn reschedule(&mut self, key: usize, due: Time) {
        let old = std::mem::replace(&mut self.entries[key].due, due);
        if old != Time::NEVER {
            self.by_time.remove(&(old, key));
        }
        if due != Time::NEVER {
            self.by_time.insert((due, key));
        }
    }
}

impl Timer {
    /// Replaces the time at which it fires; [`Time::NEVER`] unsets it.
    pub(crate) fn set(&self, due: Time) {
        if self.timers.generation.is_inherited() {
            return;
        }
        let mut queue = self.timers.queue.lock();
        queue.reschedule(self.key, due);
        if !queue.awake {
            self.timers.ring_by(&mut queue, due);
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if self.timers.generation.is_inherited() {
            return;
        }
        let mut queue = self.timers.queue.lock();
        queue.reschedule(self.key, Time::NEVER);
        let entry = queue.entries.remove(self.key);
        drop(queue); // its waker may own another timer
        drop(entry);
    }
}
