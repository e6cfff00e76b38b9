//! One end of a channel: joins the sender, the receiver, the session and the packets' transit.

mod input;
mod messages;
mod output;
mod session;
mod streams;
mod traffic;

use std::time::Duration;

use self::session::{Phase, Session};
pub use self::traffic::Traffic;
use crate::recv::Receiver;
use crate::send::{Carried, LaneLoad, Sender};
use crate::stream::Incoming;
use crate::transit::Transit;
use crate::{CloseReason, Closed, Hello, Interest, Limits, Liveness, Pacing, Time, TransitStats};

/// A packet's header, a usual acknowledgement and a level or two.
const USUAL_HEADER_BYTES: usize = 64;

/// Acknowledgements would otherwise be held for longer than the pacer bears silence.
const MAX_CADENCE: Duration = Duration::from_millis(50);

/// What an [`Engine`] is made from.
#[derive(Clone, Debug)]
pub struct Config {
    /// What this side says first.
    pub hello: Hello,
    /// How long the peer may be silent.
    pub liveness: Liveness,
    /// The user's bounds on the pacer.
    pub pacing: Pacing,
    /// What the carrier adds to each packet on the wire.
    pub carrier_bytes: usize,
    /// The largest packet that the carrier always takes: at least 1,152 bytes.
    pub max_packet_bytes: usize,
    /// The round trip that the carrier's handshake measured.
    pub handshake_rtt: Duration,
}

impl Default for Config {
    /// For QUIC over IPv4, with the round trip unknown.
    fn default() -> Self {
        Self {
            hello: Hello::default(),
            liveness: Liveness::default(),
            pacing: Pacing::default(),
            carrier_bytes: 53,
            max_packet_bytes: 1166,
            handshake_rtt: Duration::from_millis(50),
        }
    }
}

/// What a waiting caller should look at again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// [`Engine::pop`] may have a record.
    pub record: bool,
    /// What was refused may fit now, or a flush may have ended.
    pub room: bool,
    /// [`Engine::take_note`] may have a note.
    pub note: bool,
    /// [`Engine::take_offer`] has a stream. This stays so until it is taken.
    pub offer: bool,
    /// The channel was established, lost or regained its peer, or closed.
    pub status: bool,
}

/// What an engine has counted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EngineStats {
    /// The link.
    pub transit: TransitStats,
    /// Values replaced while they waited to be sent.
    pub replaced: u64,
    /// Bytes sent again before they were known to be lost.
    pub repeated_bytes: u64,
    /// The open lanes, by number.
    pub lanes: Vec<LaneLoad>,
}

/// One end of a channel, as a state machine.
///
/// Give it packets with [`handle_packet`](Self::handle_packet), time with
/// [`handle_timeout`](Self::handle_timeout), and messages with [`set`](Self::set) and its kin.
/// After any of these, call [`poll_transmit`](Self::poll_transmit) until it has nothing, wake
/// whoever [`poll_changes`](Self::poll_changes) concerns, and come back by
/// [`poll_timeout`](Self::poll_timeout). Reading can make a packet due as well; see
/// [`owes_report`](Self::owes_report). A late call costs only latency.
///
/// The caller checks the sizes of messages and names, with [`Limits`].
#[derive(Debug)]
pub struct Engine {
    /// The zero of our clock on the wire.
    origin: Time,
    hello: Vec<u8>,
    peer_interest: Interest,
    max_packet_bytes: usize,
    /// The largest packet that the carrier takes for now.
    large_packet_bytes: usize,
    /// After a loss, packets stay within `max_packet_bytes` until then.
    small_until: Time,
    /// Once it has been set, every packet tells it.
    cadence: Option<Duration>,
    session: Session,
    sender: Sender,
    receiver: Receiver,
    incoming: Incoming,
    transit: Transit<Vec<Carried>>,
    spare_cargo: Vec<Vec<Carried>>,
    /// Data has left since the lanes were last dry.
    has_sent_data: bool,
    gather_until: Time,
    next_trim: Time,
    changes: Changes,
}

