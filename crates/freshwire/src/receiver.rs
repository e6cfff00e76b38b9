//! The receiving half of a channel.

use std::cell::LazyCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use freshwire_proto::{Closed, Time};

use crate::fork::{Guarded, ProcessBound};
use crate::link::{Inlet, Topic};
use crate::reader::Reader;
use crate::shared::{Shared, Wait};
use crate::waiting::Alarm;
use crate::{Membership, Message, Path, Waitable, clock};

/// The receiving half of a [`Channel`](crate::Channel).
///
/// Every form of `recv` hands over what had arrived before it reports [`Closed`].
pub struct Receiver {
    reader: ProcessBound<Reader>,
    shared: Arc<Shared>,
    /// Wakes a task or a wait set when a held value expires.
    alarm: Alarm,
    membership: Option<Membership>,
    /// The last look by a task or through a wait set found something. Whoever waits next turns a
    /// threadless driver, so the look that ends the run need not: a server would pay a system call
    /// for each of its channels.
    is_draining: bool,
}

impl Receiver {
    pub(crate) fn new(inlet: Inlet, shared: Arc<Shared>) -> Self {
        let reader = ProcessBound::new(Reader::new(inlet));
        Self { reader, shared, alarm: Alarm::default(), membership: None, is_draining: false }
    }

    /// Waits for the next message.
    #[inline(always)]
    pub fn recv(&mut self) -> Result<Message, Closed> {
        self.reader.guard().check()?;
        self.reader.wait_for_record(|| Time::NEVER);
        match self.reader.take_plain(&self.shared) {
            Some(message) => Ok(message),
            None => self.recv_any(),
        }
    }

    /// The next message, if one is there.
    #[inline(always)]
    pub fn try_recv(&mut self) -> Result<Option<Message>, Closed> {
        self.reader.guard().check()?;
        match self.reader.take_plain(&self.shared) {
            Some(message) => Ok(Some(message)),
            None => self.try_recv_any(),
        }
    }

