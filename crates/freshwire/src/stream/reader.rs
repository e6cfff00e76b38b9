//! The reading end of a stream, with its ways to wait.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use freshwire_proto::Time;

use super::{Ended, Frame, Gap, Info, Inlet, Item, Patience, ReaderStats, RecvError};
use crate::fork::{Guarded, ProcessBound};
use crate::inspect::{Figures, Label, Listing, Role};
use crate::{Membership, Waitable, clock};

type Taken<T> = Result<Option<T>, RecvError>;

/// Reads a stream that the peer has opened: every frame and gap in order with [`recv`](Self::recv),
/// or only the newest frame with [`newest`](Self::newest). No frame is handed over after its expiry.
///
/// It keeps its channel open. Dropping it ends the stream, and tells the producer.
pub struct Reader(Box<Inner>);

/// Boxed, so that a `Message` stays small.
struct Inner {
    inlet: ProcessBound<Inlet>,
    patience: Patience,
    membership: Option<Membership>,
}

impl Reader {
    pub(crate) fn new(mut inlet: Inlet, patience: Patience) -> Self {
        let channel = patience.channel.as_deref();
        let name = channel.and_then(|channel| channel.name.get().cloned());
        let label = Label { role: Role::Reader, name, stream: Some(inlet.info().name().into()) };
        let (path, signal) = (channel.map(|it| it.path()), Arc::downgrade(inlet.signal()));
        inlet.list_as(Listing::new(&patience.driver, label, move || {
            let is_closed = signal.upgrade()?.ended().is_some();
            Some(Figures { path, is_closed, ..Figures::default() })
        }));
        Self(Box::new(Inner { inlet: ProcessBound::new(inlet), patience, membership: None }))
    }

    pub(super) fn inlet(&self) -> &Inlet {
        &self.0.inlet
    }

    /// The stream's name.
    pub fn name(&self) -> &str {
        self.info().name()
    }

    /// The stream's settings.
    pub fn info(&self) -> &Info {
        self.0.inlet.info()
    }

    /// Waits for the next frame or gap.
    #[inline(always)]
    pub fn recv(&mut self) -> Result<Item, RecvError> {
        match self.0.wait_for_frame() {
            Some(frame) => Ok(Item::Frame(frame)),
            None => self.0.block(Inlet::next),
        }
    }

    /// The next frame or gap, if one is there.
    #[inline]
    pub fn try_recv(&mut self) -> Result<Option<Item>, RecvError> {
        self.0.try_now(Inlet::next)
    }

    /// Waits up to `timeout` for the next frame or gap.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Option<Item>, RecvError> {
        self.0.wait(clock::now() + timeout, Inlet::next)
    }

    /// Waits for the next frame or gap, on any executor. Dropping the future loses nothing.
    pub async fn recv_async(&mut self) -> Result<Item, RecvError> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// [`recv_async`](Self::recv_async) for those who write a `Future` or `Stream` by hand.
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Item, RecvError>> {
        self.0.poll(context.waker(), Inlet::next)
    }

    /// Waits for a frame, and skips to the newest. [`passed_over`](Self::passed_over) has the gaps.
    ///
    /// It skips only to an independent frame, so that what it gives can always be decoded.
    #[inline]
    pub fn newest(&mut self) -> Result<Frame, RecvError> {
        self.0.block(Inlet::newest)
    }

    /// The [`newest`](Self::newest) frame, if one is there.
    #[inline]
    pub fn try_newest(&mut self) -> Result<Option<Frame>, RecvError> {
        self.0.try_now(Inlet::newest)
    }

    /// [`newest`](Self::newest), waiting up to `timeout`.
    pub fn newest_timeout(&mut self, timeout: Duration) -> Result<Option<Frame>, RecvError> {
        self.0.wait(clock::now() + timeout, Inlet::newest)
    }

    /// [`newest`](Self::newest) on any executor. Dropping the future loses nothing.
    pub async fn newest_async(&mut self) -> Result<Frame, RecvError> {
        poll_fn(|context| self.0.poll(context.waker(), Inlet::newest)).await
    }

    /// The gaps before the frame, or the end, that [`newest`](Self::newest) last reported.
    pub fn passed_over(&self) -> &[Gap] {
        self.0.inlet.passed_over()
    }

    /// Makes a gap of every frame before virtual time `time`. The producer
    /// [sees that](super::Writer::wanted_from), and need not make them. A skip cannot be undone.
    pub fn skip_to(&mut self, time: u64) {
        if !self.0.inlet.is_inherited() {
            self.0.inlet.skip_to(time);
        }
    }

    /// Asks the producer for an independent frame, as after a decoder's error. A gap asks by itself.
    pub fn ask_for_independent(&self) {
        if !self.0.inlet.is_inherited()
            && let Some(latest) = self.0.inlet.latest()
        {
            self.0.inlet.ask_for_independent(latest);
        }
    }

    /// What has been read and missed.
    pub fn stats(&self) -> ReaderStats {
        if self.0.inlet.is_inherited() {
            return ReaderStats::default();
        }
        self.0.inlet.stats()
    }
}

