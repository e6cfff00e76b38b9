//! One thread waits on many receivers and listeners.
//!
//! A member is marked ready by its waker, and stays so until its own try method finds nothing and
//! arms that waker again. So the set needs no access to its members, and nothing is taken from a
//! queue before the application asks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::future::poll_fn;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;
use std::{fmt, mem};

use freshwire_proto::Time;

use crate::driver::{Sleeper, waker_fn};
use crate::fork::{Guarded, ProcessBound};
use crate::sync::Mutex;
use crate::waiting::Waiters;
use crate::{Driver, clock};

/// How long one threadless driver is run before the others get a turn, if a set has several.
const DRIVER_SLICE: Duration = Duration::from_millis(1);

/// What a [`WaitSet`] can wait on: a [`Channel`](crate::Channel), [`Receiver`](crate::Receiver),
/// [`Mirror`](crate::Mirror), [`Listener`](crate::Listener), [`Publisher`](crate::Publisher) or
/// [`Call`](crate::Call), or a
/// stream's [`Reader`](crate::stream::Reader) or [`Writer`](crate::stream::Writer).
pub trait Waitable: Sealed {}

pub(crate) use sealed::Sealed;

mod sealed {
    #[allow(unreachable_pub, reason = "a public trait's supertrait must be `pub`")]
    pub trait Sealed {
        /// Leaves any set, and joins the one given.
        fn join(&mut self, place: Option<(&super::WaitSet, usize)>);
    }
}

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

#[derive(Default)]
struct Board {
    state: Mutex<State>,
    /// Holds one byte while there is anything to report.
    signal: OnceLock<Signal>,
}

#[derive(Default)]
struct State {
    next_id: u64,
    tokens: BTreeMap<u64, usize>,
    ready: BTreeSet<u64>,
    /// The tokens of the wakers that were woken since the last report.
    woken: BTreeSet<usize>,
    /// The members' threadless drivers, each with the number of members that it serves.
    drivers: Vec<(Driver, usize)>,
    waiters: Waiters,
}

impl WaitSet {
    /// An empty set.
    pub fn new() -> Self {
        Self(ProcessBound::new(Arc::default()))
    }

    /// Adds `member`, to be reported as `token`. It leaves any set that it was in.
    pub fn insert(&self, token: usize, member: &mut impl Waitable) {
        self.0.guard().assert("wait set");
        member.join(Some((self, token)));
    }

