//! The reading end of a queue. Every index and length that it reads is checked.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Corrupt;
use super::format::{
    BLOCK_CELLS, BODY, Extent, HEADER_BYTES, Header, INLINE_BYTES, Place, WORD_BYTES, Word,
};
use crate::region::Region;
use crate::sync::BLOCK_SLOTS;

/// Takes records in order.
pub struct Consumer {
    region: Region,
    place: Place,
    /// The next slot's cell, with the lap of its block.
    next: Word,
    taken: u64,
}

impl Consumer {
    pub(crate) fn new(region: Region, place: Place) -> Self {
        Self { region, place, next: Word(0).next_lap(), taken: 0 }
    }

    /// How many records have been taken.
    #[inline]
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// Whether [`take`](Self::take) would return `Ok(None)`.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        let word = Word(self.region.word(self.place.cell(self.next.cell())).load(Relaxed));
        word.next_lap() == self.next.lap()
    }

    /// Claims the next record, which from then on cannot be replaced or withdrawn.
    #[inline(always)]
    pub fn take(&mut self) -> Result<Option<Taken<'_>>, Corrupt> {
        let slot = self.place.cell(self.next.cell());
        let shared = self.region.word(slot);
        // Acquire, here and in the swap: pairs with `Producer::append` and `Producer::replace`.
        let mut word = Word(shared.load(Acquire));
        if word.next_lap() == self.next.lap() {
            return Ok(None);
        }
        if word.has(Word::CLAIMABLE) {
            word = Word(shared.swap(word.0 | Word::CLAIMED, Acquire));
        }
        if word.lap() != self.next.lap() || word.has(Word::CLAIMED) {
            return Err(Corrupt("a slot is out of sequence"));
        }
        let (offset, limit) = match word.cell() {
            0 => (slot, INLINE_BYTES.min(self.place.body_bytes)),
            cell => (self.heap_offset(cell, 1)?, self.place.body_bytes),
        };
        let (header, body_bytes) = Header::read(&self.region, offset);
        if body_bytes > limit {
            return Err(Corrupt("a record is larger than its place"));
        }
        Ok(Some(Taken { consumer: self, header, body_bytes, offset, word }))
    }

    /// The offset of a run of cells, which must lie within the heap.
    #[inline]
    fn heap_offset(&self, cell: u32, cells: u32) -> Result<usize, Corrupt> {
        let room = self.place.heap_end().saturating_sub(cell);
        if cell < self.place.heap_start() || !(1..=room).contains(&cells) {
            return Err(Corrupt("a record lies outside the heap"));
        }
        Ok(self.place.cell(cell))
    }

    fn follow_link(&mut self) -> Result<(), Corrupt> {
        let link = Word(self.region.read_u64(self.place.cell(self.next.cell())));
        if link.cell() >= self.place.heap_start() || !link.cell().is_multiple_of(BLOCK_CELLS) {
            return Err(Corrupt("a link leads to no block"));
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
    offset: usize,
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
            self.consumer.region.read(self.offset + BODY, &mut body);
            body
        })
    }

    /// Appends the body to `out`.
    pub fn read_body(&self, out: &mut Vec<u8>) -> Result<(), Corrupt> {
        let Consumer { region, .. } = &*self.consumer;
        if self.body_bytes <= INLINE_BYTES {
            region.read_onto(self.offset + BODY, self.body_bytes, out);
            return Ok(());
        }
        out.reserve_exact(self.body_bytes);
        let (mut cell, mut skip, mut left) = (self.word.cell(), HEADER_BYTES, self.body_bytes);
        // Every extent carries something, so even a chain that loops comes to an end.
        while left > 0 {
            let extent = Extent::read(region, self.consumer.heap_offset(cell, 1)?);
            let offset = self.consumer.heap_offset(cell, extent.cells)?;
            let piece = left.min(extent.load_bytes() - skip);
            region.read_onto(offset + WORD_BYTES + skip, piece, out);
            (cell, skip, left) = (extent.next, 0, left - piece);
        }
        Ok(())
    }

    /// Gives the record's memory back to the producer.
    #[inline(always)]
    pub fn finish(self) -> Result<(), Corrupt> {
        let consumer = self.consumer;
        consumer.next.0 += 1;
        if consumer.next.cell() % BLOCK_CELLS == BLOCK_SLOTS {
            consumer.follow_link()?;
        }
        consumer.taken += 1;
        // Release: pairs with `Producer::reclaim`.
        consumer.region.word(consumer.place.tail).store(consumer.taken, Release);
        Ok(())
    }
}
