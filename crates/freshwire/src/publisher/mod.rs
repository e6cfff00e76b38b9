//! One to many: each subscriber is a channel of its own, and all are given the same changes.

mod change;
mod ending;
mod fan_out;
mod inbox;
mod journal;
mod lane;
mod reception;
mod subscriber;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use freshwire_proto::{CloseReason, Closed, Kind, LaneError, Priority, SendError, Time};

use self::change::Action;
use self::ending::Awaited;
use self::fan_out::FanOut;
use self::inbox::Inbox;
pub use self::lane::PublisherLane;
use self::reception::Reception;
use crate::fork::{Guarded, ProcessBound};
use crate::inspect::{Label, Listing, Role};
use crate::stream::{Config, Ended, OpenError, Writer};
use crate::{
    BindError, Driver, Limits, Listener, Membership, Message, Options, Outgoing, Path, Stats,
    Ticket, Waitable, clock,
};

/// Sends state, events and frames to any number of subscribers, local and remote at once.
///
/// A subscriber is an ordinary [`Channel`](crate::Channel). It gets the current state, then
/// [`Synced`](Message::Synced), and everything since with no gap. Each has a queue of its own, so
/// a slow one gets fewer, newer values and delays nobody.
///
/// A publisher has the methods of its [lane 0](PublisherLane), and can be shared between threads.
/// It admits subscribers by itself, so the application need never [`recv`](Self::recv). Dropping it
/// closes their channels in the background.
///
/// ```
/// use freshwire::{Channel, Message, Publisher};
///
/// let tracker = Publisher::bind("doc-publisher")?;
/// tracker.set("head", &[1, 2, 3])?;
///
/// let mut viewer = Channel::connect("doc-publisher")?; // usually in another process
/// assert!(matches!(viewer.recv()?, Message::State(head) if head.data() == [1, 2, 3]));
/// assert!(matches!(viewer.recv()?, Message::Synced));
///
/// tracker.send("recentred")?;
/// assert!(matches!(viewer.recv()?, Message::Event(_)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Publisher {
    lane_zero: PublisherLane,
    reception: ProcessBound<Arc<Reception>>,
    inbox: ProcessBound<Arc<Inbox>>,
    ticket: Ticket,
    options: Options,
    driver: Driver,
    closing: OnceLock<Awaited>,
    membership: Option<Membership>,
    _listing: Listing,
}

/// Names one subscriber of a publisher. Ids count up from 1, and are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriberId(u64);

/// What a publisher hears of its subscribers.
#[derive(Debug)]
#[non_exhaustive]
pub enum Activity {
    /// A subscriber has been admitted, and is given everything that is published from now on.
    Joined(SubscriberId),
    /// It sent something, fell silent, or was heard again.
    Message(SubscriberId, Message),
    /// Its channel has ended, and all that it sent has been handed over.
    Left(SubscriberId, Closed),
}

impl Publisher {
    /// Publishes under a name, to this user on this host. [`new`](Self::new) has the other choices.
    pub fn bind(name: impl Into<String>) -> Result<Self, BindError> {
        Listener::builder(name).bind().map(Self::new)
    }

    /// Publishes to whoever connects to `listener`, with that listener's [`Options`].
    pub fn new(listener: Listener) -> Self {
        let publisher = Self::prepare(listener);
        publisher.start();
        publisher
    }

    /// As [`new`](Self::new), but subscribers wait until [`start`](Self::start). Set the first
    /// state in between, and nobody is told that it is synced with only a part of that.
    pub fn prepare(mut listener: Listener) -> Self {
        let (ticket, options) = (listener.ticket().clone(), listener.options().clone());
        let driver = listener.driver().clone();
        let (fan_out, inbox) = (FanOut::new(options.limits, &driver), Arc::<Inbox>::default());
        let label = Label { role: Role::Publisher, name: Some(ticket.name().into()), stream: None };
        let shown = Arc::downgrade(&fan_out);
        let _listing = Listing::new(&driver, label, move || Some(shown.upgrade()?.figures()));
        listener.listing = Listing::default();
        let reception = Reception::new(listener, Arc::clone(&fan_out), Arc::clone(&inbox));
        Self {
            reception: driver.bind(reception),
            lane_zero: PublisherLane::first(driver.bind(fan_out)),
            inbox: driver.bind(inbox),
            ticket,
            options,
            driver,
            closing: OnceLock::new(),
            membership: None,
            _listing,
        }
    }

    /// Begins to admit subscribers, after [`prepare`](Self::prepare).
    pub fn start(&self) {
        if self.check_process().is_ok() {
            self.reception.open();
        }
    }

    /// What a subscriber needs to connect. It is a secret: whoever has it gets in.
    pub fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// Its own limits. A subscriber whose limits are lower is closed when they are exceeded.
    pub fn limits(&self) -> Limits {
        Limits::of(self.options.limits)
    }

    /// Opens a lane. If it is open already, this gives another handle on it.
    pub fn lane(&self, number: u32, priority: Priority) -> Result<PublisherLane, LaneError> {
        self.lane_zero.open(number, priority)
    }

