//! Storage for the records that are not in their slot: large ones, and replacements.
//!
//! A record takes the lowest free cells, in as many runs as they come in. So any free cell serves
//! any record, fragmentation can refuse nothing, and the pages in use stay few. All bookkeeping is
//! private to the producer.

use super::Corrupt;
use super::format::{
    BODY, CELL_BYTES, Cells, Draft, Extent, HEADER_BYTES, INLINE_BYTES, LOOK_AHEAD, Place,
    WORD_BYTES,
};

const GROUP_CELLS: u32 = u64::BITS;

pub(super) struct Heap {
    place: Place,
    /// One bit a cell, set if it is free. It grows as cells are first used.
    free: Vec<u64>,
    /// No group before this one has a free cell.
    lowest: usize,
    /// Our copy of the word that begins each extent, by cell.
    extents: Vec<Extent>,
}

impl Heap {
    pub(super) fn new(place: Place) -> Self {
        Self { place, free: Vec::new(), lowest: 0, extents: Vec::new() }
    }

    /// Writes a record, and returns its first cell.
    #[inline(always)]
    pub(super) fn store(&mut self, memory: &Cells, draft: &Draft<'_>) -> Result<u32, Corrupt> {
        if draft.body_bytes() > INLINE_BYTES {
            return self.store_large(memory, *draft);
        }
        let index = self.lowest_free()?;
        self.free[self.lowest] &= !(1 << (index % GROUP_CELLS));
        self.extents[index as usize] = Extent { cells: 1, next: 0 };
        let cell = self.place.heap_start() + index;
        draft.write_inline(memory.at(cell));
        Ok(cell)
    }

    fn store_large(&mut self, memory: &Cells, draft: Draft<'_>) -> Result<u32, Corrupt> {
        let first = self.take_chain(memory, HEADER_BYTES + draft.body_bytes())?;
        draft.header.write(memory.at(first), draft.body_bytes());
        let (mut cell, mut filled) = (first, HEADER_BYTES);
        for mut rest in [draft.data, draft.suffix] {
            while !rest.is_empty() {
                let extent = self.extent(cell);
                let (piece, later) = rest.split_at(rest.len().min(extent.load_bytes() - filled));
                memory.run(cell, extent.cells).write(WORD_BYTES + filled, piece);
                (filled, rest) = (filled + piece.len(), later);
                if filled == extent.load_bytes() {
                    (cell, filled) = (extent.next, 0);
                }
            }
        }
        Ok(first)
    }

    /// Fetches the cells that another record of this size would begin in. The consumer's core has
    /// them, and that record could not be published until they had crossed.
    pub(super) fn look_ahead(&self, memory: &Cells, body_bytes: usize) {
        let mut groups = self.free.iter().enumerate().skip(self.lowest);
        let Some((group, bits)) = groups.find(|&(_, &bits)| bits != 0) else { return };
        let bit = bits.trailing_zeros();
        let first = self.place.heap_start() + group as u32 * GROUP_CELLS + bit;
        let wanted = (BODY + body_bytes).div_ceil(CELL_BYTES) as u32;
        let cells = (bits >> bit).trailing_ones().min(wanted).min(LOOK_AHEAD);
        (first..first + cells).for_each(|cell| memory.prefetch_to_write(cell));
    }

    /// Takes and links extents that carry `bytes`, and returns the first.
    fn take_chain(&mut self, memory: &Cells, mut bytes: usize) -> Result<u32, Corrupt> {
        let start = self.place.heap_start();
        let first = self.lowest_free()?;
        let mut index = first;
        while bytes > 0 {
            let wanted = (bytes + WORD_BYTES).div_ceil(CELL_BYTES) as u32;
            let mut extent = Extent { cells: self.take_run(index, wanted), next: 0 };
            bytes = bytes.saturating_sub(extent.load_bytes());
            let this = index;
            if bytes > 0 {
                index = self.lowest_free()?;
                extent.next = start + index;
            }
            self.extents[this as usize] = extent;
            extent.write(memory.at(start + this));
        }
        Ok(start + first)
    }

    /// Takes up to `wanted` adjacent cells from the free cell `first` on, and returns how many.
    fn take_run(&mut self, first: u32, wanted: u32) -> u32 {
        let mut taken = 0;
        while taken < wanted {
            let (group, bit) = locate(first + taken);
            if group == self.free.len() && self.grow().is_err() {
                break;
            }
            let cells = (self.free[group] >> bit).trailing_ones().min(wanted - taken);
            if cells == 0 {
                break;
            }
            self.free[group] &= !mask(bit, cells);
            taken += cells;
        }
        taken
    }

    #[inline(always)]
    fn lowest_free(&mut self) -> Result<u32, Corrupt> {
        loop {
            match self.free.get(self.lowest) {
                Some(0) => self.lowest += 1,
                Some(bits) => return Ok(self.lowest as u32 * GROUP_CELLS + bits.trailing_zeros()),
                None => self.grow()?,
            }
        }
    }

    #[cold]
    fn grow(&mut self) -> Result<(), Corrupt> {
        if self.extents.len() == self.place.heap_cells as usize {
            return Err(Corrupt::Hoarding);
        }
        self.free.push(u64::MAX);
        self.extents.resize(self.free.len() * GROUP_CELLS as usize, Extent::default());
        Ok(())
    }

    #[inline]
    fn extent(&self, cell: u32) -> Extent {
        self.extents[(cell - self.place.heap_start()) as usize]
    }

    /// Frees the record that begins at `cell`. Cell 0 is no record.
    #[inline(always)]
    pub(super) fn release(&mut self, cell: u32) {
        if cell == 0 {
            return;
        }
        let Extent { cells: 1, next: 0 } = self.extent(cell) else {
            return self.release_chain(cell);
        };
        let (group, bit) = locate(cell - self.place.heap_start());
        self.free[group] |= 1 << bit;
        self.lowest = self.lowest.min(group);
    }

    fn release_chain(&mut self, mut cell: u32) {
        while cell != 0 {
            let Extent { mut cells, next } = self.extent(cell);
            let mut index = cell - self.place.heap_start();
            self.lowest = self.lowest.min(locate(index).0);
            while cells > 0 {
                let (group, bit) = locate(index);
                let run = cells.min(GROUP_CELLS - bit);
                self.free[group] |= mask(bit, run);
                (index, cells) = (index + run, cells - run);
            }
            cell = next;
        }
    }
}

#[inline]
fn locate(index: u32) -> (usize, u32) {
    ((index / GROUP_CELLS) as usize, index % GROUP_CELLS)
}

/// `cells` bits from `bit` on, and at least one.
#[inline]
fn mask(bit: u32, cells: u32) -> u64 {
    u64::MAX >> (GROUP_CELLS - cells) << bit
}
