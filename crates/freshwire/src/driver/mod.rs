//! The event loop that serves sockets and timers while the application does something else.
//!
//! Everything that it serves is a [`Waker`], called on the thread that turns the loop with no
//! lock of the driver held.

mod companion;
mod reactor;
mod sleeper;
#[cfg_attr(target_os = "linux", path = "sys/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "sys/portable.rs")]
mod sys;
mod timers;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::task::{Wake, Waker};
use std::time::Duration;
use std::{fmt, io, thread};

use freshwire_proto::Time;
use rustix::fd::AsFd;

use crate::clock;
use crate::fork::ProcessBound;
use crate::sync::{Condvar, Mutex};
pub use companion::shutdown;
use reactor::Reactor;
pub(crate) use reactor::Watch;
pub(crate) use sleeper::Sleeper;
pub(crate) use timers::{Timer, Timers};

/// Enough for the packets of a long frame, yet a flood cannot keep [`Driver::poll`] for ever.
const TURNS_PER_POLL: usize = 128;

/// Runs channels on the caller's thread, for programs that want no thread of ours.
///
/// Normally one companion thread receives, acknowledges and resends for all of a process's
/// channels. Channels whose [`Options`](crate::Options) name a driver do that work only inside
/// [`run_for`](Self::run_for), [`poll`](Self::poll), their blocking calls and a `try_recv` that
/// finds nothing. Call one of these at least once a frame: to its peer, a channel that is not
/// driven is silent.
///
/// Clones share one loop, and any thread may drive it. In the child of a fork it serves nothing,
/// and no channel can be opened with it.
#[derive(Clone)]
pub struct Driver(Arc<Handle>);

/// What a driver serves refers to its [`Core`], so dropping the last handle breaks those cycles.
struct Handle {
    core: ProcessBound<Arc<Core>>,
    interrupter: Waker,
}

struct Core {
    timers: Arc<Timers>,
    /// `None` on virtual time.
    reactor: Option<Arc<Reactor>>,
    /// Holds the list of wakers to call, which the thread that turns the loop takes away.
    wheel: Mutex<Option<Vec<Waker>>>,
    /// Tells the threads that wait for `wheel` that a turn has ended or been interrupted.
    turned: Condvar,
    interrupts: AtomicU64,
    asleep: AtomicBool,
    has_thread: AtomicBool,
    lingering: AtomicUsize,
}

thread_local! {
    /// The driver that this thread last turned, and its count of interrupts at that turn's end.
    static SEEN: Cell<(usize, u64)> = const { Cell::new((0, 0)) };
}

impl Driver {
    /// A driver with no thread.
    ///
    /// # Errors
    /// If the process has run out of file descriptors.
    pub fn new() -> io::Result<Self> {
        let reactor = Reactor::new()?;
        Ok(Self::with(Timers::new(Some(Arc::clone(&reactor.alarm))), Some(Arc::new(reactor))))
    }

    /// A driver that serves only timers, and moves this thread's clock on instead of sleeping.
    #[cfg(feature = "sim")]
    pub(crate) fn on_virtual_time() -> Self {
        Self::with(Timers::new(None), None)
    }

    fn with(timers: Timers, reactor: Option<Arc<Reactor>>) -> Self {
        let core = Arc::new(Core {
            timers: Arc::new(timers),
            reactor,
            wheel: Mutex::new(Some(Vec::new())),
            turned: Condvar::default(),
            interrupts: AtomicU64::new(0),
            asleep: AtomicBool::new(false),
            has_thread: AtomicBool::new(false),
            lingering: AtomicUsize::new(0),
        });
        let interrupter = Waker::from(Arc::clone(&core));
        Self(Arc::new(Handle { interrupter, core: ProcessBound::new(core) }))
    }

    /// Serves the channels for `duration`. Call it in place of sleeping.
    pub fn run_for(&self, duration: Duration) {
        if self.is_inherited() {
            return thread::sleep(duration);
        }
        let deadline = clock::now() + duration;
        self.turn(deadline);
        while clock::now() < deadline {
            self.turn(deadline);
        }
    }

    /// Does the work that is due, and returns without waiting.
    pub fn poll(&self) {
        if self.is_inherited() {
            return;
        }
        let core = &**self.0.core;
        for _ in 0..TURNS_PER_POLL {
            self.turn(Time::ZERO);
            if !core.reactor.as_ref().is_some_and(|reactor| reactor.take_unfinished()) {
                break;
            }
        }
    }

    /// Whether it, and so all that it serves, belongs to an ancestor of this process.
    pub(crate) fn is_inherited(&self) -> bool {
        self.0.core.is_inherited()
    }

    /// Ties `value` to the process that this driver belongs to.
    pub(crate) fn bind<T>(&self, value: T) -> ProcessBound<T> {
        ProcessBound::of(self.0.core.generation(), value)
    }

    /// Whether whoever waits must [`turn`](Self::turn) it.
    pub(crate) fn is_threadless(&self) -> bool {
        !self.0.core.has_thread.load(SeqCst)
    }

    /// Whether time passes only while it is turned.
    pub(crate) fn is_virtual(&self) -> bool {
        self.0.core.reactor.is_none()
    }

    /// Wakes `waker` whenever `source` turns readable or is hung up.
    pub(crate) fn watch(
        &self,
        source: Arc<dyn AsFd + Send + Sync>,
        waker: Waker,
    ) -> io::Result<Watch> {
        match &self.0.core.reactor {
            Some(reactor) => reactor.watch(source, waker),
            None => Err(io::Error::other("a simulation's driver cannot serve real sockets")),
        }
    }

