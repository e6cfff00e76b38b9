//! How far a run of bytes has got to the peer.

use std::ops::Range;

use rangemap::RangeSet;

/// Which bytes of a log, a large value or a frame are sent, acknowledged, or to be sent again.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// Every byte before this was sent at least once.
    pub(crate) sent: u64,
    /// Every byte before this has arrived.
    pub(crate) arrived: u64,
    arrived_ahead: RangeSet<u64>,
    pub(crate) lost: RangeSet<u64>,
    /// Not known to be lost, but worth another copy.
    pub(crate) repeats: RangeSet<u64>,
}

impl Progress {
    pub(crate) fn on_arrived(&mut self, bytes: Range<u64>) {
        if bytes.end <= self.arrived {
            return;
        }
        self.on_resent(bytes.clone());
        if bytes.start > self.arrived {
            return self.arrived_ahead.insert(bytes);
        }
        self.arrived = bytes.end;
        while let Some(next) = self.arrived_ahead.first().cloned()
            && next.start <= self.arrived
        {
            self.arrived = self.arrived.max(next.end);
            self.arrived_ahead.remove(next);
        }
    }

    pub(crate) fn on_lost(&mut self, bytes: Range<u64>) {
        self.lost.extend(self.missing(bytes));
    }

    /// Asks for a copy of what has not arrived of `bytes`, and returns how much that is.
    pub(crate) fn repeat(&mut self, bytes: Range<u64>) -> usize {
        let missing = self.missing(bytes);
        let total: u64 = missing.iter().map(|range| range.end - range.start).sum();
        self.repeats.extend(missing);
        total as usize
    }

    pub(crate) fn on_resent(&mut self, bytes: Range<u64>) {
        for wanted in [&mut self.lost, &mut self.repeats] {
            if !wanted.is_empty() {
                wanted.remove(bytes.clone());
            }
        }
    }

    /// How many separate runs have arrived behind a gap.
    pub(crate) fn runs_ahead(&self) -> usize {
        self.arrived_ahead.len()
    }

    fn missing(&self, bytes: Range<u64>) -> Vec<Range<u64>> {
        let unsure = bytes.start.max(self.arrived)..bytes.end;
        if unsure.is_empty() { Vec::new() } else { self.arrived_ahead.gaps(&unsure).collect() }
    }
}
