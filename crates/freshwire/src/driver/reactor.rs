//! Which descriptors are readable.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;

use mio::{Events, Poll, Registry, Token};
use rustix::fd::AsFd;
use slab::Slab;

use super::sys::{Alarm, Source};
use crate::sync::Mutex;

const EVENTS_PER_TURN: usize = 256;

pub(super) struct Reactor {
    poll: Mutex<(Poll, Events)>,
    registry: Arc<Registry>,
    pub(super) alarm: Arc<Alarm>,
    wakers: Mutex<Slab<Waker>>,
    /// Whether a turn has left something to read.
    unfinished: AtomicBool,
}

/// Wakes its waker on the driver when a descriptor turns readable. Drop it to stop it.
pub(crate) struct Watch {
    reactor: Arc<Reactor>,
    source: Source,
    token: Token,
}

impl Reactor {
    pub(super) fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        let registry = Arc::new(poll.registry().try_clone()?);
        Ok(Self {
            alarm: Arc::new(Alarm::new(&registry)?),
            poll: Mutex::new((poll, Events::with_capacity(EVENTS_PER_TURN))),
            registry,
            wakers: Mutex::default(),
            unfinished: AtomicBool::new(false),
        })
    }

    pub(super) fn watch(
        self: &Arc<Self>,
        source: Arc<dyn AsFd + Send + Sync>,
        waker: Waker,
    ) -> io::Result<Watch> {
        let (source, waker) = Source::new(Arc::clone(&self.registry), source, waker)?;
        let token = Token(self.wakers.lock().insert(waker));
        let watch = Watch { reactor: Arc::clone(self), source, token };
        watch.source.add(token)?;
        Ok(watch)
    }

    /// Collects the wakers of readable descriptors, and returns whether the alarm rang.
    pub(super) fn gather(&self, may_sleep: bool, ready: &mut Vec<Waker>) -> bool {
        let (poll, events) = &mut *self.poll.lock();
        // A signal is the only failure that a valid poll can have, and the caller comes again.
        let Ok(alarm_rang) = self.alarm.poll(poll, events, may_sleep) else { return false };
        if events.iter().count() == EVENTS_PER_TURN {
            self.unfinished.store(true, Relaxed);
        }
        let wakers = self.wakers.lock();
        ready.extend(events.iter().filter_map(|event| wakers.get(event.token().0)).cloned());
        alarm_rang
    }

    pub(super) fn take_unfinished(&self) -> bool {
        self.unfinished.load(Relaxed) && self.unfinished.swap(false, Relaxed)
    }

    pub(super) fn interrupt(&self) {
        if let Err(error) = self.alarm.interrupt() {
            tracing::warn!(%error, "cannot wake the driver");
        }
    }

    /// Lets go of every waker.
    pub(super) fn clear(&self) {
        let forget = |(_, waker)| std::mem::replace(waker, Waker::noop().clone());
        let wakers: Vec<_> = self.wakers.lock().iter_mut().map(forget).collect();
        drop(wakers); // with the lock released, since a waker may own a watch
    }
}

impl Watch {
    /// Leaves the descriptor to a thread that reads it by itself.
    pub(crate) fn mute(&self) {
        Self::report(self.source.mute(self.token));
    }

    /// Ends [`mute`](Self::mute), and wakes the waker again if something is left to read.
    pub(crate) fn rearm(&self) {
        Self::report(self.source.rearm(self.token));
    }

    /// For a waker that stops reading to let others have their turn.
    pub(crate) fn come_again(&self) {
        self.reactor.unfinished.store(true, Relaxed);
        self.rearm();
    }

    fn report(changed: io::Result<()>) {
        if let Err(error) = changed {
            tracing::warn!(%error, "cannot change how a socket is watched");
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // This fails only if registering did.
        let _ = self.source.remove();
        let waker = self.reactor.wakers.lock().remove(self.token.0);
        drop(waker); // with the lock released, since it may own another watch
    }
}
