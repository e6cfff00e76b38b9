//! Keeps a reader from treading on the heels of a sender that sends flat out.
//!
//! A reader that polls the very slot being written takes its cache line away in mid-write, and one
//! that sleeps costs the sender a system call. Either can cut the sender's rate tenfold. So a reader
//! that has caught up with a flood stands back for a moment, and then reads a batch.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

/// This many records without a wait make a flood.
const FLOOD_RECORDS: u32 = 16;
/// Long enough for a flood to show, and shorter than going to sleep takes.
const PAUSE: Duration = Duration::from_micros(4);
/// A spinning reader may slow a flood so much that it never sees one, so it tries a pause after
/// this many waits. That is rare enough to stay out of a round trip's 99.9th percentile.
const WAITS_PER_TRIAL: u32 = 2048;

#[derive(Default)]
pub(super) struct Flood {
    /// Records since the last wait.
    streak: u32,
    waits: u32,
}

impl Flood {
    /// Returns whether more records are likely to be waiting.
    #[inline(always)]
    pub(super) fn count_record(&mut self) -> bool {
        self.streak = self.streak.saturating_add(1);
        self.streak > 1
    }

    /// Called when the reader has caught up. Returns whether it paused.
    #[inline]
    pub(super) fn give_way(&mut self, spins: bool) -> bool {
        self.waits = (self.waits + 1) % WAITS_PER_TRIAL;
        let pauses = std::mem::take(&mut self.streak) >= FLOOD_RECORDS || spins && self.waits == 0;
        if pauses {
            let end = Instant::now() + PAUSE;
            while Instant::now() < end {
                spin_loop();
            }
        }
        pauses
    }
}
