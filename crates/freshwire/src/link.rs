//! What a path gives the channel API: a [`Link`], an [`Outlet`] for each lane handle, an [`Inlet`].
//!
//! A path moves records and keeps them in order. Expiry, commands, liveness notices and waiting
//! are built once above it. Nothing here blocks, except [`Link::wait`].

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::{
    CloseReason, Closed, Interest, Key, Kind, LaneError, Limits, Payload, Priority, Record,
    SendError, Stamp, Time,
};

use crate::inspect::Figures;
use crate::shared::Shared;
use crate::stream::{Attachment, Info, OpenError, Source, Streams};
use crate::{Call, Driver, Path, Stats, local, net, redial};

/// A connected channel, as a path hands it over.
pub(crate) struct Ends {
    pub(crate) link: Arc<dyn Link>,
    /// Lane 0, of normal priority.
    pub(crate) outlet: Outlet,
    pub(crate) inlet: Inlet,
    /// What the peer wants, if this side is a publisher.
    pub(crate) interest: Interest,
}

/// The bytes of a message that is being sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Body<'a> {
    pub(crate) bytes: &'a [u8],
    /// The same bytes, in a form that the network path can keep with no copy.
    pub(crate) shared: Option<&'a Payload>,
    /// How many values it replaced in a publisher's journal, which only the network path has.
    pub(crate) replaced: u64,
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Body<'a> {
    #[inline]
    fn from(bytes: &'a T) -> Self {
        Self { bytes: bytes.as_ref(), shared: None, replaced: 0 }
    }
}

impl<'a> Body<'a> {
    #[inline]
    pub(crate) fn shared(payload: &'a Payload) -> Self {
        Self { bytes: payload, shared: Some(payload), replaced: 0 }
    }

    #[inline]
    pub(crate) fn to_payload(self) -> Payload {
        self.shared.map_or_else(|| self.bytes.into(), Payload::clone)
    }
}

/// Where an acceptor delivers its peers. Called on the driver, so nothing here blocks.
pub(crate) trait Admit: Send + Sync {
    /// Takes a place for one more peer; without one, the peer is refused as busy. Exactly one of
    /// [`Admit::admit`] and [`Admit::release`] follows a success.
    fn reserve(&self) -> bool;

    /// Gives back the place of a peer whose handshake failed.
    fn release(&self);

    /// May drop or close `ends`, so the caller holds none of that channel's locks.
    fn admit(&self, ends: Ends);

    /// Tells the listener that no more peers can come, and why.
    fn stop(&self, reason: String);
}

/// What a thread or task can wait for. A change of [`Status`] wakes every topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    /// [`Inlet::pop`] may have a record.
    Record,
    /// A refused record or note may fit now, or a flush or close may have ended.
    Room,
    /// [`Link::take_note`] may have a note.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Reachable,
    Unreachable,
    /// Final. Records and notes that had arrived can still be taken.
    Closed(Closed),
}

/// The part of a channel that all its handles share, from any thread.
pub(crate) trait Link: Send + Sync {
    fn path(&self) -> Path;

    /// The limits that both ends agreed on.
    fn limits(&self) -> Limits;

    fn driver(&self) -> &Driver;

    /// Called whenever the inlet is empty, so it takes no lock while the peer is reachable.
    fn status(&self) -> Status;

    /// What has been sent, and how that fares. It may hold up a sender for microseconds.
    fn figures(&self) -> Figures;

    /// Blocks until `ready` holds or `deadline` passes, and returns whether it held. `ready` is
    /// called with no lock held: after arming the wake-up, and after each change to `topic`.
    /// Under a threadless driver, this drives it meanwhile.
    fn wait(&self, topic: Topic, deadline: Time, ready: &mut dyn FnMut() -> bool) -> bool;

    /// Wakes `waker` once, at the next change to `topic`. The caller checks again afterwards.
    fn watch(&self, topic: Topic, waker: &Waker);

