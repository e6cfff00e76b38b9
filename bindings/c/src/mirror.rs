//! The peer's state as a table to look things up in.

use std::mem;

use freshwire::Mirror;

use crate::boundary::*;
use crate::channel::Channel;
use crate::inbox::{Inbox, Source};
use crate::message::Message;
use crate::send::Key;
use crate::status::{NOT_FOUND, STALE, Status, TIMED_OUT};

/// What a mirror has been told of its peer.
#[repr(C)]
pub struct MirrorInfo {
    size: usize,
    /// Zero from FRESHWIRE_KIND_UNREACHABLE or a reset until the peer is heard again.
    is_reachable: u32,
    /// Whether it has taken in a publisher's whole state.
    is_synced: u32,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for MirrorInfo {}

fn inbox(channel: *mut Channel) -> Result<Guard<Inbox>> {
    let id = Id::of(channel);
    if id.is(Type::Channel) { id.lock() } else { Err(id.refuse(&[Type::Channel])) }
}

/// Makes the channel keep each key's value as of the last message taken, by any kind of receive.
/// Values that it has handed over before are not known to the mirror.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_mirror_start(channel: *mut Channel) -> Status {
    entry(|| {
        let mut inbox = inbox(channel)?;
        inbox.source = match mem::replace(&mut inbox.source, Source::Moving) {
            Source::Receiver(receiver) => Source::Mirror(Mirror::new(receiver)),
            mirror => mirror,
        };
        Ok(())
    })
}

/// A receive that takes in values, removals and stale notices, and never waits. It stops at any
/// other message and gives that, so an event is seen with the state that it pins.
/// FRESHWIRE_TIMED_OUT means that the mirror is up to date.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_mirror_drain(
    channel: *mut Channel,
    message: *mut Message,
) -> Status {
    entry(|| {
        let (out, mut inbox) = (Records::one(message, "message")?, inbox(channel)?);
        inbox.begin();
        if !inbox.drain()? {
            return Err(note(TIMED_OUT, "the mirror is up to date"));
        }
        out.put(inbox.lend(0)?);
        Ok(())
    })
}

/// Lends a key's value until the next receive, or says FRESHWIRE_NOT_FOUND or FRESHWIRE_STALE.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_mirror_get(
    channel: *mut Channel,
    lane: u32,
    key: Key,
    value: *mut Message,
) -> Status {
    entry(|| {
        let (out, key, mut inbox) = (Records::one(value, "value")?, key.read()?, inbox(channel)?);
        let mirror = inbox.mirror()?;
        match mirror.get_on(lane, &key) {
            Some(state) => out.put(Message::of_state(state)),
            None if mirror.is_stale_on(lane, key) => {
                return Err(note(STALE, "the key's value has expired"));
            }
            None => return Err(note(NOT_FOUND, "the key has no value")),
        }
        Ok(())
    })
}

/// Lends every value that is not stale until the next receive, in no particular order.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_mirror_values(
    channel: *mut Channel,
    values: *mut Message,
    capacity: usize,
    count: *mut usize,
) -> Status {
    entry(|| {
        let (out, count) = (Records::many(values, capacity, "values")?, Out::new(count, "count")?);
        out.put_all(inbox(channel)?.mirror()?.values().map(Message::of_state).collect(), count)
    })
}

/// Describes a channel's mirror.
/// Threads: any, on the receiving side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_mirror_get_info(
    channel: *mut Channel,
    info: *mut MirrorInfo,
) -> Status {
    entry(|| {
        let (out, mut inbox) = (Records::one(info, "info")?, inbox(channel)?);
        let mirror = inbox.mirror()?;
        let (is_reachable, is_synced) = (mirror.is_reachable().into(), mirror.is_synced().into());
        out.put(MirrorInfo { size: 0, is_reachable, is_synced });
        Ok(())
    })
}
