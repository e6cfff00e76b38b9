//! The library's errors as the exceptions of `freshwire._errors`.

use freshwire::stream::{self, Ended, OpenError, RecvError, WriteError};
use freshwire::{AcceptError, Cause, CloseReason, Closed, CommandError, LaneError, SendError};
use freshwire_world::{Refusal, RefusalKind};
use pyo3::prelude::*;

pub(crate) use self::classes::*;

#[allow(unreachable_pub, reason = "the macro declares public types")]
mod classes {
    macro_rules! import {
        ($($name:ident)*) => {$( pyo3::import_exception!(freshwire._errors, $name); )*};
    }

    import! {
        AccessError BindError ClosedError CommandFailedError CommandNotRunError CommandUnknownError
        ConnectError DisconnectedError FileError ForkError FreshwireError FullError InvalidError
        LimitError NotFoundError RefusedError StreamEndedError TimeoutError ViewError
    }
}

/// An error that has an exception. Making that needs no GIL.
pub(crate) trait Raise {
    fn raise(self) -> PyErr;
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Raise> OrRaise<T> for Result<T, E> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(Raise::raise)
    }
}

pub(crate) fn invalid(problem: impl ToString) -> PyErr {
    InvalidError::new_err(problem.to_string())
}

/// For a handle that this side has closed.
pub(crate) fn closed_here(message: &'static str) -> PyErr {
    ClosedError::new_err((message, "locally"))
}

pub(crate) fn is_clean_end(py: Python<'_>, error: &PyErr) -> bool {
    error.is_instance_of::<ClosedError>(py)
        && error.value(py).getattr("is_clean").and_then(|it| it.is_truthy()).unwrap_or(false)
}

fn reason(closed: &Closed) -> &'static str {
    match closed.reason() {
        CloseReason::ByPeer => "by_peer",
        CloseReason::Locally => "locally",
        CloseReason::PeerDied => "peer_died",
        CloseReason::TimedOut => "timed_out",
        CloseReason::Lagged => "lagged",
        CloseReason::Forked => "forked",
        CloseReason::Protocol(_) => "protocol",
        _ => "aborted",
    }
}

fn stream_reason(ended: &Ended) -> &'static str {
    match ended {
        Ended::Finished => "finished",
        Ended::ReaderLeft => "reader_left",
        Ended::Refused(_) => "refused",
        Ended::Channel(closed) => reason(closed),
        _ => "broken",
    }
}

fn cause(cause: &Cause) -> &'static str {
    match cause {
        Cause::Deadline => "deadline",
        Cause::Cancelled => "cancelled",
        Cause::Declined => "declined",
        Cause::Dropped => "dropped",
        _ => "closed",
    }
}

fn rule(kind: RefusalKind) -> &'static str {
    match kind {
        RefusalKind::BadToken => "bad_token",
        RefusalKind::BadName => "bad_name",
        RefusalKind::BadPlace => "bad_place",
        RefusalKind::NameTaken => "name_taken",
        RefusalKind::Replaced => "replaced",
        RefusalKind::NotOwner => "not_owner",
        RefusalKind::NotFound => "not_found",
        RefusalKind::OverQuota => "over_quota",
        RefusalKind::Denied => "denied",
        RefusalKind::Isolated => "isolated",
        _ => "other",
    }
}

fn not_connected(error: &freshwire::ConnectError, text: String) -> PyErr {
    use freshwire::ConnectError::*;
    match error {
        NotFound { .. } | TimedOut { .. } | NoAnswer { .. } => NotFoundError::new_err(text),
        WrongPin | NoPin | Untrusted(_) | WrongToken | OtherUser { .. } => {
            AccessError::new_err(text)
        }
        Ticket(_) | Name(_) | Options(_) => invalid(text),
        _ => ConnectError::new_err(text),
    }
}

/// Each entry matches on the error, and can use its text under the name given first.
macro_rules! exceptions {
    ($text:ident; $($error:ty { $($pattern:pat => $exception:expr,)* })*) => {$(
        impl Raise for $error {
            #[cold]
            fn raise(self) -> PyErr {
                let $text = self.to_string();
                match self {
                    $($pattern => $exception,)*
                }
            }
        }
    )*};
}

exceptions! { text;
    Closed {
        closed => ClosedError::new_err((text, reason(&closed))),
    }
    SendError {
        Self::Closed(closed) => closed.raise(),
        Self::LaneClosed => ClosedError::new_err((text, "locally")),
        Self::Full => FullError::new_err(text),
        Self::EventWithLifetime | Self::LaneZero => invalid(text),
        _ => LimitError::new_err(text),
    }
    LaneError {
        Self::Closed(closed) => closed.raise(),
        Self::TooMany { .. } => LimitError::new_err(text),
        _ => invalid(text),
    }
    freshwire::FlushError {
        Self::Closed(closed) => ClosedError::new_err((text, reason(&closed))),
        _ => TimeoutError::new_err(text),
    }
    freshwire::ConnectError {
        error => not_connected(&error, text),
    }
    Refusal {
        refusal => RefusedError::new_err((text, rule(refusal.kind()))),
    }
    freshwire_world::Error {
        Self::Refused(refusal) => refusal.raise(),
        Self::Connect(error) => not_connected(&error, text),
        Self::Disconnected => DisconnectedError::new_err(text),
        Self::Full => FullError::new_err(text),
        Self::TimedOut => TimeoutError::new_err(text),
        Self::Closed => ClosedError::new_err((text, "locally")),
        Self::File { .. } => FileError::new_err(text),
        _ => FreshwireError::new_err(text),
    }
    freshwire::BindError {
        Self::Name(_) | Self::Options(_) => invalid(text),
        _ => BindError::new_err(text),
    }
    AcceptError {
        _ => ClosedError::new_err((text, "aborted")),
    }
    CommandError {
        Self::Failed(data) => CommandFailedError::new_err((text, data)),
        Self::NotRun(why) => CommandNotRunError::new_err((text, cause(&why))),
        Self::Unknown(why) => CommandUnknownError::new_err((text, cause(&why))),
        _ => FreshwireError::new_err(text),
    }
    Ended {
        ended => StreamEndedError::new_err((text, stream_reason(&ended))),
    }
    OpenError {
        Self::Ended(ended) => ended.raise(),
        Self::Options(_) | Self::NotShared => invalid(text),
        Self::Io { .. } => FreshwireError::new_err(text),
        _ => LimitError::new_err(text),
    }
    WriteError {
        Self::Ended(ended) => ended.raise(),
        Self::TooManyBorrowed { .. } | Self::TooLarge { .. } | Self::MetadataTooLarge { .. }
        | Self::TooManyPieces => LimitError::new_err(text),
        _ => invalid(text),
    }
    RecvError {
        Self::Ended(ended) => ended.raise(),
        _ => LimitError::new_err(text),
    }
    stream::FlushError {
        Self::Ended(ended) => StreamEndedError::new_err((text, stream_reason(&ended))),
        _ => TimeoutError::new_err(text),
    }
}
