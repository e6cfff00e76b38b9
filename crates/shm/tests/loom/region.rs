//! Shared memory as loom sees it: any access to a cell's bytes that races another is reported.

use std::cell::RefCell;
use std::rc::Rc;

use loom::cell::Cell;

use crate::sync::{AtomicU32, AtomicU64};

pub const CELL: usize = 128;

#[derive(Clone)]
pub struct Region(Rc<Memory>);

struct Memory {
    words: Vec<AtomicU64>,
    /// Touched along with each cell's bytes, for loom to check.
    guards: Vec<Cell<()>>,
    bytes: RefCell<Vec<u8>>,
    futex: AtomicU32,
}

impl Region {
    pub fn new(bytes: usize) -> Self {
        let cells = 0..bytes / CELL;
        Self(Rc::new(Memory {
            words: cells.clone().map(|_| AtomicU64::default()).collect(),
            guards: cells.map(|_| Cell::new(())).collect(),
            bytes: vec![0; bytes].into(),
            futex: AtomicU32::default(),
        }))
    }

    fn guards(&self, offset: usize, len: usize) -> &[Cell<()>] {
        &self.0.guards[offset / CELL..(offset + len).div_ceil(CELL)]
    }

    pub fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(CELL));
        &self.0.words[offset / CELL]
    }

    pub fn futex(&self, _offset: usize) -> &AtomicU32 {
        &self.0.futex
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.guards(offset, bytes.len()).iter().for_each(|guard| guard.set(()));
        self.0.bytes.borrow_mut()[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn read(&self, offset: usize, out: &mut [u8]) {
        self.guards(offset, out.len()).iter().for_each(Cell::get);
        out.copy_from_slice(&self.0.bytes.borrow()[offset..][..out.len()]);
    }

    pub fn read_u64(&self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read(offset, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub fn write_u64(&self, offset: usize, value: u64) {
        self.write(offset, &value.to_le_bytes());
    }

    pub fn read_onto(&self, offset: usize, len: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + len, 0);
        self.read(offset, &mut out[start..]);
    }
}
