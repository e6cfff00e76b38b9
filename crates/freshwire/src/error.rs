//! Why a channel could not be opened, flushed or closed.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use freshwire_proto::Closed;
use thiserror::Error;

use crate::TicketError;

/// A setting with which a channel could not work.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("the option `{option}` {problem}")]
pub struct OptionsError {
    option: &'static str,
    problem: String,
}

impl OptionsError {
    pub(crate) fn new(option: &'static str, problem: impl Into<String>) -> Self {
        Self { option, problem: problem.into() }
    }

    /// The name of the method that set it.
    pub fn option(&self) -> &'static str {
        self.option
    }
}

/// Text that cannot be a service's name or type. It is not quoted, as it may be a mistyped ticket.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("the service's {what} is not valid: {problem}; use 1 to 255 bytes of printable text")]
pub struct NameError {
    pub(crate) what: &'static str,
    pub(crate) problem: &'static str,
}

/// Why a channel could not be opened.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// No service of this name appeared in time.
    #[error("no service named {name:?} was found; start it, or see what runs with `freshwire ls`")]
    NotFound {
        /// The name that was asked for.
        name: String,
    },
    /// The listener did not answer in time.
    #[error(
        "{target} did not answer in time; check that it runs, and that no firewall drops its UDP"
    )]
    TimedOut {
        /// Who was asked: a name or addresses, never a token.
        target: String,
    },
    /// The service is on this host, but did not answer in time.
    #[error(
        "the service {name:?} is on this host but did not answer in time; check that its process is not stopped, and that it runs its driver if it has one"
    )]
    NoAnswer {
        /// The name that was asked for.
        name: String,
    },
    /// The service belongs to another user of this host.
    #[error(
        "the service {name:?} belongs to another user; connect with its network ticket, or let its listener admit other users"
    )]
    OtherUser {
        /// The name that was asked for.
        name: String,
    },
    /// The service is of another type.
    #[error("the service is not of type {wanted:?}; see its type with `freshwire ls`")]
    WrongType {
        /// The type that was asked for.
        wanted: String,
    },
    /// The listener's key is not the one that the ticket pins.
    #[error(
        "the listener's key does not match the ticket's pin; get its current ticket, or give it an identity file so that tickets outlive a restart"
    )]
    WrongPin,
    /// The ticket holds no pin, and no authority was given to vouch for the listener.
    #[error(
        "the ticket has no pin, so the listener cannot be recognised; copy the whole ticket (in quotes, in a shell), or give the authority of its certificate"
    )]
    NoPin,
    /// The listener's certificate does not satisfy the authorities.
    #[error(
        "the listener is not trusted ({0}); check the ticket's host, the authorities and the date"
    )]
    Untrusted(String),
    /// The ticket has no port, and the host's name server could not be asked for it.
    #[error("the ticket has no port, and {0}")]
    NameServer(crate::names::ListError),
    /// The listener did not accept the ticket's token.
    #[error("the listener refused the ticket's token; get its current ticket")]
    WrongToken,
    /// The listener has all the peers that it takes.
    #[error("the listener has no room for another peer; try again once one has left")]
    Busy,
    /// The listener refused for another reason.
    #[error("the listener refused the connection: {0}")]
    Refused(String),
    /// The network path was asked for, but the target has no address.
    #[error(
        "the network path needs a ticket with an address; use the ticket of a listener that is bound to the network"
    )]
    NoAddress,
    /// The ticket's text is damaged.
    #[error(transparent)]
    Ticket(#[from] TicketError),
    /// The name or type cannot be one.
    #[error(transparent)]
    Name(#[from] NameError),
    /// An option is out of range.
    #[error(transparent)]
    Options(#[from] OptionsError),
    /// The system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
}

impl ConnectError {
    /// Whether trying again is of no use.
    pub(crate) fn is_lasting(&self) -> bool {
        use ConnectError::{NoPin, Untrusted, WrongPin, WrongToken, WrongType};
        matches!(self, WrongPin | NoPin | Untrusted(_) | WrongToken | WrongType { .. })
    }

    /// For `map_err`; `action` completes "cannot ...".
    pub(crate) fn io<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        |cause| Self::Io { action: action.into(), cause: cause.into() }
    }
}

/// Why a listener could not be opened.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum BindError {
    /// Another listener on this host has the name.
    #[error("the name {name:?} is in use on this host; stop that service, or choose another name")]
    NameInUse {
        /// The name.
        name: String,
    },
    /// Another socket has the UDP port.
    #[error("the UDP address {address} is in use; stop what uses it, or listen on another port")]
    PortInUse {
        /// What was asked for, or what the identity file keeps.
        address: SocketAddr,
    },
    /// The identity file cannot be understood. It is left as it is.
    #[error(
        "the identity file {path} is not usable: {problem}; restore it, or remove it to get a new identity and ticket"
    )]
    DamagedIdentity {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The name or type cannot be one.
    #[error(transparent)]
    Name(#[from] NameError),
    /// An option is out of range.
    #[error(transparent)]
    Options(#[from] OptionsError),
    /// The system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried.
        action: String,
        /// The system's answer.
        cause: io::Error,
    },
}

impl BindError {
    /// For `map_err`; `action` completes "cannot ...".
    pub(crate) fn io<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        |cause| Self::Io { action: action.into(), cause: cause.into() }
    }
}

/// Why a listener can accept no more peers.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum AcceptError {
    /// It has stopped, for the reason given.
    #[error("the listener has stopped: {0}; bind a new one")]
    Stopped(String),
    /// This is the child of a fork, and the listener is the parent's.
    #[error("the listener belongs to the process that forked this one; bind a new one here")]
    Forked,
}

/// Why a flush or close cannot say that the peer has everything.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum FlushError {
    /// The time ran out first.
    #[error(
        "the peer had not confirmed everything in time; allow longer, or check the link and that the peer reads"
    )]
    TimedOut,
    /// The channel ended first.
    #[error("the peer may not have everything, as {0}")]
    Closed(Closed),
}
