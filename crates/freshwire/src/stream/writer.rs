//! The producing end of a stream, with its ways to wait.

use std::fmt;
use std::future::poll_fn;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use freshwire_proto::Time;

use super::outlet::refuse;
use super::{
    Audience, Buffer, Config, Ended, FlushError, Frame, Gap, Info, Memory, Offer, OpenError,
    Outlet, Patience, Piece, PublishError, Signal, Source, WriteError, WriterStats,
};
use crate::fork::{Guarded, ProcessBound, forked};
use crate::inspect::{Figures, Label, Listing, Role};
use crate::shared::Shared;
use crate::waiting::Alarm;
use crate::{Driver, Membership, Options, Sender, Waitable, clock};

/// Finds the signal of a reader that the writer has to wait for.
type Obstacle = fn(&mut Outlet) -> Option<Arc<Signal>>;

/// What all the subscribers of a stream may hold together. Until they do, it costs only addresses.
const MOST_HELD_BYTES: usize = 64 << 30;
const MOST_HELD_FRAMES: usize = 1 << 16;

const NO_ROOM: Obstacle = Outlet::laggard;
const UNFLUSHED: Obstacle = |outlet| outlet.unflushed().ok().flatten();

/// Produces a stream: borrow a [`buffer`](Self::buffer), fill it, and [`publish`](Self::publish) it.
///
/// Publishing never waits, and borrowing waits only on a lossless stream. A writer keeps its
/// channel open. Dropping it ends the stream after the frames that were published.
pub struct Writer {
    _listing: Listing,
    outlet: ProcessBound<Outlet>,
    patience: Patience,
    membership: Option<Membership>,
}

impl Writer {
    /// Opens a stream that has no reader until it is [offered](Self::offer) to channels, which then
    /// share its buffers as a publisher's subscribers do. `options` name its memory, its driver and
    /// its spin, so pass those of the channels.
    pub fn new(config: &Config, options: &Options) -> Result<Self, OpenError> {
        options.check()?;
        let driver = Driver::for_options(options).map_err(OpenError::io("start the driver"))?;
        Self::for_many(config, options, &driver, None)
    }

    /// Makes the peer of `channel` a reader from the next frame on, until the [`Offer`] is dropped.
    /// On a redialling channel that lasts for one connection. This never waits.
    pub fn offer(&self, channel: &Sender) -> Result<Offer, OpenError> {
        self.check_process()?;
        let source = self.source();
        if !source.is_shared() {
            return Err(OpenError::NotShared);
        }
        Ok(Offer::new(source.downgrade(), source.offer(&**channel.connection()?.link)?))
    }

    /// `name` is that of its service.
    fn with_outlet(outlet: Outlet, patience: Patience, name: Option<Arc<str>>) -> Self {
        let label = Label { role: Role::Writer, name, stream: Some(outlet.info().name().into()) };
        let path = patience.channel.as_ref().map(|channel| channel.path());
        let source = outlet.source().downgrade();
        let gauge = move || Some(Figures { path, ..source.upgrade()?.figures() });
        let _listing = Listing::new(&patience.driver, label, gauge);
        Self { _listing, outlet: ProcessBound::new(outlet), patience, membership: None }
    }

    pub(crate) fn open(config: &Config, channel: &Arc<Shared>) -> Result<Self, OpenError> {
        config.info.check()?;
        let audience = Audience::One { holds: channel.link.stream_holds(&config.info) };
        let outlet = Outlet::new(config, audience, channel.streams.memory())?;
        outlet.source().offer(&**channel.link)?;
        Ok(Self::with_outlet(outlet, Patience::of_channel(channel), channel.name.get().cloned()))
    }

    /// A stream for many, which has no reader until its [`source`](Self::source) gets one.
    pub(crate) fn for_many(
        config: &Config,
        options: &Options,
        driver: &Driver,
        name: Option<Arc<str>>,
    ) -> Result<Self, OpenError> {
        config.info.check()?;
        let most_holds = (MOST_HELD_BYTES / config.info.frame_bytes.max(1)).min(MOST_HELD_FRAMES);
        let memory = options.stream_memory.clone().unwrap_or_else(Memory::of_process);
        let outlet = Outlet::new(config, Audience::Many { most_holds }, memory)?;
        Ok(Self::with_outlet(outlet, Patience::new(driver, options.spin, None), name))
    }

    pub(crate) fn source(&self) -> &Source {
        self.outlet.source()
    }

    /// The stream's settings.
    pub fn info(&self) -> &Info {
        self.outlet.info()
    }

    /// Borrows a buffer. On a lossless stream this waits until the reader has made room.
    #[inline(always)]
    pub fn buffer(&mut self) -> Result<Buffer, WriteError> {
        if !self.outlet.is_inherited()
            && let Some(buffer) = self.outlet.lend()
        {
            return Ok(buffer);
        }
        self.wait_for_buffer()
    }

    fn wait_for_buffer(&mut self) -> Result<Buffer, WriteError> {
        self.check_process()?;
        loop {
            if let Some(buffer) = self.outlet.buffer()? {
                return Ok(buffer);
            }
            self.block(Time::NEVER, NO_ROOM);
        }
    }

