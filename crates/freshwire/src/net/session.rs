//! An engine and its carrier, shared by the driver and the application's threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::{Engine, Time};

use super::gathering;
use crate::clock;
use crate::driver::{Linger, Timer};
use crate::link::{Admit, Ends, Status, Topic};
use crate::sync::{Mutex, MutexGuard};
use crate::waiting::{Waiters, take_deferred_wakes};

/// A session whose deadline moves this much later is idle, or between two bursts, and is spared its
/// timer.
const IDLE_FROM: Duration = Duration::from_millis(20);

/// Takes an engine's packets to its peer.
pub(crate) trait Carrier: Send {
    /// Sends what may go now, and returns when the session's timer is next needed.
    fn transmit(&mut self, now: Time, engine: &mut Engine) -> Time;
}

/// One end of a network channel.
pub(crate) struct Session<C: ?Sized = dyn Carrier> {
    /// Lets a reader learn the usual status without the lock.
    reachable: AtomicBool,
    state: Mutex<State<C>>,
}

pub(crate) struct State<C: ?Sized> {
    pub(crate) engine: Engine,
    /// Threads read the clock before they have the lock, and the engine's time must not go back.
    now: Time,
    timer: Timer,
    /// When `timer` fires. Most packets move the engine's deadline later, so the timer is left
    /// to fire early and be set again.
    armed: Time,
    /// Until then earlier data waits for the pacer or for company, and more only joins it.
    backlog_until: Time,
    /// By [`Topic`].
    waiters: [Waiters; 3],
    /// Answers the streams that the peer offers, once the channel is handed over.
    pub(super) on_offer: Option<Waker>,
    /// Whether the driver has no thread. Its next turn may be the last for a whole frame, so
    /// whatever has gathered must leave then.
    pub(super) threadless: bool,
    /// The last [`Gathering`](super::Gathering) that listed this session.
    pub(super) gathering: u64,
    /// Set once this side has begun to close, until that is done.
    pub(super) linger: Option<Linger>,
    pub(crate) carrier: C,
}

/// Calls that must wait until no lock is held. Dropping it makes them.
#[derive(Default)]
pub(crate) struct Later {
    pub(super) wakers: Vec<Waker>,
    pub(super) admissions: Vec<(Arc<dyn Admit>, Ends)>,
}

impl Drop for Later {
    #[inline]
    fn drop(&mut self) {
        if !self.wakers.is_empty() {
            self.wakers.drain(..).for_each(Waker::wake);
        }
        if !self.admissions.is_empty() {
            self.admissions.drain(..).for_each(|(listener, ends)| listener.admit(ends));
        }
    }
}

impl<C: Carrier> Session<C> {
    /// `timer` must lead to [`State::handle_timeout`].
    pub(crate) fn new(now: Time, engine: Engine, carrier: C, timer: Timer) -> Arc<Self> {
        let (armed, waiters) = (Time::NEVER, Default::default());
        let state = State {
            engine,
            now,
            timer,
            armed,
            backlog_until: now,
            waiters,
            on_offer: None,
            threadless: false,
            gathering: gathering::NONE,
            linger: None,
            carrier,
        };
        Arc::new(Self { reachable: AtomicBool::new(true), state: Mutex::new(state) })
    }
}

