//! What has become of a reader's frames so far, and so whether the next is fit to hand over.

use freshwire_proto::Time;
use freshwire_shm::frames::{Gap, GapCause, Gaps};

use super::{Frame, ReaderStats};
use crate::inspect::{self, Listing};
use crate::message::has_expired;

#[derive(Default)]
pub(super) struct Ledger {
    /// Those that the application has not been told of.
    pub(super) gaps: Gaps,
    /// The last gap, unless a frame has been handed over since.
    pub(super) last_gap: Option<Gap>,
    pub(super) has_dependents: bool,
    pub(super) stats: ReaderStats,
    pub(super) listing: Listing,
}

impl Ledger {
    #[inline(never)]
    pub(super) fn miss(&mut self, gap: Gap) {
        self.gaps.push(gap);
        self.stats.missed.count(gap);
        self.listing.count_missed(gap.frames);
        self.last_gap = Some(gap);
    }

    /// Why `frame` is not to be handed over, if it is not.
    #[inline(always)]
    pub(super) fn judge(&mut self, frame: &Frame, wanted_from: u64) -> Option<GapCause> {
        self.has_dependents |= frame.is_dependent();
        if frame.time() < wanted_from {
            Some(GapCause::Skipped)
        } else if frame.is_retracted() {
            Some(GapCause::Retracted)
        } else if has_expired(frame.stamp()) {
            Some(GapCause::Expired)
        } else if frame.is_dependent() {
            let joined_late = (self.stats.frames == 0).then_some(GapCause::Skipped);
            self.last_gap.map(|gap| gap.cause).or(joined_late)
        } else {
            None
        }
    }

    #[inline(always)]
    pub(super) fn hand_over(&mut self, frame: &Frame) {
        self.stats.frames += 1;
        self.stats.bytes += frame.len() as u64;
        self.last_gap = None;
        if inspect::is_watched() {
            self.count(frame.stamp().born, frame.len());
        }
    }

    #[cold]
    #[inline(never)]
    fn count(&self, born: Time, bytes: usize) {
        self.listing.count(born, bytes, 0);
    }
}
