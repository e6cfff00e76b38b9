//! The notice that a connection is gone.

use std::time::Duration;

use freshwire_proto::{Closed, Time};

use crate::{Event, clock};

/// The connection of a [redialling](crate::ChannelBuilder::redial) channel has ended.
///
/// The peer's keys are gone, and so are open commands and frame streams. It comes after all that
/// the old connection delivered, and before anything from the next, which begins with
/// [`Reachable`](crate::Message::Reachable). Each value that had a lifetime gets its
/// [`Stale`](crate::Message::Stale) notice first.
#[derive(Clone, Debug)]
pub struct Reset(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: Closed,
    unacknowledged: Vec<Event>,
    at: Time,
}

impl Reset {
    pub(super) fn new(cause: Closed, unacknowledged: Vec<Event>) -> Self {
        Self(Box::new(Details { cause, unacknowledged, at: clock::now() }))
    }

    /// Why the connection ended.
    pub fn cause(&self) -> &Closed {
        &self.0.cause
    }

    /// The events that the peer is not known to have read, each lane's in the order sent. Each may
    /// or may not have arrived, and none is sent again unless you do it. All others were read.
    pub fn unacknowledged(&self) -> &[Event] {
        &self.0.unacknowledged
    }

    /// The time since the connection ended.
    pub fn age(&self) -> Duration {
        clock::now() - self.0.at
    }
}
