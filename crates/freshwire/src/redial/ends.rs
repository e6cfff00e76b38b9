//! The sending and the receiving end of a redialling channel.

use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::{Closed, Key, Kind, LaneError, Priority, SendError, Stamp, Time};

use super::lanes::{Opening, full_if_closed};
use super::line::{Line, Notice};
use crate::reader::Reader;
use crate::shared::Shared;
use crate::{Call, Message, Stats};

pub(crate) struct Outlet {
    pub(super) line: Arc<Line>,
    pub(super) lane: Opening,
}

impl Outlet {
    pub(crate) fn set(&mut self, key: &Key, data: &[u8], stamp: Stamp) -> Result<(), SendError> {
        self.line.open_state()?.lanes.set(self.lane, key, data, stamp)
    }

    pub(crate) fn remove(&mut self, key: &Key, now: Time) -> Result<(), SendError> {
        self.line.open_state()?.lanes.remove(self.lane, key, now)
    }

    pub(crate) fn push(&mut self, kind: Kind, data: &[u8], stamp: Stamp) -> Result<(), SendError> {
        let mut state = self.line.open_state()?;
        state.connection.link.limits().check_size(kind, data.len())?;
        state.lanes.push(self.lane, kind, data, stamp)
    }

    /// The call belongs to the connection that it is sent on.
    pub(crate) fn call(&mut self, data: &[u8], stamp: Stamp) -> Result<Call, SendError> {
        let state = &mut *self.line.open_state()?;
        state.connection.link.limits().check_size(Kind::Command, data.len())?;
        let outlet = state.lanes.outlet(self.lane)?.ok_or(SendError::Full)?;
        outlet.call(&state.connection, data, stamp).map_err(full_if_closed)
    }

    pub(crate) fn open_lane(&mut self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        let lane = self.line.open_state()?.lanes.open(number, priority)?;
        Ok(Self { line: self.line.clone(), lane })
    }

    pub(crate) fn close_lane(&mut self, now: Time) -> Result<(), SendError> {
        self.line.open_state()?.lanes.close(self.lane, now)
    }

    pub(crate) fn mark(&mut self) -> Result<(), SendError> {
        self.line.open_state()?.lanes.mark()
    }

    pub(crate) fn backlog(&self, now: Time) -> Duration {
        let mut state = self.line.state();
        let outlet = state.lanes.outlet(self.lane).ok().flatten();
        outlet.map_or(Duration::ZERO, |outlet| outlet.backlog(now))
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut state = self.line.state();
        let outlet = state.lanes.outlet(self.lane).ok().flatten();
        outlet.map(|outlet| outlet.stats()).unwrap_or_default()
    }
}

/// Reads each connection to its end, then its reset, then the next.
pub(crate) struct Inlet {
    pub(super) line: Arc<Line>,
    pub(super) reading: Option<(Reader, Arc<Shared>)>,
}

impl Inlet {
    pub(crate) fn take(&mut self) -> Result<Option<Message>, Closed> {
        if let Some((reader, connection)) = &mut self.reading {
            if let Ok(message) = reader.take(connection) {
                return Ok(message);
            }
            // No error tells this reader to stop, so its dead-man switches must still trip.
            if let Some(stale) = reader.abandon_value() {
                return Ok(Some(Message::Stale(stale)));
            }
        }
        self.reading = None;
        Ok(self.line.next_notice()?.map(|notice| match notice {
            Notice::Reset(reset) => Message::Reset(reset),
            Notice::Connected(reader, connection) => {
                self.reading = Some((*reader, connection));
                Message::Reachable
            }
        }))
    }

    pub(crate) fn next_expiry(&mut self) -> Time {
        self.reading.as_mut().map_or(Time::NEVER, |(reader, _)| reader.next_expiry())
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        let unread = self.line.state().notices.take();
        drop(unread);
    }
}