    /// Takes `member` out of its set. Dropping it does the same.
    pub fn remove(&self, member: &mut impl Waitable) {
        member.join(None);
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

    /// A descriptor that is readable while there is a token to report, for another event loop. Only
    /// poll it; then call [`try_wait`](Self::try_wait).
    #[cfg(unix)]
    pub fn descriptor(&self) -> io::Result<BorrowedFd<'_>> {
        if let Err(forked) = self.0.guard().check() {
            return Err(io::Error::other(forked.reason().clone()));
        }
        let state = self.0.state.lock();
        let signal = match self.0.signal.get() {
            Some(signal) => signal,
            None => {
                let signal = Signal::new(state.has_news())?;
                self.0.signal.get_or_init(|| signal)
            }
        };
        Ok(signal.reader.as_fd())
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

impl State {
    fn has_news(&self) -> bool {
        !self.ready.is_empty() || !self.woken.is_empty()
    }

    fn has_news_or_watch(&mut self, waker: &Waker) -> bool {
        if !self.has_news() {
            self.waiters.add(waker);
        }
        self.has_news()
    }

    fn ready_tokens(&self) -> Vec<usize> {
        self.ready.iter().map(|id| self.tokens[id]).collect()
    }

    fn count_driver(&mut self, driver: &Driver, change: isize) {
        match self.drivers.iter_mut().find(|(known, _)| known == driver) {
            Some((_, members)) => *members = members.saturating_add_signed(change),
            None if driver.is_threadless() && !driver.is_inherited() => {
                self.drivers.push((driver.clone(), 1))
            }
            None => {}
        }
        // The last driver stays, as a channel that has just left may still be closing on it.
        if self.drivers.len() > 1 {
            self.drivers.retain(|&(_, members)| members > 0);
        }
    }
}

impl Board {
    fn mark_ready(&self, id: u64) {
        self.announce(|state| state.tokens.contains_key(&id) && state.ready.insert(id));
    }

    /// `add` returns whether it has added something to report.
    fn announce(&self, add: impl FnOnce(&mut State) -> bool) {
        let mut state = self.state.lock();
        let had_news = state.has_news();
        if !add(&mut state) {
            return;
        }
        if let (false, Some(signal)) = (had_news, self.signal.get()) {
            signal.raise();
        }
        let waiters = mem::take(&mut state.waiters);
        drop(state);
        waiters.wake();
    }

    /// The tokens of the members that are ready, and of the wakers, which are then spent.
    fn report(&self, state: &mut State) -> Vec<usize> {
        let mut tokens = state.ready_tokens();
        if !state.woken.is_empty() {
            let mut woken = mem::take(&mut state.woken);
            tokens.iter().for_each(|token| _ = woken.remove(token));
            tokens.extend(woken);
            self.lower_if_quiet(state);
        }
        tokens
    }

    fn mark_drained(&self, state: &mut State, id: u64) {
        if state.ready.remove(&id) {
            self.lower_if_quiet(state);
        }
    }

    fn lower_if_quiet(&self, state: &State) {
        if let (false, Some(signal)) = (state.has_news(), self.signal.get()) {
            signal.lower();
        }
    }
}

/// A member's place in a set, which it leaves when this is dropped. It is public for the language
/// bindings, which put a world's members in a set.
#[doc(hidden)]
pub struct Membership {
    board: ProcessBound<Arc<Board>>,
    id: u64,
    waker: Waker,
    driver: Option<Driver>,
}

impl Membership {
    pub fn new<'a>(set: &WaitSet, token: usize, driver: impl Into<Option<&'a Driver>>) -> Self {
        let driver = driver.into().cloned();
        let mut state = set.0.state.lock();
        let id = state.next_id;
        state.next_id += 1;
        state.tokens.insert(id, token);
        driver.iter().for_each(|driver| state.count_driver(driver, 1));
        drop(state);
        set.0.mark_ready(id);
        let waker = Arc::new(Marker { board: Arc::downgrade(&set.0), id }).into();
        Self { board: ProcessBound::new(Arc::clone(&set.0)), id, waker, driver }
    }

    /// Lets the member `look` for something, after arming the waker given. It stays ready only if
    /// it finds something.
    pub fn look<T>(&self, look: impl FnOnce(&Waker) -> Option<T>) -> Option<T> {
        self.board.mark_drained(&mut self.board.state.lock(), self.id);
        look(&self.waker).inspect(|_| self.board.mark_ready(self.id))
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        if self.board.is_inherited() {
            return;
        }
        let mut state = self.board.state.lock();
        self.board.mark_drained(&mut state, self.id);
        state.tokens.remove(&self.id);
        self.driver.iter().for_each(|driver| state.count_driver(driver, -1));
    }
}

struct Marker {
    board: Weak<Board>,
    id: u64,
}

impl Wake for Marker {
    fn wake(self: Arc<Self>) {
        if let Some(board) = self.board.upgrade() {
            board.mark_ready(self.id);
        }
    }
}

/// A socket pair that holds one byte or none, so that neither end can block or fail.
struct Signal {
    reader: UnixStream,
    writer: UnixStream,
}

impl Signal {
    fn new(raised: bool) -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        let signal = Self { reader, writer };
        if raised {
            signal.raise();
        }
        Ok(signal)
    }

    fn raise(&self) {
        let _ = (&self.writer).write(&[1]);
    }

    fn lower(&self) {
        let _ = (&self.reader).read(&mut [0]);
    }
}

impl fmt::Debug for WaitSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ready = (!self.0.is_inherited()).then(|| self.0.state.lock().ready_tokens());
        let ready = ready.unwrap_or_default();
        f.debug_struct("WaitSet").field("ready", &ready).finish_non_exhaustive()
    }
}
