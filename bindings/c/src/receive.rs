//! Receiving, on a channel or a publisher.

use std::ffi::c_void;
use std::time::Duration;

use crate::boundary::*;
use crate::inbox::Inbox;
use crate::library::Handle;
use crate::message::Message;
use crate::status::{Status, TIMED_OUT};

/// Gives `attempt` turns at the inbox until it has handed something over.
#[inline(always)]
fn receive(
    receiver: *mut Handle,
    timeout_ns: i64,
    mut attempt: impl FnMut(&mut Inbox, Duration) -> Result<bool>,
) -> Result {
    let received = wait(timeout_ns, LONG_TURN, |turn, _| {
        let mut inbox = Id::of(receiver).lock::<Inbox>()?;
        inbox.begin();
        Ok(attempt(&mut inbox, turn)?.then_some(()))
    });
    received?.ok_or_else(|| note(TIMED_OUT, "no message came in time"))
}

/// Waits for the next message of a channel or a publisher. What had arrived is handed over before
/// FRESHWIRE_CLOSED.
/// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_recv(
    receiver: *mut Handle,
    message: *mut Message,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let out = Records::one(message, "message")?;
        receive(receiver, timeout_ns, |inbox, turn| inbox.lend_next(turn, &out))
    })
}

/// Like freshwire_recv, but copies the data, then the key's name, to `buffer`, where the message
/// then points. After FRESHWIRE_SHORT_BUFFER `message->len` is the room needed, and the message is
/// still next.
/// Threads: any, on the receiving side. The bytes are safe from other threads' receives and frees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_recv_into(
    receiver: *mut Handle,
    message: *mut Message,
    buffer: *mut c_void,
    capacity: usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let out = Records::one(message, "message")?;
        write_bytes(&[], buffer, capacity)?;
        receive(receiver, timeout_ns, |inbox, turn| {
            if !inbox.take(turn)? {
                return Ok(false);
            }
            inbox.copy_out(&out, buffer, capacity).map(|()| true)
        })
    })
}

/// Like freshwire_recv, and adds the messages behind the first, up to `capacity` in all. Nothing in
/// a batch is replaced or expires any more, so keep it to what can be handled now.
/// Threads: any, on the receiving side. A receive on any thread ends the last one's loans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_recv_batch(
    receiver: *mut Handle,
    messages: *mut Message,
    capacity: usize,
    count: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let count = Out::new(count, "count")?;
        count.put(0);
        let out = Records::many(messages, capacity, "messages")?;
        if capacity == 0 {
            return Err(bad_argument("`capacity` is 0; give room for a message or more"));
        }
        receive(receiver, timeout_ns, |inbox, turn| {
            if !inbox.take(turn)? {
                return Ok(false);
            }
            // A closed channel says so again at the next call.
            while inbox.taken() < capacity && inbox.take(Duration::ZERO) == Ok(true) {}
            for index in 0..inbox.taken() {
                out.put_at(index, inbox.lend(index)?);
                count.put(index + 1);
            }
            Ok(true)
        })
    })
}
