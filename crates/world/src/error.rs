//! Why something was refused, or could not be done.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use freshwire::{BindError, ConnectError, SendError};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use thiserror::Error;

/// Why a call failed. Nothing was changed or sent.
#[derive(Clone, Debug, Error)]
#[non_exhaustive]
pub enum Error {
    /// It breaks a rule of the world.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The member is between two connections.
    #[error("the member is not connected just now; keep receiving, and try again once it is")]
    Disconnected,
    /// Earlier events have not been taken yet.
    #[error("the queue is full; try again once the link has caught up")]
    Full,
    /// The world did not answer in time.
    #[error("the hub did not answer in time; check that it runs, and the link of any relay to it")]
    TimedOut,
    /// The member has left.
    #[error("the member has left the world; join again")]
    Closed,
    /// No ticket led to a hub or a relay.
    #[error(transparent)]
    Connect(Arc<ConnectError>),
    /// A hub or relay could not listen.
    #[error(transparent)]
    Bind(Arc<BindError>),
    /// A hub could not join its backbone.
    #[error("{0}")]
    Backbone(String),
    /// A file cannot be read or written.
    #[error("cannot use {path:?}: {cause}; check the path")]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        cause: Arc<io::Error>,
    },
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn unsent(error: SendError) -> Self {
        if error == SendError::Full { Self::Full } else { Self::Disconnected }
    }
}

impl From<ConnectError> for Error {
    fn from(error: ConnectError) -> Self {
        Self::Connect(error.into())
    }
}

impl From<BindError> for Error {
    fn from(error: BindError) -> Self {
        Self::Bind(error.into())
    }
}

/// A rule that was broken, with words for a person.
#[derive(Clone, Debug, PartialEq, Eq, Error, Serialize, Deserialize)]
#[error("{text}")]
pub struct Refusal {
    #[serde(serialize_with = "RefusalKind::write", deserialize_with = "RefusalKind::read")]
    kind: RefusalKind,
    text: String,
}

impl Refusal {
    /// Which rule it was.
    pub fn kind(&self) -> RefusalKind {
        self.kind
    }
}

/// The rules that a [`Refusal`] can name.
// The order is the wire's numbering: add new kinds at the end, and to `ALL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RefusalKind {
    /// The token is forged or expired, or does not allow this.
    BadToken,
    /// A name, id or topic is malformed.
    BadName,
    /// A position is no number or lies in no room, or there is no such room.
    BadPlace,
    /// Another member has the name.
    NameTaken,
    /// The same member has logged in elsewhere.
    Replaced,
    /// The object or the name is another's.
    NotOwner,
    /// There is no such member or object.
    NotFound,
    /// The member's [`Quota`](crate::Quota) is used up, or a limit of the world is reached.
    OverQuota,
    /// The hub's application said no.
    Denied,
    /// It needs the hub, and the relay is cut off from that.
    Isolated,
    /// Anything else, or a kind that is newer than this library.
    Other,
}

impl RefusalKind {
    const ALL: [Self; 11] = [
        Self::BadToken,
        Self::BadName,
        Self::BadPlace,
        Self::NameTaken,
        Self::Replaced,
        Self::NotOwner,
        Self::NotFound,
        Self::OverQuota,
        Self::Denied,
        Self::Isolated,
        Self::Other,
    ];

    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(*self as u32)
    }

    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = u32::deserialize(deserializer)?;
        Ok(Self::ALL.into_iter().find(|&kind| kind as u32 == number).unwrap_or(Self::Other))
    }

    pub(crate) fn because(self, text: impl Into<String>) -> Refusal {
        Refusal { kind: self, text: text.into() }
    }
}

pub(crate) fn no_such_member(name: &str) -> Refusal {
    RefusalKind::NotFound.because(format!("no member is named {name:?}; check who is logged in"))
}

pub(crate) fn not_owner(id: &str) -> Refusal {
    RefusalKind::NotOwner.because(format!(
        "only its owner can change the object {id:?}; have it handed over, or choose another id"
    ))
}

pub(crate) fn not_an_observer() -> Refusal {
    RefusalKind::BadPlace
        .because("a member sees from where it stands; join as an observer to choose rooms")
}

pub(crate) fn replaced(member: &str) -> Refusal {
    RefusalKind::Replaced
        .because(format!("{member:?} has logged in elsewhere; use one name for each program"))
}

/// Ends a visit that has come in two ways. Whichever holds the member has it log in again.
pub(crate) fn rerouted() -> Refusal {
    RefusalKind::Isolated.because("the way to the hub has changed; log in again")
}
