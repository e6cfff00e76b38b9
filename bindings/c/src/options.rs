//! The settings of one end of a channel, and the numbers of priorities and paths.

use std::ffi::c_char;

use freshwire::{Authorities, Path, Priority};

use crate::boundary::{Id, Record, Result, bad_argument, optional_text, read, unless_zero};
use crate::stream::Memory;
use crate::waiting::Driver;

/// Normal for a lane, and bulk for a stream.
pub const PRIORITY_DEFAULT: u32 = 0;
/// Overtakes everything: an emergency stop.
pub const PRIORITY_URGENT: u32 = 1;
/// Overtakes normal traffic: a control signal.
pub const PRIORITY_HIGH: u32 = 2;
/// The priority of lane 0.
pub const PRIORITY_NORMAL: u32 = 3;
/// Takes what the others leave: files, maps, logs.
pub const PRIORITY_BULK: u32 = 4;

/// The local path if it can be had, and otherwise the network.
pub const PATH_AUTO: u32 = 0;
/// Shared memory, on one host.
pub const PATH_LOCAL: u32 = 1;
/// Encrypted UDP.
pub const PATH_NETWORK: u32 = 2;

/// The settings of one end of a channel. Each end states its limits, and the lesser holds.
#[repr(C)]
pub struct Options {
    size: usize,
    /// The largest value, event, command or reply. Default: 16 MiB.
    max_message_bytes: usize,
    /// How many keys may have a value. Default: 65,536.
    max_keys: usize,
    /// The sum of the keys' values. Default: 32 MiB.
    max_state_bytes: usize,
    /// How many lanes may be open. Default: 4,096.
    max_lanes: usize,
    /// How many events of one priority may wait, and commands be open. Default: 4,096.
    max_events: usize,
    /// The bytes of those events, with the state that they pin. Default: 32 MiB.
    max_event_bytes: usize,
    /// A lane counts as full while its oldest unread event is older. Default: no limit.
    max_backlog_ns: i64,
    /// How long a call polls before it sleeps, anew in each 100 ms that it waits. Default: never.
    spin_ns: i64,
    /// The silence after which the peer is unreachable. Default: 2 s.
    unreachable_after_ns: i64,
    /// The silence after which the channel closes. Default: 60 s.
    closed_after_ns: i64,
    /// Sends packets this far apart. Default: adapts to the link.
    fixed_gap_ns: i64,
    /// The queuing delay to stay under. Default: set from the link.
    delay_target_ns: i64,
    /// Never sends more bits a second. Default: no cap.
    max_rate: u64,
    /// Marks packets with this code point, up to 63. Default: unmarked.
    dscp: u32,
    /// The real-time priority of the library's thread, up to 99. Default: an ordinary thread.
    thread_priority: u32,
    /// Serves the channel in place of the library's thread.
    driver: *mut Driver,
    /// Whom a client trusts to vouch for a listener whose ticket has no pin, as PEM text.
    authorities_pem: *const c_char,
    /// How many frame streams the peer may have open. Default: 64.
    max_streams: usize,
    /// How much a peer on the network may make this side reserve for them. Default: 2 GiB.
    max_stream_bytes: usize,
    /// The account that frame streams reserve from. Default: the process's.
    stream_memory: *mut Memory,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for Options {}

impl Options {
    pub(crate) fn driver(&self) -> Result<Option<freshwire::Driver>> {
        let driver = || Ok(Id::of(self.driver).lock::<Driver>()?.0.clone());
        (!self.driver.is_null()).then(driver).transpose()
    }
}

/// Calls a builder's `setter` if there is a value for it.
pub(crate) fn apply<B, T>(builder: B, value: Option<T>, setter: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => setter(builder, value),
        None => builder,
    }
}

pub(crate) fn given<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

pub(crate) unsafe fn options(from: *const Options) -> Result<freshwire::Options> {
    use freshwire::Options as To;
    let from = read(from, "options")?;
    let small = |value: u32, name| {
        let too_large = |_| bad_argument(format_args!("`{name}` is {value}, which is too large"));
        u8::try_from(value).map(given).map_err(too_large)
    };
    let mut to = To::new();
    to = apply(to, given(from.max_message_bytes), To::max_message_bytes);
    to = apply(to, given(from.max_keys), To::max_keys);
    to = apply(to, given(from.max_state_bytes), To::max_state_bytes);
    to = apply(to, given(from.max_lanes), To::max_lanes);
    to = apply(to, given(from.max_events), To::max_events);
    to = apply(to, given(from.max_event_bytes), To::max_event_bytes);
    to = apply(to, given(from.max_rate), To::max_rate);
    to = apply(to, given(from.max_streams), To::max_streams);
    to = apply(to, given(from.max_stream_bytes), To::max_stream_bytes);
    to = apply(to, small(from.dscp, "dscp")?, To::dscp);
    to = apply(to, small(from.thread_priority, "thread_priority")?, To::thread_priority);
    to = apply(to, unless_zero(from.max_backlog_ns, "max_backlog_ns")?, To::max_backlog);
    to = apply(to, unless_zero(from.spin_ns, "spin_ns")?, To::spin);
    to = apply(to, unless_zero(from.closed_after_ns, "closed_after_ns")?, To::closed_after);
    to = apply(to, unless_zero(from.fixed_gap_ns, "fixed_gap_ns")?, To::fixed_gap);
    to = apply(to, unless_zero(from.delay_target_ns, "delay_target_ns")?, To::delay_target);
    let silence = unless_zero(from.unreachable_after_ns, "unreachable_after_ns")?;
    to = apply(to, silence, To::unreachable_after);
    to = apply(to, from.driver()?.as_ref(), To::driver);
    if !from.stream_memory.is_null() {
        to = to.stream_memory(&Id::of(from.stream_memory).lock::<Memory>()?.0);
    }
    if let Some(pem) = optional_text(from.authorities_pem, "authorities_pem")? {
        to = to.authorities(&Authorities::from_pem(pem.as_bytes())?);
    }
    Ok(to)
}

pub(crate) fn priority(number: u32) -> Result<Option<Priority>> {
    match number {
        PRIORITY_DEFAULT => Ok(None),
        PRIORITY_URGENT => Ok(Some(Priority::Urgent)),
        PRIORITY_HIGH => Ok(Some(Priority::High)),
        PRIORITY_NORMAL => Ok(Some(Priority::Normal)),
        PRIORITY_BULK => Ok(Some(Priority::Bulk)),
        _ => Err(bad_argument(format_args!("{number} is no FRESHWIRE_PRIORITY_ constant"))),
    }
}

#[inline(always)]
pub(crate) fn priority_number(priority: Priority) -> u32 {
    match priority {
        Priority::Urgent => PRIORITY_URGENT,
        Priority::High => PRIORITY_HIGH,
        Priority::Normal => PRIORITY_NORMAL,
        Priority::Bulk => PRIORITY_BULK,
    }
}

pub(crate) fn path(number: u32) -> Result<Option<Path>> {
    match number {
        PATH_AUTO => Ok(None),
        PATH_LOCAL => Ok(Some(Path::Local)),
        PATH_NETWORK => Ok(Some(Path::Network)),
        _ => Err(bad_argument(format_args!("{number} is no FRESHWIRE_PATH_ constant"))),
    }
}

pub(crate) fn path_number(path: Path) -> u32 {
    if path == Path::Local { PATH_LOCAL } else { PATH_NETWORK }
}
