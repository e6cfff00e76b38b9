//! Publishing: state, events and lossy units on one lane, to every subscriber that wants it.

use std::fmt;
use std::sync::Arc;

use freshwire_proto::{Key, Kind, LaneError, Limits, Priority, SendError};

use super::change::{Action, Change, Stamped};
use super::fan_out::FanOut;
use super::table::Opening;
use crate::fork::{Guarded, ProcessBound};
use crate::{Outgoing, clock};

/// A handle for publishing on one lane. It has the promises of a channel's [`Lane`](crate::Lane)
/// towards each subscriber, and never waits for any.
///
/// A [`Publisher`](crate::Publisher) has these methods too, for lane 0. A handle can be cloned and
/// shared between threads. Dropping it leaves the lane open.
pub struct PublisherLane {
    pub(super) fan_out: ProcessBound<Arc<FanOut>>,
    number: u32,
    priority: Priority,
    opening: Opening,
}

impl PublisherLane {
    pub(super) fn first(fan_out: ProcessBound<Arc<FanOut>>) -> Self {
        Self { fan_out, number: 0, priority: Priority::Normal, opening: Opening::default() }
    }

    pub(super) fn open(&self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        self.fan_out.guard().check()?;
        let opening = self.fan_out.open_lane(number, priority)?;
        Ok(Self { number, priority, opening, ..self.clone() })
    }

    /// Its number.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Its priority.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// Sets a key's value, for the subscribers that there are and for those that join later.
    #[inline]
    pub fn set<'a>(
        &self,
        key: impl Into<Key>,
        value: impl Into<Outgoing<'a>>,
    ) -> Result<(), SendError> {
        let key = key.into();
        Limits::check_key(&key)?;
        self.publish(Action::Set { key, value: self.keep(Kind::State, value.into())?, replaced: 0 })
    }

    /// Removes a key. Removing one that has no value does nothing.
    pub fn remove(&self, key: impl Into<Key>) -> Result<(), SendError> {
        let key = key.into();
        Limits::check_key(&key)?;
        self.publish(Action::Remove(key))
    }

    /// Sends an event to the subscribers that there are now. One that has no room for it is closed
    /// as [`Lagged`](crate::CloseReason::Lagged).
    pub fn send<'a>(&self, event: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.publish(Action::Push(Kind::Event, self.keep(Kind::Event, event.into())?))
    }

    /// Sends a unit that is never resent. A subscriber that has no room for it goes without.
    pub fn send_lossy<'a>(&self, unit: impl Into<Outgoing<'a>>) -> Result<(), SendError> {
        self.publish(Action::Push(Kind::Lossy, self.keep(Kind::Lossy, unit.into())?))
    }

    /// Closes the lane for all its handles. Subscribers get everything sent so far, then
    /// [`LaneClosed`](crate::LaneClosed), and the lane's keys are gone. Lane 0 cannot be closed.
    pub fn close(self) -> Result<(), SendError> {
        if self.number == 0 { Err(SendError::LaneZero) } else { self.publish(Action::Close) }
    }

    /// Checks a message, and makes the one copy of it that the publisher keeps.
    #[inline]
    pub(super) fn keep(&self, kind: Kind, outgoing: Outgoing<'_>) -> Result<Stamped, SendError> {
        if kind == Kind::Event && outgoing.lifetime.is_some() {
            return Err(SendError::EventWithLifetime);
        }
        self.fan_out.limits.check_size(kind, outgoing.body.bytes.len())?;
        Ok(Stamped { stamp: outgoing.stamp(clock::now()), payload: outgoing.body.to_payload() })
    }

    pub(super) fn publish(&self, action: Action) -> Result<(), SendError> {
        self.fan_out.guard().check()?;
        self.fan_out.publish(self.opening, self.priority, Change { lane: self.number, action })
    }
}

impl Clone for PublisherLane {
    fn clone(&self) -> Self {
        let fan_out = ProcessBound::of(self.fan_out.generation(), Arc::clone(&self.fan_out));
        Self { fan_out, ..*self }
    }
}

impl fmt::Debug for PublisherLane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublisherLane")
            .field("number", &self.number)
            .field("priority", &self.priority)
            .finish_non_exhaustive()
    }
}
