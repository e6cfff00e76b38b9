//! Which descriptors are readable.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use slab::Slab;

use super::sys;
use crate::sync::Mutex;

const ALARM: Token = Token(usize::MAX);
const INTERRUPT: Token = Token(usize::MAX - 1);
const EVENTS_PER_TURN: usize = 256;

pub(super) struct Reactor {
    poll: Mutex<(Poll, Events)>,
    registry: Registry,
    interrupt: mio::Waker,
    wakers: Mutex<Slab<Waker>>,
    /// Whether a turn has left something to read.
    unfinished: AtomicBool,
}

/// Wakes its waker on the driver when a descriptor turns readable. Drop it to stop it.
pub(crate) struct Watch {
    reactor: Arc<Reactor>,
    source: Arc<dyn AsFd + Send + Sync>,
    token: Token,
}

impl Reactor {
    pub(super) fn new(alarm: BorrowedFd<'_>) -> io::Result<Self> {
        let poll = Poll::new()?;
        let registry = poll.registry().try_clone()?;
        registry.register(&mut SourceFd(&alarm.as_raw_fd()), ALARM, Interest::READABLE)?;
        Ok(Self {
            interrupt: mio::Waker::new(&registry, INTERRUPT)?,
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
        let token = Token(self.wakers.lock().insert(waker));
        let watch = Watch { reactor: Arc::clone(self), source, token };
        self.registry.register(&mut SourceFd(&watch.raw_fd()), token, Interest::READABLE)?;
        Ok(watch)
    }

    /// Collects the wakers of readable descriptors, and returns whether the alarm rang.
    pub(super) fn gather(&self, may_sleep: bool, ready: &mut Vec<Waker>) -> bool {
        let (poll, events) = &mut *self.poll.lock();
        // A signal is the only failure that a valid poll can have, and the caller comes again.
        if poll.poll(events, (!may_sleep).then_some(Duration::ZERO)).is_err() {
            return false;
        }
        if events.iter().count() == EVENTS_PER_TURN {
            self.unfinished.store(true, Relaxed);
        }
        let wakers = self.wakers.lock();
        ready.extend(events.iter().filter_map(|event| wakers.get(event.token().0)).cloned());
        events.iter().any(|event| event.token() == ALARM)
    }

    pub(super) fn take_unfinished(&self) -> bool {
        self.unfinished.load(Relaxed) && self.unfinished.swap(false, Relaxed)
    }

    pub(super) fn interrupt(&self) {
        if let Err(error) = self.interrupt.wake() {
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
        Self::report(sys::mute(self.reactor.registry.as_fd(), self.source.as_fd(), self.token.0));
    }

    /// Ends [`mute`](Self::mute), and wakes the waker again if something is left to read.
    pub(crate) fn rearm(&self) {
        let source = &mut SourceFd(&self.raw_fd());
        Self::report(self.reactor.registry.reregister(source, self.token, Interest::READABLE));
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

    fn raw_fd(&self) -> i32 {
        self.source.as_fd().as_raw_fd()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // This fails only if registering did.
        let _ = self.reactor.registry.deregister(&mut SourceFd(&self.raw_fd()));
        let waker = self.reactor.wakers.lock().remove(self.token.0);
        drop(waker); // with the lock released, since it may own another watch
    }
}
