//! How a queue lies in memory. Everything is made of 128-byte cells.
//!
//! ```text
//! queue   | block | block | ... | heap cell | heap cell | ...
//! block   | slot | slot | ... | link to the next block |
//!
//!         0        8             16    24     32        40               48      128
//! slot    | word   | lane, bytes | key | born | expires | replaced, kind | body  |
//! extent  | extent | the same record, or the rest of it, over any number of cells ...
//! ```

use crate::region::{Region, Span};
use crate::sync::{AtomicU64, BLOCK_SLOTS};

pub(super) const CELL_BYTES: usize = 128;
pub(super) const WORD_BYTES: usize = 8;
pub(super) const HEADER_BYTES: usize = 40;
/// Where a record's body starts in its first cell.
pub(super) const BODY: usize = WORD_BYTES + HEADER_BYTES;
/// The largest body that fits in a slot.
pub const INLINE_BYTES: usize = CELL_BYTES - BODY;
pub(super) const BLOCK_CELLS: u32 = BLOCK_SLOTS + 1;
/// The least that a heap cell carries, which it does when it is an extent by itself.
pub(super) const CELL_LOAD_BYTES: usize = CELL_BYTES - WORD_BYTES;

/// The producer looks at the tail after writing this much, not before every record.
pub(super) const RECLAIM_BYTES: usize = 2 * BLOCK_CELLS as usize * CELL_BYTES;

/// How many slots ahead each side fetches, to hide the time that a line takes between cores.
pub(super) const LOOK_AHEAD: u32 = 8;

const _: () = assert!(INLINE_BYTES == 80);

/// Whether a slot is the last of its block.
#[inline(always)]
pub(super) fn is_last(slot: u32) -> bool {
    slot % BLOCK_CELLS == BLOCK_SLOTS - 1
}

/// The most that ever waits in a queue. Within it, the producer never lacks memory.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Records.
    pub records: usize,
    /// The sum of their bodies.
    pub bytes: usize,
    /// The largest body.
    pub body_bytes: usize,
}

/// Where one queue is in its region.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    tail: usize,
    start: usize,
    pub(super) blocks: u32,
    pub(super) heap_cells: u32,
    pub(super) body_bytes: usize,
}

impl Place {
    /// `None` if the capacity is too large to address.
    pub(crate) fn new(tail: usize, start: usize, capacity: Capacity) -> Option<Self> {
        // Beyond what waits: the records being read and written, and those not yet reclaimed.
        let records = capacity.records.checked_add(4 + RECLAIM_BYTES / CELL_BYTES)?;
        let spare_bytes = capacity.body_bytes.checked_mul(2)?.checked_add(2 * RECLAIM_BYTES)?;
        let bytes = capacity.bytes.checked_add(spare_bytes)?;
        let bytes = bytes.checked_add(records.checked_mul(HEADER_BYTES)?)?;
        // Part-used blocks at both ends.
        let blocks = u32::try_from(records / BLOCK_SLOTS as usize + 3).ok()?;
        let heap_cells = u32::try_from(bytes / CELL_LOAD_BYTES + records).ok()?;
        let heap_cells = heap_cells.checked_next_multiple_of(u64::BITS)?;
        blocks.checked_mul(BLOCK_CELLS)?.checked_add(heap_cells)?;
        u32::try_from(capacity.body_bytes).ok()?;
        Some(Self { tail, start, blocks, heap_cells, body_bytes: capacity.body_bytes })
    }

    pub(super) fn cells_in(&self, region: &Region) -> Cells {
        Cells(region.part(self.start, offset(self.heap_end())))
    }

    pub(super) fn tail_in(&self, region: &Region) -> Tail {
        Tail(region.part(self.tail, WORD_BYTES))
    }

    /// The first cell of the heap. It is never cell 0, which so can mean "none".
    #[inline]
    pub(super) fn heap_start(&self) -> u32 {
        self.blocks * BLOCK_CELLS
    }

    #[inline]
    pub(super) fn heap_end(&self) -> u32 {
        self.heap_start() + self.heap_cells
    }

    pub(crate) fn end(&self) -> usize {
        self.start + offset(self.heap_end())
    }
}

/// A queue's blocks and heap.
#[derive(Clone)]
pub(super) struct Cells(Region);

impl Cells {
    #[inline(always)]
    pub(super) fn at(&self, cell: u32) -> Span<'_> {
        self.run(cell, 1)
    }

    #[inline(always)]
    pub(super) fn run(&self, first: u32, cells: u32) -> Span<'_> {
        self.0.span(offset(first), offset(cells))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, cell: u32) {
        self.0.prefetch(offset(cell));
        self.prefetch_second_line(cell);
    }

    #[inline(always)]
    pub(super) fn prefetch_second_line(&self, cell: u32) {
        self.0.prefetch(offset(cell) + CELL_BYTES / 2);
    }

    #[inline(always)]
    pub(super) fn prefetch_to_write(&self, cell: u32) {
        self.0.prefetch_to_write(offset(cell));
        self.0.prefetch_to_write(offset(cell) + CELL_BYTES / 2);
    }
}

