//! What all handles of a local channel share: its queues, its status and its waiters.

mod upkeep;

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use freshwire_proto::{
    CloseReason, Closed, Interest, Limits, Liveness, Payload, Priority, SendError, Time,
};
use freshwire_shm::{Biased, BiasedHandle, Board, Consumer, Corrupt, Farewell, Ringer, Segment};

use super::budget::Budget;
use super::format::{NOTE_EXTRA_BYTES, NOTES, PRIORITIES};
use super::handshake::{DOORBELL, Terms};
use super::lanes::LaneTable;
use super::notes::{self, NoteSender};
use super::refusal::{Refusal, broken};
use super::send_queue::SendQueue;
use super::stream::{self, Footing};
use super::sys::Socket;
use super::waiting::Waiters;
use super::{Inlet, Outlet};
use crate::inspect::Figures;
use crate::link::{self, Ends, Link, Status, Topic};
use crate::stream::{Attachment, Ended, OpenError, Source, Streams};
use crate::sync::Mutex;
use crate::{Driver, Options, Path};
use upkeep::Upkeep;

/// Socket messages served in one go, so that a chatty peer cannot hold up the driver.
pub(super) const MESSAGES_PER_TURN: usize = 64;

pub(super) struct LocalLink {
    segment: Segment,
    own: Board,
    peer: Board,
    socket: Arc<Socket>,
    terms: Terms,
    liveness: Liveness,
    driver: Driver,
    /// Locked before any of `queues`.
    pub(super) lanes: Mutex<LaneTable>,
    queues: [Arc<Biased<SendQueue>>; PRIORITIES],
    note_sender: Mutex<(NoteSender, Ringer)>,
    /// `None` once it has proved corrupt.
    note_receiver: Mutex<Option<(Consumer, Ringer)>>,
    waiters: Waiters,
    streams: Arc<Streams>,
    footing: Footing,
    /// Held while the socket is read, so that the channel's end never overtakes a stream's offer.
    reading: Mutex<()>,
    unreachable: AtomicBool,
    refuses_sends: AtomicBool,
    /// Set only once the peer can see the end, so no event that it flushes comes after our `Closed`.
    ended: OnceLock<Closed>,
    /// `None` once the channel has ended.
    upkeep: Mutex<Option<Upkeep>>,
}

/// Makes a channel of a finished handshake. `clock_lead` is our clock minus the peer's.
pub(super) fn open(
    socket: Arc<Socket>,
    segment: Segment,
    terms: Terms,
    clock_lead: i64,
    options: &Options,
    driver: &Driver,
) -> io::Result<Ends> {
    let link =
        Arc::new(LocalLink::new(socket, segment, terms, clock_lead, options, driver.clone()));
    let outlet = link::Outlet::Local(Outlet::first(Arc::clone(&link)));
    let inlet = link::Inlet::Local(Inlet::new(Arc::clone(&link), &link.segment, clock_lead));
    link.start_upkeep()?;
    Ok(Ends { link, outlet, inlet, interest: Interest::default() })
}

impl LocalLink {
    fn new(
        socket: Arc<Socket>,
        segment: Segment,
        terms: Terms,
        clock_lead: i64,
        options: &Options,
        driver: Driver,
    ) -> Self {
        let budget = Arc::new(Budget::default());
        let queue = |it| SendQueue::new(segment.producer(it), Arc::clone(&budget), terms.limits);
        let progress = std::array::from_fn(|queue| segment.progress(queue));
        let ringer = |topic: Topic| segment.ringer(topic as usize, terms.heavy_barriers);
        Self {
            own: segment.own_board(),
            peer: segment.peer_board(),
            socket,
            terms,
            liveness: options.liveness,
            waiters: Waiters::new(&segment, options.spin, &terms.limits, driver.clone()),
            driver,
            lanes: Mutex::new(LaneTable::new(progress)),
            queues: std::array::from_fn(|index| Biased::new(queue(index))),
            note_sender: (NoteSender::new(segment.producer(NOTES)), ringer(Topic::Note)).into(),
            note_receiver: Some((segment.consumer(NOTES), ringer(Topic::Room))).into(),
            streams: Streams::new(options),
            footing: Footing { heavy_barriers: terms.heavy_barriers, clock_lead },
            reading: Mutex::new(()),
            unreachable: AtomicBool::new(false),
            refuses_sends: AtomicBool::new(false),
            ended: OnceLock::new(),
            upkeep: Mutex::new(None),
            segment,
        }
    }

