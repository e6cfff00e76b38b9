//! Shared memory as loom sees it: any access to a cell's bytes that races another is reported.

use std::cell::RefCell;
use std::rc::Rc;

use loom::cell::Cell;

use crate::sync::{AtomicU32, AtomicU64};

pub const CELL: usize = 128;

#[derive(Clone)]
pub struct Region {
    memory: Rc<Memory>,
    start: usize,
}

struct Memory {
    words: Vec<AtomicU64>,
    /// The distance between two words.
    pitch: usize,
    /// Touched along with each cell's bytes, for loom to check.
    guards: Vec<Cell<()>>,
    bytes: RefCell<Vec<u8>>,
    futex: AtomicU32,
}

impl Region {
    /// With a word at the start of each cell.
    pub fn new(bytes: usize) -> Self {
        Self::with_pitch(bytes, CELL)
    }

    /// With nothing but words.
    pub fn of_words(bytes: usize) -> Self {
        Self::with_pitch(bytes, size_of::<u64>())
    }

    fn with_pitch(bytes: usize, pitch: usize) -> Self {
        let cells = 0..bytes / CELL;
        let memory = Rc::new(Memory {
            words: (0..bytes / pitch).map(|_| AtomicU64::default()).collect(),
            pitch,
            guards: cells.map(|_| Cell::new(())).collect(),
            bytes: vec![0; bytes].into(),
            futex: AtomicU32::default(),
        });
        Self { memory, start: 0 }
    }

    pub fn part(&self, offset: usize, _bytes: usize) -> Self {
        Self { memory: Rc::clone(&self.memory), start: self.start + offset }
    }

    pub fn span(&self, offset: usize, _bytes: usize) -> Span<'_> {
        Span { memory: &self.memory, start: self.start + offset }
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        self.span(offset, CELL).word(0)
    }

    pub fn futex(&self, _offset: usize) -> &AtomicU32 {
        &self.memory.futex
    }

    pub fn prefetch(&self, _offset: usize) {}

    pub fn prefetch_to_write(&self, _offset: usize) {}
}

#[derive(Clone, Copy)]
pub struct Span<'a> {
    memory: &'a Memory,
    start: usize,
}

impl<'a> Span<'a> {
    fn guards(self, offset: usize, len: usize) -> &'a [Cell<()>] {
        let first = self.start + offset;
        &self.memory.guards[first / CELL..(first + len).div_ceil(CELL)]
    }

    pub fn word(self, offset: usize) -> &'a AtomicU64 {
        assert!((self.start + offset).is_multiple_of(self.memory.pitch));
        &self.memory.words[(self.start + offset) / self.memory.pitch]
    }

    pub fn write(self, offset: usize, bytes: &[u8]) {
        self.guards(offset, bytes.len()).iter().for_each(|guard| guard.set(()));
        self.memory.bytes.borrow_mut()[self.start + offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn read(self, offset: usize, out: &mut [u8]) {
        self.guards(offset, out.len()).iter().for_each(Cell::get);
        out.copy_from_slice(&self.memory.bytes.borrow()[self.start + offset..][..out.len()]);
    }

    pub fn read_u64(self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read(offset, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub fn write_u64(self, offset: usize, value: u64) {
        self.write(offset, &value.to_le_bytes());
    }

    pub fn read_onto(self, offset: usize, len: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + len, 0);
        self.read(offset, &mut out[start..]);
    }
}