    /// A timer that is not yet set.
    pub(crate) fn timer(&self, waker: Waker) -> Timer {
        self.timers().insert(waker)
    }

    /// Makes timers without keeping the driver alive.
    pub(crate) fn timers(&self) -> &Arc<Timers> {
        &self.0.core.timers
    }

    /// Waits until there is work, `deadline` passes or someone interrupts, and does the work.
    ///
    /// It does not wait if there was an interrupt since this thread's last turn, so a loop of
    /// "arm a waker that interrupts, check, turn" misses nothing, however many threads run one.
    pub(crate) fn turn(&self, deadline: Time) {
        let core = &**self.0.core;
        if let Some(mut shift) = core.take_wheel(deadline) {
            core.gather(deadline, &mut shift.wakers);
            shift.wakers.drain(..).for_each(Waker::wake);
        }
        SEEN.set(core.stamp());
    }

    /// Ends every thread's current or next [`turn`](Self::turn).
    pub(crate) fn interrupt(&self) {
        self.0.interrupter.wake_by_ref();
    }

    /// Blocks until `ready` holds or `deadline` passes, and returns whether it held. `ready` arms
    /// the waker that it is given and then checks. A threadless driver is turned meanwhile.
    pub(crate) fn block_on(&self, deadline: Time, mut ready: impl FnMut(&Waker) -> bool) -> bool {
        let sleeper = Sleeper::current();
        loop {
            let threadless = self.is_threadless();
            let waker = if threadless { &self.0.interrupter } else { sleeper.waker() };
            if ready(waker) {
                return true;
            }
            if clock::now() >= deadline {
                return false;
            }
            if threadless { self.turn(deadline) } else { sleeper.sleep(deadline) }
        }
    }

    /// Whether a channel of this driver is still closing.
    pub(crate) fn is_lingering(&self) -> bool {
        self.0.core.lingering.load(SeqCst) > 0
    }

    /// Makes [`shutdown`] wait, briefly, until the guard is dropped.
    pub(crate) fn linger(&self) -> Linger {
        self.0.core.lingering.fetch_add(1, SeqCst);
        Linger(Arc::clone(&self.0.core))
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Driver").field("threadless", &self.is_threadless()).finish()
    }
}

impl PartialEq for Driver {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Driver {}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.core.is_inherited() {
            return;
        }
        self.core.timers.clear();
        if let Some(reactor) = &self.core.reactor {
            reactor.clear();
        }
    }
}

impl Core {
    fn stamp(&self) -> (usize, u64) {
        (std::ptr::from_ref(self).addr(), self.interrupts.load(SeqCst))
    }

    fn was_interrupted(&self) -> bool {
        SEEN.get() != self.stamp()
    }

    /// Takes the right to turn the loop, or waits out the turn of the thread that has it.
    fn take_wheel(&self, deadline: Time) -> Option<Shift<'_>> {
        let mut wheel = self.wheel.lock();
        if let Some(wakers) = wheel.take() {
            return Some(Shift { core: self, wakers });
        }
        let now = clock::now();
        if now < deadline && !self.was_interrupted() {
            self.turned.wait_for(wheel, deadline - now);
        }
        None
    }

    /// Sleeps as long as it may, and collects the wakers that have work.
    fn gather(&self, deadline: Time, wakers: &mut Vec<Waker>) {
        let Some(reactor) = &self.reactor else {
            return self.advance_virtual_time(deadline, wakers);
        };
        // Pairs with `wake_by_ref`: either it sees us asleep, or we see its interrupt.
        self.asleep.store(true, SeqCst);
        let may_sleep = !self.was_interrupted() && self.timers.prepare_sleep(deadline);
        let alarm_rang = reactor.gather(may_sleep, wakers);
        self.asleep.store(false, SeqCst);
        self.timers.take_due(alarm_rang, wakers);
    }

    fn advance_virtual_time(&self, deadline: Time, wakers: &mut Vec<Waker>) {
        #[cfg(feature = "sim")]
        if !self.was_interrupted() {
            let next = self.timers.next().min(deadline);
            assert!(next != Time::NEVER, "the simulation waits for something that cannot happen");
            clock::set_virtual(Some(next.max(clock::now())));
        }
        #[cfg(not(feature = "sim"))]
        let _ = deadline;
        self.timers.take_due(false, wakers);
    }
}

impl Wake for Core {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.interrupts.fetch_add(1, SeqCst);
        if let Some(reactor) = &self.reactor
            && self.asleep.swap(false, SeqCst)
        {
            reactor.interrupt();
        }
        // The lock keeps this from falling between a waiter's check and its wait.
        let _wheel = self.wheel.lock();
        self.turned.notify_all();
    }
}

/// One thread's turn at the loop. Dropping it frees the loop, also when a waker panics.
struct Shift<'a> {
    core: &'a Core,
    wakers: Vec<Waker>,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        *self.core.wheel.lock() = Some(std::mem::take(&mut self.wakers));
        self.core.turned.notify_all();
    }
}

/// A close that is still under way.
pub(crate) struct Linger(Arc<Core>);

impl Drop for Linger {
    fn drop(&mut self) {
        self.0.lingering.fetch_sub(1, SeqCst);
    }
}

/// A waker that calls `work`.
pub(crate) fn waker_fn(work: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);

    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }

    Waker::from(Arc::new(Call(work)))
}

#[cfg(all(test, unix))]
mod tests;
