//! The writing end of a queue.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Corrupt;
use super::format::{
    BLOCK_CELLS, CELL_BYTES, Cells, Draft, INLINE_BYTES, LOOK_AHEAD, Place, RECLAIM_BYTES, Tail,
    Word, is_last,
};
use super::heap::Heap;
use super::ledger::Ledger;
use crate::region::Region;
use crate::sync::BLOCK_SLOTS;

/// Appends and replaces records. A record's position is the number of records before it.
///
/// The caller keeps within the queue's [`Capacity`](super::Capacity), and calls
/// [`reclaim`](Self::reclaim) at each write if it [`should_reclaim`](Self::should_reclaim).
/// Each record has a private tag `T` for the caller's accounts, returned when the record is gone.
pub struct Producer<T> {
    cells: Cells,
    tail: Tail,
    place: Place,
    heap: Heap,
    /// The next slot's cell, with the lap of its block.
    next: Word,
    /// The first cell and last lap of each free block, most recently used last.
    free_blocks: Vec<Word>,
    /// Blocks from this one on have never been touched.
    fresh_block: u32,
    ledger: Ledger<Entry<T>>,
    written_since_reclaim: usize,
}

/// What we published, so that nothing need be read back from shared memory.
#[derive(Clone, Copy, Default)]
struct Entry<T> {
    word: Word,
    slot: u32,
    tag: T,
}

impl<T: Copy + Default> Producer<T> {
    pub(crate) fn new(region: &Region, place: Place) -> Self {
        Self {
            cells: place.cells_in(region),
            tail: place.tail_in(region),
            place,
            heap: Heap::new(place),
            next: Word(0).next_lap(),
            free_blocks: Vec::new(),
            fresh_block: 1,
            ledger: Ledger::new(),
            written_since_reclaim: 0,
        }
    }

    /// The position of the next record.
    #[inline]
    pub fn head(&self) -> u64 {
        self.ledger.head
    }

    /// The position of the oldest record that has not been reclaimed.
    #[inline]
    pub fn tail(&self) -> u64 {
        self.ledger.tail
    }

    /// Appends a record. Only a `changeable` one can be replaced or recalled; the others are
    /// cheaper to take.
    #[inline(always)]
    pub fn append(&mut self, draft: &Draft<'_>, changeable: bool, tag: T) -> Result<(), Corrupt> {
        let slot = self.next.cell();
        let mut word = Word(self.next.lap().0 | if changeable { Word::CLAIMABLE } else { 0 });
        if draft.body_bytes() > INLINE_BYTES {
            word = word.with_cell(self.heap.store(&self.cells, draft)?);
        }
        self.next = if is_last(slot) { self.link_block(slot + 1)? } else { Word(self.next.0 + 1) };
        let cell = self.cells.at(slot);
        if draft.body_bytes() <= INLINE_BYTES {
            draft.write_inline(cell);
        }
        // Release: publishes the record and the link to `Consumer::take`.
        cell.word(0).store(word.0, Release);
        self.ledger.push(Entry { word, slot, tag });
        self.written_since_reclaim += CELL_BYTES + draft.body_bytes();
        if slot % BLOCK_CELLS + LOOK_AHEAD < BLOCK_CELLS {
            self.cells.prefetch_to_write(slot + LOOK_AHEAD);
        }
        if draft.body_bytes() > INLINE_BYTES {
            self.heap.look_ahead(&self.cells, draft.body_bytes());
        }
        Ok(())
    }

    /// Picks the next block, and writes it into the link at `cell`.
    #[inline(never)]
    fn link_block(&mut self, cell: u32) -> Result<Word, Corrupt> {
        let block = match self.free_blocks.pop() {
            Some(block) => block,
            None if self.fresh_block < self.place.blocks => {
                self.fresh_block += 1;
                Word(0).with_cell((self.fresh_block - 1) * BLOCK_CELLS)
            }
            None => return Err(Corrupt::Hoarding),
        };
        let next = block.next_lap().with_cell(block.cell());
        self.cells.at(cell).write_u64(0, next.0);
        (0..LOOK_AHEAD).for_each(|slot| self.cells.prefetch_to_write(next.cell() + slot));
        Ok(next)
    }