impl Engine {
    /// A client makes one when its carrier is up. A server makes one when the hello that
    /// [`Hello::find`] found has passed its checks, and then gives it that packet.
    pub fn new(now: Time, config: Config) -> Self {
        let Config { hello, liveness, pacing, carrier_bytes, max_packet_bytes, handshake_rtt } =
            config;
        Self {
            origin: now,
            hello: hello.to_bytes(),
            peer_interest: Interest::default(),
            max_packet_bytes,
            large_packet_bytes: max_packet_bytes,
            small_until: now,
            cadence: None,
            session: Session::new(now, liveness),
            sender: Sender::new(now, hello.limits, max_packet_bytes - USUAL_HEADER_BYTES),
            receiver: Receiver::new(hello.limits),
            incoming: Incoming::default(),
            transit: Transit::new(now, pacing, carrier_bytes, max_packet_bytes, handshake_rtt),
            spare_cargo: Vec::new(),
            has_sent_data: false,
            gather_until: now,
            next_trim: now,
            changes: Changes::default(),
        }
    }

    /// Starts the packet numbers, versions and lane serials near `count`, to test every width.
    /// Call it first.
    #[doc(hidden)]
    pub fn start_counters_at(&mut self, count: u64) {
        self.transit.start_numbers_at(count);
        self.sender.start_counters_at(count);
    }

    /// Leaves keep-alives to the peer while it sends them. For the side that was dialled: one side's
    /// are enough, and only the dialler's can lead back to it through a NAT.
    pub fn let_peer_ask_first(&mut self) {
        self.session.is_patient = true;
    }

    /// Says what the carrier takes for now, which may be more than [`Config::max_packet_bytes`].
    /// Only a fast link gets such packets, and whatever they carry can be sent again in small ones.
    #[inline]
    pub fn allow_packets_of(&mut self, bytes: usize) {
        self.large_packet_bytes = bytes;
    }

    /// Says that this side sends in bursts about `interval` apart, or with zero that it does not.
    /// A burst then leaves at once, and acknowledgements both ways wait for data to ride on.
    pub fn set_cadence(&mut self, interval: Duration) {
        let interval = Duration::from_millis(interval.min(MAX_CADENCE).as_millis() as u64);
        self.cadence = Some(interval);
        self.transit.set_cadence(interval);
    }

    /// What has changed since the last call.
    #[inline]
    pub fn poll_changes(&mut self) -> Changes {
        let earlier = std::mem::take(&mut self.changes);
        let (record, note) = self.receiver.take_news();
        Changes {
            record: earlier.record | record,
            room: earlier.room | self.sender.take_eased(),
            note,
            offer: self.incoming.has_offer() && self.transit.clock().is_some(),
            status: std::mem::take(&mut self.session.has_changed),
        }
    }

    /// Whether the peer's hello has arrived, and so the limits are agreed.
    #[inline]
    pub fn is_established(&self) -> bool {
        self.session.is_established
    }

    /// Whether the peer was heard lately.
    pub fn is_reachable(&self) -> bool {
        self.session.is_reachable
    }

    /// Why the channel has ended, if it has. What had arrived can still be taken.
    pub fn closed(&self) -> Option<&Closed> {
        self.session.closed.as_ref()
    }

    /// Whether it has no more use for its carrier.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.session.phase == Phase::Finished
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        self.sender.limits
    }

    /// What the peer's hello asked for.
    pub fn peer_interest(&self) -> &Interest {
        &self.peer_interest
    }

    /// Marks all that was sent so far, for [`Engine::flushed`].
    pub fn begin_flush(&mut self) {
        self.sender.begin_flush();
        self.hurry();
    }

    /// Whether the peer has all that was marked; an error if the channel ended without that.
    pub fn flushed(&mut self) -> Result<bool, Closed> {
        match (self.sender.is_flushed(), &self.session.closed) {
            (false, Some(closed)) => Err(closed.clone()),
            (is_flushed, _) => Ok(is_flushed),
        }
    }

    /// Refuses further messages, flushes, and then tells the peer. It gives up at `deadline`.
    pub fn close(&mut self, deadline: Time) {
        self.begin_flush();
        self.session.close(deadline);
    }

    /// Ends the channel now. Telling the peer is left to the carrier.
    pub fn abort(&mut self, reason: CloseReason) {
        self.session.end(reason);
        self.end_streams();
    }

    /// What it has counted so far.
    pub fn stats(&self, now: Time) -> EngineStats {
        EngineStats {
            transit: self.transit.stats(),
            replaced: self.sender.replaced_values,
            repeated_bytes: self.sender.repeated_bytes,
            lanes: self.sender.loads(now),
        }
    }

    #[inline]
    fn check_open(&self) -> Result<(), Closed> {
        match self.session.phase {
            Phase::Open => Ok(()),
            _ => Err(self.session.closed.clone().unwrap_or(CloseReason::Locally.into())),
        }
    }
}