    /// Opens a [frame stream](crate::stream) to every subscriber that wants it, now or later. Local
    /// subscribers share its buffers, and a joiner reads from the next frame on.
    ///
    /// A [lossless](Config::lossless) stream waits for its slowest reader; no other waits for any.
    pub fn open_stream(&self, config: &Config) -> Result<Writer, OpenError> {
        self.check_process().and_then(|()| self.fan_out.check_open()).map_err(Ended::Channel)?;
        let name = Some(self.ticket.name().into());
        let writer = Writer::for_many(config, &self.options, &self.driver, name)?;
        self.reception.add_stream(writer.source());
        Ok(writer)
    }

    /// Those that it has now, oldest first.
    pub fn subscribers(&self) -> Vec<SubscriberId> {
        if self.check_process().is_err() {
            return Vec::new();
        }
        self.catch_up();
        let roster = self.reception.roster().into_iter();
        roster.filter(|(_, channel)| channel.closed().is_none()).map(|(id, _)| id).collect()
    }

    /// The path that a subscriber took, unless it has left.
    pub fn path(&self, subscriber: SubscriberId) -> Option<Path> {
        self.check_process().ok()?;
        self.reception.channel(subscriber).map(|channel| channel.link.path())
    }

    /// The state of a subscriber's link and lanes, unless it has left.
    pub fn stats(&self, subscriber: SubscriberId) -> Option<Stats> {
        self.check_process().ok()?;
        self.fan_out.stats(subscriber)
    }

    /// Sends an event to one subscriber, in its place on lane 0, whichever lanes that subscriber
    /// asked for. Nothing happens if it has left.
    pub fn send_to<'a>(
        &self,
        subscriber: SubscriberId,
        event: impl Into<Outgoing<'a>>,
    ) -> Result<(), SendError> {
        self.publish(Action::Tell(subscriber, self.keep(Kind::Event, event.into())?))
    }

    /// Closes one subscriber's channel cleanly, behind what has been published so far. That goes
    /// on in the background for a few seconds, and ends in [`Left`](Activity::Left).
    pub fn close_subscriber(&self, subscriber: SubscriberId) {
        // This is refused only if the publisher has closed them all.
        let _ = self.publish(Action::Dismiss(subscriber));
    }

    /// Ends one subscriber's channel now, and tells it `reason` if it can be reached.
    pub fn abort_subscriber(&self, subscriber: SubscriberId, reason: &str) {
        if self.check_process().is_ok()
            && let Some(channel) = self.reception.channel(subscriber)
        {
            channel.link.abort(CloseReason::Aborted(reason.into()));
        }
    }

    /// Waits for a subscriber to join, send something or leave. Subscribers take turns. This fails
    /// once the publisher has closed and every subscriber has been reported as left.
    pub fn recv(&self) -> Result<Activity, Closed> {
        loop {
            if let Some(activity) = self.recv_until(Time::NEVER)? {
                return Ok(activity);
            }
        }
    }

    /// [`recv`](Self::recv) without waiting.
    pub fn try_recv(&self) -> Result<Option<Activity>, Closed> {
        self.check_process()?;
        match self.inbox.take(None) {
            Ok(None) => self.catch_up(),
            outcome => return outcome,
        }
        match &self.membership {
            Some(set) => set.look(|waker| self.inbox.take(Some(waker)).transpose()).transpose(),
            None => self.inbox.take(None),
        }
    }

    /// [`recv`](Self::recv), waiting up to `timeout`.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<Activity>, Closed> {
        match self.try_recv() {
            Ok(None) => self.recv_until(clock::now() + timeout),
            outcome => outcome,
        }
    }

    /// [`recv`](Self::recv) on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&self) -> Result<Activity, Closed> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// [`recv_async`](Self::recv_async) for those who write a `Future` or `Stream` by hand.
    pub fn poll_recv(&self, context: &mut Context<'_>) -> Poll<Result<Activity, Closed>> {
        let found = self.try_recv().transpose();
        let found = found.or_else(|| self.inbox.take(Some(context.waker())).transpose());
        found.map_or(Poll::Pending, Poll::Ready)
    }

    fn recv_until(&self, deadline: Time) -> Result<Option<Activity>, Closed> {
        self.check_process()?;
        let mut outcome = Ok(None);
        self.driver.block_on(deadline, |waker| {
            outcome = self.inbox.take(Some(waker));
            !matches!(outcome, Ok(None))
        });
        outcome
    }

    fn check_process(&self) -> Result<(), Closed> {
        self.inbox.guard().check()
    }

    /// Lets a driver that has no thread do its work.
    fn catch_up(&self) {
        if self.driver.is_threadless() {
            self.driver.poll();
        }
    }
}

impl Deref for Publisher {
    type Target = PublisherLane;

    #[inline]
    fn deref(&self) -> &PublisherLane {
        &self.lane_zero
    }
}

impl Waitable for Publisher {
    fn set_membership(&mut self, membership: Option<Membership>) {
        self.membership = membership.map(|it| it.with_driver(&self.driver));
    }
}

impl fmt::Debug for Publisher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher").field("ticket", &self.ticket).finish_non_exhaustive()
    }
}

impl fmt::Display for SubscriberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<SubscriberId> for u64 {
    fn from(id: SubscriberId) -> Self {
        id.0
    }
}
