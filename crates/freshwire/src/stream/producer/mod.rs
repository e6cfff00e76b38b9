//! A stream's pool and its readers.
//!
//! The pool has a buffer for each frame that can wait, be borrowed, or be held by any reader. The
//! frames that wait for different readers are all among the newest, so they share their buffers.
//! Hence a borrow never lacks one, whatever the readers do.

mod sizing;

use std::sync::Arc;
use std::task::Waker;

use freshwire_proto::{Occupancy, Time};
use freshwire_shm::frames::{Descriptor, Gap, GapCause, Loan, Pool, Unread, buffer_stride};
use freshwire_shm::{Biased, BiasedHandle};

use super::frame::View;
use super::memory::Grant;
use super::port::{Port, Progress, Stock};
use super::{
    Buffer, Config, Courier, Ended, Frame, Info, OpenError, Signal, WriteError, WriterStats,
};
use crate::clock;
use crate::fork::forked;
use crate::inspect::Figures;

/// Who reads a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Audience {
    /// One reader, with whom the stream ends. Its holds are reserved at the opening.
    One { holds: usize },
    /// Any number, who come and go. Each one's holds are reserved when it comes, and given back
    /// when it has gone. Together they may have `most_holds`, which costs only addresses.
    Many { most_holds: usize },
}

pub(super) struct Producer {
    stock: Stock,
    ports: Vec<Port>,
    info: Info,
    audience: Audience,
    /// With the optional memory that it has now.
    depth: usize,
    /// Those that the pool has buffers for.
    holds: usize,
    stride: usize,
    grant: Grant,
    upstream: Option<Arc<View>>,
    /// The virtual time of the last frame, or the end of the last gap.
    latest: Option<u64>,
    latest_independent: Option<u64>,
    /// Some reader is known to lack the frame of this time.
    broken_at: Option<u64>,
    is_finished: bool,
    frames: u64,
    bytes: u64,
    /// Itself, from when its outlet is dropped until its readers have done with its buffers.
    lingering: Option<Arc<Biased<Self>>>,
}

/// Runs `action` on a producer from outside its outlet.
pub(super) fn visit<R>(
    producer: &Arc<Biased<Producer>>,
    action: impl FnOnce(&mut Producer) -> R,
) -> R {
    run(&mut producer.guest(), &mut Vec::new(), action)
}

/// Runs `action`, and then, with nothing locked, wakes those whom it concerns.
#[inline(always)]
pub(super) fn run<R>(
    handle: &mut BiasedHandle<Producer>,
    wakers: &mut Vec<Waker>,
    action: impl FnOnce(&mut Producer) -> R,
) -> R {
    let outcome = handle.with(
        #[inline(always)]
        |producer| {
            let outcome = action(producer);
            if !producer.stock.wakers.is_empty() {
                wakers.append(&mut producer.stock.wakers);
            }
            outcome
        },
    );
    if !wakers.is_empty() {
        wakers.drain(..).for_each(Waker::wake);
    }
    outcome
}

impl Producer {
    /// `grant` covers the depth, the borrows and the holds of an audience of one.
    pub(super) fn new(
        info: Info,
        config: &Config,
        audience: Audience,
        grant: Grant,
        upstream: Option<Arc<View>>,
    ) -> Result<Self, OpenError> {
        let (holds, most_holds, may_shrink) = match audience {
            Audience::One { holds } => (holds, holds, info.optional_depth > 0),
            Audience::Many { most_holds } => (0, most_holds, true),
        };
        let buffer_bytes = config.info.frame_bytes;
        let pool = Pool::new(buffer_bytes, info.window() + most_holds, may_shrink);
        let pool = pool.map_err(OpenError::io("make a stream's memory"))?;
        let mut producer = Self {
            stock: Stock { pool, wakers: Vec::new(), taken_back: 0 },
            ports: Vec::new(),
            audience,
            depth: info.depth,
            holds,
            stride: buffer_stride(buffer_bytes),
            grant,
            upstream,
            latest: None,
            latest_independent: None,
            broken_at: None,
            is_finished: false,
            frames: 0,
            bytes: 0,
            lingering: None,
            info,
        };
        match config.commits {
            true => producer.grow()?,
            false => producer
                .stock
                .pool
                .promise_all()
                .map_err(OpenError::io("reserve a stream's memory"))?,
        }
        Ok(producer)
    }

    pub(super) fn pool(&self) -> &Pool<Frame> {
        &self.stock.pool
    }