    /// Queues a note: replies and cancellations, which travel reliably and in order, outside the
    /// lanes, with a window of their own. A note may exceed the message limit by 64 bytes.
    fn send_note(&self, note: Payload) -> Result<(), SendError>;

    fn take_note(&self) -> Option<Payload>;

    /// Marks everything sent so far, for [`Link::flushed`].
    fn begin_flush(&self);

    /// Only a path with packets has a use for it.
    fn set_cadence(&self, _interval: Duration) {}

    #[cfg(test)]
    fn has_cadence(&self) -> bool {
        false
    }

    /// Whether the peer has all that was marked, and so can read it whatever becomes of us.
    /// `Err` if the channel ended without that.
    fn flushed(&self) -> Result<bool, Closed>;

    /// Refuses further sends, begins a flush, and tells the peer when that is done. The status
    /// then turns closed. It goes on with no handle left, and gives up at `deadline`.
    fn close(&self, deadline: Time);

    /// Ends the channel now, and tells the peer why if it can.
    fn abort(&self, reason: CloseReason);

    /// The newest connection, if this channel is made of one after another.
    fn connection(&self) -> Option<Arc<Shared>> {
        None
    }

    /// Where the path delivers the peer's streams, and which it ends when the channel ends.
    fn streams(&self) -> &Arc<Streams>;

    /// How many of a stream's frames this path's reader needs to hold.
    fn stream_holds(&self, info: &Info) -> usize {
        info.holds
    }

    /// Makes the peer a reader of `source`, with `holds` on this side.
    fn offer_stream(&self, source: &Source, holds: usize) -> Result<Attachment, OpenError>;
}

/// Takes back a command that the peer cannot have seen, and returns whether that worked. The
/// command keeps its pin, and reaches the reader, if at all, as an expired one.
pub(crate) type Withdraw = Box<dyn FnOnce() -> bool + Send + Sync>;

/// Positions in a lane, which only grow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Marks {
    /// Just past its newest event.
    pub(crate) sent: u64,
    /// The reader has taken every event up to here, and perhaps more.
    pub(crate) read: u64,
}

/// Sends on one lane. An enum, so that the local path inlines into the caller.
pub(crate) enum Outlet {
    Local(local::Outlet),
    Network(net::Outlet),
    Redial(redial::Outlet),
}

#[expect(clippy::large_enum_variant, reason = "one a channel, and a box would slow the local path")]
pub(crate) enum Inlet {
    Local(local::Inlet),
    Network(net::Inlet),
    /// Gives messages and not records, as it has a reader for each connection.
    Redial(Box<redial::Inlet>),
}

macro_rules! on_any_path {
    ($self:ident, $end:ident => $call:expr) => {
        match $self {
            Self::Local($end) => $call,
            Self::Network($end) => $call,
            Self::Redial($end) => $call,
        }
    };
}