    pub(super) fn open_queue(&self, priority: Priority) -> BiasedHandle<SendQueue> {
        self.own.open_queue(priority as usize);
        self.queues[priority as usize].handle()
    }

    /// The priorities that have ever had a lane.
    pub(super) fn used_queues(&self) -> Vec<usize> {
        (0..PRIORITIES).filter(|queue| self.own.open_queues() & 1 << queue != 0).collect()
    }

    /// Looks at a queue from outside, between two sends.
    pub(super) fn visit_queue<R>(&self, queue: usize, look: impl FnOnce(&mut SendQueue) -> R) -> R {
        self.queues[queue].guest().with(look)
    }

    /// How many records of this priority the reader says that it has taken.
    pub(super) fn taken(&self, priority: Priority) -> u64 {
        self.segment.progress(priority as usize).taken()
    }

    pub(super) fn ringer(&self, topic: Topic) -> Ringer {
        self.segment.ringer(topic as usize, self.terms.heavy_barriers)
    }

    #[inline(always)]
    pub(super) fn ring(&self, ringer: &mut Ringer) {
        if ringer.ring() {
            self.ring_doorbell();
        }
    }

    #[cold]
    fn ring_doorbell(&self) {
        // A full socket holds a doorbell already, and a broken one is noticed by its watch.
        let _ = self.socket.send(&[DOORBELL], None);
    }

    pub(super) fn check_open(&self) -> Result<(), Closed> {
        self.ended.get().map_or(Ok(()), |closed| Err(closed.clone()))
    }

    /// Called under the sender's lock, so that a close waits for the sends that it let in.
    #[inline(always)]
    pub(super) fn admit_send(&self) -> Result<(), Refusal> {
        if self.refuses_sends.load(SeqCst) { Err(Refusal::Ended) } else { Ok(()) }
    }

    /// Call it with no lock held.
    #[cold]
    pub(super) fn explain(&self, refusal: Refusal) -> SendError {
        let Limits { keys, state_bytes, .. } = self.terms.limits;
        match refusal {
            Refusal::Full => SendError::Full,
            Refusal::TooManyKeys => SendError::TooManyKeys { limit: keys },
            Refusal::TooMuchState { bytes } => {
                SendError::TooMuchState { bytes: bytes as usize, limit: state_bytes }
            }
            Refusal::LaneClosed => SendError::LaneClosed,
            Refusal::Ended => self.ended.wait().clone().into(),
            Refusal::Corrupt(fault) => self.give_up(fault).into(),
        }
    }

    /// Ends the channel because its memory is corrupt.
    #[cold]
    pub(super) fn give_up(&self, fault: Corrupt) -> Closed {
        self.abort(broken(fault));
        self.ended.wait().clone()
    }

    #[inline(always)]
    pub(super) fn is_reachable(&self) -> bool {
        self.ended.get().is_none() && !self.unreachable.load(SeqCst)
    }

    pub(super) fn spins(&self) -> bool {
        self.waiters.spins()
    }

    /// [`Link::wait`], with `ready` inlined.
    #[inline]
    pub(super) fn wait_until(
        &self,
        topic: Topic,
        deadline: Time,
        ready: impl FnMut() -> bool,
    ) -> bool {
        self.waiters.wait(topic, deadline, ready)
    }

    fn queue_note(&self, note: &[u8]) -> Result<(), Refusal> {
        let (sender, ringer) = &mut *self.note_sender.lock();
        self.admit_send()?;
        if sender.head() == 0 {
            self.own.open_queue(NOTES);
        }
        sender.send(note, &self.terms.limits).map(|()| self.ring(ringer))
    }

