//! One channel's share in a stream that goes to many.

use std::fmt;

use super::{Attachment, Ended, WeakSource};
use crate::fork::{Guarded, ProcessBound};

/// Keeps one peer a reader of a stream: see [`Writer::offer`](super::Writer::offer).
///
/// Dropping it withdraws the stream from that peer, without waiting. The frames that it has not
/// read become a gap, and its stream then ends as [`Finished`](Ended::Finished). An offer keeps
/// neither the stream nor the channel open, and can move to another thread.
#[must_use = "dropping an offer withdraws the stream"]
pub struct Offer(ProcessBound<(WeakSource, Attachment)>);

impl Offer {
    pub(super) fn new(source: WeakSource, attachment: Attachment) -> Self {
        Self(ProcessBound::new((source, attachment)))
    }

    /// Why the peer is no reader any more, if it is not: it refused the stream or dropped its
    /// reader, its channel ended, or the writer finished. Asking takes microseconds.
    pub fn ended(&self) -> Option<Ended> {
        if let Err(forked) = self.0.guard().check() {
            return Some(Ended::Channel(forked));
        }
        let (source, attachment) = &*self.0;
        source.upgrade().map_or(Some(Ended::Finished), |source| source.ending_of(attachment))
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        let (source, attachment) = &*self.0;
        if !self.0.is_inherited()
            && let Some(source) = source.upgrade()
        {
            source.withdraw(attachment);
        }
    }
}

impl fmt::Debug for Offer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Offer").finish_non_exhaustive()
    }
}
