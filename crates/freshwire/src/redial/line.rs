//! Watches the connection, and makes the next one when it ends.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use freshwire_proto::{CloseReason, Closed, Interest, Limits, Payload, SendError, Time};

use super::back_off::BackOff;
use super::lanes::{Lanes, Opening};
use super::{Inlet, Outlet, Reset};
use crate::driver::{Timer, waker_fn};
use crate::inspect::Figures;
use crate::link::{self, Ends, Link, Status, Topic};
use crate::reader::Reader;
use crate::shared::Shared;
use crate::stream::{Attachment, OpenError, Source, Streams};
use crate::sync::{Mutex, MutexGuard};
use crate::waiting::Waiters;
use crate::{Channel, ChannelBuilder, ConnectError, Driver, Options, Path, clock};

/// Each unread connection keeps its memory, so a reader may fall only so far behind.
const MOST_UNREAD_NOTICES: usize = 256;

/// What the reader gets once it has read a connection to its end.
pub(super) enum Notice {
    Reset(Reset),
    Connected(Box<Reader>, Arc<Shared>),
}

enum Phase {
    Connected { since: Time },
    Pausing { until: Time },
    Dialling,
    Ended(Closed),
}

pub(super) struct State {
    phase: Phase,
    /// The newest connection, which has ended unless the phase is [`Phase::Connected`].
    pub(super) connection: Arc<Shared>,
    pub(super) lanes: Lanes,
    /// `None` once the receiver is dropped.
    pub(super) notices: Option<VecDeque<Notice>>,
    back_off: BackOff,
    /// Each connection is given it.
    cadence: Option<Duration>,
    /// Set by `close`.
    close_by: Option<Time>,
    /// Why events may have been lost, until a flush has reported it.
    loss: Option<Closed>,
    /// Those who wait while there is no connection to wait on.
    waiters: Waiters,
}

pub(super) struct Line {
    state: Mutex<State>,
    builder: ChannelBuilder,
    /// Runs [`Line::tend`]. A connection can wake us while `state` is locked, so it only sets this.
    timer: Arc<Timer>,
    set_timer: Waker,
    driver: Driver,
    limits: Limits,
    /// Stays empty, as streams belong to connections.
    streams: Arc<Streams>,
}

/// Makes a channel that starts with `first`, and gets its next connections from `builder`.
pub(crate) fn open(first: Ends, builder: ChannelBuilder, options: &Options) -> Channel {
    let (driver, limits) = (first.link.driver().clone(), first.link.limits());
    let connection = Shared::new(first.link, Interest::default(), None);
    let state = State {
        phase: Phase::Connected { since: clock::now() },
        connection: connection.clone(),
        lanes: Lanes::new(first.outlet, limits),
        notices: Some(VecDeque::new()),
        back_off: BackOff::default(),
        cadence: None,
        close_by: None,
        loss: None,
        waiters: Waiters::default(),
    };
    let line = Arc::new_cyclic(|line: &Weak<Line>| {
        let line = line.clone();
        let timer =
            Arc::new(driver.timer(waker_fn(move || line.upgrade().iter().for_each(Line::tend))));
        let weak = Arc::downgrade(&timer);
        let set_timer = waker_fn(move || weak.upgrade().iter().for_each(|it| it.set(clock::now())));
        let (state, streams) = (Mutex::new(state), Streams::new(options));
        Line { state, builder, timer, set_timer, driver, limits, streams }
    });
    line.tend();
    let reading = Some((Reader::new(first.inlet), connection));
    let inlet = link::Inlet::Redial(Box::new(Inlet { line: line.clone(), reading }));
    let outlet = link::Outlet::Redial(Outlet { line: line.clone(), lane: Opening::default() });
    Channel::from_ends(Ends { link: line, outlet, inlet, ..first }, options)
}

