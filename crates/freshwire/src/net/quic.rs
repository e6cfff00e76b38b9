//! One QUIC connection, as a carrier of the engine's packets.

use std::cell::Cell;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use freshwire_proto::{Engine, Time};
use quinn_proto::{Connection, ConnectionError, ConnectionEvent, ConnectionHandle, Event};

use super::closing::{self, Code};
use super::session::Carrier;
use super::settings::{LARGE_DATAGRAM_BYTES, from_instant, to_instant};
use super::socket::{Origin, Socket, with_scratch};

/// The largest UDP payload, which also bounds the packets of one system call.
const BATCH_BYTES: usize = 65_507;
const BATCH_PACKETS: usize = BATCH_BYTES / LARGE_DATAGRAM_BYTES as usize;
/// After this many batches the other connections get their turn.
const BATCHES_PER_TURN: usize = 4;
/// How often the engine's timers run while QUIC may not send.
const BLOCKED_INTERVAL: Duration = Duration::from_millis(5);
/// How late QUIC's timers run on an open channel. The engine sends both ways well within this, and
/// QUIC's acknowledgements ride along, so they cost neither packets nor wake-ups.
const TIMER_GRACE: Duration = Duration::from_secs(1);
/// One system call takes a burst only if its packets are of one size. That is worth this share of
/// its bytes in padding, as an inverse.
const BYTES_PER_PADDING: usize = 5;
const LONG_HEADER_BIT: u8 = 0x80;