    /// Borrows a buffer, unless that would have to wait.
    #[inline]
    pub fn try_buffer(&mut self) -> Result<Option<Buffer>, WriteError> {
        self.check_process()?;
        match self.outlet.buffer() {
            Ok(None) => self.look_again(),
            outcome => outcome,
        }
    }

    /// Borrows a buffer, waiting up to `timeout`.
    pub fn buffer_timeout(&mut self, timeout: Duration) -> Result<Option<Buffer>, WriteError> {
        self.check_process()?;
        if let Some(buffer) = self.outlet.buffer()? {
            return Ok(Some(buffer));
        }
        self.block(clock::now() + timeout, NO_ROOM);
        self.try_buffer()
    }

    /// Borrows a buffer, waiting on any executor. Dropping the future changes nothing.
    pub async fn buffer_async(&mut self) -> Result<Buffer, WriteError> {
        poll_fn(|context| self.poll_buffer(context)).await
    }

    /// [`buffer_async`](Self::buffer_async) for those who write a `Future` or `Sink` by hand.
    pub fn poll_buffer(&mut self, context: &mut Context<'_>) -> Poll<Result<Buffer, WriteError>> {
        let found = self.try_buffer().transpose();
        let found = found.or_else(|| buffer_or_watch(&mut self.outlet, context.waker()));
        found.map_or(Poll::Pending, Poll::Ready)
    }

    /// Hands `buffer` to the reader as the frame of virtual time `time`, which must be later than
    /// the last. If the stream's depth is used up, the oldest frame that waits becomes a gap.
    #[inline]
    pub fn publish(&mut self, buffer: Buffer, time: u64) -> Result<(), PublishError> {
        if self.outlet.is_inherited() {
            return Err(refuse_inherited(buffer));
        }
        self.outlet.publish(buffer, time)
    }

    /// Publishes a frame that consists of these ranges of `buffer`, 16 at most, in this order.
    pub fn publish_pieces(
        &mut self,
        buffer: Buffer,
        time: u64,
        pieces: &[Range<usize>],
    ) -> Result<(), PublishError> {
        if self.outlet.is_inherited() {
            return Err(refuse_inherited(buffer));
        }
        self.outlet.publish_pieces(buffer, time, pieces.iter().cloned().map(Piece::Own), None)
    }

    /// Borrows a buffer, copies `data` into it, and publishes it.
    pub fn send(&mut self, data: &[u8], time: u64) -> Result<(), WriteError> {
        let mut buffer = self.buffer()?;
        buffer.copy_from(data)?;
        Ok(self.publish(buffer, time)?)
    }

    /// Publishes `header` followed by `frame`, with no copy. The stream must have been opened for
    /// [`forwarding`](Config::forwarding) from that frame's reader.
    ///
    /// The frame keeps its virtual time, age, expiry and dependence, and its metadata unless
    /// `header` has its own. If it is retracted where it came from, it is here too.
    pub fn forward(&mut self, header: Buffer, frame: &Frame) -> Result<(), PublishError> {
        let pieces = [Piece::Own(0..header.len()), Piece::Forwarded(0..frame.len())];
        self.forward_pieces(header, frame, &pieces)
    }

    /// Like [`forward`](Self::forward), with any parts of `buffer` and `frame`, in any order.
    pub fn forward_pieces(
        &mut self,
        buffer: Buffer,
        frame: &Frame,
        pieces: &[Piece],
    ) -> Result<(), PublishError> {
        if self.outlet.is_inherited() {
            return Err(refuse_inherited(buffer));
        }
        self.outlet.publish_pieces(buffer, frame.time(), pieces.iter().cloned(), Some(frame))
    }

    /// Tells the reader of frames that never got to this stream, as a stage passes on a gap.
    pub fn report_gap(&mut self, gap: Gap) -> Result<(), WriteError> {
        self.check_process()?;
        self.outlet.report_gap(gap)
    }

    /// Takes back every frame that has not been read, here and further down a chain, as a gap.
    /// Returns how many were waiting here; their buffers are free at once.
    pub fn retract(&mut self) -> usize {
        if self.outlet.is_inherited() {
            return 0;
        }
        self.outlet.retract()
    }

    /// The virtual time that the reader has [skipped to](super::Reader::skip_to), or 0. Frames
    /// before it are not worth making.
    pub fn wanted_from(&self) -> u64 {
        if self.outlet.is_inherited() {
            return 0;
        }
        self.outlet.wanted_from()
    }

    /// Whether the next frame should be independent, as the reader can use no other.
    pub fn needs_independent(&self) -> bool {
        !self.outlet.is_inherited() && self.outlet.needs_independent()
    }

    /// How many bytes the next frame should have at most, if one comes every `interval`: what the
    /// network can carry in time, and the full frame size on the local path.
    pub fn budget(&self, interval: Duration) -> usize {
        if self.outlet.is_inherited() {
            return 0;
        }
        self.outlet.budget(interval)
    }

