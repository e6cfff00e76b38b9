//! An endpoint's connections, from the first packet of a handshake to the last of a close.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::BytesMut;
use foldhash::HashMap;
use freshwire_proto::{CloseReason, Engine, Time};
use quinn_proto::{
    ClientConfig, Connection, ConnectionError, ConnectionEvent, ConnectionHandle, DatagramEvent,
    EndpointEvent, Incoming, Transmit,
};

use super::addresses::source_of;
use super::closing::Code;
use super::endpoint::Endpoint;
use super::quic::Quic;
use super::session::{Later, Session};
use super::settings::to_instant;
use super::socket::{Origin, Socket};
use crate::driver::{Timer, Timers, waker_fn};
use crate::handshakes::{HANDSHAKE_TIMEOUT, MAX_HANDSHAKES, Pending, giving_way};
use crate::{Driver, clock};

/// From this many handshakes on, a client must first prove its address.
const HANDSHAKES_BEFORE_RETRY: usize = 32;

/// Decides what becomes of an endpoint's handshakes. Called with the endpoint locked.
pub(super) trait Greeter: Send + Sync {
    /// Looks at a connection whose TLS handshake is complete. It may close it, wait for more, or
    /// start an engine, and then [`opened`](Self::opened) follows.
    fn greet(&self, now: Time, quic: &mut Quic) -> Option<Engine>;

    fn opened(&self, session: Arc<Session<Quic>>, endpoint: Weak<Endpoint>, later: &mut Later);

    /// A handshake has ended without an engine.
    fn failed(&self, cause: ConnectionError, later: &mut Later);
}

struct Handshake {
    quic: Quic,
    timer: Timer,
    source: IpAddr,
    began: Time,
    /// When it is given up.
    expires: Time,
}

pub(super) struct Routes {
    me: Weak<Endpoint>,
    socket: Arc<Socket>,
    timers: Arc<Timers>,
    quic: quinn_proto::Endpoint,
    greeter: Option<Arc<dyn Greeter>>,
    handshakes: HashMap<ConnectionHandle, Box<Handshake>>,
    sessions: HashMap<ConnectionHandle, Arc<Session<Quic>>>,
    /// The connections that have had input since they last sent. Only these cost time.
    touched: Vec<ConnectionHandle>,
}

impl Routes {
    pub(super) fn new(
        me: Weak<Endpoint>,
        driver: &Driver,
        socket: &Arc<Socket>,
        quic: quinn_proto::Endpoint,
        greeter: Arc<dyn Greeter>,
    ) -> Self {
        Self {
            me,
            socket: Arc::clone(socket),
            timers: Arc::clone(driver.timers()),
            quic,
            greeter: Some(greeter),
            handshakes: HashMap::default(),
            sessions: HashMap::default(),
            touched: Vec::new(),
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.greeter.is_none() && self.handshakes.is_empty() && self.sessions.is_empty()
    }

    #[cfg(test)]
    pub(super) fn pending_handshakes(&self) -> usize {
        self.handshakes.len()
    }

    pub(super) fn dial(
        &mut self,
        config: ClientConfig,
        remote: SocketAddr,
        host: &str,
        patience: Duration,
    ) -> Result<(), quinn_proto::ConnectError> {
        let now = clock::now();
        let (handle, connection) = self.quic.connect(to_instant(now), config, remote, host)?;
        self.begin_handshake(now, handle, connection, patience);
        Ok(())
    }

    pub(super) fn stop_greeting(&mut self) -> Option<Arc<dyn Greeter>> {
        self.quic.set_server_config(None);
        self.touched.extend(self.handshakes.keys().chain(self.sessions.keys()));
        self.greeter.take()
    }

    pub(super) fn handle_packet(&mut self, now: Time, from: Origin, packet: BytesMut) {
        let mut answer = Vec::new();
        let instant = to_instant(now);
        let transmit =
            match self.quic.handle(instant, from.remote, from.local, None, packet, &mut answer) {
                Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                    return self.handle_event(now, handle, event);
                }
                Some(DatagramEvent::NewConnection(incoming)) => {
                    self.answer(now, incoming, &mut answer)
                }
                Some(DatagramEvent::Response(transmit)) => Some(transmit),
                None => None,
            };
        if let Some(Transmit { destination, src_ip, size, .. }) = transmit {
            self.socket.send(Origin { remote: destination, local: src_ip }, &answer[..size], None);
        }
    }

    fn handle_event(&mut self, now: Time, handle: ConnectionHandle, event: ConnectionEvent) {
        if let Some(session) = self.sessions.get(&handle) {
            session.feed(now, |state, now| {
                state.carrier.handle_event(event);
                state.carrier.deliver(now, &mut state.engine);
            });
        } else if let Some(handshake) = self.handshakes.get_mut(&handle) {
            handshake.quic.handle_event(event);
            handshake.expires = handshake.began + HANDSHAKE_TIMEOUT;
        }
        if !self.touched.contains(&handle) {
            self.touched.push(handle);
        }
    }

    pub(super) fn handle_timeout(&mut self, handle: ConnectionHandle) {
        let now = clock::now();
        if let Some(session) = self.sessions.get(&handle) {
            session.feed(now, |state, now| {
                state.handle_timeout();
                state.carrier.handle_timeout(now);
                state.carrier.deliver(now, &mut state.engine);
            });
        } else if let Some(handshake) = self.handshakes.get_mut(&handle) {
            handshake.quic.handle_timeout(now);
        }
        self.touched.push(handle);
    }

