//! Flushing, closing and aborting.

use std::ffi::c_char;
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use freshwire::{FlushError, SendError, stream};

use crate::boundary::*;
use crate::channel::Channel;
use crate::library::Handle;
use crate::publisher::Publisher;
use crate::send::{Lane, OwnLane};
use crate::status::Status;
use crate::stream::Writer;
use crate::world;

/// Waits until the peers of a channel, publisher or writer have everything sent so far. They can
/// then read it whatever becomes of this side.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_flush(sender: *mut Handle, timeout_ns: i64) -> Status {
    entry(|| flush(Id::of(sender), timeout_ns))
}

fn flush(id: Id, timeout_ns: i64) -> Result {
    let flushed = if id.is(Type::Channel) {
        let begun = id.lock::<Channel>()?.0.flush_async(Duration::MAX);
        see_through(begun, timeout_ns, || id.lock::<Channel>().map(drop))
    } else if id.is(Type::Publisher) {
        let begun = id.lock::<Publisher>()?.shared.read().flush_async(Duration::MAX);
        see_through(begun, timeout_ns, || id.lock::<Publisher>().map(drop))
    } else if id.is(Type::Writer) {
        wait(timeout_ns, SHORT_TURN, |turn, _| match id.lock::<Writer>()?.0.flush(turn) {
            Err(stream::FlushError::TimedOut) => Ok(None),
            outcome => Ok(Some(outcome?)),
        })
    } else {
        Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Writer]))
    };
    flushed?.ok_or_else(|| FlushError::TimedOut.into())
}

/// One flush for all turns: a new one would also wait for what other threads have sent meanwhile.
fn see_through(
    flush: impl Future<Output = std::result::Result<(), FlushError>>,
    timeout_ns: i64,
    check_handle: impl Fn() -> Result,
) -> Result<Option<()>> {
    let mut flush = pin!(flush);
    watch(timeout_ns, |waker| {
        check_handle()?;
        match flush.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Ready(outcome) => Ok(Some(outcome?)),
            Poll::Pending => Ok(None),
        }
    })
}

/// Ends a channel, publisher, writer, lane or member behind what was sent on it, for all its handles.
/// FRESHWIRE_OK means that the peers have everything, except for a lane, which does not wait.
/// What had arrived can still be received, and the handle must still be freed.
/// Threads: any, on the sending side. A call that waits on it ends as soon as it has closed.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_close(sender: *mut Handle, timeout_ns: i64) -> Status {
    entry(|| {
        let (id, timeout) = (Id::of(sender), duration(timeout_ns, "timeout_ns")?);
        if id.is(Type::Lane) {
            return close_lane(&mut *id.lock()?);
        }
        if id.is(Type::Member) {
            return Ok(world::member(sender)?.close(timeout)?);
        }
        if id.is(Type::Writer) {
            id.lock::<Writer>()?.0.finish();
            return flush(id, timeout_ns);
        }
        let closed = poll(timeout_ns, |_| {
            let has_ended = if id.is(Type::Channel) {
                id.lock::<Channel>()?.0.try_close(timeout)?
            } else if id.is(Type::Publisher) {
                id.lock::<Publisher>()?.shared.read().try_close(timeout)?
            } else {
                return Err(id.refuse(&[
                    Type::Channel,
                    Type::Publisher,
                    Type::Writer,
                    Type::Lane,
                    Type::Member,
                ]));
            };
            Ok(has_ended.then_some(()))
        });
        match closed? {
            Some(()) => Ok(()),
            None => flush(id, 0),
        }
    })
}

fn close_lane(lane: &mut Lane) -> Result {
    let number = lane.0.as_ref().map(|lane| match lane {
        OwnLane::Channel(lane) => lane.number(),
        OwnLane::Publisher(lane) => lane.number(),
    });
    match lane.0.take_if(|_| number != Some(0)) {
        Some(OwnLane::Channel(lane)) => Ok(lane.close()?),
        Some(OwnLane::Publisher(lane)) => Ok(lane.close()?),
        None if number.is_some() => Err(SendError::LaneZero.into()),
        None => Err(SendError::LaneClosed.into()),
    }
}

/// Ends a channel or publisher now, and drops what has not been delivered. Peers are told `reason`
/// if they can be reached. The handle must still be freed.
/// Threads: any, on the sending side. A call that waits on it ends with FRESHWIRE_CLOSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_abort(sender: *mut Handle, reason: *const c_char) -> Status {
    entry(|| {
        let reason = text(reason, "reason")?;
        match Id::of(sender) {
            id if id.is(Type::Channel) => id.lock::<Channel>()?.0.abort(reason),
            id if id.is(Type::Publisher) => id.lock::<Publisher>()?.shared.read().abort(reason),
            id => return Err(id.refuse(&[Type::Channel, Type::Publisher])),
        }
        Ok(())
    })
}
