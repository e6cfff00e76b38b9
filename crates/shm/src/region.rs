//! Bounds-checked access to memory that another process can write at any moment.
//!
//! No reference to its plain bytes is ever made. They are copied out, and only the copy is
//! checked and used, so a peer that writes out of turn can garble a message but nothing else.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr;
use std::sync::Arc;

use crate::sync::{AtomicU32, AtomicU64};
use crate::sys::Mapping;

/// A mapping, addressed by byte offsets. An offset out of range is our bug, and panics.
#[derive(Clone)]
pub(crate) struct Region {
    start: *mut u8,
    bytes: usize,
    _mapping: Arc<Mapping>,
}

// SAFETY: the memory is shared by design, and is reached only by atomics and raw copies.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) fn map(file: BorrowedFd<'_>, bytes: usize) -> io::Result<Self> {
        let mapping = Arc::new(Mapping::new(file, bytes)?);
        Ok(Self { start: mapping.start(), bytes, _mapping: mapping })
    }

    #[inline(always)]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset.checked_add(len).is_some_and(|end| end <= self.bytes));
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub(crate) fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8));
        // SAFETY: in bounds and aligned, mapped while `self` lives, and valid for any bits.
        unsafe { AtomicU64::from_ptr(self.at(offset, 8).cast()) }
    }

    #[inline(always)]
    pub(crate) fn futex(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4));
        // SAFETY: as in `word`.
        unsafe { AtomicU32::from_ptr(self.at(offset, 4).cast()) }
    }

    #[inline(always)]
    pub(crate) fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the target is in bounds, and no slice points into the mapping.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.at(offset, bytes.len()), bytes.len())
        }
    }

    #[inline(always)]
    pub(crate) fn read(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: the source is in bounds, and no slice points into the mapping.
        unsafe { ptr::copy_nonoverlapping(self.at(offset, out.len()), out.as_mut_ptr(), out.len()) }
    }

    /// Reads exactly once, so that a value cannot change between its check and its use.
    #[inline(always)]
    pub(crate) fn read_u64(&self, offset: usize) -> u64 {
        self.word(offset).load(std::sync::atomic::Ordering::Relaxed)
    }

    #[inline(always)]
    pub(crate) fn write_u64(&self, offset: usize, value: u64) {
        self.word(offset).store(value, std::sync::atomic::Ordering::Relaxed);
    }

    /// Appends to `out` without zeroing it first.
    pub(crate) fn read_onto(&self, offset: usize, len: usize, out: &mut Vec<u8>) {
        out.reserve(len);
        // SAFETY: the source is in bounds, and the copy fills the `len` bytes just reserved.
        unsafe {
            ptr::copy_nonoverlapping(self.at(offset, len), out.as_mut_ptr().add(out.len()), len);
            out.set_len(out.len() + len);
        }
    }
}