    /// Accepts a stranger's first packet, or has it prove its address, or ignores it.
    fn answer(&mut self, now: Time, incoming: Incoming, answer: &mut Vec<u8>) -> Option<Transmit> {
        if self.handshakes.len() >= HANDSHAKES_BEFORE_RETRY && !incoming.remote_address_validated()
        {
            let retry = self.quic.retry(incoming, answer);
            return retry.map_err(|refused| self.quic.ignore(refused.into_incoming())).ok();
        }
        if self.handshakes.len() >= MAX_HANDSHAKES
            && !self.make_room(now, incoming.remote_address())
        {
            self.quic.ignore(incoming);
            return None;
        }
        match self.quic.accept(incoming, to_instant(now), answer, None) {
            Ok((handle, connection)) => {
                self.begin_handshake(now, handle, connection, HANDSHAKE_TIMEOUT);
                None
            }
            Err(refused) => refused.response,
        }
    }

    /// Ends a handshake in favour of one from `remote`, if that is fair.
    fn make_room(&mut self, now: Time, remote: SocketAddr) -> bool {
        let pending = self.handshakes.iter().map(|(&id, handshake)| Pending {
            id,
            source: handshake.source,
            began: handshake.began,
        });
        giving_way(now, &source_of(remote), pending).map(|handle| self.forget(handle)).is_some()
    }

    fn begin_handshake(
        &mut self,
        now: Time,
        handle: ConnectionHandle,
        connection: Connection,
        patience: Duration,
    ) {
        let endpoint = self.me.clone();
        let timer = self.timers.insert(waker_fn(move || {
            if let Some(endpoint) = endpoint.upgrade() {
                endpoint.handle_timeout(handle);
            }
        }));
        let source = source_of(connection.remote_address());
        let quic = Quic::new(connection, self.socket.clone());
        let handshake = Handshake { quic, timer, source, began: now, expires: now + patience };
        self.handshakes.insert(handle, Box::new(handshake));
        self.touched.push(handle);
    }

    /// Lets each connection that has had input send, and moves it on in its life.
    pub(super) fn settle(&mut self, later: &mut Later) {
        while let Some(handle) = self.touched.pop() {
            if self.sessions.contains_key(&handle) {
                self.settle_session(handle, later);
            } else {
                self.settle_handshake(handle, later);
            }
        }
    }

    fn settle_handshake(&mut self, handle: ConnectionHandle, later: &mut Later) {
        let Some(Handshake { quic, timer, expires, .. }) =
            self.handshakes.get_mut(&handle).map(Box::as_mut)
        else {
            return;
        };
        let now = clock::now();
        quic.report_to(&mut self.quic, handle);
        let Some(greeter) = self.greeter.clone() else {
            // A client of a listener that has stopped is left to try again.
            if quic.connection().side().is_client() {
                quic.close(now, Code::Done, String::new());
                quic.flush(now);
            }
            return self.forget(handle);
        };
        if !quic.connection().is_handshaking()
            && !quic.connection().is_closed()
            && let Some(engine) = greeter.greet(now, quic)
        {
            return self.open(now, handle, engine, &*greeter, later);
        }
        timer.set(quic.flush(now).min(*expires));
        if quic.lost().is_some() || quic.connection().is_drained() || now >= *expires {
            greeter.failed(quic.lost().cloned().unwrap_or(ConnectionError::TimedOut), later);
            self.forget(handle);
        }
    }

    fn open(
        &mut self,
        now: Time,
        handle: ConnectionHandle,
        mut engine: Engine,
        greeter: &dyn Greeter,
        later: &mut Later,
    ) {
        let Handshake { mut quic, timer, .. } =
            *self.handshakes.remove(&handle).expect("just seen");
        quic.deliver(now, &mut engine);
        let session = Session::new(now, engine, quic, timer);
        self.sessions.insert(handle, Arc::clone(&session));
        self.touched.push(handle);
        greeter.opened(session, self.me.clone(), later);
    }

    fn settle_session(&mut self, handle: ConnectionHandle, later: &mut Later) {
        let listener_has_gone = self.greeter.is_none();
        let is_over = self.sessions[&handle].update_deferring(later, |state, _| {
            state.carrier.report_to(&mut self.quic, handle);
            // A side that closed stays to repeat that, unless it is holding up a listener's port.
            let connection = state.carrier.connection();
            let frees_port = listener_has_gone && connection.side().is_server();
            state.carrier.lost().is_some()
                || connection.is_drained()
                || (connection.is_closed() && frees_port)
        });
        if is_over {
            self.forget(handle);
        }
    }

    fn forget(&mut self, handle: ConnectionHandle) {
        self.handshakes.remove(&handle);
        if let Some(session) = self.sessions.remove(&handle) {
            session.lock().carrier.release();
        }
        self.quic.handle_event(handle, EndpointEvent::drained());
    }
}

impl Drop for Routes {
    /// Only the dropping of a threadless driver leaves sessions here, which were still closing.
    fn drop(&mut self) {
        for session in self.sessions.values() {
            let reason = CloseReason::Aborted("its driver was dropped while it closed".into());
            session.update(|state, _| state.engine.abort(reason));
            session.lock().carrier.release();
        }
    }
}
