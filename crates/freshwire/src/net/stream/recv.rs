//! The receiving end: the producer of a pool on this side, into which the engine copies slices.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Waker;

use freshwire_proto::{
    self as proto, Ending, FrameHead, FrameSink, Refusal, StreamId, Terms, Wishes,
};

use super::{MAX_WINDOW, gap_for_pool, keep_telling};
use crate::Options;
use crate::driver::waker_fn;
use crate::link::Topic;
use crate::net::session::Session;
use crate::stream::{
    Attachment, Audience, Buffer, Config, Ended, Info, OpenError, Outlet, Signal, Streams,
};
use crate::sync::Mutex;
use crate::waiting::defer_wakes;

const DEFAULT_MAX_STREAM_BYTES: u64 = 2 << 30;

/// What answers the peer's offers, with no help from the application. Wake it with nothing locked.
pub(in crate::net) fn answer_offers(
    session: &Arc<Session>,
    streams: &Arc<Streams>,
    options: &Options,
) -> Waker {
    let desk = Desk {
        streams: Arc::downgrade(streams),
        most_bytes: options.max_stream_bytes.map_or(DEFAULT_MAX_STREAM_BYTES, |bytes| bytes as u64),
        reserved: Mutex::default(),
    };
    let session = Arc::downgrade(session);
    waker_fn(move || {
        let Some(session) = session.upgrade() else { return };
        // All at once, or each answer would wake us again from within.
        let offers: Vec<_> =
            session.take(|engine, _| std::iter::from_fn(|| engine.take_offer()).collect());
        for (id, terms) in offers {
            if let Err(refusal) = desk.accept(&session, id, &terms) {
                session.update(|state, _| state.engine.refuse_stream(id, refusal));
            }
        }
    })
}

struct Desk {
    streams: Weak<Streams>,
    /// What the peer may make this side reserve.
    most_bytes: u64,
    /// What each of its streams takes, for as long as that has a reader.
    reserved: Mutex<Vec<(Weak<Signal>, u64)>>,
}

impl Desk {
    fn accept(&self, session: &Arc<Session>, id: StreamId, terms: &Terms) -> Result<(), Refusal> {
        let config = Config::claimed(read_offer(session, terms)?);
        let streams = self.streams.upgrade().ok_or(Refusal::ReaderLeft)?;
        let mut reserved = self.reserved.lock();
        streams.check_room().map_err(Refusal::Failed)?;
        reserved.retain(|(reader, _)| reader.strong_count() > 0);
        let available = self.most_bytes - reserved.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let needed = config.reserved_bytes() as u64;
        if needed > available {
            return Err(Refusal::TooMuchMemory { needed, available });
        }

        let holds = config.info.holds;
        let outlet =
            Outlet::new(&config, Audience::One { holds }, streams.memory()).map_err(for_sender)?;
        let (inlet, attachment) = outlet.source().attach_inside(holds, None).map_err(for_sender)?;
        reserved.push((Arc::downgrade(inlet.signal()), needed));
        streams.deliver(inlet);
        drop(reserved);

        let pool = Some(Pool { outlet, buffers: BTreeMap::new() });
        let sink = Box::new(Receiver { pool, reader: attachment.clone(), wish: None });
        session.update(|state, _| state.engine.accept_stream(id, sink));
        keep_telling(session, &attachment.signal, move |engine, _| engine.poll_sink(id));
        session.wake(Topic::Record);
        Ok(())
    }
}

/// The settings of the pool on this side, which has a buffer for each frame on its way.
fn read_offer(session: &Session, terms: &Terms) -> Result<Info, Refusal> {
    let own_time = |time| session.lock().engine.time_from_peer(time);
    let info = Info::decode(&terms.description, own_time).map_err(Refusal::Failed)?;
    let is_consistent = (info.frame_bytes, info.lossless) == (terms.frame_bytes, terms.is_lossless);
    if !is_consistent || !(1..=MAX_WINDOW).contains(&terms.window) {
        return Err(Refusal::Failed("its description contradicts its offer".into()));
    }
    Ok(Info { optional_depth: 0, borrows: terms.window, ..info })
}

fn for_sender(error: OpenError) -> Refusal {
    match error {
        OpenError::Memory { needed, available, .. } => {
            Refusal::TooMuchMemory { needed: needed as u64, available: available as u64 }
        }
        error => Refusal::Failed(error.to_string()),
    }
}

struct Pool {
    outlet: Outlet,
    /// Those that are being filled, by the numbers of their frames.
    buffers: BTreeMap<u64, Buffer>,
}

struct Receiver {
    /// Until the stream ends.
    pool: Option<Pool>,
    reader: Attachment,
    /// The reader's last wish for an independent frame that the engine has heard of.
    wish: Option<u64>,
}

impl Receiver {
    #[inline]
    fn pool(&mut self) -> &mut Pool {
        self.pool.as_mut().expect("no call follows the end")
    }
}

/// The engine has checked sizes and times, so the pool refuses something only if its reader has
/// left. The engine learns of that from the wishes.
impl FrameSink for Receiver {
    fn borrow(&mut self, number: u64, bytes: usize) -> bool {
        let Pool { outlet, buffers } = self.pool();
        let Ok(Some(mut buffer)) = defer_wakes(|| outlet.buffer()) else { return false };
        buffer.set_len(bytes).is_ok() && buffers.insert(number, buffer).is_none()
    }

    fn write(&mut self, number: u64, offset: usize, bytes: &[u8]) {
        if let Some(buffer) = self.pool().buffers.get_mut(&number) {
            buffer[offset..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    fn publish(&mut self, number: u64, head: FrameHead) {
        let Pool { outlet, buffers } = self.pool();
        let Some(mut buffer) = buffers.remove(&number) else { return };
        buffer.set_stamp(head.stamp);
        buffer.set_dependent(head.is_dependent);
        buffer.set_metadata(&head.metadata).expect("both have the same limit");
        _ = defer_wakes(|| outlet.publish(buffer, head.virtual_time));
    }

    fn give_back(&mut self, number: u64) {
        self.pool().buffers.remove(&number);
    }

    fn publish_gap(&mut self, gap: proto::Gap) {
        _ = defer_wakes(|| self.pool().outlet.report_gap(gap_for_pool(gap)));
    }

    /// A pool retracts all that it has, and no later frame is released before its retraction.
    fn retract(&mut self, _through: u64) {
        defer_wakes(|| self.pool().outlet.retract());
    }

    fn wishes(&mut self) -> Wishes {
        let Pool { outlet, buffers } = self.pool();
        let free_buffers = defer_wakes(|| outlet.room()).saturating_sub(buffers.len());
        let (skip_to, wish, has_left) =
            (outlet.wanted_from(), outlet.wish(), outlet.ended().is_some());
        let needs_independent = wish > self.wish;
        self.wish = self.wish.max(wish);
        Wishes { free_buffers, skip_to, needs_independent, has_left }
    }

    fn on_end(&mut self, ending: Ending) {
        let unfinished = match ending {
            Ending::Complete => None,
            Ending::Refused(refusal) => Some(Ended::Broken(refusal.to_string())),
            Ending::Closed(closed) => Some(Ended::Channel(closed)),
        };
        defer_wakes(|| {
            if let Some(reason) = unfinished {
                self.reader.abort(reason);
            }
            self.pool = None;
        });
    }
}
