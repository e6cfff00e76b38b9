//! A session, as the channel API sees it.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::{
    CloseReason, Closed, Engine, EngineStats, Key, Kind, LaneError, LaneId, Limits, Payload,
    Priority, Record, SendError, Stamp, Time, Traffic,
};

use super::endpoint::{Endpoint, Seat};
use super::gathering::send;
use super::session::Session;
use super::stream;
use crate::driver::Sleeper;
use crate::inspect::Figures;
use crate::link::{self, Body, Ends, Link, Marks, Status, Topic, Withdraw};
use crate::stream::{Attachment, Info, OpenError, Source, Streams};
use crate::{Driver, LaneStats, Options, Path, Stats, clock};

/// Hands over an established session. `endpoint` is the socket that it receives on, if any.
pub(crate) fn ends(
    session: Arc<Session>,
    endpoint: Weak<Endpoint>,
    driver: &Driver,
    options: &Options,
) -> Ends {
    let outlet = Outlet { session: Arc::clone(&session), lane: LaneId::DEFAULT };
    let inlet = Inlet { session: Arc::clone(&session) };
    session.lock().threadless = driver.is_threadless();
    let streams = Streams::new(options);
    session.lock().on_offer = Some(stream::answer_offers(&session, &streams, options));
    let limits = session.lock().engine.limits();
    let interest = session.lock().engine.peer_interest().clone();
    // A companion of real-time priority must not hand its work to an ordinary thread.
    let endpoint = if options.thread_priority.is_some() { Weak::new() } else { endpoint };
    let link = NetworkLink {
        session,
        endpoint,
        driver: driver.clone(),
        limits,
        spin: options.spin,
        streams,
    };
    Ends {
        link: Arc::new(link),
        outlet: link::Outlet::Network(outlet),
        inlet: link::Inlet::Network(inlet),
        interest,
    }
}

struct NetworkLink {
    session: Arc<Session>,
    endpoint: Weak<Endpoint>,
    driver: Driver,
    limits: Limits,
    spin: Duration,
    streams: Arc<Streams>,
}

impl NetworkLink {
    /// The right to read the socket in the companion's place, which saves a blocked caller the
    /// second wake-up.
    fn take_seat(&self) -> Option<Seat> {
        if self.driver.is_threadless() || !Sleeper::current().can_sleep_beside_sockets() {
            return None;
        }
        self.endpoint.upgrade()?.take_seat()
    }

    fn spin_until(&self, end: Time, seat: Option<&Seat>, ready: &mut dyn FnMut() -> bool) -> bool {
        while clock::now() < end {
            match seat {
                Some(seat) => seat.receive(),
                None if self.driver.is_virtual() => return false,
                None if self.driver.is_threadless() => self.driver.poll(),
                None => std::hint::spin_loop(),
            }
            if ready() {
                return true;
            }
        }
        false
    }

    fn wait_seated(
        &self,
        seat: &Seat,
        topic: Topic,
        deadline: Time,
        ready: &mut dyn FnMut() -> bool,
    ) -> bool {
        let sleeper = Sleeper::current();
        loop {
            sleeper.reset();
            self.session.watch(topic, sleeper.waker());
            if ready() {
                return true;
            }
            if clock::now() >= deadline {
                return false;
            }
            if sleeper.sleep_beside(seat.socket(), deadline) {
                seat.receive();
                if ready() {
                    return true;
                }
            }
        }
    }
}

impl Link for NetworkLink {
    fn streams(&self) -> &Arc<Streams> {
        &self.streams
    }

    fn stream_holds(&self, info: &Info) -> usize {
        stream::holds(info)
    }

    fn offer_stream(&self, source: &Source, holds: usize) -> Result<Attachment, OpenError> {
        stream::offer(&self.session, source, holds)
    }

    fn path(&self) -> Path {
        Path::Network
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn status(&self) -> Status {
        self.session.status()
    }

    fn figures(&self) -> Figures {
        let Traffic { transit, messages, replaced, queues } = self.session.lock().engine.traffic();
        let mut figures = Figures {
            sent: Some(messages),
            sent_bytes: Some(transit.bytes_sent),
            sent_replaced: Some(replaced),
            received_bytes: Some(transit.bytes_received),
            ..Figures::default()
        };
        figures.set_link(transit.loss, transit.rtt);
        queues.into_iter().for_each(|queue| figures.add_queue(queue));
        figures
    }

    fn wait(&self, topic: Topic, deadline: Time, ready: &mut dyn FnMut() -> bool) -> bool {
        self.session.hurry();
        let seat = self.take_seat();
        if !self.spin.is_zero()
            && self.spin_until(deadline.min(clock::now() + self.spin), seat.as_ref(), ready)
        {
            return true;
        }
        match &seat {
            Some(seat) => self.wait_seated(seat, topic, deadline, ready),
            None => self.driver.block_on(deadline, |waker| {
                self.session.watch(topic, waker);
                ready()
            }),
        }
    }

    fn watch(&self, topic: Topic, waker: &Waker) {
        self.session.watch(topic, waker);
    }

    fn send_note(&self, note: Payload) -> Result<(), SendError> {
        self.session.update(|state, _| state.engine.send_note(note))
    }

    fn take_note(&self) -> Option<Payload> {
        self.session.take(|engine, _| engine.take_note())
    }

    fn begin_flush(&self) {
        self.session.update(|state, _| state.engine.begin_flush());
    }

    fn set_cadence(&self, interval: Duration) {
        self.session.update(|state, _| state.engine.set_cadence(interval));
    }

    #[cfg(test)]
    fn has_cadence(&self) -> bool {
        self.session.lock().engine.sends_bursts()
    }

    fn flushed(&self) -> Result<bool, Closed> {
        self.session.lock().engine.flushed()
    }

    fn close(&self, deadline: Time) {
        self.session.update(|state, _| {
            state.linger = Some(self.driver.linger());
            state.engine.close(deadline);
        });
    }

    fn abort(&self, reason: CloseReason) {
        self.session.update(|state, _| state.engine.abort(reason));
    }
}

impl Drop for NetworkLink {
    fn drop(&mut self) {
        self.session.update(|state, _| {
            if state.linger.is_none() && state.engine.closed().is_none() {
                state.engine.abort(CloseReason::Aborted("the channel was dropped".into()));
            }
        });
    }
}

/// Sends on one lane of a session.
pub(crate) struct Outlet {
    session: Arc<Session>,
    lane: LaneId,
}

impl Outlet {
    pub(crate) fn set(&mut self, key: &Key, body: Body, stamp: Stamp) -> Result<(), SendError> {
        let value = (body.to_payload(), stamp);
        send(&self.session, stamp.born, |engine| {
            engine.set_shared(self.lane, key, value, body.replaced)
        })
    }