    pub(super) fn check_open(&self) -> Result<(), Ended> {
        match (self.audience, self.ports.first()) {
            _ if self.is_finished => Err(Ended::Finished),
            (Audience::One { .. }, Some(port)) if !port.is_live() => Err(port.ending()),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn is_open(&self) -> bool {
        let has_many = matches!(self.audience, Audience::Many { .. });
        !self.is_finished && (has_many || self.ports.first().is_none_or(Port::is_live))
    }

    /// A buffer, if nothing is in the way.
    #[inline(always)]
    pub(super) fn lend(&mut self) -> Option<Loan> {
        let may_lend = self.is_open()
            && self.stock.pool.lent() < self.info.borrows
            && (!self.info.lossless || self.laggard().is_none());
        if !may_lend {
            return None;
        }
        Some(self.stock.pool.lend().expect("the pool has a buffer for every use"))
    }

    /// A buffer, unless a lossless stream has to wait for its [`laggard`](Self::laggard).
    #[cold]
    pub(super) fn lend_or_explain(&mut self) -> Result<Option<Loan>, WriteError> {
        if self.stock.pool.lent() >= self.info.borrows {
            self.check_open()?;
            return Err(WriteError::TooManyBorrowed { limit: self.info.borrows });
        }
        self.lend().map_or_else(|| Ok(self.check_open().map(|()| None)?), |loan| Ok(Some(loan)))
    }

    /// The signal of a reader that a lossless stream must wait for.
    #[inline(never)]
    pub(super) fn laggard(&mut self) -> Option<&Arc<Signal>> {
        if !self.info.lossless || self.is_finished {
            return None;
        }
        let is_full = |port: &Port| port.feed.waiting() >= self.depth && port.is_live();
        let laggard = self.ports.iter_mut().position(|port| {
            if is_full(port) {
                port.collect(&mut self.stock);
            }
            is_full(port)
        });
        laggard.map(|port| &self.ports[port].signal)
    }

    /// How many more frames can wait before the slowest reader's depth is used up.
    pub(super) fn room(&mut self) -> usize {
        self.ports.iter_mut().for_each(|port| port.collect(&mut self.stock));
        self.depth.saturating_sub(self.most_waiting())
    }

    fn most_waiting(&self) -> usize {
        self.live_ports().map(|port| port.feed.waiting()).max().unwrap_or(0)
    }

    fn live_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.is_live())
    }

