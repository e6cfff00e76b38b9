//! The sending end: a reader of the producer's pool, from which the engine fills its packets.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use freshwire_proto::{Ending, FrameHead, FrameSource, Next, Refusal, StreamId, Terms};

use super::{MAX_WINDOW, gap_for_engine, keep_telling};
use crate::net::session::Session;
use crate::stream::{
    Attachment, Courier, Ended, Frame, Info, Inlet, Item, OpenError, RecvError, Signal, Source,
};
use crate::sync::Mutex;
use crate::waiting::defer_wakes;

/// A stream's depth says how many frames may wait, not how many a round trip takes. So one that
/// can lose frames gets room for this many on their way, as far as this much memory goes.
const AMPLE_WINDOW: usize = 64;
const AMPLE_WINDOW_BYTES: usize = 4 << 20;
/// One frame to send while the one before it is acknowledged.
const LEAST_WINDOW: usize = 2;

/// How many of a stream's frames the sender needs to hold: its window, and the next.
pub(in crate::net) fn holds(info: &Info) -> usize {
    let ample = (AMPLE_WINDOW_BYTES / info.frame_bytes.max(1)).clamp(LEAST_WINDOW, AMPLE_WINDOW);
    let window = if info.lossless { info.depth } else { info.depth.max(ample) };
    window.min(MAX_WINDOW) + 1
}

/// Makes the session's peer a reader of `source`.
pub(in crate::net) fn offer(
    session: &Arc<Session>,
    source: &Source,
    holds: usize,
) -> Result<Attachment, OpenError> {
    let (id, has_delivered) = (OnceLock::new(), Mutex::new(true));
    let delivery = Arc::new(Delivery { session: Arc::downgrade(session), id, has_delivered });
    let (mut inlet, attachment) = source.attach_inside(holds, Some(delivery.clone()))?;
    inlet.stay_after_end();
    let (signal, mut info) = (Arc::clone(inlet.signal()), source.info().clone());
    let producer = Arc::clone(&attachment.signal);
    let sender =
        Sender { inlet: Some(inlet), producer, delivery: delivery.clone(), retracted: None };
    let opened = session.update(|state, now| {
        let mut description = Vec::new();
        info.timebase.origin = state.engine.time_for_peer(info.timebase.origin);
        info.encode(&mut description);
        let (frame_bytes, is_lossless) = (info.frame_bytes, info.lossless);
        let terms = Terms { frame_bytes, window: (holds - 1).max(1), is_lossless, description };
        // A refused sender is dropped in there, which wakes the producer.
        defer_wakes(|| state.engine.open_stream(now, info.priority, terms, Box::new(sender)))
    });
    let id = opened.map_err(for_producer)?;
    delivery.id.get_or_init(|| id);
    keep_telling(session, &signal, move |engine, now| engine.poll_source(now, id));
    Ok(attachment)
}

fn for_producer(ending: Ending) -> Ended {
    match ending {
        Ending::Complete => Ended::Finished,
        Ending::Refused(Refusal::ReaderLeft) => Ended::ReaderLeft,
        Ending::Refused(refusal) => Ended::Refused(refusal.to_string()),
        Ending::Closed(closed) => Ended::Channel(closed),
    }
}

/// What the producer may ask about its frames on the network.
struct Delivery {
    session: Weak<Session>,
    id: OnceLock<StreamId>,
    /// Locked while a frame or gap leaves the pool, so that it is never in neither place.
    has_delivered: Mutex<bool>,
}

impl Courier for Delivery {
    fn budget(&self, interval: Duration) -> usize {
        let Some((session, &id)) = self.session.upgrade().zip(self.id.get()) else { return 0 };
        session.update(|state, now| state.engine.frame_budget(now, id, interval))
    }

    fn has_delivered(&self) -> bool {
        *self.has_delivered.lock()
    }
}

struct Sender {
    /// Until the stream ends.
    inlet: Option<Inlet>,
    producer: Arc<Signal>,
    delivery: Arc<Delivery>,
    /// The last retraction that the engine has heard of.
    retracted: Option<u64>,
}

impl Sender {
    fn with_inlet<T>(&mut self, action: impl FnOnce(&mut Inlet) -> T) -> T {
        defer_wakes(|| action(self.inlet.as_mut().expect("no call follows the end")))
    }
}

impl FrameSource for Sender {
    fn next(&mut self) -> Option<Next> {
        let delivery = Arc::clone(&self.delivery);
        let mut has_delivered = delivery.has_delivered.lock();
        let next = match self.with_inlet(Inlet::next) {
            Ok(Some(Item::Frame(frame))) => {
                Next::Frame(head(&frame), frame.shared_pieces().collect())
            }
            Ok(Some(Item::Gap(gap))) => Next::Gap(gap_for_engine(gap)),
            Ok(None) | Err(RecvError::TooManyHeld { .. }) => return None,
            Err(RecvError::Ended(_)) => Next::End,
        };
        *has_delivered = false;
        Some(next)
    }

    fn take_retraction(&mut self) -> Option<u64> {
        let through = self.inlet.as_ref()?.retracted_through()?;
        (self.retracted.replace(through) != Some(through)).then_some(through)
    }

    fn on_delivered(&mut self) {
        *self.delivery.has_delivered.lock() = true;
        self.with_inlet(Inlet::wake_producer);
    }

    fn on_skip(&mut self, virtual_time: u64) {
        self.with_inlet(|inlet| inlet.skip_to(virtual_time));
    }

    fn on_need_of_independent(&mut self) {
        self.with_inlet(|inlet| inlet.latest().inspect(|&time| inlet.ask_for_independent(time)));
    }

    fn on_end(&mut self, ending: Ending) {
        defer_wakes(|| {
            self.producer.end(for_producer(ending));
            self.inlet = None;
        });
    }
}

fn head(frame: &Frame) -> FrameHead {
    FrameHead {
        virtual_time: frame.time(),
        stamp: frame.stamp(),
        is_dependent: frame.is_dependent(),
        metadata: frame.metadata().into(),
    }
}
