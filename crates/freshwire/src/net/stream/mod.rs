//! Frame streams over the network: the engine's sources and sinks, made of frame pools.
//!
//! The [sender](send) is one more reader of the producer's pool, and the [receiver](recv) is the
//! producer of a pool of its own. The engine calls both with the session locked, so whoever they
//! would wake is [deferred](crate::waiting::defer_wakes) until it is not.

mod recv;
mod send;

use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use freshwire_proto::{self as proto, Engine, Time};
pub(super) use recv::answer_offers;
pub(super) use send::{holds, offer};

use super::session::Session;
use crate::stream::{Gap, GapCause, MAX_HOLDS, MAX_METADATA_BYTES, Signal};

const _: () = assert!(MAX_METADATA_BYTES == proto::MAX_LABEL_BYTES);

/// The most frames of one stream that are on their way. The sender holds one more.
const MAX_WINDOW: usize = MAX_HOLDS - 1;

const CAUSES: [(GapCause, proto::GapCause); 5] = [
    (GapCause::Expired, proto::GapCause::Expired),
    (GapCause::Overrun, proto::GapCause::Overrun),
    (GapCause::Retracted, proto::GapCause::Retracted),
    (GapCause::Skipped, proto::GapCause::Skipped),
    (GapCause::Lost, proto::GapCause::Lost),
];

fn gap_for_engine(gap: Gap) -> proto::Gap {
    let cause = CAUSES.iter().find(|it| it.0 == gap.cause).map_or(proto::GapCause::Lost, |it| it.1);
    proto::Gap { first: gap.first, last: gap.last, frames: gap.frames, cause }
}

fn gap_for_pool(gap: proto::Gap) -> Gap {
    let cause = CAUSES.iter().find(|it| it.1 == gap.cause).map_or(GapCause::Lost, |it| it.0);
    Gap::new(gap.first, gap.last, gap.frames, cause)
}

/// Tells the engine of each change that a signal reports, on the thread that made the change.
struct Watcher<F> {
    session: Weak<Session>,
    signal: Weak<Signal>,
    tell: F,
}

/// Calls `tell` now, and after each change for as long as the signal and the session live.
fn keep_telling(
    session: &Arc<Session>,
    signal: &Arc<Signal>,
    tell: impl Fn(&mut Engine, Time) + Send + Sync + 'static,
) {
    let (session, signal) = (Arc::downgrade(session), Arc::downgrade(signal));
    Arc::new(Watcher { session, signal, tell }).wake();
}

impl<F: Fn(&mut Engine, Time) + Send + Sync + 'static> Wake for Watcher<F> {
    fn wake(self: Arc<Self>) {
        if let Some((session, signal)) = self.session.upgrade().zip(self.signal.upgrade()) {
            signal.watch(&Waker::from(Arc::clone(&self)));
            session.update(|state, now| (self.tell)(&mut state.engine, now));
        }
    }
}
