//! The messages that the engine takes from its owner, and those that it hands over.

use std::ops::Range;
use std::time::Duration;

use super::Engine;
use crate::entry::Op;
use crate::send::Queued;
use crate::{
    Closed, Key, Kind, LaneError, LaneId, Payload, Priority, Record, SendError, Stamp, Time,
};

impl Engine {
    /// Opens a lane, or finds it open with that priority.
    pub fn open_lane(&mut self, number: u32, priority: Priority) -> Result<LaneId, LaneError> {
        self.check_open()?;
        self.sender.open_lane(number, priority)
    }

    /// Closes a lane behind all that it has queued. It never lacks room.
    pub fn close_lane(&mut self, lane: LaneId, now: Time) -> Result<(), SendError> {
        self.check_open()?;
        self.sender.close_lane(lane, now)
    }

    /// Gives a key a value.
    #[inline]
    pub fn set(
        &mut self,
        lane: LaneId,
        key: &Key,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), SendError> {
        self.set_shared(lane, key, (data.into(), stamp), 0)
    }

    /// [`Engine::set`] with no copy, for a value that has `replaced` others on its way here.
    #[inline]
    pub fn set_shared(
        &mut self,
        lane: LaneId,
        key: &Key,
        value: (Payload, Stamp),
        replaced: u64,
    ) -> Result<(), SendError> {
        self.check_open()?;
        self.sender.set(lane, key, value, replaced)
    }

    /// Removes a key, if it has a value.
    pub fn remove(&mut self, lane: LaneId, key: &Key, now: Time) -> Result<(), SendError> {
        self.check_open()?;
        self.sender.remove(lane, key, now)
    }

    /// Queues a lossy unit if `kind` says so, and otherwise an event.
    #[inline]
    pub fn push(
        &mut self,
        lane: LaneId,
        kind: Kind,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<(), SendError> {
        self.check_open()?;
        match kind {
            Kind::Lossy => {
                self.sender.push(lane, (Op::Lossy, 0, stamp), data.len(), || data.into()).map(drop)
            }
            _ => self.sender.push_event(lane, data, stamp),
        }
    }

    /// [`Engine::push`] with no copy.
    #[inline]
    pub fn push_shared(
        &mut self,
        lane: LaneId,
        kind: Kind,
        data: &Payload,
        stamp: Stamp,
    ) -> Result<(), SendError> {
        self.check_open()?;
        let op = if kind == Kind::Lossy { Op::Lossy } else { Op::Event };
        self.sender.push(lane, (op, 0, stamp), data.len(), || data.clone()).map(drop)
    }

    /// Ends a snapshot with a [`Kind::Mark`] in every open lane. Marks and the state that they
    /// pin count against no window, so call it at most once.
    pub fn mark(&mut self, now: Time) -> Result<(), Closed> {
        self.check_open()?;
        self.sender.mark(now);
        Ok(())
    }

    /// Queues a command.
    pub fn command(
        &mut self,
        lane: LaneId,
        id: u64,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<Queued, SendError> {
        self.check_open()?;
        self.sender.push(lane, (Op::Command, id, stamp), data.len(), || data.into())
    }

    /// Takes back a command if none of it has left. It then travels empty and expired.
    pub fn withdraw(&mut self, command: Queued) -> bool {
        self.sender.withdraw(command)
    }

    /// Queues a note, which travels reliably and in order, outside the lanes.
    pub fn send_note(&mut self, note: Payload) -> Result<(), SendError> {
        self.check_open()?;
        let head = (Op::Event, 0, Stamp::lasting(self.origin));
        self.sender.push(LaneId::NOTES, head, note.len(), || note).map(drop)
    }

    /// The next note from the peer.
    pub fn take_note(&mut self) -> Option<Payload> {
        self.receiver.take_note()
    }

    /// The next record, by priority, with its times on our clock. It may have expired.
    #[inline]
    pub fn pop(&mut self, now: Time) -> Option<Record> {
        let clock = self.transit.clock();
        // The clock comes within a round trip, unless the channel has ended without it.
        if clock.is_none() && self.session.closed.is_none() {
            return None;
        }
        self.receiver.pop(|Stamp { born, expires }| {
            let local_birth = clock.map_or(now, |clock| clock.to_local(born).min(now));
            let expires = match clock {
                _ if expires == Time::NEVER => expires,
                Some(clock) if expires > born => clock.earliest(expires),
                _ => local_birth,
            };
            Stamp { born: local_birth, expires }
        })
    }

    /// A short cut for [`Engine::pop`] that gives only events, and may decline those too. Returns
    /// the lane and the birth, and puts the bytes in `payload`: moving whole records through every
    /// layer would halve the rate of a flood.
    #[inline]
    pub fn pop_event(&mut self, now: Time, payload: &mut Payload) -> Option<(u32, Priority, Time)> {
        let clock = self.transit.clock()?;
        let (lane, priority, born) = self.receiver.pop_event(payload)?;
        Some((lane, priority, clock.to_local(born).min(now)))
    }

    /// Whether reading has freed room that the peer should hear of, by [`Engine::poll_transmit`].
    #[inline]
    pub fn owes_report(&self) -> bool {
        self.receiver.owes_report
    }

    /// How long the lane's oldest event, command or lossy unit has waited for the reader.
    pub fn backlog(&self, lane: LaneId, now: Time) -> Duration {
        self.sender.backlog(lane, now)
    }

    /// Which of the lane's barriers, counted from 0, the reader may not have taken.
    pub fn unread_barriers(&self, lane: LaneId) -> Range<u64> {
        self.sender.unread_barriers(lane)
    }
}
