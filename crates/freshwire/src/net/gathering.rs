//! The sessions whose packets a thread is holding back, for [`gather`](crate::gather).

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use freshwire_proto::{Engine, Time};

use super::session::Session;
use crate::fork::ProcessBound;

/// The number of no gathering.
pub(super) const NONE: u64 = 0;

static LAST_NUMBER: AtomicU64 = AtomicU64::new(NONE);

thread_local! {
    static CURRENT: Cell<u64> = const { Cell::new(NONE) };
    static HELD: RefCell<Vec<ProcessBound<Arc<Session>>>> = const { RefCell::new(Vec::new()) };
}

/// While it exists, this thread's sends only queue. Dropping it transmits them.
pub(crate) struct Gathering(());

impl Gathering {
    /// `None` if one is under way already, or the thread is ending.
    pub(crate) fn begin() -> Option<Self> {
        (CURRENT.get() == NONE && HELD.try_with(|_| ()).is_ok()).then(|| {
            CURRENT.set(LAST_NUMBER.fetch_add(1, Ordering::Relaxed) + 1);
            Self(())
        })
    }

    /// Ends it, and leaves the transmitting to the caller.
    pub(crate) fn hold(self) -> Held {
        Held(HELD.take())
    }
}

impl Drop for Gathering {
    fn drop(&mut self) {
        CURRENT.set(NONE);
        // Not borrowed while it transmits, since a waker may gather in its turn.
        let mut held = HELD.take();
        transmit(&mut held);
        HELD.set(held);
    }
}

/// What an ended gathering has queued. Dropping it transmits that.
#[derive(Default)]
pub(crate) struct Held(Vec<ProcessBound<Arc<Session>>>);

impl Drop for Held {
    fn drop(&mut self) {
        transmit(&mut self.0);
    }
}

fn transmit(held: &mut Vec<ProcessBound<Arc<Session>>>) {
    let own = held.drain(..).filter(|session| !session.is_inherited());
    own.for_each(|session| session.update(|state, _| state.engine.hurry()));
}

/// Queues something, and transmits it unless this thread is gathering. What has no time of birth
/// passes [`Time::NEVER`].
#[inline]
pub(super) fn send<T>(
    session: &Arc<Session>,
    born: Time,
    queue: impl FnOnce(&mut Engine) -> T,
) -> T {
    let current = CURRENT.get();
    if current == NONE {
        return session.queue(born, queue);
    }
    let mut state = session.lock();
    if std::mem::replace(&mut state.gathering, current) != current {
        HELD.with_borrow_mut(|held| held.push(ProcessBound::new(Arc::clone(session))));
    }
    queue(&mut state.engine)
}
