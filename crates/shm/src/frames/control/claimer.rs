//! The reader's end of a control area.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::entry::{self, Descriptor, Entry, Words};
use super::gap::Gap;
use super::{
    BROKEN_BEFORE, CURSOR, Control, Cursor, FAREWELL, Farewell, LEFT, PRODUCER_BELL, WANTED_FROM,
    WORD,
};
use crate::bell::Ringer;
use crate::queue::Corrupt;

/// What one attempt to claim an entry came to.
#[derive(Debug)]
pub enum Claim {
    /// Nothing waits.
    Nothing,
    /// Every hold is in use.
    NoHold,
    /// There was a gap, or the producer took the entry first. More may wait.
    Again,
    /// A frame is the reader's until the hold of this number is released.
    Frame(usize),
}

/// Takes frames and gaps, in order.
pub struct Claimer {
    control: Control,
    ringer: Ringer,
    /// As last seen.
    cursor: Cursor,
    /// The virtual time of the last frame, or the end of the last gap.
    latest: Option<u64>,
}

impl Claimer {
    /// The reader's end of `control`.
    pub fn new(control: Control) -> Self {
        let ringer = control.ringer(PRODUCER_BELL);
        Self { control, ringer, cursor: Cursor::default(), latest: None }
    }

    /// What frames are released through, from any thread.
    pub fn holds(&self) -> Holds {
        Holds(self.control.clone())
    }

    /// The virtual time of the last frame that was claimed, or the end of the last gap.
    pub fn latest(&self) -> Option<u64> {
        self.latest
    }

    /// How many entries there can be in the ring.
    #[inline]
    pub fn slots(&self) -> usize {
        self.control.shape.slots
    }

    /// The number of a hold that is not in use.
    #[inline(always)]
    pub fn free_hold(&self) -> Option<usize> {
        // Acquire: pairs with `Holds::release`, for the hold's next store to pass on.
        (0..self.control.shape.holds).find(|&hold| self.control.hold(hold).load(Acquire) == 0)
    }

    /// Tries once for the next entry. What it gets goes to `gap`, and then to `frame` with its hold.
    #[inline(always)]
    pub fn claim(
        &mut self,
        mut gap: impl FnMut(Gap),
        frame: impl FnOnce(usize, Descriptor),
    ) -> Result<Claim, Corrupt> {
        let Some(hold) = self.free_hold() else { return Ok(Claim::NoHold) };
        let position = self.cursor.position();
        if self.cursor.summary().is_some() {
            return self.claim_after_summary(hold, &mut gap, frame);
        }
        let Some(words) = self.read_entry(position) else { return Ok(Claim::Nothing) };
        if self.take_entry(hold) { self.open(hold, words, gap, frame) } else { Ok(Claim::Again) }
    }

    /// Takes the summary, and any entry after it, in one step. Otherwise a fast producer could
    /// leave the reader nothing but gaps.
    #[cold]
    fn claim_after_summary(
        &mut self,
        hold: usize,
        mut gap: &mut dyn FnMut(Gap),
        frame: impl FnOnce(usize, Descriptor),
    ) -> Result<Claim, Corrupt> {
        let position = self.cursor.position();
        let summary = entry::read_summary(&self.control.region, self.cursor.summary_place());
        let words = self.read_entry(position);
        let is_ours = if words.is_some() {
            self.take_entry(hold)
        } else {
            self.advance(Cursor::at(position))
        };
        if !is_ours {
            return Ok(Claim::Again);
        }
        self.report(summary?.as_slice(), &mut gap)?;
        words.map_or(Ok(Claim::Again), |words| self.open(hold, words, gap, frame))
    }

    /// Tries to make the entry at the cursor ours, under `hold`.
    #[inline(always)]
    fn take_entry(&mut self, hold: usize) -> bool {
        let next = self.cursor.position() + 1;
        // Release: the producer may see this in place of the hold's last release.
        self.control.hold(hold).store(next, Release);
        let is_ours = self.advance(Cursor::at(next));
        if !is_ours {
            self.control.hold(hold).store(0, Release);
        }
        is_ours
    }

    #[inline(always)]
    fn open(
        &mut self,
        hold: usize,
        words: Words,
        gap: impl FnMut(Gap),
        frame: impl FnOnce(usize, Descriptor),
    ) -> Result<Claim, Corrupt> {
        match entry::decode(words)? {
            Entry::Frame(found) => {
                self.pass(found.time, found.time)?;
                frame(hold, found);
                Ok(Claim::Frame(hold))
            }
            Entry::Gap(found) => {
                self.control.hold(hold).store(0, Release);
                self.report(&[found], gap).map(|()| Claim::Again)
            }
        }
    }

