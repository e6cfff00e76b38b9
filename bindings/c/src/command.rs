//! Commands: the caller's side and the handler's.

use std::ffi::c_void;

use freshwire::{Answer, CommandError, Reply, TryReplyError};

use crate::boundary::*;
use crate::library::Handle;
use crate::send::{AnyLane, Parcel, SendOptions, Sending, full, unless_full};
use crate::status::{BAD_HANDLE, Status, TIMED_OUT};

/// A command on its way, which ends in one outcome by its deadline. Freeing it cancels the command.
pub struct Call {
    /// `None` once it has been cancelled.
    pub(crate) open: Option<freshwire::Call>,
    /// Kept for the bytes that are lent.
    outcome: Option<std::result::Result<Reply, CommandError>>,
}

/// A received command. If it is freed unanswered, the caller gets FRESHWIRE_COMMAND_UNKNOWN.
pub struct Command(pub(crate) Option<freshwire::Command>);

impl Call {
    pub(crate) fn register(call: freshwire::Call) -> Result<*mut Self> {
        Id::new(Type::Call, Self { open: Some(call), outcome: None }).map(Id::pointer)
    }
}

impl Object for Call {
    const TYPES: &[Type] = &[Type::Call];
}

impl Object for Command {
    const TYPES: &[Type] = &[Type::Command];
}

/// What a handler can learn of a command that it has yet to answer.
#[repr(C)]
pub struct CommandInfo {
    size: usize,
    /// Whether the caller has given up: it cancelled, the deadline passed or the channel ended.
    is_cancelled: u32,
    lane: u32,
    /// A number that no other command from this peer has.
    id: u64,
    age_ns: i64,
    /// The time left until its deadline.
    remaining_ns: i64,
}

// SAFETY: a size, then numbers with no padding.
unsafe impl Record for CommandInfo {}

/// Sends a command on a channel or one of its lanes. It runs at most once, and is never handed over
/// more than `timeout_ns` from now. Waiting for room counts against that, and ends in
/// FRESHWIRE_FULL.
/// Threads: any, on the sending side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_send_command(
    sender: *mut Handle,
    data: *const c_void,
    len: usize,
    options: *const SendOptions,
    call: *mut *mut Call,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let (out, parcel) = (Out::new(call, "call")?, Parcel::new(data, len, options)?);
        let timeout = duration(timeout_ns, "timeout_ns")?;
        let started = poll(timeout_ns, |waited| match Sending::lock(sender)?.lane()? {
            AnyLane::Channel(lane) => unless_full(
                lane.try_command(parcel.after(waited).outgoing(), timeout.saturating_sub(waited)),
            ),
            AnyLane::Publisher(_) => {
                Err(fail(BAD_HANDLE, "a publisher cannot send commands; use a channel or its lane"))
            }
        })?;
        out.put(Call::register(started.ok_or_else(full)?)?);
        Ok(())
    })
}

/// Waits for the outcome: FRESHWIRE_OK with the reply, FRESHWIRE_COMMAND_FAILED with the handler's
/// error, FRESHWIRE_COMMAND_NOT_RUN or FRESHWIRE_COMMAND_UNKNOWN. Asking again gives the same.
/// After FRESHWIRE_TIMED_OUT the command is still open. The bytes are lent until the call is freed;
/// `data` and `len` may be null.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_call_wait(
    call: *mut Call,
    data: *mut *const c_void,
    len: *mut usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        let lend = |bytes: &[u8]| {
            Out::optional(data).put(bytes.as_ptr().cast());
            Out::optional(len).put(bytes.len());
        };
        let replied = wait(timeout_ns, LONG_TURN, |turn, _| {
            let call = &mut *Id::of(call).lock::<Call>()?;
            if let (Some(open), None) = (&mut call.open, &call.outcome) {
                call.outcome =
                    if turn.is_zero() { open.try_wait() } else { open.wait_timeout(turn) };
            }
            match &call.outcome {
                None => Ok(None),
                Some(Ok(reply)) => {
                    lend(reply.data());
                    Ok(Some(()))
                }
                Some(Err(error)) => {
                    if let CommandError::Failed(why) = error {
                        lend(why);
                    }
                    Err(error.clone().into())
                }
            }
        });
        replied?.ok_or_else(|| note(TIMED_OUT, "the command has no outcome yet"))
    })
}

/// Gives up now, and takes the call out of its wait set. freshwire_call_wait then tells at once
/// what became of the command.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_call_cancel(call: *mut Call) -> Status {
    entry(|| {
        let call = &mut *Id::of(call).lock::<Call>()?;
        if let Some(open) = call.open.take() {
            call.outcome.get_or_insert(open.cancel());
        }
        Ok(())
    })
}

/// Answers a command, and frees it unless the status is FRESHWIRE_FULL or FRESHWIRE_BAD_ARGUMENT.
/// The timeout is for room among earlier replies. A caller that has given up is no error.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_command_reply(
    command: *mut Command,
    data: *const c_void,
    len: usize,
    timeout_ns: i64,
) -> Status {
    entry(|| answer(Id::of(command), slice(data.cast::<u8>(), len, "data")?.into(), timeout_ns))
}

/// Like freshwire_command_reply, but the caller gets FRESHWIRE_COMMAND_FAILED with the bytes.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_command_fail(
    command: *mut Command,
    data: *const c_void,
    len: usize,
    timeout_ns: i64,
) -> Status {
    entry(|| {
        answer(Id::of(command), Answer::error(slice(data.cast::<u8>(), len, "data")?), timeout_ns)
    })
}

/// Frees a command that was not begun, and tells the caller FRESHWIRE_COMMAND_NOT_RUN.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_command_decline(command: *mut Command) -> Status {
    entry(|| {
        let id = Id::of(command);
        id.lock::<Command>()?.0.take().ok_or_else(|| id.refuse(&[]))?.decline();
        let _ = id.free();
        Ok(())
    })
}

fn answer(id: Id, answer: Answer, timeout_ns: i64) -> Result {
    let outcome = wait(timeout_ns, SHORT_TURN, |turn, _| {
        let mut handle = id.lock::<Command>()?;
        match handle.0.take().ok_or_else(|| id.refuse(&[]))?.reply_timeout(answer, turn) {
            Ok(()) => Ok(Some(Ok(()))),
            Err(TryReplyError::Full(command)) => {
                handle.0 = Some(*command);
                Ok(None)
            }
            Err(TryReplyError::Refused(error)) => Ok(Some(Err(error.into()))),
            Err(other) => Ok(Some(Err(bad_argument(other)))),
        }
    });
    let outcome = outcome?.ok_or_else(full)?;
    // Another thread's receive may have freed it first, which changes nothing.
    let _ = id.free();
    outcome
}

/// Describes a command. A long task asks now and then whether it is cancelled.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_command_get_info(
    command: *mut Command,
    info: *mut CommandInfo,
) -> Status {
    entry(|| {
        let (out, id) = (Records::one(info, "info")?, Id::of(command));
        let handle = id.lock::<Command>()?;
        let command = handle.0.as_ref().ok_or_else(|| id.refuse(&[]))?;
        out.put(CommandInfo {
            size: 0,
            is_cancelled: command.is_cancelled().into(),
            lane: command.lane(),
            id: command.id(),
            age_ns: nanos(command.age()),
            remaining_ns: nanos(command.remaining()),
        });
        Ok(())
    })
}