thread_local! {
    /// The packets being made, and room for those that QUIC has yet to seal.
    static PACKETS: Cell<(Vec<u8>, BytesMut)> = Cell::default();
    static DATAGRAMS: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Where QUIC's packets go: a socket, or a test's link.
pub(super) trait Outbox: Send + Sync {
    /// How many packets one call to [`send`](Self::send) may carry.
    fn max_segments(&self) -> usize;

    /// Sends `packets`, cut every `segment_bytes` if that is given.
    fn send(&self, to: Origin, packets: &[u8], segment_bytes: Option<usize>);
}

impl Outbox for Socket {
    fn max_segments(&self) -> usize {
        self.max_segments()
    }

    fn send(&self, to: Origin, packets: &[u8], segment_bytes: Option<usize>) {
        self.send(to, packets, segment_bytes);
    }
}

pub(super) struct Quic {
    connection: Connection,
    /// `None` once the endpoint has let go, so that a closed channel does not hold the port.
    socket: Option<Arc<dyn Outbox>>,
    /// Why the peer or QUIC ended the connection.
    lost: Option<ConnectionError>,
    /// The room in QUIC's queue of datagrams when it is empty.
    empty_queue: usize,
    /// Whether QUIC may have something to send. Asking it is too dear to do for every message.
    stirred: bool,
    /// Whether datagrams are stuck in QUIC's queue, as they are while a new address is validated.
    blocked: bool,
    /// Whether what comes next is QUIC's own repair, which it sends twice by itself.
    probing: bool,
    /// Whether datagrams have come since the last [`transmit`](Carrier::transmit).
    unanswered: bool,
    /// The peer's address and its count of path challenges at that time.
    path: (SocketAddr, u64),
    due: Time,
    grace: Duration,
}

impl Quic {
    pub(super) fn new(mut connection: Connection, socket: Arc<dyn Outbox>) -> Self {
        Self {
            empty_queue: connection.datagrams().send_buffer_space(),
            path: path_of(&connection),
            connection,
            socket: Some(socket),
            lost: None,
            stirred: true,
            blocked: false,
            probing: false,
            unanswered: false,
            due: Time::NEVER,
            grace: Duration::ZERO,
        }
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(super) fn is_ipv4(&self) -> bool {
        self.connection.remote_address().ip().to_canonical().is_ipv4()
    }

    pub(super) fn lost(&self) -> Option<&ConnectionError> {
        self.lost.as_ref()
    }

    pub(super) fn handle_event(&mut self, event: ConnectionEvent) {
        self.connection.handle_event(event);
        self.probing = false;
        self.note_events();
    }

    pub(super) fn handle_timeout(&mut self, now: Time) {
        if self.due + self.grace <= now {
            self.connection.handle_timeout(to_instant(now));
            self.probing = true;
            self.note_events();
        }
    }

    fn note_events(&mut self) {
        let mut has_datagram = false;
        while let Some(event) = self.connection.poll() {
            match event {
                Event::DatagramReceived => has_datagram = true,
                Event::ConnectionLost { reason } => self.lost = Some(reason),
                _ => {}
            }
        }
        // The answer to a datagram can wait for the engine's, which keeps it off a reader's path.
        self.unanswered |= has_datagram;
        self.stirred |= !has_datagram || self.grace.is_zero() || self.blocked;
    }

    /// Keeps the endpoint's tables of connection ids up to date, until the connection is released.
    pub(super) fn report_to(&mut self, endpoint: &mut quinn_proto::Endpoint, me: ConnectionHandle) {
        while let Some(report) = self.connection.poll_endpoint_events() {
            if !report.is_drained()
                && let Some(answer) = endpoint.handle_event(me, report)
            {
                self.handle_event(answer);
            }
        }
    }

    pub(super) fn take_packet(&mut self) -> Option<Bytes> {
        self.connection.datagrams().recv()
    }

    /// Gives the engine all that has arrived, and then the news of a lost connection.
    pub(super) fn deliver(&mut self, now: Time, engine: &mut Engine) {
        while let Some(packet) = self.take_packet() {
            engine.handle_packet(now, &packet);
        }
        if let Some(lost) = &self.lost
            && !engine.is_finished()
        {
            engine.abort(closing::close_reason(lost));
        }
    }

    pub(super) fn close(&mut self, now: Time, code: Code, reason: String) {
        self.connection.close(to_instant(now), (code as u32).into(), reason.into());
        self.stirred = true;
    }

    #[cfg(any(test, fuzzing))]
    pub(super) fn send_unchecked(&mut self, packet: Vec<u8>) {
        self.connection.datagrams().send(packet.into(), false).unwrap();
        self.stirred = true;
    }

    pub(super) fn release(&mut self) {
        self.socket = None;
    }

    /// Sends all that QUIC has, and returns when its timer is next needed.
    pub(super) fn flush(&mut self, now: Time) -> Time {
        if let Some(socket) = &self.socket
            && std::mem::take(&mut self.stirred)
        {
            // Under loss, a second copy cuts the slowest handshakes severalfold. A listener may
            // not send one, since it must not amplify what an unproven address sends.
            let doubling = self.connection.side().is_client() && !self.probing;
            send_all(&mut self.connection, &**socket, now, doubling);
            self.blocked = self.connection.datagrams().send_buffer_space() != self.empty_queue;
            self.due = self.connection.poll_timeout().map_or(Time::NEVER, from_instant);
        }
        self.due + self.grace
    }

    /// Queues the packets that the pacer lets go now, and returns whether it may have more.
    fn fill(&mut self, now: Time, engine: &mut Engine) -> bool {
        engine.allow_packets_of(self.connection.datagrams().max_size().unwrap_or_default());
        with_scratch(&PACKETS, |(packets, arena)| {
            packets.clear();
            let (mut ends, mut count) = ([0; BATCH_PACKETS + 1], 0);
            while count < BATCH_PACKETS && engine.poll_transmit(now, packets) {
                count += 1;
                ends[count] = packets.len();
            }
            let each = ends[..=count].windows(2).map(|ends| &packets[ends[0]..ends[1]]);
            let size = match count > 1 && engine.sends_bursts() {
                true => common_size(each.clone().map(<[u8]>::len)),
                false => 0,
            };
            self.stirred |= count > 0;
            let mut has_more = count == BATCH_PACKETS;
            for (packet, left) in each.zip((0..count).rev()) {
                if arena.capacity() < packet.len().max(size) {
                    arena.reserve(BATCH_BYTES);
                }
                arena.extend_from_slice(packet);
                if left > 0 && size > packet.len() {
                    engine.pad(arena, size - packet.len());
                }
                // A packet that QUIC refuses is lost, and the engine finds that out as usual.
                has_more &= self.connection.datagrams().send(arena.split().freeze(), true).is_ok();
            }
            has_more
        })
    }
}

/// The size to pad all of a burst's packets but the last to, or 0 if that costs too much.
fn common_size(sizes: impl DoubleEndedIterator<Item = usize> + Clone) -> usize {
    let largest = sizes.clone().max().unwrap_or(0);
    let padding: usize = sizes.clone().rev().skip(1).map(|size| largest - size).sum();
    if padding * BYTES_PER_PADDING <= sizes.sum() { largest } else { 0 }
}

impl Carrier for Quic {
    fn transmit(&mut self, now: Time, engine: &mut Engine) -> Time {
        if self.socket.is_none() {
            return Time::NEVER;
        }
        self.grace = if engine.is_established() && !engine.is_finished() {
            TIMER_GRACE
        } else {
            Duration::ZERO
        };
        if std::mem::take(&mut self.unanswered) {
            let path = path_of(&self.connection);
            self.stirred |= std::mem::replace(&mut self.path, path) != path;
            self.due = self.due.min(now);
        }
        if self.blocked {
            self.flush(now);
        }
        let mut more = true;
        for _ in 0..BATCHES_PER_TURN {
            // Nothing may wait below the lanes, so no packet is made while one is stuck.
            more = !self.blocked && self.fill(now, engine);
            self.flush(now);
            if !more {
                break;
            }
        }
        if !engine.is_finished() {
            return (self.due + self.grace).min(match self.blocked {
                true => engine.poll_timeout().max(now + BLOCKED_INTERVAL),
                false if more => now,
                false => engine.poll_timeout(),
            });
        }
        if let Some(closed) = engine.closed()
            && !self.connection.is_closed()
        {
            let (code, reason) = closing::farewell(closed.reason());
            self.close(now, code, reason);
            self.flush(now);
            // The endpoint is to see this at once, and may then free the port.
            return now;
        }
        self.due
    }
}

/// A change in this needs QUIC's answer at once.
fn path_of(connection: &Connection) -> (SocketAddr, u64) {
    (connection.remote_address(), connection.stats().frame_rx.path_challenge)
}

fn send_all(connection: &mut Connection, socket: &dyn Outbox, now: Time, doubling: bool) {
    let (now, segments) = (to_instant(now), socket.max_segments().min(BATCH_PACKETS));
    with_scratch(&DATAGRAMS, |datagrams| {
        datagrams.clear();
        while let Some(transmit) = connection.poll_transmit(now, segments, datagrams) {
            let to = Origin { remote: transmit.destination, local: transmit.src_ip };
            let copies = if doubling && datagrams[0] & LONG_HEADER_BIT != 0 { 2 } else { 1 };
            for _ in 0..copies {
                socket.send(to, &datagrams[..transmit.size], transmit.segment_size);
            }
            datagrams.clear();
        }
    });
}

#[cfg(test)]
mod tests;
