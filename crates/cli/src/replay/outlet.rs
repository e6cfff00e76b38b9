//! One peer or a publisher's subscribers, behind one set of methods.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use freshwire::stream::{Config, Writer};
use freshwire::{
    Activity, Channel, Key, Lane, Message, Outgoing, Priority, Publisher, PublisherLane, SendError,
};

use super::pace::{ATTEND_EVERY, Pace, Speed};
use crate::recording::OnLane;
use crate::subscribers::{Flood, LONGEST_LEAD, PAUSE, Roll};

/// So many of the other side's messages are taken at a time, so that it cannot hold us up.
const BATCH: usize = 4096;

pub(super) enum Outlet {
    Peer(Box<Channel>),
    Subscribers { publisher: Box<Publisher>, roll: Roll, flood: Flood },
}

pub(super) enum Track {
    Peer(Lane),
    Subscribers(PublisherLane),
}

/// What may have to wait for room.
#[derive(Clone, Copy)]
pub(super) enum Queued {
    Event,
    Lossy,
}

impl Outlet {
    /// At the greatest speed the subscribers set the pace, so none is left behind.
    pub(super) fn publisher(publisher: Publisher, speed: Speed) -> Self {
        let flood = Flood::new(if speed.is_max() { Duration::MAX } else { LONGEST_LEAD });
        Self::Subscribers { publisher: Box::new(publisher), roll: Roll::default(), flood }
    }

    /// Lets subscribers in, and waits until there are so many.
    pub(super) fn admit(&mut self, subscribers: usize, pace: &Pace) -> Result<()> {
        let Self::Subscribers { publisher, roll, .. } = self else { return Ok(()) };
        publisher.start();
        while publisher.subscribers().len() < subscribers {
            pace.check()?;
            attend_subscribers(publisher, roll);
            thread::sleep(ATTEND_EVERY);
        }
        Ok(())
    }

    pub(super) fn open_lane(&mut self, OnLane { lane, priority }: OnLane) -> Result<Track> {
        Ok(match self {
            Self::Peer(channel) => Track::Peer(channel.lane(lane, priority)?),
            Self::Subscribers { publisher, .. } => {
                Track::Subscribers(publisher.lane(lane, priority)?)
            }
        })
    }

    pub(super) fn open_stream(&self, config: &Config) -> Result<Writer> {
        Ok(match self {
            Self::Peer(channel) => channel.open_stream(config)?,
            Self::Subscribers { publisher, .. } => publisher.open_stream(config)?,
        })
    }

    /// A publisher gives each subscriber a mark of its own.
    pub(super) fn mark_synced(&mut self) -> Result<()> {
        if let Self::Peer(channel) = self {
            channel.mark_synced()?;
        }
        Ok(())
    }

    pub(super) fn count_state(&mut self, bytes: usize) {
        if let Self::Subscribers { flood, .. } = self {
            flood.count_state(bytes);
        }
    }

    /// Waits for room. The other side is heard meanwhile, as it may be waiting for room itself.
    pub(super) fn send(
        &mut self,
        track: &mut Track,
        (kind, outgoing, bytes): (Queued, Outgoing, usize),
        pace: &Pace,
    ) -> Result<()> {
        if let Self::Subscribers { publisher, roll, flood } = self {
            flood.count_event(bytes);
            while flood.is_ahead(publisher) {
                pace.check()?;
                attend_subscribers(publisher, roll);
                thread::sleep(PAUSE);
            }
        }
        loop {
            let sent = match (&mut *track, kind) {
                (Track::Peer(lane), Queued::Event) => lane.send_timeout(outgoing, ATTEND_EVERY),
                (Track::Peer(lane), Queued::Lossy) => {
                    lane.send_lossy_timeout(outgoing, ATTEND_EVERY)
                }
                (Track::Subscribers(lane), Queued::Event) => lane.send(outgoing),
                (Track::Subscribers(lane), Queued::Lossy) => lane.send_lossy(outgoing),
            };
            if sent != Err(SendError::Full) {
                return Ok(sent?);
            }
            pace.check()?;
            self.attend();
        }
    }

    /// Drops what the other side has sent. Returns whether there still is another side.
    pub(super) fn attend(&mut self) -> bool {
        match self {
            Self::Peer(channel) => {
                (0..BATCH).map_while(|_| channel.try_recv().ok()?).for_each(ignore);
                channel.closed().is_none()
            }
            Self::Subscribers { publisher, roll, .. } => {
                attend_subscribers(publisher, roll);
                true
            }
        }
    }

    pub(super) fn close(&mut self, timeout: Option<Duration>, pace: &Pace) -> Result<()> {
        match self {
            Self::Peer(channel) => {
                while !channel.try_close(timeout.unwrap_or(Duration::MAX))? {
                    pace.check()?;
                    channel.recv_timeout(ATTEND_EVERY).into_iter().flatten().for_each(ignore);
                }
                Ok(())
            }
            Self::Subscribers { publisher, roll, .. } => roll.close(publisher, timeout, || {
                attend_subscribers(publisher, roll);
                pace.check()
            }),
        }
    }

    pub(super) fn abort(&self) {
        const REASON: &str = "the replay has ended early";
        match self {
            Self::Peer(channel) => channel.abort(REASON),
            Self::Subscribers { publisher, .. } => publisher.abort(REASON),
        }
    }
}

fn attend_subscribers(publisher: &Publisher, roll: &Roll) {
    for activity in (0..BATCH).map_while(|_| publisher.try_recv().ok()?) {
        roll.note(publisher, &activity);
        if let Activity::Message(_, message) = activity {
            ignore(message);
        }
    }
}

fn ignore(message: Message) {
    if let Message::Command(command) = message {
        command.decline();
    }
}

impl Track {
    pub(super) fn priority(&self) -> Priority {
        match self {
            Self::Peer(lane) => lane.priority(),
            Self::Subscribers(lane) => lane.priority(),
        }
    }

    pub(super) fn set(&mut self, key: &Key, value: Outgoing) -> Result<(), SendError> {
        match self {
            Self::Peer(lane) => lane.set(key, value),
            Self::Subscribers(lane) => lane.set(key, value),
        }
    }

    pub(super) fn remove(&mut self, key: &Key) -> Result<(), SendError> {
        match self {
            Self::Peer(lane) => lane.remove(key),
            Self::Subscribers(lane) => lane.remove(key),
        }
    }

    pub(super) fn close(self) -> Result<(), SendError> {
        match self {
            Self::Peer(lane) => lane.close(),
            Self::Subscribers(lane) => lane.close(),
        }
    }
}