impl Line {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The state, unless the channel takes no more messages.
    pub(super) fn open_state(&self) -> Result<MutexGuard<'_, State>, Closed> {
        let state = self.state();
        match (&state.phase, state.close_by) {
            (Phase::Ended(closed), _) => Err(closed.clone()),
            (_, Some(_)) => Err(CloseReason::Locally.into()),
            _ => Ok(state),
        }
    }

    pub(super) fn next_notice(&self) -> Result<Option<Notice>, Closed> {
        let mut state = self.state();
        match (state.notices.as_mut().and_then(VecDeque::pop_front), &state.phase) {
            (None, Phase::Ended(closed)) => Err(closed.clone()),
            (notice, _) => Ok(notice),
        }
    }

    /// Moves on to whatever phase is due, and wakes the waiters.
    fn tend(self: &Arc<Self>) {
        self.update(|state| {
            if let Phase::Connected { since } = state.phase {
                // A change of status wakes every topic, and this is the quietest.
                state.connection.link.watch(Topic::Note, &self.set_timer);
                let Some(cause) = state.connection.closed() else { return };
                state.on_disconnected(cause, since);
            }
            let (now, close_by) = (clock::now(), state.close_by.unwrap_or(Time::NEVER));
            match state.phase {
                Phase::Ended(_) => return,
                _ if now >= close_by || (state.close_by.is_some() && !state.lanes.has_state()) => {
                    return state.end(CloseReason::Locally);
                }
                Phase::Pausing { until } if now >= until => {
                    state.phase = self.start_dialling(state)
                }
                _ => {}
            }
            let until = if let Phase::Pausing { until } = state.phase { until } else { close_by };
            self.timer.set(until.min(close_by));
        });
    }

    /// Name resolution blocks, so each attempt has a thread of its own.
    fn start_dialling(self: &Arc<Self>, state: &mut State) -> Phase {
        let (line, builder) = (Arc::downgrade(self), self.builder.clone());
        let attempt = move || {
            let outcome = builder.dial(false);
            if let Some(line) = line.upgrade() {
                line.update(|state| state.on_dialled(outcome));
                line.tend();
            }
        };
        match thread::Builder::new().name("freshwire-dial".into()).spawn(attempt) {
            Ok(_) => Phase::Dialling,
            Err(_) => Phase::Pausing { until: clock::now() + state.back_off.after_failure() },
        }
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        let waiters = mem::take(&mut state.waiters);
        drop(state);
        waiters.wake();
    }

    /// The connection, if it is one that can still wake a waiter.
    fn live_connection(&self) -> Option<Arc<Shared>> {
        Some(self.state().connection.clone()).filter(|it| it.closed().is_none())
    }
}

impl State {
    fn is_delivered(&self) -> bool {
        self.connection.link.flushed() == Ok(true) && !self.lanes.are_ahead()
    }

    fn on_disconnected(&mut self, cause: Closed, since: Time) {
        let unacknowledged = self.lanes.disconnect();
        if self.close_by.is_some() && self.is_delivered() {
            self.phase = Phase::Ended(cause);
            return;
        }
        if !unacknowledged.is_empty() {
            self.loss = Some(cause.clone());
        }
        let now = clock::now();
        self.phase = Phase::Pausing { until: now + self.back_off.after_connection(now - since) };
        self.notify(Notice::Reset(Reset::new(cause, unacknowledged)));
    }

    fn on_dialled(&mut self, outcome: Result<Ends, ConnectError>) {
        match outcome {
            Ok(Ends { link, .. }) if matches!(self.phase, Phase::Ended(_)) => {
                link.close(clock::now())
            }
            Err(_) if matches!(self.phase, Phase::Ended(_)) => {}
            Ok(ends) => self.on_connected(ends),
            Err(error) if error.is_lasting() => {
                self.end(CloseReason::Aborted(format!("cannot connect again: {error}")));
            }
            Err(error) => {
                tracing::debug!(%error, "could not connect again");
                self.phase = Phase::Pausing { until: clock::now() + self.back_off.after_failure() };
            }
        }
    }

    fn on_connected(&mut self, Ends { link, outlet, inlet, .. }: Ends) {
        if let Some(interval) = self.cadence {
            link.set_cadence(interval);
        }
        let earlier =
            mem::replace(&mut self.connection, Shared::new(link, Interest::default(), None));
        if let Some(name) = earlier.name.get() {
            self.connection.name.get_or_init(|| Arc::clone(name));
        }
        self.phase = Phase::Connected { since: clock::now() };
        if let Err(error) = self.lanes.reconnect(outlet, self.connection.link.limits()) {
            return self.end(CloseReason::Aborted(format!("cannot send the state again: {error}")));
        }
        // A flush or a close that is waiting now waits for this.
        self.connection.link.begin_flush();
        if let Some(deadline) = self.close_by {
            self.connection.begin_close(deadline);
        }
        self.notify(Notice::Connected(Box::new(Reader::new(inlet)), self.connection.clone()));
    }

