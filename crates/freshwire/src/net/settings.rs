//! How QUIC is set up to carry the engine's packets and otherwise stay out of the way.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use freshwire_proto::{Config, Hello, Time};
use quinn_proto::congestion::{Controller, ControllerFactory};
use quinn_proto::{
    AckFrequencyConfig, ConnectionId, ConnectionIdGenerator, EndpointConfig, InvalidCid,
    MtuDiscoveryConfig, TimeSource, TransportConfig,
};
use ring::hmac;

use crate::fork::PerProcess;
use crate::identity::random;
use crate::{Options, clock};

const CONNECTION_ID_BYTES: usize = 4;
/// The UDP payload that every path carries.
pub(super) const BASE_DATAGRAM_BYTES: u16 = 1200;
/// The UDP payload that Ethernet carries, over IPv4 or IPv6.
pub(super) const LARGE_DATAGRAM_BYTES: u16 = 1452;
/// quinn can take random loss for a path that has shrunk, so it soon tries the large size again.
const REPROBE_AFTER: Duration = Duration::from_secs(2);
/// What fits [`BASE_DATAGRAM_BYTES`] beside QUIC's largest header.
const MAX_PACKET_BYTES: usize = 1166;
/// UDP, and QUIC's flags, connection id, packet number, frame header and tag.
const UDP_AND_QUIC_BYTES: usize = 8 + 25;
const IPV4_HEADER_BYTES: usize = 20;
const IPV6_HEADER_BYTES: usize = 40;

/// QUIC's default of 333 ms makes one lost handshake packet cost a second.
const INITIAL_RTT: Duration = Duration::from_millis(50);
/// QUIC's own acknowledgements tell the engine nothing, so they are made as rare as may be.
const PACKETS_PER_ACK: u32 = 64;
const MAX_ACK_DELAY: Duration = Duration::from_millis(100);
/// Holds one batch. Datagrams leave either buffer in the same step as they enter it.
const DATAGRAM_BUFFER_BYTES: usize = 128 << 10;
/// Lets a restarted listener turn away a thousand old clients in a tenth of a second.
const MIN_RESET_INTERVAL: Duration = Duration::from_micros(100);

pub(super) fn transport() -> Arc<TransportConfig> {
    static TRANSPORT: PerProcess<Arc<TransportConfig>> = PerProcess::new(|| {
        let mut acks = AckFrequencyConfig::default();
        acks.ack_eliciting_threshold(PACKETS_PER_ACK.into())
            .reordering_threshold(0_u8.into())
            .max_ack_delay(Some(MAX_ACK_DELAY));
        // One size, not a search, so that a slow link pays for a single probe.
        let mut discovery = MtuDiscoveryConfig::default();
        discovery
            .upper_bound(LARGE_DATAGRAM_BYTES)
            .minimum_change(LARGE_DATAGRAM_BYTES - BASE_DATAGRAM_BYTES)
            .black_hole_cooldown(REPROBE_AFTER);
        let mut transport = TransportConfig::default();
        transport
            .congestion_controller_factory(Arc::new(OpenWindow))
            .ack_frequency_config(Some(acks))
            .initial_rtt(INITIAL_RTT)
            // The engine keeps the path alive and judges silence.
            .max_idle_timeout(None)
            .mtu_discovery_config(Some(discovery))
            .max_concurrent_bidi_streams(0_u8.into())
            .max_concurrent_uni_streams(0_u8.into())
            .datagram_send_buffer_size(DATAGRAM_BUFFER_BYTES)
            .datagram_receive_buffer_size(Some(DATAGRAM_BUFFER_BYTES));
        Arc::new(transport)
    });
    Arc::clone(&TRANSPORT)
}

/// An endpoint with the same `secret` knows its predecessor's connection ids, and can tell
/// those clients that their connections are gone.
pub(super) fn endpoint(secret: &[u8]) -> Arc<EndpointConfig> {
    let master = hmac::Key::new(hmac::HMAC_SHA256, secret);
    let derive = |label: &str| {
        hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&master, label.as_bytes()).as_ref())
    };
    let id_key = derive("freshwire connection id");
    let mut config = EndpointConfig::new(Arc::new(derive("freshwire stateless reset")));
    config
        .cid_generator(move || Box::new(CheckedIds(id_key.clone())))
        .min_reset_interval(MIN_RESET_INTERVAL);
    Arc::new(config)
}

/// What this side says first. A listener leaves `token` empty.
pub(crate) fn hello(options: &Options, name: &str, kind: Option<&str>, token: &[u8]) -> Hello {
    Hello {
        limits: options.limits,
        service: name.to_owned(),
        service_type: kind.unwrap_or_default().to_owned(),
        token: token.to_vec(),
        interest: options.interest.clone(),
    }
}

pub(crate) fn engine_config(options: &Options, hello: Hello, ipv4: bool, rtt: Duration) -> Config {
    Config {
        hello,
        liveness: options.liveness,
        pacing: options.pacing,
        carrier_bytes: UDP_AND_QUIC_BYTES
            + if ipv4 { IPV4_HEADER_BYTES } else { IPV6_HEADER_BYTES },
        max_packet_bytes: MAX_PACKET_BYTES,
        handshake_rtt: rtt,
    }
}

/// Leaves congestion control to the engine. quinn does not pace a window above `u32::MAX`.
#[derive(Clone)]
struct OpenWindow;

impl Controller for OpenWindow {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}

    fn on_mtu_update(&mut self, _: u16) {}

    fn window(&self) -> u64 {
        1 << 40
    }

    fn initial_window(&self) -> u64 {
        self.window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self)
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for OpenWindow {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(Self)
    }
}

/// Random ids whose last byte is a keyed check, so that stray packets are seldom answered.
struct CheckedIds(hmac::Key);

impl CheckedIds {
    fn check(&self, nonce: &[u8]) -> u8 {
        hmac::sign(&self.0, nonce).as_ref()[0]
    }
}

impl ConnectionIdGenerator for CheckedIds {
    fn generate_cid(&mut self) -> ConnectionId {
        let mut id: [u8; CONNECTION_ID_BYTES] = random();
        let [nonce @ .., check] = &mut id;
        *check = self.check(nonce);
        ConnectionId::new(&id)
    }

    fn validate(&self, id: &ConnectionId) -> Result<(), InvalidCid> {
        match id.split_last() {
            Some((&check, nonce)) if check == self.check(nonce) => Ok(()),
            _ => Err(InvalidCid),
        }
    }

    fn cid_len(&self) -> usize {
        CONNECTION_ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

/// Dates Retry tokens, so that a jump of the wall clock does not expire them.
pub(super) struct SteadyClock;

impl TimeSource for SteadyClock {
    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + (clock::now() - Time::ZERO)
    }
}

/// One moment on both our clock and quinn's.
static ORIGIN: PerProcess<(Time, Instant)> = PerProcess::new(|| (clock::now(), Instant::now()));

pub(super) fn to_instant(time: Time) -> Instant {
    ORIGIN.1 + (time - ORIGIN.0)
}

pub(super) fn from_instant(instant: Instant) -> Time {
    ORIGIN.0 + instant.saturating_duration_since(ORIGIN.1)
}
