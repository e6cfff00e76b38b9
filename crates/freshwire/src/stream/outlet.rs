//! The producing end of a stream, which never blocks.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::Time;
use freshwire_shm::frames::{Descriptor, Gap, buffer_stride};
use freshwire_shm::{Biased, BiasedHandle};

use super::buffer::NEVER;
use super::frame::View;
use super::producer::{self, Producer};
use super::source::Fixed;
use super::{
    Audience, Buffer, Config, Ended, Frame, Info, MAX_HOPS, Memory, OpenError, Piece, PublishError,
    Signal, Source, WriteError, WriterStats,
};

/// Dropping it finishes the stream. To end it otherwise, first abort its attachments.
pub(crate) struct Outlet {
    handle: BiasedHandle<Producer>,
    /// Kept, so that waking allocates nothing.
    wakers: Vec<Waker>,
    source: Source,
    buffer_bytes: usize,
    validity_nanos: i64,
}

impl Outlet {
    /// Reserves a stream's memory. It has no reader until its [`source`](Self::source) gets one.
    pub(crate) fn new(
        config: &Config,
        mut audience: Audience,
        memory: Memory,
    ) -> Result<Self, OpenError> {
        let upstream = config.upstream.as_ref().map(|view| view.upgrade().ok_or(Ended::Finished));
        let upstream = upstream.transpose()?;
        upstream.iter().try_for_each(|view| view.guard.check()).map_err(Ended::Channel)?;
        let info = config.settle(upstream.as_deref())?;
        if let Some(upstream) = &upstream {
            fit_to_upstream(&info, &mut audience, upstream)?;
        }
        let buffer_bytes = config.info.frame_bytes;
        let stride = buffer_stride(buffer_bytes);
        let holds = if let Audience::One { holds } = audience { holds } else { 0 };
        let grant = memory.reserve(info.depth + info.borrows + holds, stride)?;
        let producer = Producer::new(info.clone(), config, audience, grant, upstream.clone())?;
        let area = Arc::clone(producer.pool().file());
        let producer = Biased::new(producer);
        let handle = producer.handle();
        let validity_nanos = info.validity.map_or(NEVER, |it| (Time::ZERO + it).as_nanos());
        let source = Source(Arc::new(Fixed {
            producer,
            info,
            audience,
            memory,
            stride,
            commits: config.commits,
            area,
            upstream,
        }));
        let mut outlet = Self { handle, wakers: Vec::new(), source, buffer_bytes, validity_nanos };
        if outlet.info().optional_depth > 0 {
            outlet.source.0.memory.add_lender(&outlet.source.0.producer);
            outlet.take_optional();
        }
        Ok(outlet)
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    #[inline]
    pub(crate) fn info(&self) -> &Info {
        &self.source.0.info
    }

    #[inline(always)]
    fn with<R>(&mut self, action: impl FnOnce(&mut Producer) -> R) -> R {
        producer::run(&mut self.handle, &mut self.wakers, action)
    }

    /// For what changes nothing.
    fn look<R>(&self, look: impl FnOnce(&Producer) -> R) -> R {
        self.handle.with_mutex(|producer| look(producer))
    }

    pub(crate) fn ended(&self) -> Option<Ended> {
        self.look(Producer::check_open).err()
    }

    /// A buffer, unless the stream is lossless and has no room.
    #[inline(always)]
    pub(crate) fn buffer(&mut self) -> Result<Option<Buffer>, WriteError> {
        match self.lend() {
            Some(buffer) => Ok(Some(buffer)),
            None => self.with(Producer::lend_or_explain).map(|it| it.map(|loan| Buffer { loan })),
        }
    }

    /// A buffer, if nothing is in the way.
    pub(super) fn lend(&mut self) -> Option<Buffer> {
        let loan = self.with(
            #[inline(always)]
            |producer| producer.lend(),
        );
        loan.map(|loan| Buffer { loan })
    }

    /// The signal of a reader that keeps [`buffer`](Self::buffer) from giving one.
    pub(super) fn laggard(&mut self) -> Option<Arc<Signal>> {
        self.with(|producer| producer.laggard().cloned())
    }

    /// How many more frames can be published before the depth is used up.
    pub(crate) fn room(&mut self) -> usize {
        self.with(Producer::room)
    }

    #[inline]
    pub(crate) fn publish(&mut self, buffer: Buffer, time: u64) -> Result<(), PublishError> {
        let frame = self.describe(&buffer, time);
        self.commit(buffer, &frame, None)
    }

    /// `source` is the frame that is forwarded, if one is.
    pub(super) fn publish_pieces(
        &mut self,
        mut buffer: Buffer,
        time: u64,
        pieces: impl Iterator<Item = Piece>,
        source: Option<&Frame>,
    ) -> Result<(), PublishError> {
        let frame = match self.assemble(&mut buffer, time, pieces, source) {
            Ok(frame) => frame,
            Err(reason) => return Err(refuse(reason, buffer)),
        };
        self.commit(buffer, &frame, source)?;
        // Only the first producer can make an independent frame.
        if let Some(source) = source.filter(|source| source.is_dependent())
            && let Some(time) = self.with(|producer| producer.wish())
        {
            source.view().ask_for_independent(time);
        }
        Ok(())
    }

    fn assemble(
        &self,
        buffer: &mut Buffer,
        time: u64,
        pieces: impl Iterator<Item = Piece>,
        source: Option<&Frame>,
    ) -> Result<Descriptor, WriteError> {
        if let Some(source) = source {
            let upstream = self.source.0.upstream.as_ref();
            upstream.filter(|it| Arc::ptr_eq(it, source.view())).ok_or(WriteError::ForeignFrame)?;
            buffer.stand_for(source)?;
        }
        let mut frame = self.describe(buffer, time);
        frame.hops = source.map_or(0, |source| source.hops() + 1);
        buffer.list_pieces(&mut frame, pieces, source)?;
        let (bytes, limit) = (frame.bytes as usize, self.info().frame_bytes);
        if bytes > limit { Err(WriteError::TooLarge { bytes, limit }) } else { Ok(frame) }
    }

    #[inline(always)]
    fn describe(&self, buffer: &Buffer, time: u64) -> Descriptor {
        let mut frame = buffer.describe(time, self.validity_nanos);
        if self.info().lossless {
            frame.expires = NEVER;
        }
        frame
    }

    #[inline(always)]
    fn commit(
        &mut self,
        buffer: Buffer,
        frame: &Descriptor,
        source: Option<&Frame>,
    ) -> Result<(), PublishError> {
        self.with(
            #[inline(always)]
            |producer| {
                if !producer.takes(&buffer, frame.time) {
                    return Err(refuse(producer.objection(&buffer, frame.time), buffer));
                }
                producer.publish(buffer.loan, frame, source.cloned());
                Ok(())
            },
        )
    }

    /// Tells the readers of frames that never got here.
    pub(crate) fn report_gap(&mut self, gap: Gap) -> Result<(), WriteError> {
        self.with(|producer| producer.report_gap(gap))
    }

    pub(crate) fn retract(&mut self) -> usize {
        self.with(Producer::retract)
    }

    pub(crate) fn wanted_from(&self) -> u64 {
        self.look(Producer::wanted_from)
    }

    /// The latest time after which a reader has asked for an independent frame, and has none.
    pub(crate) fn wish(&self) -> Option<u64> {
        self.look(Producer::wish)
    }

    pub(crate) fn needs_independent(&self) -> bool {
        self.look(Producer::needs_independent)
    }

    /// What the reader with the best link can take. The others get fewer frames.
    pub(crate) fn budget(&self, interval: Duration) -> usize {
        let couriers = self.look(Producer::couriers).unwrap_or_default();
        let best = couriers.iter().map(|courier| courier.budget(interval)).max();
        best.map_or(self.buffer_bytes, |bytes| bytes.min(self.buffer_bytes))
    }

    pub(crate) fn give_back(&mut self) -> usize {
        self.with(Producer::give_back)
    }

    pub(crate) fn take_optional(&mut self) -> usize {
        let lacking = self.look(Producer::optional_lacking);
        let grant = self.source.0.memory.reserve_spare(lacking, self.source.0.stride);
        self.with(|producer| producer.add_optional(grant))
    }

    /// The signal of a reader whose side does not have everything yet. One that has ended without
    /// everything is an error, unless it is one of many.
    pub(crate) fn unflushed(&mut self) -> Result<Option<Arc<Signal>>, Ended> {
        for progress in self.with(Producer::progress) {
            match (progress.is_flushed(), self.source.0.audience) {
                (Ok(false), _) => return Ok(Some(progress.signal)),
                (Err(ended), Audience::One { .. }) => return Err(ended),
                _ => {}
            }
        }
        Ok(None)
    }

    pub(crate) fn finish(&mut self) {
        self.with(Producer::finish);
    }

    pub(crate) fn stats(&mut self) -> WriterStats {
        self.with(Producer::stats)
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        let itself = Arc::clone(&self.source.0.producer);
        self.finish();
        self.with(|producer| producer.linger(itself));
    }
}

#[cold]
pub(super) fn refuse(reason: WriteError, buffer: Buffer) -> PublishError {
    PublishError(Box::new((reason, buffer)))
}

/// Each buffer can keep one frame of `upstream` held. A courier makes do with fewer holds than it
/// would like, so that the same settings work on both paths.
fn fit_to_upstream(info: &Info, audience: &mut Audience, upstream: &View) -> Result<(), OpenError> {
    if upstream.areas.len() > MAX_HOPS {
        return Err(OpenError::ChainTooLong);
    }
    upstream.check_holds(info.window() + info.holds)?;
    if let Audience::One { holds } = audience {
        *holds = (upstream.held.len() - info.window()).min(*holds);
    }
    Ok(())
}