#[inline(always)]
fn offset(cell: u32) -> usize {
    cell as usize * CELL_BYTES
}

/// The count of records that the consumer has finished with.
#[derive(Clone)]
pub(super) struct Tail(Region);

impl Tail {
    #[inline(always)]
    pub(super) fn word(&self) -> &AtomicU64 {
        self.0.word(0)
    }
}

/// A slot's atomic word: `lap: 29 | withdrawn | claimed | claimable | heap cell: 32`.
///
/// The lap counts the uses of the slot's block. Every use writes every slot, so an empty slot
/// holds exactly the lap before, however long its block has rested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Word(pub(super) u64);

impl Word {
    /// The producer may still change the word, so the consumer must claim it.
    pub(super) const CLAIMABLE: u64 = 1 << 32;
    pub(super) const CLAIMED: u64 = 1 << 33;
    pub(super) const WITHDRAWN: u64 = 1 << 34;
    const ONE_LAP: u64 = 1 << 35;

    /// The bits of the lap alone.
    #[inline]
    pub(super) fn lap(self) -> Self {
        Self(self.0 & !(Self::ONE_LAP - 1))
    }

    #[inline]
    pub(super) fn next_lap(self) -> Self {
        Self(self.lap().0.wrapping_add(Self::ONE_LAP))
    }

    #[inline]
    pub(super) fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    /// Where the record is, or 0 if it is in the slot. In a link, the next block's first cell.
    #[inline]
    pub(super) fn cell(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(super) fn with_cell(self, cell: u32) -> Self {
        Self(self.0 & !u64::from(u32::MAX) | u64::from(cell))
    }
}

/// The first word of a run of heap cells: its length, and where the record goes on, or 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) cells: u32,
    pub(super) next: u32,
}

impl Extent {
    #[inline]
    pub(super) fn read(cell: Span<'_>) -> Self {
        let word = cell.read_u64(0);
        Self { cells: word as u32, next: (word >> 32) as u32 }
    }

    #[inline]
    pub(super) fn write(self, cell: Span<'_>) {
        cell.write_u64(0, u64::from(self.next) << 32 | u64::from(self.cells));
    }

    #[inline]
    pub(super) fn load_bytes(self) -> usize {
        self.cells as usize * CELL_BYTES - WORD_BYTES
    }
}

/// The fixed part of a record. The queue carries it and gives it no meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// What the record is.
    pub kind: u8,
    /// Its lane.
    pub lane: u32,
    /// Its key.
    pub key: u64,
    /// When it was made.
    pub born: i64,
    /// When it stops being true.
    pub expires: i64,
    /// How many records it replaced. The low 56 bits are kept.
    pub replaced: u64,
}

impl Header {
    /// Reads the header in a record's first cell, and the size of its body.
    #[inline(always)]
    pub(super) fn read(cell: Span<'_>) -> (Self, usize) {
        let field = |index: usize| cell.read_u64(index * WORD_BYTES);
        let (first, last) = (field(1), field(5));
        let header = Self {
            kind: last as u8,
            lane: first as u32,
            key: field(2),
            born: field(3) as i64,
            expires: field(4) as i64,
            replaced: last >> 8,
        };
        (header, (first >> 32) as usize)
    }

    #[inline(always)]
    pub(super) fn write(&self, cell: Span<'_>, body_bytes: usize) {
        let field = |index: usize, value| cell.write_u64(index * WORD_BYTES, value);
        field(1, (body_bytes as u64) << 32 | u64::from(self.lane));
        field(2, self.key);
        field(3, self.born as u64);
        field(4, self.expires as u64);
        field(5, self.replaced << 8 | u64::from(self.kind));
    }
}

/// A record to be written. Its body is `data` followed by `suffix`.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    /// The fixed part.
    pub header: Header,
    /// The first part of the body.
    pub data: &'a [u8],
    /// The rest of the body.
    pub suffix: &'a [u8],
}

impl Draft<'_> {
    /// The size of the body.
    #[inline]
    pub fn body_bytes(&self) -> usize {
        self.data.len() + self.suffix.len()
    }

    /// Writes a record that fits into one cell.
    #[inline(always)]
    pub(super) fn write_inline(&self, cell: Span<'_>) {
        cell.write(BODY, self.data);
        if !self.suffix.is_empty() {
            cell.write(BODY + self.data.len(), self.suffix);
        }
        self.header.write(cell, self.body_bytes());
    }
}
