//! Puts bytes that arrive in any order, and perhaps twice, back in order.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::entry::Entry;
use crate::wire::{Malformed, Reader};
use crate::{Payload, Time};

/// What keeping a run of bytes apart costs, beside the bytes.
const RUN_BYTES: usize = 64;
/// A payload of this size takes the buffer with it, rather than being copied out.
const TAKE_BUFFER_BYTES: usize = 16 << 10;

/// Grows with the bytes that arrive, never with the sizes that a peer claims.
#[derive(Debug, Default)]
pub(super) struct Reassembly {
    ordered: Vec<u8>,
    /// How much of `ordered` has been parsed.
    parsed: usize,
    /// The offset just past `ordered`.
    end: u64,
    /// Runs that wait behind a gap. They do not overlap.
    ahead: BTreeMap<u64, Vec<u8>>,
    ahead_bytes: usize,
}

impl Reassembly {
    /// Every byte before this offset has arrived.
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// The bytes that are in order, and not yet taken as entries.
    pub(super) fn unparsed_bytes(&self) -> usize {
        self.ordered.len() - self.parsed
    }

    pub(super) fn weight(&self) -> usize {
        self.ordered.len() + self.ahead_bytes
    }

    pub(super) fn insert(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Malformed> {
        offset.checked_add(bytes.len() as u64).ok_or(Malformed("an offset is out of range"))?;
        if offset > self.end {
            self.insert_ahead(offset, bytes);
            return Ok(());
        }
        self.extend(offset, bytes);
        while let Some(run) = self.ahead.first_entry().filter(|run| *run.key() <= self.end) {
            let (offset, bytes) = run.remove_entry();
            self.ahead_bytes -= bytes.len() + RUN_BYTES;
            self.extend(offset, &bytes);
        }
        Ok(())
    }

    /// Hands the birth and bytes of each small event at the front to `take`, with no entry built.
    #[inline]
    pub(super) fn take_events(
        &mut self,
        time: &mut Time,
        most_bytes: usize,
        mut take: impl FnMut(Time, &[u8]),
    ) {
        let mut reader = Reader::new(&self.ordered[self.parsed..]);
        while let Some((born, data)) = Entry::read_event(&mut reader, *time)
            && data.len() < TAKE_BUFFER_BYTES.min(most_bytes)
        {
            take(born, data);
            (*time, self.parsed) = (born, self.ordered.len() - reader.len());
        }
    }

    /// The next entry, if all of it has arrived.
    #[inline]
    pub(super) fn next_entry(&mut self, time: &mut Time) -> Result<Option<Entry>, Malformed> {
        let mut reader = Reader::new(&self.ordered[self.parsed..]);
        let (mut entry, payload) = match Entry::read_in_place(&mut reader, time) {
            Ok(read) => read,
            Err(Reader::CUT_SHORT) => {
                self.ordered.drain(..std::mem::take(&mut self.parsed));
                // Only its length is counted, so a few bytes must not keep a large buffer.
                self.ordered.shrink_to((2 * self.ordered.len()).max(TAKE_BUFFER_BYTES / 4));
                return Ok(None);
            }
            Err(fault) => return Err(fault),
        };
        let end = self.ordered.len() - reader.len();
        // Only if it is most of the buffer, which would otherwise be kept alive by it.
        if payload.len() >= TAKE_BUFFER_BYTES.max(self.ordered.len() / 2) {
            let (start, rest) = (end - payload.len(), self.ordered[end..].to_vec());
            let buffer = Bytes::from(std::mem::replace(&mut self.ordered, rest));
            (entry.payload, self.parsed) = (Payload::from(buffer.slice(start..end)), 0);
        } else {
            (entry.payload, self.parsed) = (payload.into(), end);
        }
        Ok(Some(entry))
    }

    fn extend(&mut self, offset: u64, bytes: &[u8]) {
        let known = usize::try_from(self.end - offset).unwrap_or(usize::MAX);
        let news = bytes.get(known..).unwrap_or_default();
        self.ordered.extend_from_slice(news);
        self.end += news.len() as u64;
    }

    fn insert_ahead(&mut self, offset: u64, bytes: &[u8]) {
        let mut end = offset + bytes.len() as u64;
        // Walks back over the runs that overlap, and keeps what lies between them.
        while end > offset {
            let before = self.ahead.range(..end).next_back();
            let (start, gap) =
                before.map_or((0, 0), |(&start, run)| (start, start + run.len() as u64));
            let gap = gap.max(offset);
            if gap < end {
                let news = bytes[(gap - offset) as usize..(end - offset) as usize].to_vec();
                self.ahead_bytes += news.len() + RUN_BYTES;
                self.ahead.insert(gap, news);
            }
            end = start;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn overlapping_runs_are_kept_once_and_come_out_in_order(
            runs in prop::collection::vec((1..200usize, 0..56usize), 0..40),
        ) {
            let bytes: Vec<u8> = (0..=255).collect();
            let mut reassembly = Reassembly::default();
            for &(start, len) in &runs {
                reassembly.insert(start as u64, &bytes[start..start + len]).unwrap();
            }
            let covered = |at: usize| runs.iter().any(|&(start, len)| (start..start + len).contains(&at));
            let kept: usize = reassembly.ahead.values().map(Vec::len).sum();
            prop_assert_eq!(kept, (0..256).filter(|&at| covered(at)).count());
            for at in (0..256).filter(|&at| !covered(at)) {
                reassembly.insert(at as u64, &bytes[at..=at]).unwrap();
            }
            prop_assert_eq!((reassembly.weight(), reassembly.ordered), (256, bytes));
        }
    }
}
