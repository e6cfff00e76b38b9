//! What a producer shares with one reader, apart from the frames' bytes.
//!
//! ```text
//! | magic, farewell | wishes | reader's bell | producer's bell | 2 summaries | cursor, holds | ring |
//! ```
//!
//! The *cursor* is the ring position of the oldest entry that is still to be had. The reader claims
//! an entry, and the producer takes entries back, by one compare-and-swap on it, so each entry goes
//! to exactly one of them. Before its swap the reader names the entry in one of its *holds*, which
//! is how it keeps the frame, and why it cannot keep more than it has holds. Before its own swap
//! the producer describes what it takes in a *summary*, which the new cursor points to.

mod claimer;
mod entry;
mod feed;
mod gap;

use std::sync::atomic::Ordering::Relaxed;

pub use claimer::{Claim, Claimer, Holds};
pub use entry::Descriptor;
pub use feed::{Feed, Unread};
pub use gap::{Gap, GapCause, Gaps};

use crate::bell::{Bell, Ringer};
use crate::queue::Corrupt;
use crate::region::Region;
use crate::sync::AtomicU64;

/// Ends in the version of this layout, and of the data area's.
const MAGIC: u64 = u64::from_le_bytes(*b"frshctl\x01");
const LINE: usize = 128;
const WORD: usize = 8;

const FAREWELL: usize = WORD;
/// The reader wants no frame before this virtual time.
const WANTED_FROM: usize = LINE;
/// The reader needs an independent frame at or after this virtual time. Zero for no wish.
const BROKEN_BEFORE: usize = LINE + WORD;
const LEFT: usize = LINE + 2 * WORD;
const READER_BELL: usize = 2 * LINE;
const PRODUCER_BELL: usize = 3 * LINE;
const SUMMARIES: usize = 4 * LINE;
const SUMMARY_BYTES: usize = 3 * LINE;
const CURSOR: usize = SUMMARIES + 2 * SUMMARY_BYTES;
const HOLDS: usize = CURSOR + WORD;

const _: () = assert!(WORD + gap::MAX_RUNS * entry::GAP_BYTES <= SUMMARY_BYTES);

/// The size of a control area, which both sides work out from the stream's settings.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    frames: usize,
    holds: usize,
    slots: usize,
    ring: usize,
}

impl Shape {
    /// For at most `frames` that wait and `holds` that the reader has.
    pub fn new(frames: usize, holds: usize) -> Self {
        // A gap before each frame, as many on their own, and one at the end.
        let slots = (3 * frames + 1).next_power_of_two();
        Self { frames, holds, slots, ring: (HOLDS + holds * WORD).next_multiple_of(LINE) }
    }

    pub(crate) fn bytes(self) -> usize {
        self.ring + self.slots * entry::BYTES
    }

    #[inline(always)]
    fn slot(self, position: u64) -> usize {
        self.ring + (position as usize & (self.slots - 1)) * entry::BYTES
    }
}

/// How a producer ended the stream for a reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Farewell {
    /// On purpose, with all its frames in the ring.
    Finished = 1,
    /// Because it found this control area corrupt.
    Broken = 2,
}

/// One side's view of a control area. Make its end and its bell once.
#[derive(Clone)]
pub struct Control {
    region: Region,
    shape: Shape,
    heavy_barriers: bool,
}

impl Control {
    pub(crate) fn new(region: Region, shape: Shape, heavy_barriers: bool) -> Self {
        Self { region, shape, heavy_barriers }
    }

    pub(crate) fn initialise(&self) {
        self.word(0).store(MAGIC, Relaxed);
        Bell::initialise(&self.region, READER_BELL);
        Bell::initialise(&self.region, PRODUCER_BELL);
    }

    pub(crate) fn check(&self) -> Result<(), Corrupt> {
        let intact = self.word(0).load(Relaxed) == MAGIC;
        intact.then_some(()).ok_or(Corrupt::Mark)
    }

    /// The bell that the reader waits on.
    pub fn reader_bell(&self) -> Bell {
        Bell::new(self.region.clone(), READER_BELL)
    }

    /// The bell that the producer waits on.
    pub fn producer_bell(&self) -> Bell {
        Bell::new(self.region.clone(), PRODUCER_BELL)
    }

    fn ringer(&self, bell: usize) -> Ringer {
        Ringer::new(&self.region, bell, self.heavy_barriers)
    }

    #[inline(always)]
    fn word(&self, offset: usize) -> &AtomicU64 {
        self.region.word(offset)
    }

    /// Holds a position plus one, or zero while it is free.
    #[inline(always)]
    fn hold(&self, hold: usize) -> &AtomicU64 {
        self.word(HOLDS + hold * WORD)
    }
}

/// A ring position, and which summary, if any, the reader has yet to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Cursor(u64);

impl Cursor {
    const UNTOLD: u64 = 1;
    const SECOND: u64 = 2;
    const FLAG_BITS: u32 = 2;

    #[inline(always)]
    fn at(position: u64) -> Self {
        Self(position << Self::FLAG_BITS)
    }

    #[inline(always)]
    fn position(self) -> u64 {
        self.0 >> Self::FLAG_BITS
    }

    /// Where the summary is.
    #[inline(always)]
    fn summary(self) -> Option<usize> {
        (self.0 & Self::UNTOLD != 0).then(|| self.summary_place())
    }

    fn summary_place(self) -> usize {
        SUMMARIES + usize::from(self.0 & Self::SECOND != 0) * SUMMARY_BYTES
    }

    /// At `position`, with the summary that this cursor does not point to.
    fn after_taking_back(self, position: u64) -> Self {
        Self(Self::at(position).0 | Self::UNTOLD | (!self.0 & Self::SECOND))
    }
}
