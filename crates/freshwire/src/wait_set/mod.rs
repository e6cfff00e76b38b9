//! One thread waits on many receivers and listeners.
//!
//! A member is marked ready by its waker, and stays so until its own try method finds nothing and
//! arms that waker again. So the set needs no access to its members, and nothing is taken from a
//! queue before the application asks for it.

mod board;
#[cfg(unix)]
mod descriptor;
mod membership;

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use freshwire_proto::Time;

use crate::driver::{Sleeper, waker_fn};
use crate::fork::{Guarded, ProcessBound};
use crate::{Driver, clock};
use board::Board;
pub use membership::{Membership, Waitable};

/// How long one threadless driver is run before the others get a turn, if a set has several.
const DRIVER_SLICE: Duration = Duration::from_millis(1);

/// Lets one thread or task wait on many receivers and listeners.
///
/// It is level-triggered: a member is reported from when it may have something until its
/// `try_recv`, `drain`, `try_accept` or `try_wait` finds nothing. Use those, and not the forms
/// that wait. A new member starts out ready, and one that has ended stays ready until it is
/// removed or dropped.
///
/// ```
/// # use freshwire::{Channel, Listener, Message, WaitSet};
/// const LISTENER: usize = usize::MAX;
/// let set = WaitSet::new();
/// let mut listener = Listener::builder("doc-wait-set").bind()?;
/// set.insert(LISTENER, &mut listener);
/// # let mut client = Channel::connect("doc-wait-set")?;
/// # client.send("quit")?;
///
/// let mut peers = Vec::new();
/// 'serve: loop {
///     for token in set.wait() {
///         if token == LISTENER {
///             while let Some(mut peer) = listener.try_accept()? {
///                 set.insert(peers.len(), &mut peer);
///                 peers.push(peer);
///             }
///         } else if let Some(Message::Event(event)) = peers[token].try_recv()? {
///             if event.data() == b"quit" {
///                 break 'serve;
///             }
///         }
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
/// In the child of a fork, on waiting on or inserting into a set of the parent's.
pub struct WaitSet(ProcessBound<Arc<Board>>);

impl Default for WaitSet {
    fn default() -> Self {
        Self::new()
    }
}

impl WaitSet {
    /// An empty set.
    pub fn new() -> Self {
        Self(ProcessBound::new(Arc::default()))
    }

    /// Adds `member`, to be reported as `token`. It leaves any set that it was in.
    pub fn insert(&self, token: usize, member: &mut impl Waitable) {
        self.0.guard().assert("wait set");
        member.set_membership(Some(Membership::new(&self.0, token)));
    }

    /// Takes `member` out of its set. Dropping it does the same.
    pub fn remove(&self, member: &mut impl Waitable) {
        member.set_membership(None);
    }

    /// A waker that makes the set report `token` once, however often it was woken since the last
    /// report. It lets the set wait on futures and on other threads, and does not keep the set.
    pub fn waker(&self, token: usize) -> Waker {
        let board = ProcessBound::of(self.0.generation(), Arc::downgrade(&self.0));
        waker_fn(move || {
            if !board.is_inherited()
                && let Some(board) = board.upgrade()
            {
                board.announce(|state| state.woken.insert(token));
            }
        })
    }

    /// Waits until some members are ready, and returns their tokens.
    pub fn wait(&self) -> Vec<usize> {
        self.wait_until(Time::NEVER)
    }

    /// The tokens of the members that are ready now.
    pub fn try_wait(&self) -> Vec<usize> {
        self.0.guard().assert("wait set");
        self.drivers().iter().for_each(Driver::poll);
        self.0.report(&mut self.0.state.lock())
    }

    /// [`wait`](Self::wait) for up to `timeout`; empty if no member became ready.
    pub fn wait_timeout(&self, timeout: Duration) -> Vec<usize> {
        self.wait_until(clock::now() + timeout)
    }

    /// [`wait`](Self::wait) on any executor.
    pub async fn wait_async(&self) -> Vec<usize> {
        poll_fn(|context| self.poll_ready(context.waker())).await
    }

    fn wait_until(&self, deadline: Time) -> Vec<usize> {
        loop {
            let ready = self.try_wait();
            let now = clock::now();
            if !ready.is_empty() || now >= deadline {
                return ready;
            }
            let is_ready = |waker: &Waker| self.0.state.lock().has_news_or_watch(waker);
            match self.drivers().as_slice() {
                [] => {
                    let sleeper = Sleeper::current();
                    if !is_ready(sleeper.waker()) {
                        sleeper.sleep(deadline);
                    }
                }
                [only] => _ = only.block_on(deadline, is_ready),
                [first, ..] => _ = first.block_on(deadline.min(now + DRIVER_SLICE), is_ready),
            }
        }
    }

    fn poll_ready(&self, waker: &Waker) -> Poll<Vec<usize>> {
        self.0.guard().assert("wait set");
        let mut state = self.0.state.lock();
        if state.has_news_or_watch(waker) {
            Poll::Ready(self.0.report(&mut state))
        } else {
            Poll::Pending
        }
    }

    fn drivers(&self) -> Vec<Driver> {
        self.0.state.lock().drivers.iter().map(|(driver, _)| driver.clone()).collect()
    }
}

impl fmt::Debug for WaitSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ready = (!self.0.is_inherited()).then(|| self.0.state.lock().ready_tokens());
        let ready = ready.unwrap_or_default();
        f.debug_struct("WaitSet").field("ready", &ready).finish_non_exhaustive()
    }
}
