//! Bounds-checked access to memory that another process can write at any moment.
//!
//! No reference to its plain bytes is ever made. They are copied out, and only the copy is
//! checked and used, so a peer that writes out of turn can garble a message but nothing else.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::cpu;
use crate::sync::{AtomicU32, AtomicU64};
use crate::sys::Mapping;

/// A mapping or a part of one, addressed by byte offsets. One out of range is our bug, and panics.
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
    pub(crate) fn new(mapping: Mapping) -> Self {
        Self { start: mapping.start(), bytes: mapping.bytes(), _mapping: Arc::new(mapping) }
    }

    /// Some of the region, addressed from 0. Checks against it are shorter: what is known of an
    /// offset is lost once a start is added.
    pub(crate) fn part(&self, offset: usize, bytes: usize) -> Self {
        Self { start: self.span(offset, bytes).start, bytes, _mapping: Arc::clone(&self._mapping) }
    }

    /// Some bytes that start at a multiple of eight. One check here covers all later ones at fixed
    /// offsets.
    #[inline(always)]
    pub(crate) fn span(&self, offset: usize, bytes: usize) -> Span<'_> {
        assert!(
            offset.is_multiple_of(8)
                && offset.checked_add(bytes).is_some_and(|end| end <= self.bytes)
        );
        Span { start: self.start.wrapping_add(offset), bytes, region: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn word(&self, offset: usize) -> &AtomicU64 {
        self.span(offset, 8).word(0)
    }

    #[inline(always)]
    pub(crate) fn futex(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: in bounds and aligned, mapped while `self` lives, and valid for any bits.
        unsafe { AtomicU32::from_ptr(self.span(offset, 4).start.cast()) }
    }

    /// Hints that the cache line at `offset` is about to be read.
    #[inline(always)]
    pub(crate) fn prefetch(&self, offset: usize) {
        cpu::prefetch(self.start.wrapping_add(offset));
    }

    /// Hints that the cache line at `offset` is about to be written.
    #[inline(always)]
    pub(crate) fn prefetch_to_write(&self, offset: usize) {
        cpu::prefetch_to_write(self.start.wrapping_add(offset));
    }
}

/// Some bytes of a region, addressed from their start.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    start: *mut u8,
    bytes: usize,
    region: PhantomData<&'a Region>,
}

impl<'a> Span<'a> {
    #[inline(always)]
    fn at(self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.bytes && len <= self.bytes - offset);
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub(crate) fn word(self, offset: usize) -> &'a AtomicU64 {
        assert!(offset.is_multiple_of(8));
        // SAFETY: in bounds and aligned, mapped while the region lives, and valid for any bits.
        unsafe { AtomicU64::from_ptr(self.at(offset, 8).cast()) }
    }

    /// Reads exactly once, so that a value cannot change between its check and its use.
    #[inline(always)]
    pub(crate) fn read_u64(self, offset: usize) -> u64 {
        self.word(offset).load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn write_u64(self, offset: usize, value: u64) {
        self.word(offset).store(value, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn write(self, offset: usize, bytes: &[u8]) {
        let target = self.at(offset, bytes.len());
        // SAFETY: the target is in bounds, and no slice points into the mapping.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), target, bytes.len()) }
    }

    #[inline(always)]
    pub(crate) fn read(self, offset: usize, out: &mut [u8]) {
        // SAFETY: the source is in bounds, and no slice points into the mapping.
        unsafe { ptr::copy_nonoverlapping(self.at(offset, out.len()), out.as_mut_ptr(), out.len()) }
    }

    /// Appends to `out` without zeroing it first.
    #[inline]
    pub(crate) fn read_onto(self, offset: usize, len: usize, out: &mut Vec<u8>) {
        out.reserve(len);
        // SAFETY: the source is in bounds, and the copy fills the `len` bytes just reserved.
        unsafe {
            ptr::copy_nonoverlapping(self.at(offset, len), out.as_mut_ptr().add(out.len()), len);
            out.set_len(out.len() + len);
        }
    }
}