    fn notify(&mut self, notice: Notice) {
        let Some(notices) = &mut self.notices else { return };
        notices.push_back(notice);
        if notices.len() >= MOST_UNREAD_NOTICES {
            let advice = "too many resets are unread; read the channel, or drop its receiver";
            self.end(CloseReason::Aborted(advice.into()));
        }
    }

    /// Ends the channel with whatever has not been delivered.
    fn end(&mut self, reason: CloseReason) {
        if !matches!(self.phase, Phase::Ended(_)) {
            let cause = self.connection.closed().unwrap_or(reason.clone().into());
            self.loss = self.loss.take().or(self.lanes.has_state().then_some(cause));
            self.connection.link.abort(reason.clone());
            self.phase = Phase::Ended(reason.into());
        }
    }
}

impl Link for Line {
    fn path(&self) -> Path {
        self.state().connection.link.path()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn status(&self) -> Status {
        let state = self.state();
        match (&state.phase, state.connection.link.status()) {
            (Phase::Ended(closed), _) => Status::Closed(closed.clone()),
            (_, Status::Reachable) => Status::Reachable,
            _ => Status::Unreachable,
        }
    }

    fn figures(&self) -> Figures {
        let link = Arc::clone(&self.state().connection.link);
        link.figures()
    }

    fn wait(&self, topic: Topic, deadline: Time, ready: &mut dyn FnMut() -> bool) -> bool {
        let mut is_ready = false;
        while !is_ready && (deadline == Time::NEVER || clock::now() < deadline) {
            let live = self.live_connection();
            let mut is_over = || {
                is_ready = is_ready || ready();
                is_ready
                    || live.as_ref().map_or_else(
                        || self.live_connection().is_some(),
                        |it| it.closed().is_some(),
                    )
            };
            match &live {
                Some(connection) => connection.link.wait(topic, deadline, &mut is_over),
                None => self.driver.block_on(deadline, |waker| {
                    self.watch(topic, waker);
                    is_over()
                }),
            };
        }
        is_ready
    }

    fn watch(&self, topic: Topic, waker: &Waker) {
        let mut state = self.state();
        state.connection.link.watch(topic, waker);
        if state.connection.closed().is_some() {
            state.waiters.add(waker);
        }
    }

    fn send_note(&self, note: Payload) -> Result<(), SendError> {
        self.state().connection.link.send_note(note)
    }

    /// Each connection sorts its own notes.
    fn take_note(&self) -> Option<Payload> {
        None
    }

    fn begin_flush(&self) {
        self.state().connection.link.begin_flush();
    }

    fn set_cadence(&self, interval: Duration) {
        let mut state = self.state();
        state.cadence = Some(interval);
        state.connection.link.set_cadence(interval);
    }

    fn flushed(&self) -> Result<bool, Closed> {
        let mut state = self.state();
        let is_final = state.close_by.is_some() || matches!(state.phase, Phase::Ended(_));
        if let Some(loss) = if is_final { state.loss.clone() } else { state.loss.take() } {
            return Err(loss);
        }
        Ok(match state.phase {
            Phase::Connected { .. } => state.is_delivered(),
            Phase::Pausing { .. } | Phase::Dialling => !state.lanes.has_state(),
            Phase::Ended(_) => true,
        })
    }

    fn close(&self, deadline: Time) {
        let mut state = self.state();
        state.close_by = Some(deadline);
        state.connection.begin_close(deadline);
        self.set_timer.wake_by_ref();
    }

    fn abort(&self, reason: CloseReason) {
        self.update(|state| {
            if !state.lanes.disconnect().is_empty() {
                state.loss = Some(reason.clone().into());
            }
            state.end(reason);
        });
    }

    fn connection(&self) -> Option<Arc<Shared>> {
        Some(self.state().connection.clone())
    }

    fn streams(&self) -> &Arc<Streams> {
        &self.streams
    }

    fn offer_stream(&self, source: &Source, holds: usize) -> Result<Attachment, OpenError> {
        self.state().connection.link.offer_stream(source, holds)
    }
}