    /// Whether a claim would come to anything, or the producer has ended the stream.
    #[inline(always)]
    pub fn has_news(&self) -> bool {
        let position = self.cursor.position();
        self.control.word(self.control.shape.slot(position)).load(Relaxed) > position
            || self.cursor.summary().is_some()
            || self.farewell().is_some()
    }

    /// An entry that was taken back, or even overwritten, is read too. The swap then fails, which
    /// is how the reader learns of it without polling the cursor.
    #[inline(always)]
    fn read_entry(&self, position: u64) -> Option<Words> {
        let slot = self.control.shape.slot(position);
        // Acquire: pairs with `Feed::append`.
        let is_written = self.control.word(slot).load(Acquire) > position;
        is_written.then(|| entry::read_words(&self.control.region, slot + WORD))
    }

    /// Moves the cursor, unless the producer has moved it since it was last seen.
    #[inline(always)]
    fn advance(&mut self, to: Cursor) -> bool {
        // Pairs with `Feed::collect` and `Feed::take_back`.
        let swap = self.control.word(CURSOR).compare_exchange(self.cursor.0, to.0, AcqRel, Acquire);
        self.cursor = swap.map_or_else(Cursor, |_| to);
        swap.is_ok()
    }

    fn report(&mut self, gaps: &[Gap], mut gap: impl FnMut(Gap)) -> Result<(), Corrupt> {
        gaps.iter().try_for_each(|&found| self.pass(found.first, found.last).map(|()| gap(found)))
    }

    #[inline(always)]
    fn pass(&mut self, from: u64, to: u64) -> Result<(), Corrupt> {
        if Some(from) <= self.latest || to < from {
            return Err(Corrupt::Time);
        }
        self.latest = Some(to);
        Ok(())
    }

    /// The virtual time of the newest frame that waits and depends on no other.
    #[inline]
    pub fn newest_independent(&mut self) -> Option<u64> {
        // Acquire: pairs with `Feed::take_back`.
        self.cursor = Cursor(self.control.word(CURSOR).load(Acquire));
        let positions = (self.cursor.position()..).take(self.slots());
        // An entry that is overwritten meanwhile gives the time of another that was published.
        let entries = positions.map_while(|position| self.read_entry(position));
        entries.fold(None, |newest, words| match entry::decode(words) {
            Ok(Entry::Frame(frame)) if !frame.dependent => Some(frame.time),
            _ => newest,
        })
    }

    /// How the producer ended the stream, if it has. All its entries are visible after this call.
    #[inline]
    pub fn farewell(&self) -> Option<Farewell> {
        // Acquire: pairs with `Feed::finish`.
        match self.control.word(FAREWELL).load(Acquire) {
            0 => None,
            word if word == Farewell::Finished as u64 => Some(Farewell::Finished),
            _ => Some(Farewell::Broken),
        }
    }

    /// Tells the producer that no frame before `time` is wanted.
    pub fn want_from(&self, time: u64) {
        self.control.word(WANTED_FROM).store(time, Relaxed);
    }

    /// Tells the producer that nothing more will be claimed.
    pub fn leave(&self) {
        // Release: pairs with `Feed::reader_has_left`.
        self.control.word(LEFT).store(1, Release);
    }

    /// Call after a change that the producer may wait for. Returns whether to tell a watcher.
    #[inline(always)]
    #[must_use]
    pub fn ring(&mut self) -> bool {
        self.ringer.ring()
    }
}

/// The part of the reader's end that its frames keep.
pub struct Holds(Control);

impl Holds {
    /// Gives back the frame that was claimed with `hold`.
    #[inline(always)]
    pub fn release(&self, hold: usize) {
        // Release: pairs with `Feed::collect`.
        self.0.hold(hold).store(0, Release);
    }

    /// How many are in use.
    pub fn in_use(&self) -> usize {
        (0..self.0.shape.holds).filter(|&hold| self.0.hold(hold).load(Relaxed) != 0).count()
    }

    /// Asks the producer for an independent frame after virtual time `time`. Returns whether to
    /// tell a watcher.
    #[must_use]
    pub fn ask_for_independent(&self, time: u64) -> bool {
        let wish = time.saturating_add(1);
        self.0.word(BROKEN_BEFORE).fetch_max(wish, Relaxed) < wish
            && self.0.ringer(PRODUCER_BELL).ring()
    }
}
