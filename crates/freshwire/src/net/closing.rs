//! The codes with which a QUIC connection is closed, and what each means to the other side.

use freshwire_proto::CloseReason;
use quinn_proto::{ApplicationClose, ConnectionError};

use super::tls;
use crate::ConnectError;

/// The application error code of a QUIC close. The numbers are part of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    /// The engine has finished, or the connection was never needed.
    Done = 0,
    /// The channel was cut short for the reason given.
    Aborted = 1,
    /// A subscriber had no room for an event.
    Lagged = 2,
    WrongToken = 16,
    WrongName = 17,
    WrongType = 18,
    Busy = 19,
    /// The hello is of another version, or malformed.
    BadHello = 20,
}

impl Code {
    fn is_of(self, close: &ApplicationClose) -> bool {
        close.error_code.into_inner() == self as u64
    }
}

/// What to tell the peer of a channel that ended here for `reason`.
pub(super) fn farewell(reason: &CloseReason) -> (Code, String) {
    match reason {
        CloseReason::ByPeer | CloseReason::Locally => (Code::Done, String::new()),
        CloseReason::Lagged => (Code::Lagged, String::new()),
        CloseReason::Aborted(why) => (Code::Aborted, why.clone()),
        CloseReason::TimedOut => (Code::Aborted, "the peer heard nothing for too long".into()),
        CloseReason::Protocol(fault) => {
            (Code::Aborted, format!("the peer saw this side break the protocol ({fault})"))
        }
        other => (Code::Aborted, other.to_string()),
    }
}

/// Why a channel ends whose connection was lost before its engine had closed.
pub(super) fn close_reason(lost: &ConnectionError) -> CloseReason {
    match lost {
        ConnectionError::Reset => CloseReason::PeerDied,
        ConnectionError::TimedOut => CloseReason::TimedOut,
        ConnectionError::TransportError(error) => CloseReason::Protocol(error.to_string()),
        ConnectionError::ApplicationClosed(close) if Code::Done.is_of(close) => CloseReason::ByPeer,
        ConnectionError::ApplicationClosed(close) if Code::Lagged.is_of(close) => {
            CloseReason::Lagged
        }
        ConnectionError::ApplicationClosed(close) => CloseReason::Aborted(text_of(close)),
        other => CloseReason::Aborted(printable(&other.to_string())),
    }
}

/// Why a client that asked for `kind` was turned away. `None` if another attempt may do.
pub(super) fn refusal(lost: &ConnectionError, kind: &str) -> Option<ConnectError> {
    Some(match lost {
        ConnectionError::Reset | ConnectionError::TimedOut => return None,
        ConnectionError::ApplicationClosed(close) if Code::WrongToken.is_of(close) => {
            ConnectError::WrongToken
        }
        ConnectionError::ApplicationClosed(close) if Code::WrongType.is_of(close) => {
            ConnectError::WrongType { wanted: kind.to_owned() }
        }
        ConnectionError::ApplicationClosed(close) if Code::Busy.is_of(close) => ConnectError::Busy,
        ConnectionError::ApplicationClosed(close) => ConnectError::Refused(text_of(close)),
        ConnectionError::TransportError(error) if error.code == tls::wrong_pin_code() => {
            ConnectError::WrongPin
        }
        ConnectionError::TransportError(error) if error.reason.contains("certificate") => {
            ConnectError::Untrusted(printable(&error.reason))
        }
        other => ConnectError::Refused(printable(&other.to_string())),
    })
}

fn text_of(close: &ApplicationClose) -> String {
    printable(&String::from_utf8_lossy(&close.reason))
}

/// The peer's words end up on terminals.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Why the peer's channel ends when this side's [`farewell`] reaches it first.
#[cfg(feature = "sim")]
pub(crate) fn as_the_peer_sees(reason: &CloseReason) -> CloseReason {
    let (code, reason) = farewell(reason);
    let close = ApplicationClose { error_code: (code as u32).into(), reason: reason.into() };
    close_reason(&ConnectionError::ApplicationClosed(close))
}