/// The caller has checked sizes and names; the path checks budgets, room and closure.
impl Outlet {
    #[inline(always)]
    pub(crate) fn set<'a>(
        &mut self,
        key: &Key,
        body: impl Into<Body<'a>>,
        stamp: Stamp,
    ) -> Result<(), SendError> {
        let body = body.into();
        match self {
            Self::Local(outlet) => outlet.set(key, body.bytes, stamp),
            Self::Network(outlet) => outlet.set(key, body, stamp),
            Self::Redial(outlet) => outlet.set(key, body.bytes, stamp),
        }
    }

    /// Does nothing if the key has no value.
    pub(crate) fn remove(&mut self, key: &Key, now: Time) -> Result<(), SendError> {
        on_any_path!(self, outlet => outlet.remove(key, now))
    }

    /// Queues an event or a lossy unit.
    #[inline(always)]
    pub(crate) fn push<'a>(
        &mut self,
        kind: Kind,
        body: impl Into<Body<'a>>,
        stamp: Stamp,
    ) -> Result<(), SendError> {
        let body = body.into();
        match self {
            Self::Local(outlet) => outlet.push(kind, body.bytes, stamp),
            Self::Network(outlet) => outlet.push(kind, body, stamp),
            Self::Redial(outlet) => outlet.push(kind, body.bytes, stamp),
        }
    }

    /// Queues a command, and opens its call on `channel`.
    pub(crate) fn call(
        &mut self,
        channel: &Arc<Shared>,
        data: &[u8],
        stamp: Stamp,
    ) -> Result<Call, SendError> {
        match self {
            Self::Local(outlet) => {
                Call::start(channel, stamp.expires, |id| outlet.command(id, data, stamp))
            }
            Self::Network(outlet) => {
                Call::start(channel, stamp.expires, |id| outlet.command(id, data, stamp))
            }
            Self::Redial(outlet) => outlet.call(data, stamp),
        }
    }

    /// A mark for the lane's newest event, and the mark up to which the reader has taken them.
    pub(crate) fn marks(&self) -> Marks {
        match self {
            Self::Local(outlet) => outlet.marks(),
            Self::Network(outlet) => outlet.marks(),
            Self::Redial(_) => unreachable!("only a redialling channel asks, of its connections"),
        }
    }

    /// Opens a lane of the same channel, or gives another handle on it if it is open.
    pub(crate) fn open_lane(&mut self, number: u32, priority: Priority) -> Result<Self, LaneError> {
        match self {
            Self::Local(outlet) => outlet.open_lane(number, priority).map(Self::Local),
            Self::Network(outlet) => outlet.open_lane(number, priority).map(Self::Network),
            Self::Redial(outlet) => outlet.open_lane(number, priority).map(Self::Redial),
        }
    }

    /// Never lacks room: an open lane has the room for its closing set aside.
    pub(crate) fn close_lane(&mut self, now: Time) -> Result<(), SendError> {
        on_any_path!(self, outlet => outlet.close_lane(now))
    }

    /// Ends a snapshot: the reader has all that the channel's open lanes hold now, or newer values,
    /// by the last [`Kind::Mark`]. Never lacks room, and is called at most once.
    pub(crate) fn mark(&mut self) -> Result<(), SendError> {
        on_any_path!(self, outlet => outlet.mark())
    }

    /// The age of this lane's oldest event, command or lossy unit that the reader has not taken.
    pub(crate) fn backlog(&self, now: Time) -> Duration {
        on_any_path!(self, outlet => outlet.backlog(now))
    }

    /// The whole channel's statistics. Called only on an outlet of lane 0.
    pub(crate) fn stats(&self) -> Stats {
        on_any_path!(self, outlet => outlet.stats())
    }
}

impl Inlet {
    /// The next record, by priority, whether or not it has expired.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Record> {
        match self {
            Self::Local(inlet) => inlet.pop(),
            Self::Network(inlet) => inlet.pop(),
            Self::Redial(_) => None,
        }
    }

    /// A short cut for [`Inlet::pop`] that gives only values, events and lossy units with no
    /// lifetime, and may decline those too.
    ///
    /// `count` is told the record's birth, its size and how many it replaced. That comes before the
    /// record is built, as a record that had to outlive a call would be built twice.
    #[inline(always)]
    pub(crate) fn pop_plain(&mut self, count: impl FnOnce(Time, usize, u64)) -> Option<Record> {
        match self {
            Self::Local(inlet) => inlet.pop_plain(count),
            Self::Network(inlet) => inlet.pop_plain(count),
            Self::Redial(_) => None,
        }
    }

    /// A short cut for [`Link::wait`] on [`Topic::Record`] that may return at once.
    #[inline(always)]
    pub(crate) fn wait(&mut self, deadline: impl FnOnce() -> Time) {
        if let Self::Local(inlet) = self {
            inlet.wait(deadline);
        }
    }
}