    /// Puts `draft` in the place of the changeable record at `position`, and returns the tag to
    /// update. `None` means that the consumer has the record already, and nothing has changed.
    #[inline(always)]
    pub fn replace(&mut self, position: u64, draft: &Draft<'_>) -> Result<Option<&mut T>, Corrupt> {
        let Some(entry) = self.ledger.get_mut(position) else { return Ok(None) };
        debug_assert!(entry.word.has(Word::CLAIMABLE));
        let shared = self.cells.at(entry.slot).word(0);
        if shared.load(Relaxed) != entry.word.0 {
            return Ok(None);
        }
        let word = entry.word.with_cell(self.heap.store(&self.cells, draft)?);
        // Release: publishes the new record to `Consumer::take`.
        if shared.compare_exchange(entry.word.0, word.0, Release, Relaxed).is_err() {
            self.heap.release(word.cell());
            return Ok(None);
        }
        // The consumer reads what the word names after its claim, so it never saw the old record.
        self.heap.release(std::mem::replace(&mut entry.word, word).cell());
        self.written_since_reclaim += draft.body_bytes();
        Ok(Some(&mut entry.tag))
    }

    /// A way to take back the newest record, which must be changeable and is not to be replaced.
    pub fn recall_newest(&self) -> Option<Recall> {
        let position = (self.tail()..self.head()).next_back()?;
        let Entry { word, slot, .. } = *self.ledger.at(position);
        let progress = Progress(self.tail.clone());
        Some(Recall { progress, position, cells: self.cells.clone(), slot, word })
    }

    /// Whether to reclaim before writing a body of this size.
    #[inline]
    pub fn should_reclaim(&self, body_bytes: usize) -> bool {
        self.written_since_reclaim + body_bytes >= RECLAIM_BYTES
    }

    /// Frees the records that the consumer has finished with, and reports the position and tag of
    /// each, oldest first.
    #[inline]
    pub fn reclaim(&mut self, mut gone: impl FnMut(u64, &T)) -> Result<(), Corrupt> {
        // Acquire: the consumer's reads, up to `Taken::finish`, come before our reuse.
        let tail = self.tail.word().load(Acquire);
        if !(self.tail()..=self.head()).contains(&tail) {
            return Err(Corrupt::Tail);
        }
        for position in self.tail()..tail {
            let entry = self.ledger.at(position);
            self.heap.release(entry.word.cell());
            if is_last(entry.slot) {
                self.free_blocks.push(entry.word.with_cell(entry.slot + 1 - BLOCK_SLOTS));
            }
            gone(position, &entry.tag);
        }
        self.ledger.tail = tail;
        self.written_since_reclaim = 0;
        Ok(())
    }

    /// The positions and tags of the records from `position` on that the consumer has not taken.
    pub fn waiting_from(&self, position: u64) -> impl Iterator<Item = (u64, T)> {
        let taken = self.tail.word().load(Relaxed);
        let first = position.max(taken).max(self.tail());
        (first..self.head()).map(|position| (position, self.ledger.at(position).tag))
    }
}

/// Tells any thread how far a queue's consumer has come.
pub struct Progress(Tail);

impl Progress {
    pub(crate) fn new(region: &Region, place: Place) -> Self {
        Self(place.tail_in(region))
    }

    /// How many records the consumer says that it has taken.
    pub fn taken(&self) -> u64 {
        self.0.word().load(Acquire)
    }
}

/// Takes back one record, from any thread.
pub struct Recall {
    progress: Progress,
    position: u64,
    cells: Cells,
    slot: u32,
    word: Word,
}

impl Recall {
    /// Marks the record as withdrawn, unless the consumer has claimed it, and says which.
    pub fn withdraw(self) -> bool {
        let shared = self.cells.at(self.slot).word(0);
        let withdrawn = self.word.0 | Word::WITHDRAWN;
        // Laps wrap, so the word alone cannot tell a slot that was reused long ago.
        self.progress.taken() <= self.position
            && shared.compare_exchange(self.word.0, withdrawn, Relaxed, Relaxed).is_ok()
    }
}