    /// Waits up to `timeout` for the next message.
    #[inline(always)]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Message>, Closed> {
        self.reader.guard().check()?;
        let deadline = LazyCell::new(|| clock::now() + timeout);
        self.reader.wait_for_record(|| *deadline);
        match self.reader.take_plain(&self.shared) {
            Some(message) => Ok(Some(message)),
            None => self.recv_any_until(&|| *deadline),
        }
    }

    /// Waits for the next message, on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&mut self) -> Result<Message, Closed> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// [`recv_async`](Self::recv_async) for those who write a `Future` or `Stream` by hand.
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Message, Closed>> {
        let outcome = match self.try_recv() {
            Ok(None) => self.take_or_watch(context.waker()),
            outcome => outcome,
        };
        self.is_draining = matches!(outcome, Ok(Some(_)));
        outcome.transpose().map_or(Poll::Pending, Poll::Ready)
    }

    /// Waits for a message, then appends it and those behind it to `batch`, `max` in all.
    /// Returns how many. With a `max` of 0 it returns at once.
    ///
    /// Nothing in a batch is replaced or expires any more, so keep it to what can be handled now.
    pub fn recv_batch(&mut self, batch: &mut Vec<Message>, max: usize) -> Result<usize, Closed> {
        let first = if max == 0 { None } else { Some(self.recv()?) };
        Ok(self.fill(batch, first, max))
    }

    /// [`recv_batch`](Self::recv_batch) without waiting; 0 if nothing is there.
    pub fn try_recv_batch(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
    ) -> Result<usize, Closed> {
        let first = if max == 0 { None } else { self.try_recv()? };
        Ok(self.fill(batch, first, max))
    }

    /// [`recv_batch`](Self::recv_batch), waiting up to `timeout`; 0 if nothing came.
    pub fn recv_batch_timeout(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
        timeout: Duration,
    ) -> Result<usize, Closed> {
        let first = if max == 0 { None } else { self.recv_timeout(timeout)? };
        Ok(self.fill(batch, first, max))
    }

    /// [`recv_batch`](Self::recv_batch) on any executor. Dropping the future loses nothing.
    pub async fn recv_batch_async(
        &mut self,
        batch: &mut Vec<Message>,
        max: usize,
    ) -> Result<usize, Closed> {
        let first = if max == 0 { None } else { Some(self.recv_async().await?) };
        Ok(self.fill(batch, first, max))
    }

    /// The path that the channel took.
    pub fn path(&self) -> Path {
        self.shared.path()
    }

    /// Why the channel has ended, if it has. Messages that had arrived may still be there to read.
    pub fn closed(&self) -> Option<Closed> {
        self.shared.try_now(|| self.shared.closed())
    }

    /// For a publisher, whose locks forbid turning a driver. If this gives nothing, `waker` is
    /// woken once there may be something.
    pub(crate) fn take_for_publisher(&mut self, waker: &Waker) -> Result<Option<Message>, Closed> {
        match self.reader.take(&self.shared) {
            Ok(None) => self.take_or_watch(waker),
            outcome => outcome,
        }
        .inspect_err(|_| self.shared.give_up_seat())
    }

    /// Why the channel has ended, if it has and nothing is left to read.
    pub(crate) fn spent(&mut self) -> Option<Closed> {
        self.shared
            .closed()
            .filter(|_| !self.reader.has_record() && !self.shared.streams.any_arrived())
    }

    #[inline(never)]
    fn recv_any(&mut self) -> Result<Message, Closed> {
        loop {
            if let Some(message) = self.reader.take(&self.shared)? {
                return Ok(message);
            }
            if let Some(message) = self.wait(Time::NEVER)? {
                return Ok(message);
            }
        }
    }

    #[inline(never)]
    fn recv_any_until(&mut self, deadline: &dyn Fn() -> Time) -> Result<Option<Message>, Closed> {
        match self.reader.take(&self.shared) {
            Ok(None) => self.wait(deadline()),
            outcome => outcome,
        }
    }

    fn try_recv_any(&mut self) -> Result<Option<Message>, Closed> {
        let outcome = self.reader.take(&self.shared);
        let is_empty = matches!(outcome, Ok(None));
        let was_draining =
            mem::replace(&mut self.is_draining, !is_empty && self.membership.is_some());
        if is_empty && ((!was_draining && self.shared.catch_up()) || self.membership.is_some()) {
            return self.look_again();
        }
        outcome
    }

    fn fill(&mut self, batch: &mut Vec<Message>, first: Option<Message>, max: usize) -> usize {
        let Some(first) = first else { return 0 };
        let before = batch.len();
        batch.push(first);
        // A closed channel says so again at the next call.
        batch.extend((1..max).map_while(|_| self.try_recv().ok().flatten()));
        batch.len() - before
    }

    fn wait(&mut self, deadline: Time) -> Result<Option<Message>, Closed> {
        let Self { reader, shared, .. } = self;
        loop {
            let wake_at = deadline.min(reader.next_expiry());
            let wait = Wait::on(Topic::Record, wake_at);
            match shared.block(wait, || reader.take(shared).transpose()) {
                None if wake_at < deadline => {}
                outcome => return outcome.transpose(),
            }
        }
    }

    /// After an empty queue. This is where a wait set learns that the receiver is drained.
    #[inline(never)]
    fn look_again(&mut self) -> Result<Option<Message>, Closed> {
        let Some(membership) = self.membership.take() else {
            return self.reader.take(&self.shared);
        };
        let outcome = membership.look(|waker| self.take_or_watch(waker).transpose());
        self.membership = Some(membership);
        outcome.transpose()
    }

    /// If this gives nothing, `waker` is woken once there may be something.
    fn take_or_watch(&mut self, waker: &Waker) -> Result<Option<Message>, Closed> {
        let link = &self.shared.link;
        link.watch(Topic::Record, waker);
        let outcome = self.reader.take(&self.shared);
        if matches!(outcome, Ok(None)) {
            self.alarm.set(link.driver(), self.reader.next_expiry(), waker);
        }
        outcome
    }
}

impl Waitable for Receiver {
    fn set_membership(&mut self, membership: Option<Membership>) {
        let driver = self.shared.link.driver();
        self.membership = membership.map(|it| it.with_driver(driver));
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").field("path", &self.path()).finish_non_exhaustive()
    }
}
