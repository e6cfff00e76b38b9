//! Why a channel refuses something, or has ended.

use std::sync::Arc;

use thiserror::Error;

use crate::{MAX_LOSSY_BYTES, MAX_NAME_BYTES, Priority};

/// The channel has ended.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[error("the channel is closed: {reason}")]
pub struct Closed {
    /// Shared, so that the results that can hold it stay small and quick to move.
    reason: Arc<CloseReason>,
}

impl Closed {
    /// Why it ended.
    pub fn reason(&self) -> &CloseReason {
        &self.reason
    }

    /// Whether one of the two sides ended it on purpose, with nothing left unsent.
    pub fn is_clean(&self) -> bool {
        matches!(*self.reason, CloseReason::ByPeer | CloseReason::Locally)
    }
}

impl From<CloseReason> for Closed {
    fn from(reason: CloseReason) -> Self {
        Self { reason: reason.into() }
    }
}

/// Why a channel ended.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum CloseReason {
    /// The peer closed it, and everything that it sent has arrived.
    #[error("the peer closed it")]
    ByPeer,
    /// This side closed it.
    #[error("this side closed it")]
    Locally,
    /// The peer's process ended without closing it.
    #[error("the peer's process ended without closing it")]
    PeerDied,
    /// The peer was silent for too long.
    #[error("the peer was silent for too long; check the link and that the peer runs")]
    TimedOut,
    /// A subscriber fell so far behind that an event had no room.
    #[error(
        "the subscriber fell too far behind to be given every event; connect again, and read faster or raise the limits on both sides"
    )]
    Lagged,
    /// It was cut short, by the peer or by the system, for the reason given.
    #[error("it was cut short: {0}")]
    Aborted(String),
    /// The peer sent something that the protocol forbids.
    #[error("the peer broke the protocol ({0}); check that both sides run Freshwire unmodified")]
    Protocol(String),
    /// This is the child of a fork, and the handle is the parent's. It goes on working there.
    #[error("it belongs to the process that forked this one; open a new one here")]
    Forked,
}

/// Why a message was refused. A refusal changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum SendError {
    /// The queue of this priority has no room until the reader takes more.
    #[error("the queue is full; try again once the reader has caught up, or raise the limits")]
    Full,
    /// The message is larger than the channel allows.
    #[error(
        "{bytes} bytes exceed the message limit of {limit}; split the message, or raise the limit on both sides"
    )]
    TooLarge {
        /// Its size.
        bytes: usize,
        /// The channel's limit.
        limit: usize,
    },
    /// A lossy unit does not fit a packet.
    #[error(
        "a lossy unit holds at most {MAX_LOSSY_BYTES} bytes, not {bytes}; split it, or send it as state or an event"
    )]
    LossyTooLarge {
        /// Its size.
        bytes: usize,
    },
    /// The key's name is too long.
    #[error("a key's name holds at most {MAX_NAME_BYTES} bytes, not {bytes}; shorten it")]
    NameTooLong {
        /// Its size.
        bytes: usize,
    },
    /// A new key would exceed the channel's budget of keys.
    #[error("all {limit} keys are in use; remove some, or raise the limit on both sides")]
    TooManyKeys {
        /// The channel's limit.
        limit: usize,
    },
    /// The value would exceed the channel's budget of state.
    #[error(
        "the state would grow to {bytes} bytes, past its limit of {limit}; remove keys, or raise the limit on both sides"
    )]
    TooMuchState {
        /// The size that the state would have.
        bytes: usize,
        /// The channel's limit.
        limit: usize,
    },
    /// An event was given a lifetime, though events are never dropped.
    #[error("an event cannot have a lifetime; send it as a command, as state or as a lossy unit")]
    EventWithLifetime,
    /// The lane was closed through another handle.
    #[error("the lane is closed; open it again to send on it")]
    LaneClosed,
    /// Lane 0 was to be closed, though it lasts as long as its channel.
    #[error("lane 0 cannot be closed; close the channel, or use another lane")]
    LaneZero,
    /// The channel has ended.
    #[error(transparent)]
    Closed(#[from] Closed),
}

/// Why a lane could not be opened.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum LaneError {
    /// The lane is open with another priority.
    #[error("lane {lane} is open with {priority} priority; ask for that, or close the lane first")]
    PriorityFixed {
        /// Its number.
        lane: u32,
        /// The priority that it has.
        priority: Priority,
    },
    /// Every lane is in use. A closed lane counts until the reader has caught up with it.
    #[error("all {limit} lanes are in use; close some, or raise the limit on both sides")]
    TooMany {
        /// The channel's limit.
        limit: usize,
    },
    /// The channel has ended.
    #[error(transparent)]
    Closed(#[from] Closed),
}
