//! Connecting, and what a channel knows about itself.

use std::ffi::c_char;

use freshwire::{ChannelBuilder, CloseReason, Closed, Sender};

use crate::boundary::*;
use crate::inbox::{Inbox, Source};
use crate::options::{self, Options, apply};
use crate::status::Status;

/// It has not ended.
pub const CLOSE_NONE: u32 = 0;
/// The peer closed it, and all that it sent has arrived.
pub const CLOSE_BY_PEER: u32 = 1;
/// This side closed it.
pub const CLOSE_LOCALLY: u32 = 2;
/// The peer's process ended without closing it.
pub const CLOSE_PEER_DIED: u32 = 3;
/// The peer was silent for too long.
pub const CLOSE_TIMED_OUT: u32 = 4;
/// A subscriber fell so far behind that an event had no room.
pub const CLOSE_LAGGED: u32 = 5;
/// It was cut short, by either side or by the system.
pub const CLOSE_ABORTED: u32 = 6;
/// The peer broke the protocol.
pub const CLOSE_PROTOCOL: u32 = 7;

/// Joins two tasks, both ways. It sends on lane 0.
pub struct Channel(pub(crate) Sender);

impl Object for Channel {
    const TYPES: &[Type] = &[Type::Channel];
}

/// The choices for connecting.
#[repr(C)]
pub struct ConnectOptions {
    size: usize,
    /// The settings of this end.
    options: *const Options,
    /// Insists on a service of this type. Default: any.
    service_type: *const c_char,
    /// How long to wait for the listener to appear and answer. Default: 5 s.
    timeout_ns: i64,
    /// Takes this FRESHWIRE_PATH_ or fails.
    path: u32,
    /// Connects again whenever the connection ends, and says FRESHWIRE_KIND_RESET.
    redial: u32,
    /// Unless null, asks a publisher for these lanes only.
    lanes: *const u32,
    lane_count: usize,
    /// Unless null, asks a publisher for the streams of these names only.
    streams: *const *const c_char,
    stream_count: usize,
}

/// A channel's path, ending and agreed limits.
#[repr(C)]
pub struct ChannelInfo {
    size: usize,
    /// FRESHWIRE_PATH_LOCAL or FRESHWIRE_PATH_NETWORK.
    path: u32,
    /// A FRESHWIRE_CLOSE_ constant. Messages that had arrived may still be there to read.
    close_reason: u32,
    max_message_bytes: usize,
    max_keys: usize,
    max_state_bytes: usize,
    max_lanes: usize,
    max_events: usize,
    max_event_bytes: usize,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for ConnectOptions {}
// SAFETY: as above.
unsafe impl Record for ChannelInfo {}

pub(crate) fn register(channel: freshwire::Channel) -> Result<*mut Channel> {
    let (sender, receiver) = channel.split();
    let inbox = Inbox::new(Source::Receiver(receiver));
    Id::with_sides(Type::Channel, Channel(sender), inbox).map(Id::pointer)
}

pub(crate) fn close_reason(closed: &Closed) -> u32 {
    match closed.reason() {
        CloseReason::ByPeer => CLOSE_BY_PEER,
        CloseReason::Locally => CLOSE_LOCALLY,
        CloseReason::PeerDied => CLOSE_PEER_DIED,
        CloseReason::TimedOut => CLOSE_TIMED_OUT,
        CloseReason::Lagged => CLOSE_LAGGED,
        CloseReason::Protocol(_) => CLOSE_PROTOCOL,
        _ => CLOSE_ABORTED,
    }
}

unsafe fn builder(target: *const c_char, options: *const ConnectOptions) -> Result<ChannelBuilder> {
    let from = read(options, "options")?;
    let mut to = freshwire::Channel::builder(text(target, "target")?)
        .options(options::options(from.options)?)
        .path(options::path(from.path)?)
        .redial(from.redial != 0);
    to = apply(to, optional_text(from.service_type, "service_type")?, |to, it| to.service_type(it));
    to = apply(to, unless_zero(from.timeout_ns, "timeout_ns")?, ChannelBuilder::timeout);
    let lanes = slice(from.lanes, from.lane_count, "lanes")?;
    if !from.lanes.is_null() {
        to = to.lanes(lanes.iter().copied());
    }
    let streams = texts(from.streams, from.stream_count, "streams")?;
    Ok(if from.streams.is_null() { to } else { to.streams(streams) })
}

/// Connects to a service on this host by its name, or to any service by its ticket. It waits up to
/// the options' timeout for the listener to appear.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_channel_connect(
    target: *const c_char,
    options: *const ConnectOptions,
    channel: *mut *mut Channel,
) -> Status {
    entry(|| {
        Out::new(channel, "channel")?.put(register(builder(target, options)?.connect()?)?);
        Ok(())
    })
}

/// Like freshwire_channel_connect, but says FRESHWIRE_NOT_FOUND at once if a service on this host
/// is not listening yet. A handshake can still take up to the timeout.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_channel_try_connect(
    target: *const c_char,
    options: *const ConnectOptions,
    channel: *mut *mut Channel,
) -> Status {
    entry(|| {
        Out::new(channel, "channel")?.put(register(builder(target, options)?.try_connect()?)?);
        Ok(())
    })
}

/// Describes a channel.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_channel_get_info(
    channel: *mut Channel,
    info: *mut ChannelInfo,
) -> Status {
    entry(|| {
        let (out, sender) = (Records::one(info, "info")?, &Id::of(channel).lock::<Channel>()?.0);
        let limits = sender.limits();
        out.put(ChannelInfo {
            size: 0,
            path: options::path_number(sender.path()),
            close_reason: sender.closed().as_ref().map_or(CLOSE_NONE, close_reason),
            max_message_bytes: limits.max_message_bytes,
            max_keys: limits.max_keys,
            max_state_bytes: limits.max_state_bytes,
            max_lanes: limits.max_lanes,
            max_events: limits.max_events,
            max_event_bytes: limits.max_event_bytes,
        });
        Ok(())
    })
}

/// Gives the peer FRESHWIRE_KIND_SYNCED once it has the state as it is now, for servers that send
/// a snapshot of their own. Only the first call counts.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_channel_mark_synced(channel: *mut Channel) -> Status {
    entry(|| Ok(Id::of(channel).lock::<Channel>()?.0.mark_synced()?))
}