impl Inner {
    #[inline(always)]
    fn check_process(&self) -> Result<(), Ended> {
        self.inlet.guard().check().map_err(Ended::Channel)
    }

    /// The short cut for the commonest item. After `None`, ask [`block`](Self::block).
    #[inline(always)]
    fn wait_for_frame(&mut self) -> Option<Frame> {
        if self.inlet.is_inherited() {
            return None;
        }
        if self.inlet.is_idle() {
            self.wait_for_news(Time::NEVER);
        }
        self.inlet.next_frame()
    }

    #[inline(never)]
    fn block<T>(&mut self, take: impl Fn(&mut Inlet) -> Taken<T>) -> Result<T, RecvError> {
        self.check_process()?;
        loop {
            if let Some(found) = take(&mut self.inlet)? {
                return Ok(found);
            }
            self.wait_for_news(Time::NEVER);
        }
    }

    fn wait<T>(&mut self, deadline: Time, take: impl Fn(&mut Inlet) -> Taken<T>) -> Taken<T> {
        self.check_process()?;
        loop {
            if let Some(found) = take(&mut self.inlet)? {
                return Ok(Some(found));
            }
            if clock::now() >= deadline {
                return if self.patience.catch_up() { take(&mut self.inlet) } else { Ok(None) };
            }
            self.wait_for_news(deadline);
        }
    }

    #[inline(never)]
    fn wait_for_news(&self, deadline: Time) {
        self.patience.wait(self.inlet.signal(), deadline, || self.inlet.has_news());
    }

    #[inline(always)]
    fn try_now<T>(&mut self, take: impl Fn(&mut Inlet) -> Taken<T>) -> Taken<T> {
        self.check_process()?;
        match take(&mut self.inlet) {
            Ok(None) if self.patience.catch_up() || self.membership.is_some() => {
                self.look_again(take)
            }
            outcome => outcome,
        }
    }

    /// After an empty ring. This is where a wait set learns that the reader is drained.
    #[inline(never)]
    fn look_again<T>(&mut self, take: impl Fn(&mut Inlet) -> Taken<T>) -> Taken<T> {
        let Self { inlet, membership, .. } = self;
        let Some(membership) = membership else { return take(inlet) };
        let found = membership.look(|waker| {
            inlet.signal().watch(waker);
            take(inlet).transpose()
        });
        found.transpose()
    }

    fn poll<T>(
        &mut self,
        waker: &Waker,
        take: impl Fn(&mut Inlet) -> Taken<T>,
    ) -> Poll<Result<T, RecvError>> {
        let found = self.try_now(&take).transpose().or_else(|| {
            self.inlet.signal().watch(waker);
            take(&mut self.inlet).transpose()
        });
        found.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Waitable for Reader {
    fn set_membership(&mut self, membership: Option<Membership>) {
        let driver = &self.0.patience.driver;
        self.0.membership = membership.map(|it| it.with_driver(driver));
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("name", &self.name()).finish_non_exhaustive()
    }
}
