//! Flushing, closing and aborting.

use std::ffi::c_char;
use std::time::Duration;

use freshwire::{FlushError, SendError, stream};

use crate::boundary::*;
use crate::channel::Channel;
use crate::library::Handle;
use crate::publisher::Publisher;
use crate::send::{Lane, OwnLane};
use crate::status::Status;
use crate::stream::Writer;

/// Waits until the peers of a channel, publisher or writer have everything sent so far. They can
/// then read it whatever becomes of this side.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_flush(sender: *mut Handle, timeout_ns: i64) -> Status {
    entry(|| flush(Id::of(sender), timeout_ns))
}

fn flush(id: Id, timeout_ns: i64) -> Result {
    let flushed = wait(timeout_ns, SHORT_TURN, |turn, _| flush_for(id, turn));
    flushed?.ok_or_else(|| FlushError::TimedOut.into())
}

fn flush_for(id: Id, turn: Duration) -> Result<Option<()>> {
    let outcome = if id.is(Type::Channel) {
        id.lock::<Channel>()?.0.flush(turn)
    } else if id.is(Type::Publisher) {
        id.lock::<Publisher>()?.shared.read().flush(turn)
    } else if id.is(Type::Writer) {
        return match id.lock::<Writer>()?.0.flush(turn) {
            Err(stream::FlushError::TimedOut) => Ok(None),
            outcome => Ok(Some(outcome?)),
        };
    } else {
        return Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Writer]));
    };
    match outcome {
        Err(FlushError::TimedOut) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// Ends a channel, publisher, writer or lane behind what was sent on it, for all its handles.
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
                return Err(id.refuse(&[Type::Channel, Type::Publisher, Type::Writer, Type::Lane]));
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