    fn peer_took_everything(&self) -> bool {
        let head = |queue| self.visit_queue(queue, |queue| queue.head());
        let drained = |queue| self.segment.progress(queue).taken() == head(queue);
        (0..PRIORITIES).all(drained)
            && self.segment.progress(NOTES).taken() == self.note_sender.lock().0.head()
    }
}

impl Link for LocalLink {
    fn path(&self) -> Path {
        Path::Local
    }

    fn limits(&self) -> Limits {
        self.terms.limits
    }

    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn status(&self) -> Status {
        match self.check_open() {
            Err(closed) => Status::Closed(closed),
            Ok(()) if self.unreachable.load(SeqCst) => Status::Unreachable,
            Ok(()) => Status::Reachable,
        }
    }

    fn figures(&self) -> Figures {
        let (mut figures, mut appended, mut replaced) = (Figures::default(), 0, 0);
        for index in self.used_queues() {
            self.visit_queue(index, |queue| {
                appended += queue.head();
                replaced += queue.replaced();
                figures.add_queue(queue.occupancy());
            });
        }
        Figures { sent: Some(appended + replaced), sent_replaced: Some(replaced), ..figures }
    }

    fn wait(&self, topic: Topic, deadline: Time, ready: &mut dyn FnMut() -> bool) -> bool {
        ready() || self.wait_until(topic, deadline, ready)
    }

    fn watch(&self, topic: Topic, waker: &Waker) {
        self.waiters.watch(topic, waker);
    }

    fn send_note(&self, note: Payload) -> Result<(), SendError> {
        let (bytes, limit) = (note.len(), self.terms.limits.message_bytes);
        if bytes > limit + NOTE_EXTRA_BYTES {
            return Err(SendError::TooLarge { bytes, limit });
        }
        self.queue_note(&note).map_err(|refusal| self.explain(refusal))
    }

    fn take_note(&self) -> Option<Payload> {
        if self.peer.open_queues() & 1 << NOTES == 0 {
            return None;
        }
        let mut receiver = self.note_receiver.lock();
        let (consumer, ringer) = receiver.as_mut()?;
        match notes::take(consumer) {
            Ok(note) => note.inspect(|_| self.ring(ringer)),
            Err(fault) => {
                *receiver = None;
                drop(receiver);
                self.abort(broken(fault));
                None
            }
        }
    }

    /// What is sent is in the peer's memory at once, so there is nothing to mark.
    fn begin_flush(&self) {}

    fn flushed(&self) -> Result<bool, Closed> {
        if self.check_open().is_ok() && self.socket.is_hung_up() {
            self.heed_hang_up();
        }
        match self.check_open() {
            Err(closed) if *closed.reason() == CloseReason::Locally => Ok(true),
            Err(closed) if !self.peer_took_everything() => Err(closed),
            _ => Ok(true),
        }
    }

    fn close(&self, _deadline: Time) {
        if self.socket.is_hung_up() {
            self.heed_hang_up();
        }
        self.end(CloseReason::Locally, Some(Farewell::Closed));
    }

    fn abort(&self, reason: CloseReason) {
        let told = match &reason {
            CloseReason::Lagged => return self.end(reason, Some(Farewell::Lagged)),
            CloseReason::TimedOut => "this process was silent for too long".into(),
            CloseReason::Aborted(reason) | CloseReason::Protocol(reason) => reason.clone(),
            other => other.to_string(),
        };
        self.end(reason, Some(Farewell::Aborted(told)));
    }

    #[inline]
    fn streams(&self) -> &Arc<Streams> {
        &self.streams
    }

    fn offer_stream(&self, source: &Source, holds: usize) -> Result<Attachment, OpenError> {
        source.attach(holds, self.terms.heavy_barriers, |invitation| {
            stream::offer(&self.socket, &self.driver, source.info(), invitation).map_err(|error| {
                match error.kind() {
                    // The peer has gone, and the driver has yet to notice.
                    io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => {
                        Ended::Channel(self.reason_for_hang_up().into()).into()
                    }
                    _ => OpenError::io("offer a stream to the peer")(error),
                }
            })
        })
    }
}
