//! Failures: a status for the caller, and a text that the thread keeps.

use std::cell::RefCell;
use std::ffi::c_char;
use std::fmt::{Display, Write};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use freshwire::{
    AcceptError, BindError, CertificateError, Closed, CommandError, ConnectError, FlushError,
    LaneError, OptionsError, SendError, TicketError, names, stream, teleop,
};
use freshwire_world::{self as world, Refusal, RefusalKind};

use crate::status::*;

thread_local! {
    /// Empty, or ended by a NUL. It is reused, so that a poll that finds nothing allocates nothing.
    static LAST: RefCell<String> = const { RefCell::new(String::new()) };
}

/// A failure whose text has been recorded.
pub(crate) struct Error(Status);

impl Error {
    /// For a failure that is final, and must not pass for a wait that can be tried again.
    pub(crate) fn for_good(self) -> Self {
        Self(if self.0 == TIMED_OUT { NOT_FOUND } else { self.0 })
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// Runs the body of an entry point, and lets no panic out.
#[inline(always)]
pub(crate) fn entry(body: impl FnOnce() -> Result) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => OK,
        Ok(Err(Error(status))) => status,
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no details");
            fail(INTERNAL, format_args!("Freshwire has a bug ({text}); please report it")).0
        }
    }
}

#[cold]
pub(crate) fn fail(status: Status, why: impl Display) -> Error {
    record(|text| {
        let _ = write!(text, "{why}");
        // A peer's words may hold one.
        text.retain(|character| character != '\0');
    });
    Error(status)
}

/// [`fail`] for ordinary outcomes, which must be cheap.
pub(crate) fn note(status: Status, why: &'static str) -> Error {
    record(|text| text.push_str(why));
    Error(status)
}

#[cold]
pub(crate) fn bad_argument(why: impl Display) -> Error {
    fail(BAD_ARGUMENT, why)
}

fn record(write: impl FnOnce(&mut String)) {
    // A destructor may call us after the thread's storage has gone.
    let _ = LAST.try_with(|last| {
        let text = &mut *last.borrow_mut();
        text.clear();
        write(text);
        text.push('\0');
    });
}

pub(crate) fn last_error() -> *const c_char {
    let recorded = |last: &RefCell<String>| {
        let text = last.borrow();
        (!text.is_empty()).then(|| text.as_ptr().cast())
    };
    LAST.try_with(recorded).ok().flatten().unwrap_or(c"".as_ptr())
}

/// Gives each error of the library its status.
macro_rules! statuses {
    ($($error:ty { $($case:pat => $status:expr),* $(,)? })*) => {$(
        impl From<$error> for Error {
            #[cold]
            fn from(error: $error) -> Self {
                fail(match &error { $($case => $status),* }, &error)
            }
        }
    )*};
}

statuses! {
    io::Error { _ => SYSTEM }
    Closed { _ => CLOSED }
    AcceptError { _ => CLOSED }
    OptionsError { _ => BAD_ARGUMENT }
    TicketError { _ => BAD_TICKET }
    CertificateError { _ => BAD_IDENTITY }
    teleop::BadSample { _ => BAD_SAMPLE }
    teleop::DecodeError { _ => BAD_SAMPLE }
    FlushError { FlushError::TimedOut => TIMED_OUT, _ => CLOSED }
    SendError {
        SendError::Full => FULL,
        SendError::Closed(_) | SendError::LaneClosed => CLOSED,
        SendError::TooLarge { .. }
        | SendError::LossyTooLarge { .. }
        | SendError::NameTooLong { .. } => TOO_LARGE,
        SendError::TooManyKeys { .. } | SendError::TooMuchState { .. } => LIMIT,
        _ => BAD_ARGUMENT,
    }
    LaneError {
        LaneError::Closed(_) => CLOSED,
        LaneError::TooMany { .. } => LIMIT,
        _ => BAD_ARGUMENT,
    }
    CommandError {
        CommandError::Failed(_) => COMMAND_FAILED,
        CommandError::NotRun(_) => COMMAND_NOT_RUN,
        _ => COMMAND_UNKNOWN,
    }
    ConnectError { error => connect_status(error) }
    Refusal { refusal => refusal_status(refusal) }
    world::Error {
        world::Error::Refused(refusal) => refusal_status(refusal),
        world::Error::Connect(error) => connect_status(error),
        world::Error::Disconnected => DISCONNECTED,
        world::Error::Full => FULL,
        world::Error::TimedOut => TIMED_OUT,
        world::Error::Closed => CLOSED,
        _ => SYSTEM,
    }
    BindError {
        BindError::NameInUse { .. } | BindError::PortInUse { .. } => IN_USE,
        BindError::DamagedIdentity { .. } => BAD_IDENTITY,
        BindError::Name(_) | BindError::Options(_) => BAD_ARGUMENT,
        _ => SYSTEM,
    }
    names::ListError { error => list_status(error) }
    stream::OpenError {
        stream::OpenError::Options(_) => BAD_ARGUMENT,
        stream::OpenError::Ended(ended) => ended_status(ended),
        stream::OpenError::Io { .. } => SYSTEM,
        _ => LIMIT,
    }
    stream::WriteError {
        stream::WriteError::Ended(ended) => ended_status(ended),
        stream::WriteError::TooManyBorrowed { .. } | stream::WriteError::TooManyPieces => LIMIT,
        stream::WriteError::TooLarge { .. }
        | stream::WriteError::MetadataTooLarge { .. } => TOO_LARGE,
        _ => BAD_ARGUMENT,
    }
    stream::RecvError { stream::RecvError::Ended(ended) => ended_status(ended), _ => LIMIT }
    stream::FlushError { stream::FlushError::TimedOut => TIMED_OUT, _ => STREAM_ENDED }
}

fn connect_status(error: &ConnectError) -> Status {
    match error {
        ConnectError::NotFound { .. } => NOT_FOUND,
        ConnectError::TimedOut { .. } | ConnectError::NoAnswer { .. } => TIMED_OUT,
        ConnectError::NameServer(error) => list_status(error),
        ConnectError::WrongType { .. } => WRONG_TYPE,
        ConnectError::WrongPin | ConnectError::Untrusted(_) => UNTRUSTED,
        ConnectError::NoPin | ConnectError::NoAddress | ConnectError::Ticket(_) => BAD_TICKET,
        ConnectError::Busy => BUSY,
        ConnectError::Name(_) | ConnectError::Options(_) => BAD_ARGUMENT,
        ConnectError::Io { .. } => SYSTEM,
        _ => REFUSED,
    }
}

pub(crate) fn refusal_status(refusal: &Refusal) -> Status {
    match refusal.kind() {
        RefusalKind::BadToken => BAD_TOKEN,
        RefusalKind::BadName => BAD_NAME,
        RefusalKind::BadPlace => BAD_PLACE,
        RefusalKind::NameTaken => NAME_TAKEN,
        RefusalKind::Replaced => REPLACED,
        RefusalKind::NotOwner => NOT_OWNER,
        RefusalKind::NotFound => NOT_FOUND,
        RefusalKind::OverQuota => OVER_QUOTA,
        RefusalKind::Denied => DENIED,
        RefusalKind::Isolated => ISOLATED,
        _ => REFUSED,
    }
}

fn ended_status(ended: &stream::Ended) -> Status {
    if *ended == stream::Ended::Finished { STREAM_FINISHED } else { STREAM_ENDED }
}

fn list_status(error: &names::ListError) -> Status {
    match error {
        names::ListError::Address(_) => BAD_ARGUMENT,
        names::ListError::NoAnswer { .. } => TIMED_OUT,
        _ => SYSTEM,
    }
}
