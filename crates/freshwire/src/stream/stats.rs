//! What the two ends of a stream count.

use freshwire_shm::frames::{Gap, GapCause};

/// A snapshot of a stream's producer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriterStats {
    /// Frames published.
    pub frames: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Frames that the producer took back unread, counted once for each reader.
    pub taken_back: u64,
    /// Readers.
    pub readers: usize,
    /// Frames that wait for the slowest reader.
    pub waiting: usize,
    /// How many can wait, with the optional memory that the stream has now.
    pub depth: usize,
    /// Buffers in the pool.
    pub buffers: usize,
    /// Those that are neither borrowed, waiting nor held.
    pub free_buffers: usize,
    /// The memory that the pool takes.
    pub memory_bytes: usize,
}

/// A snapshot of a stream's reader.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReaderStats {
    /// Frames handed over.
    pub frames: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Frames that became gaps.
    pub missed: Missed,
    /// Frames that are held now.
    pub held: usize,
}

/// Frames that became gaps, by [`GapCause`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missed {
    /// Their validity ended.
    pub expired: u64,
    /// Newer ones took their room.
    pub overrun: u64,
    /// The producer took them back.
    pub retracted: u64,
    /// The reader passed over them.
    pub skipped: u64,
    /// The network lost them.
    pub lost: u64,
}

impl Missed {
    /// Of all causes.
    pub fn total(&self) -> u64 {
        let Self { expired, overrun, retracted, skipped, lost } = *self;
        [expired, overrun, retracted, skipped, lost].into_iter().fold(0, u64::saturating_add)
    }

    pub(super) fn count(&mut self, gap: Gap) {
        let count = match gap.cause {
            GapCause::Expired => &mut self.expired,
            GapCause::Overrun => &mut self.overrun,
            GapCause::Retracted => &mut self.retracted,
            GapCause::Skipped => &mut self.skipped,
            _ => &mut self.lost,
        };
        *count = count.saturating_add(gap.frames);
    }
}