impl<C: Carrier + ?Sized> Session<C> {
    /// For what cannot end the engine.
    pub(crate) fn lock(&self) -> MutexGuard<'_, State<C>> {
        self.state.lock()
    }

    /// Hands over input that came at `now`. An [`update`](Self::update) must follow the batch.
    #[inline]
    pub(super) fn feed(&self, now: Time, input: impl FnOnce(&mut State<C>, Time)) {
        let mut state = self.state.lock();
        let now = state.advance(now);
        input(&mut state, now);
        // Sends are refused from now on, so the status cannot wait for the update.
        if state.engine.closed().is_some() {
            self.reachable.store(false, Ordering::Release);
        }
    }

    /// Makes a change, sends what that allows, and wakes whom it concerns.
    #[inline]
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State<C>, Time) -> T) -> T {
        self.update_deferring(&mut Later::default(), change)
    }

    /// As [`update`](Self::update), for a caller that holds a lock.
    #[inline]
    pub(crate) fn update_deferring<T>(
        &self,
        later: &mut Later,
        change: impl FnOnce(&mut State<C>, Time) -> T,
    ) -> T {
        let mut state = self.state.lock();
        let now = state.advance(clock::now());
        let outcome = change(&mut state, now);
        self.settle(&mut state, later);
        outcome
    }

    /// As [`update`](Self::update) for queuing a message made at `born`, but cheap in a flood.
    #[inline]
    pub(super) fn queue<T>(&self, born: Time, queue: impl FnOnce(&mut Engine) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = queue(&mut state.engine);
        if born >= state.backlog_until || state.engine.has_gathered_enough() {
            self.settle_and_unlock(state);
        }
        outcome
    }

    /// Takes something from the engine. That sends a packet only if it earns the peer credit.
    #[inline]
    pub(super) fn take<T>(&self, take: impl FnOnce(&mut Engine, Time) -> T) -> T {
        let mut state = self.state.lock();
        // All that the engine has had arrived by then, so the clock need not be read.
        let now = state.now;
        let taken = take(&mut state.engine, now);
        if state.engine.owes_report() {
            self.settle_and_unlock(state);
        }
        taken
    }

    /// Sends what has gathered, for a caller that is about to wait and so adds nothing to it.
    pub(super) fn hurry(&self) {
        let mut state = self.state.lock();
        // A send that waits for room inside `gather` needs the earlier ones to leave.
        let was_held = std::mem::replace(&mut state.gathering, gathering::NONE) != gathering::NONE;
        let was_gathering = was_held || state.engine.is_gathering(state.now);
        state.engine.hurry();
        if was_gathering {
            self.settle_and_unlock(state);
        }
    }

    #[inline(never)]
    fn settle_and_unlock(&self, mut state: MutexGuard<'_, State<C>>) {
        let mut later = Later::default();
        state.advance(clock::now());
        self.settle(&mut state, &mut later);
        drop(state);
    }

    fn settle(&self, state: &mut State<C>, later: &mut Later) {
        let mut due = state.carrier.transmit(state.now, &mut state.engine);
        state.backlog_until = if state.engine.has_backlog() { due } else { Time::ZERO };
        if state.threadless && state.engine.is_gathering(state.now) {
            due = state.now;
        }
        let is_idle = due > state.armed + IDLE_FROM && !state.engine.is_finished();
        // A threadless driver sets its alarm only as it goes to sleep, so being exact is cheap.
        if due < state.armed || is_idle || (state.threadless && due != state.armed) {
            state.armed = due;
            state.timer.set(due);
        }
        let changes = state.engine.poll_changes();
        if changes.status {
            self.reachable.store(state.status() == Status::Reachable, Ordering::Release);
        }
        for (topic, changed) in [
            (Topic::Record, changes.record),
            (Topic::Room, changes.room),
            (Topic::Note, changes.note),
        ] {
            if changed || changes.status {
                state.waiters[topic as usize].move_to(&mut later.wakers);
            }
        }
        if changes.offer {
            later.wakers.extend(state.on_offer.clone());
        }
        take_deferred_wakes(&mut later.wakers);
        if state.linger.is_some() && state.engine.is_finished() {
            state.linger = None;
        }
    }

    pub(super) fn status(&self) -> Status {
        match self.reachable.load(Ordering::Acquire) {
            true => Status::Reachable,
            false => self.lock().status(),
        }
    }

    /// Wakes those who wait for something that did not come from the engine.
    pub(super) fn wake(&self, topic: Topic) {
        let waiters = std::mem::take(&mut self.lock().waiters[topic as usize]);
        waiters.wake();
    }

    pub(super) fn watch(&self, topic: Topic, waker: &Waker) {
        self.lock().waiters[topic as usize].add(waker);
    }
}

impl<C: ?Sized> State<C> {
    /// The session's time, moved on to `now`.
    #[inline]
    pub(crate) fn advance(&mut self, now: Time) -> Time {
        self.now = self.now.max(now);
        self.now
    }

    /// The session's timer has fired.
    pub(crate) fn handle_timeout(&mut self) {
        self.armed = Time::NEVER;
        self.engine.hurry();
        self.engine.handle_timeout(self.now);
    }

    fn status(&self) -> Status {
        match self.engine.closed() {
            Some(closed) => Status::Closed(closed.clone()),
            None if self.engine.is_reachable() => Status::Reachable,
            None => Status::Unreachable,
        }
    }
}

#[cfg(test)]
mod tests {
    use freshwire_proto::CloseReason;

    use super::*;
    use crate::{Driver, Options, net};

    struct Mute;

    impl Carrier for Mute {
        fn transmit(&mut self, _: Time, _: &mut Engine) -> Time {
            Time::NEVER
        }
    }

    #[test]
    fn input_that_ends_the_engine_shows_in_the_status_before_the_update() {
        let (options, now, driver) = (Options::new(), clock::now(), Driver::new().unwrap());
        let hello = net::hello(&options, "test", None, &[]);
        let engine = Engine::new(now, net::engine_config(&options, hello, true, Duration::ZERO));
        let session = Session::new(now, engine, Mute, driver.timer(Waker::noop().clone()));

        session.feed(now, |_, _| ());
        assert_eq!(session.status(), Status::Reachable);
        session.feed(now, |state, _| state.engine.abort(CloseReason::ByPeer));
        assert_eq!(session.status(), Status::Closed(CloseReason::ByPeer.into()));
    }
}