    /// Returns the stream's optional memory to the system, and says how many bytes that was. Frames
    /// beyond its plain depth are retracted, except on a lossless stream, which keeps their memory.
    pub fn give_back_optional(&mut self) -> usize {
        if self.outlet.is_inherited() {
            return 0;
        }
        self.outlet.give_back()
    }

    /// Asks again for optional memory, and returns the optional depth that the stream now has.
    pub fn take_optional(&mut self) -> usize {
        if self.outlet.is_inherited() {
            return 0;
        }
        self.outlet.take_optional()
    }

    /// Why the stream has ended, if it has.
    pub fn ended(&self) -> Option<Ended> {
        self.patience.catch_up();
        self.check_process().err().or_else(|| self.outlet.ended())
    }

    /// What has been published, and the state of the pool. Expired frames are taken back first.
    pub fn stats(&mut self) -> WriterStats {
        if self.outlet.is_inherited() {
            return WriterStats::default();
        }
        self.outlet.stats()
    }

    /// Waits up to `timeout` until the reader's side has every frame so far, or a gap for it. It
    /// can then read them whatever becomes of this side.
    pub fn flush(&mut self, timeout: Duration) -> Result<(), FlushError> {
        self.check_process().map_err(FlushError::Ended)?;
        self.block(clock::now() + timeout, UNFLUSHED);
        self.try_flush()?.then_some(()).ok_or(FlushError::TimedOut)
    }

    /// Whether the reader's side has every frame so far, or a gap for it.
    pub fn try_flush(&mut self) -> Result<bool, FlushError> {
        self.check_process().map_err(FlushError::Ended)?;
        self.patience.catch_up();
        Ok(self.outlet.unflushed().map_err(FlushError::Ended)?.is_none())
    }

    /// [`flush`](Self::flush) on any executor.
    pub async fn flush_async(&mut self, timeout: Duration) -> Result<(), FlushError> {
        let (deadline, mut alarm) = (clock::now() + timeout, Alarm::default());
        poll_fn(|context| {
            self.patience.catch_up();
            if self.outlet.is_inherited()
                || is_clear(&mut self.outlet, UNFLUSHED, context.waker())
                || clock::now() >= deadline
            {
                return Poll::Ready(());
            }
            alarm.set(&self.patience.driver, deadline, context.waker());
            Poll::Pending
        })
        .await;
        self.try_flush()?.then_some(()).ok_or(FlushError::TimedOut)
    }

    /// Ends the stream after the frames so far, without waiting. It can still be flushed.
    pub fn finish(&mut self) {
        if !self.outlet.is_inherited() {
            self.outlet.finish();
        }
    }

    /// Ends the stream, [flushes](Self::flush) it, and returns its memory.
    pub fn close(mut self, timeout: Duration) -> Result<(), FlushError> {
        self.finish();
        self.flush(timeout)
    }

    /// [`close`](Self::close) on any executor.
    pub async fn close_async(mut self, timeout: Duration) -> Result<(), FlushError> {
        self.finish();
        self.flush_async(timeout).await
    }

    #[inline(always)]
    fn check_process(&self) -> Result<(), Ended> {
        self.outlet.guard().check().map_err(Ended::Channel)
    }

    /// Waits for one reader after another, until none is in the way or `deadline` passes.
    fn block(&mut self, deadline: Time, obstacle: Obstacle) {
        let Self { outlet, patience, .. } = self;
        while let Some(signal) = obstacle(outlet)
            && patience.wait(&signal, deadline, || !is_same(obstacle(outlet), &signal))
        {}
    }

    /// After a full ring. This is where a wait set learns that the writer has no room.
    #[inline(never)]
    fn look_again(&mut self) -> Result<Option<Buffer>, WriteError> {
        self.patience.catch_up();
        match &self.membership {
            Some(set) => set.look(|waker| buffer_or_watch(&mut self.outlet, waker)).transpose(),
            None => self.outlet.buffer(),
        }
    }
}

#[cold]
#[inline(never)]
fn refuse_inherited(buffer: Buffer) -> PublishError {
    refuse(Ended::Channel(forked()).into(), buffer)
}

fn is_same(found: Option<Arc<Signal>>, signal: &Arc<Signal>) -> bool {
    found.is_some_and(|found| Arc::ptr_eq(&found, signal))
}

/// If some reader is in the way, `waker` is woken once that may have changed.
fn is_clear(outlet: &mut Outlet, obstacle: Obstacle, waker: &Waker) -> bool {
    while let Some(signal) = obstacle(outlet) {
        signal.watch(waker);
        if is_same(obstacle(outlet), &signal) {
            return false;
        }
    }
    true
}

fn buffer_or_watch(outlet: &mut Outlet, waker: &Waker) -> Option<Result<Buffer, WriteError>> {
    while is_clear(outlet, NO_ROOM, waker) {
        if let Some(found) = outlet.buffer().transpose() {
            return Some(found);
        }
    }
    None
}

impl Waitable for Writer {
    fn set_membership(&mut self, membership: Option<Membership>) {
        let driver = &self.patience.driver;
        self.membership = membership.map(|it| it.with_driver(driver));
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("name", &self.info().name()).finish_non_exhaustive()
    }
}
