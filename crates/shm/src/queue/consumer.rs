//! The reading end of a queue. Every index and length that it reads is checked.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Corrupt;
use super::format::{
    BLOCK_CELLS, BODY, Cells, Extent, HEADER_BYTES, Header, INLINE_BYTES, LOOK_AHEAD, Place, Tail,
    WORD_BYTES, Word, is_last,
};
use crate::region::Region;
use crate::sync::AtomicU64;

/// Takes records in order.
pub struct Consumer {
    cells: Cells,
    tail: Tail,
    place: Place,
    /// The next slot's cell, with the lap of its block.
    next: Word,
    taken: u64,
}

impl Consumer {
    pub(crate) fn new(region: &Region, place: Place) -> Self {
        let (cells, tail) = (place.cells_in(region), place.tail_in(region));
        Self { cells, tail, place, next: Word(0).next_lap(), taken: 0 }
    }

    /// How many records have been taken.
    #[inline]
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// Whether [`take`](Self::take) would return `Ok(None)`.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        Word(self.next_word().load(Relaxed)).next_lap() == self.next.lap()
    }

    /// Fetches a slot further on. That pays if it has been written, and slows the producer if not.
    #[inline(always)]
    pub fn look_ahead(&self) {
        if self.next.cell() % BLOCK_CELLS + LOOK_AHEAD < BLOCK_CELLS {
            self.cells.prefetch(self.next.cell() + LOOK_AHEAD);
        }
    }

    /// Claims the next record, which from then on cannot be replaced or withdrawn. It stays the
    /// next record until it is finished.
    #[inline(always)]
    pub fn take(&mut self) -> Result<Option<Taken<'_>>, Corrupt> {
        let shared = self.next_word();
        // Acquire, in both loads: pairs with `Producer::append` and `Producer::replace`.
        let mut word = Word(shared.load(Acquire));
        if word.next_lap() == self.next.lap() {
            return Ok(None);
        }
        if word.has(Word::CLAIMABLE) {
            // With its result unused, this is one instruction that cannot fail, not a loop.
            shared.fetch_or(Word::CLAIMED, Relaxed);
            word = Word(shared.load(Acquire));
        }
        if word.lap() != self.next.lap() {
            return Err(Corrupt::Sequence);
        }
        let (first, limit) = match word.cell() {
            0 => (self.next.cell(), INLINE_BYTES),
            cell => {
                self.check_extent(cell, 1)?;
                // The start of the body then crosses from the producer's core with the header.
                self.cells.prefetch(cell);
                self.cells.prefetch(cell + 1);
                (cell, self.place.body_bytes)
            }
        };
        let (header, body_bytes) = Header::read(self.cells.at(first));
        if body_bytes > limit {
            return Err(Corrupt::Size);
        }
        Ok(Some(Taken { consumer: self, header, body_bytes, first, word }))
    }

    #[inline(always)]
    fn next_word(&self) -> &AtomicU64 {
        // A slot is two cache lines. This way both cross from the producer's core at once.
        self.cells.prefetch_second_line(self.next.cell());
        self.cells.at(self.next.cell()).word(0)
    }

    #[inline]
    fn check_extent(&self, first: u32, cells: u32) -> Result<(), Corrupt> {
        let room = self.place.heap_end().saturating_sub(first);
        let is_in_heap = first >= self.place.heap_start() && (1..=room).contains(&cells);
        is_in_heap.then_some(()).ok_or(Corrupt::Cell)
    }

    /// Moves on from the last slot of a block.
    #[inline(never)]
    fn follow_link(&mut self) -> Result<(), Corrupt> {
        let link = Word(self.cells.at(self.next.cell() + 1).read_u64(0));
        if link.cell() >= self.place.heap_start() || !link.cell().is_multiple_of(BLOCK_CELLS) {
            return Err(Corrupt::Link);
        }
        self.next = link;
        Ok(())
    }
}

/// A claimed record. Read it, then [`finish`](Self::finish).
#[must_use]
pub struct Taken<'a> {
    consumer: &'a mut Consumer,
    /// Its fixed part.
    pub header: Header,
    body_bytes: usize,
    /// The cell with its header.
    first: u32,
    word: Word,
}

impl Taken<'_> {
    /// The size of its body.
    #[inline]
    pub fn body_bytes(&self) -> usize {
        self.body_bytes
    }

    /// Whether the producer took it back.
    #[inline]
    pub fn is_withdrawn(&self) -> bool {
        self.word.has(Word::WITHDRAWN)
    }

    /// The body, followed by leftovers, if it is small. A copy of fixed size is the fastest.
    #[inline(always)]
    pub fn inline_body(&self) -> Option<[u8; INLINE_BYTES]> {
        (self.body_bytes <= INLINE_BYTES).then(|| {
            let mut body = [0; INLINE_BYTES];
            self.consumer.cells.at(self.first).read(BODY, &mut body);
            body
        })
    }

    /// Appends the body to `out`.
    pub fn read_body(&self, out: &mut Vec<u8>) -> Result<(), Corrupt> {
        let consumer = &*self.consumer;
        if self.body_bytes <= INLINE_BYTES {
            consumer.cells.at(self.first).read_onto(BODY, self.body_bytes, out);
            return Ok(());
        }
        out.reserve_exact(self.body_bytes);
        let (mut cell, mut skip, mut left) = (self.first, HEADER_BYTES, self.body_bytes);
        // Every extent carries something, so even a chain that loops comes to an end.
        while left > 0 {
            consumer.check_extent(cell, 1)?;
            let extent = Extent::read(consumer.cells.at(cell));
            consumer.check_extent(cell, extent.cells)?;
            let piece = left.min(extent.load_bytes() - skip);
            let cells = consumer.cells.run(cell, extent.cells);
            cells.read_onto(WORD_BYTES + skip, piece, out);
            (cell, skip, left) = (extent.next, 0, left - piece);
        }
        Ok(())
    }

    /// Gives the record's memory back to the producer.
    #[inline(always)]
    pub fn finish(self) -> Result<(), Corrupt> {
        let consumer = self.consumer;
        if is_last(consumer.next.cell()) {
            consumer.follow_link()?;
        } else {
            consumer.next.0 += 1;
        }
        consumer.taken += 1;
        // Release: pairs with `Producer::reclaim`.
        consumer.tail.word().store(consumer.taken, Release);
        Ok(())
    }
}
