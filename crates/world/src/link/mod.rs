//! One channel between a member, a relay or a hub and its neighbour. Both ends work alike: a
//! [`Feed`] shows objects to the other end, and an [`Intake`] follows the other end's feed.
//!
//! What must not be lost goes in a log of [`Record`](crate::wire::Record)s, on one lane. Values
//! float beside it as the channel's state, so they are replaced wherever they wait. Each value
//! names the record that it must follow, which is the last one about its object or its owner. So
//! an event holds back its sender's newer values, and nobody else's.

mod entry;
mod feed;
mod intake;
mod log;
mod transmitters;

use std::collections::VecDeque;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub(crate) use feed::{Feed, Replica};
use freshwire::{Call, Channel, Lane, LaneError, Options, Outgoing, Priority, SendError};
pub(crate) use intake::{Incoming, Intake, Violation, check_room};
pub(crate) use transmitters::Transmitters;

use crate::clock::Time;
use crate::name::Name;
use crate::parcel::Parcel;
use crate::wire::{self, Record};

const LOG_LANE: u32 = 0;
const VALUE_LANE: u32 = 1;
const PARCEL_LANE: u32 = 2;
/// The pieces of files that may wait for one link, beyond what its channel holds.
const MAX_PARCEL_BYTES: usize = 32 << 20;

/// Limits that leave the bounding of state to the quotas, and of events to the feed's backlog.
pub(crate) fn channel_options(options: Options) -> Options {
    options.max_keys(1 << 20).max_state_bytes(256 << 20).max_event_bytes(4 << 20).max_streams(4096)
}

pub(crate) struct Link {
    pub(crate) feed: Feed,
    pub(crate) intake: Intake,
    pub(crate) channel: Channel,
    values: Lane,
    cadence: Duration,
    parcels: VecDeque<Vec<u8>>,
    parcel_bytes: usize,
}

/// What a flush has sent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sent {
    pub(crate) updates: u64,
    pub(crate) bytes: u64,
}

impl Link {
    pub(crate) fn new(mut channel: Channel) -> Result<Self, LaneError> {
        let values = channel.lane(VALUE_LANE, Priority::Normal)?;
        Ok(Self {
            feed: Feed::default(),
            intake: Intake::default(),
            channel,
            values,
            cadence: Duration::ZERO,
            parcels: VecDeque::new(),
            parcel_bytes: 0,
        })
    }

    /// Says how far apart its flushes are, if that is worth the channel's knowing.
    pub(crate) fn set_cadence(&mut self, interval: Duration) {
        if std::mem::replace(&mut self.cadence, interval) != interval {
            self.channel.set_cadence(interval);
        }
    }

    /// Hands the channel as much of the log as it has room for, and every changed value.
    /// `scratch` is only for speed.
    pub(crate) fn flush<'a>(
        &mut self,
        replica: impl Fn(usize) -> &'a Replica,
        scratch: &mut Vec<u8>,
    ) -> Result<Sent, SendError> {
        freshwire::gather(|| {
            let mut bytes = self.flush_log()? + self.flush_parcels(Waker::noop());
            let updates = self.feed.drain(replica, scratch, |key, value| match value {
                Some(value) => {
                    bytes += value.len() as u64;
                    self.values.set(key, value)
                }
                None => self.values.remove(key),
            })?;
            Ok(Sent { updates, bytes })
        })
    }

    fn flush_log(&mut self) -> Result<u64, SendError> {
        let mut sent = 0;
        while let Some((batch, born)) = self.feed.log.front() {
            match self.channel.try_send(Outgoing::new(batch).age(born.elapsed())) {
                Ok(()) => sent += self.feed.log.pop() as u64,
                Err(SendError::Full) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(sent)
    }

    /// Queues a piece of a file, unless too many wait.
    pub(crate) fn post(&mut self, parcel: &Parcel) -> bool {
        let parcel = wire::encode(parcel);
        let has_room = self.parcel_bytes + parcel.len() <= MAX_PARCEL_BYTES;
        if has_room {
            self.parcel_bytes += parcel.len();
            self.parcels.push_back(parcel);
        }
        has_room
    }

    /// Returns the bytes sent. Most links never carry a file, so the lane opens only here.
    fn flush_parcels(&mut self, waker: &Waker) -> u64 {
        let before = self.parcel_bytes;
        if !self.parcels.is_empty()
            && let Ok(mut lane) = self.channel.lane(PARCEL_LANE, Priority::Bulk)
        {
            while let Some(parcel) = self.parcels.front()
                && pin!(lane.send_async(parcel)).poll(&mut Context::from_waker(waker)).is_ready()
            {
                self.parcel_bytes -= parcel.len();
                self.parcels.pop_front();
            }
        }
        (before - self.parcel_bytes) as u64
    }

    /// Whether something waits for room in the channel.
    pub(crate) fn is_held_up(&self) -> bool {
        !self.feed.log.is_empty() || !self.parcels.is_empty()
    }

    /// Has `waker` woken when the channel can take more of what waits.
    pub(crate) fn wake_for_room(&mut self, waker: &Waker) {
        self.flush_parcels(waker);
        while let Some((batch, born)) = self.feed.log.front() {
            let batch = Outgoing::new(batch).age(born.elapsed());
            let context = &mut Context::from_waker(waker);
            if pin!(self.channel.send_async(batch)).poll(context).is_pending() {
                return;
            }
            self.feed.log.pop();
        }
    }

    /// Sends a command behind all that is in the log. Like an event it is a barrier: pin before
    /// it, and fence after it. If the channel is full, `waker` is woken when it may have room.
    pub(crate) fn call(
        &mut self,
        (from, to): (Option<Name>, Option<Name>),
        request: Outgoing,
        timeout: Duration,
        waker: Option<&Waker>,
    ) -> Result<Call, SendError> {
        self.feed.log.push(&Record::Calling { from, to }, Time::now());
        // Before the flush, or room that came just after it would wake nobody.
        waker.into_iter().for_each(|waker| self.wake_for_room(waker));
        let call = match (self.flush_log(), waker) {
            (Err(error), _) => Err(error),
            _ if !self.feed.log.is_empty() => Err(SendError::Full),
            (_, None) => self.channel.try_command(request, timeout),
            (_, Some(waker)) => {
                let context = &mut Context::from_waker(waker);
                match pin!(self.channel.command_async(request, timeout)).poll(context) {
                    Poll::Ready(call) => call,
                    Poll::Pending => Err(SendError::Full),
                }
            }
        };
        self.feed.log.push(&Record::Called, Time::now());
        call
    }
}