    pub(crate) fn remove(&mut self, key: &Key, now: Time) -> Result<(), SendError> {
        send(&self.session, Time::NEVER, |engine| engine.remove(self.lane, key, now))
    }

    pub(crate) fn push(&mut self, kind: Kind, body: Body, stamp: Stamp) -> Result<(), SendError> {
        send(&self.session, stamp.born, |engine| match body.shared {
            Some(payload) => engine.push_shared(self.lane, kind, payload, stamp),
            None => engine.push(self.lane, kind, body.bytes, stamp),
        })
    }

    pub(crate) fn command(
        &mut self,
        id: u64,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<Withdraw, SendError> {
        let queued =
            send(&self.session, Time::NEVER, |engine| engine.command(self.lane, id, data, stamp))?;
        let session = Arc::clone(&self.session);
        Ok(Box::new(move || session.update(|state, _| state.engine.withdraw(queued))))
    }

    pub(crate) fn open_lane(&mut self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        let lane = send(&self.session, Time::NEVER, |engine| engine.open_lane(number, priority))?;
        Ok(Self { session: Arc::clone(&self.session), lane })
    }

    pub(crate) fn close_lane(&mut self, now: Time) -> Result<(), SendError> {
        send(&self.session, Time::NEVER, |engine| engine.close_lane(self.lane, now))
    }

    pub(crate) fn mark(&mut self) -> Result<(), SendError> {
        Ok(send(&self.session, Time::NEVER, |engine| engine.mark(clock::now()))?)
    }

    pub(crate) fn backlog(&self, now: Time) -> Duration {
        self.session.lock().engine.backlog(self.lane, now)
    }

    pub(crate) fn marks(&self) -> Marks {
        let unread = self.session.lock().engine.unread_barriers(self.lane);
        Marks { sent: unread.end, read: unread.start }
    }

    pub(crate) fn stats(&self) -> Stats {
        stats(self.session.lock().engine.stats(clock::now()))
    }
}

/// Receives from a session.
pub(crate) struct Inlet {
    session: Arc<Session>,
}

impl Inlet {
    pub(crate) fn pop(&mut self) -> Option<Record> {
        self.session.take(Engine::pop)
    }

    /// Inlined, so that the record is built where its reader wants it.
    #[inline(always)]
    pub(crate) fn pop_plain(&mut self, count: impl FnOnce(Time, usize, u64)) -> Option<Record> {
        let mut payload = Payload::EMPTY;
        let (lane, priority, born) = self.pop_event(&mut payload)?;
        count(born, payload.len(), 0);
        let (kind, stamp) = (Kind::Event, Stamp::lasting(born));
        Some(Record { kind, lane, priority, key: 0.into(), stamp, replaced: 0, payload })
    }

    fn pop_event(&mut self, payload: &mut Payload) -> Option<(u32, Priority, Time)> {
        self.session.take(|engine, now| engine.pop_event(now, payload))
    }
}

fn stats(engine: EngineStats) -> Stats {
    let EngineStats { transit, replaced, repeated_bytes, lanes, .. } = engine;
    let lanes = lanes.into_iter().map(|lane| LaneStats {
        number: lane.number,
        priority: lane.priority,
        backlog: lane.backlog,
    });
    Stats {
        rtt: transit.rtt,
        jitter: transit.jitter,
        loss: transit.loss,
        queuing_delay: transit.queuing_delay,
        estimated_bits_per_second: Some(transit.estimated_rate.saturating_mul(u8::BITS.into())),
        clock_error: transit.clock_error.unwrap_or_default(),
        packets_sent: transit.packets_sent,
        packets_received: transit.packets_received,
        packets_lost: transit.packets_lost,
        bytes_sent: transit.bytes_sent,
        bytes_received: transit.bytes_received,
        repeated_bytes,
        replaced,
        lanes: lanes.collect(),
    }
}