    /// Whether a frame or gap at `time` would be taken.
    fn check_next(&self, time: u64) -> Result<(), WriteError> {
        self.check_open()?;
        match self.latest {
            Some(latest) if time <= latest => Err(WriteError::TimeGoesBack { time, latest }),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub(super) fn takes(&self, buffer: &Buffer, time: u64) -> bool {
        self.is_open() && Some(time) > self.latest && self.stock.pool.owns(&buffer.loan)
    }

    /// Why it does not [take](Self::takes) a frame.
    #[cold]
    pub(super) fn objection(&self, buffer: &Buffer, time: u64) -> WriteError {
        if buffer.loan.is_inherited() {
            return Ended::Channel(forked()).into();
        }
        self.check_next(time).err().unwrap_or(WriteError::ForeignBuffer)
    }

    /// For a frame that it [takes](Self::takes).
    #[inline(always)]
    pub(super) fn publish(&mut self, loan: Loan, frame: &Descriptor, source: Option<Frame>) {
        let buffer = self.stock.pool.accept(loan, source);
        let (depth, upstream) = (self.depth, self.upstream.as_deref());
        let mut any_drained = false;
        for port in &mut self.ports {
            if port.feed.waiting() >= depth && !self.info.lossless {
                make_room(port, depth, upstream, &mut self.stock);
            }
            if port.is_live() {
                port.push(frame, buffer, &mut self.stock);
            } else {
                any_drained = true;
                port.drain(&mut self.stock);
            }
        }
        self.stock.pool.release(buffer);
        self.latest = Some(frame.time);
        if !frame.dependent {
            self.latest_independent = Some(frame.time);
        }
        (self.frames, self.bytes) = (self.frames + 1, self.bytes + frame.bytes);
        if any_drained {
            self.sweep();
        }
    }

    pub(super) fn report_gap(&mut self, gap: Gap) -> Result<(), WriteError> {
        self.check_next(gap.first)?;
        if gap.last < gap.first {
            return Err(WriteError::TimeGoesBack { time: gap.last, latest: gap.first });
        }
        self.ports.iter_mut().for_each(|port| port.push_gap(gap, &mut self.stock));
        (self.latest, self.broken_at) = (Some(gap.last), Some(gap.last));
        Ok(())
    }

    /// Returns the most frames that any reader loses here.
    pub(super) fn retract(&mut self) -> usize {
        let Some(latest) = self.latest else { return 0 };
        self.stock.pool.mark_retracted(latest);
        let mut most = 0;
        for port in &mut self.ports {
            most = port.take_back(|_, _| Some(GapCause::Retracted), &mut self.stock).max(most);
            // A courier has frames under way to drop.
            port.ring(&mut self.stock);
        }
        if most > 0 {
            self.broken_at = self.latest;
        }
        most
    }

    /// The earliest virtual time that any reader wants.
    pub(super) fn wanted_from(&self) -> u64 {
        self.live_ports().map(|port| port.feed.wanted_from()).min().unwrap_or(0)
    }

    /// The latest time after which a reader has asked for an independent frame, and has none.
    pub(super) fn wish(&self) -> Option<u64> {
        let wish = self.live_ports().filter_map(|port| port.feed.broken_at()).max();
        // A reader cannot lack a frame that does not exist yet.
        wish.filter(|_| wish >= self.latest_independent && wish <= self.latest)
    }

    pub(super) fn needs_independent(&self) -> bool {
        self.broken_at >= self.latest_independent || self.wish().is_some()
    }

    /// Those of its readers, unless one has none, and so no limit.
    pub(super) fn couriers(&self) -> Option<Vec<Arc<dyn Courier>>> {
        self.live_ports().map(|port| port.courier.clone()).collect()
    }

    pub(super) fn progress(&mut self) -> Vec<Progress> {
        self.ports.iter_mut().map(|port| port.progress(&mut self.stock)).collect()
    }

    pub(super) fn finish(&mut self) {
        if !std::mem::replace(&mut self.is_finished, true) {
            self.ports.iter_mut().for_each(|port| port.finish(&mut self.stock));
        }
    }

    /// Keeps the producer after its outlet, if it has forwarded frames to keep held, or if its
    /// memory stays in use in this process.
    pub(super) fn linger(&mut self, itself: Arc<Biased<Self>>) {
        if self.upstream.is_some() || self.ports.iter().any(|port| port.is_inside) {
            self.lingering = Some(itself);
            self.settle();
        }
    }

    pub(super) fn add_port(&mut self, mut port: Port) {
        if self.is_finished {
            port.finish(&mut self.stock);
        }
        self.broken_at = self.latest;
        self.ports.push(port);
    }

    pub(super) fn withdraw(&mut self, reader: &Arc<Signal>) {
        let port = self.ports.iter_mut().find(|port| Arc::ptr_eq(&port.signal, reader));
        if let Some(port) = port.filter(|port| port.is_live() && !self.is_finished) {
            port.withdraw(&mut self.stock);
        }
    }

    pub(super) fn ending_of(&self, reader: &Arc<Signal>) -> Option<Ended> {
        match self.ports.iter().find(|port| Arc::ptr_eq(&port.signal, reader)) {
            Some(port) if port.is_live() => self.check_open().err(),
            _ => Some(reader.ended().cloned().unwrap_or(Ended::ReaderLeft)),
        }
    }

    /// Frees what readers have finished with, and lets go of those that are gone.
    pub(super) fn settle(&mut self) {
        self.ports.iter_mut().for_each(|port| port.settle(&mut self.stock));
        self.sweep();
    }

    #[cold]
    fn sweep(&mut self) {
        if self.ports.iter().all(Port::is_retired) {
            self.lingering = None;
        }
        if let Audience::Many { .. } = self.audience {
            let retired = self.ports.extract_if(.., |port| port.is_retired());
            self.holds -= retired.map(|port| port.holds).sum::<usize>();
        }
        self.shrink();
    }

    /// Unlike [`stats`](Self::stats) it takes nothing back, so watching changes nothing.
    pub(super) fn figures(&mut self) -> Figures {
        let waiting = self.depth - self.room();
        let mut figures = Figures {
            is_closed: !self.is_open(),
            peers: Some(self.live_ports().count() as u64),
            sent: Some(self.frames),
            sent_bytes: Some(self.bytes),
            gaps: Some(self.stock.taken_back),
            ..Figures::default()
        };
        figures.add_queue(Occupancy { waiting, fill: waiting as f64 / self.depth as f64 });
        figures
    }

    pub(super) fn stats(&mut self) -> WriterStats {
        let upstream = self.upstream.as_deref();
        for port in &mut self.ports {
            port.take_back(|unread, _| lapse(unread, upstream), &mut self.stock);
        }
        self.settle();
        WriterStats {
            frames: self.frames,
            bytes: self.bytes,
            taken_back: self.stock.taken_back,
            readers: self.live_ports().count(),
            waiting: self.most_waiting(),
            depth: self.depth,
            buffers: self.stock.pool.buffers(),
            free_buffers: self.stock.pool.free(),
            memory_bytes: self.grant.bytes(),
        }
    }
}

/// Leaves fewer than `depth` frames waiting. Mostly the reader has seen to that.
fn make_room(port: &mut Port, depth: usize, upstream: Option<&View>, stock: &mut Stock) {
    port.collect(stock);
    if port.feed.waiting() >= depth {
        let crowded = |unread: &Unread, waiting| {
            (waiting >= depth).then(|| lapse(unread, upstream).unwrap_or(GapCause::Overrun))
        };
        port.take_back(crowded, stock);
    }
}

/// Why a frame is of no use any more, if it is not.
fn lapse(unread: &Unread, upstream: Option<&View>) -> Option<GapCause> {
    let expires = Time::from_nanos(unread.expires);
    let hops_before = unread.hops.checked_sub(1);
    if upstream.zip(hops_before).is_some_and(|(view, hops)| view.has_retracted(unread.time, hops)) {
        Some(GapCause::Retracted)
    } else {
        (expires != Time::NEVER && expires <= clock::now()).then_some(GapCause::Expired)
    }
}
