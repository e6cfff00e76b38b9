//! A data area as its readers see it: mapped once, and read-only.
//!
//! ```text
//! area  | first page: the retraction mark | buffer and annex | buffer and annex | ...
//! ```

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, slice};

use super::annex::{MAX_METADATA_BYTES, SPAN_BYTES, Span};
use crate::cpu;
use crate::sys::{self, Handle, Mapping};

/// The memory that holds one producer's frames.
pub struct Area {
    mapping: Mapping,
    bytes: usize,
    /// Kept to be passed down a chain.
    file: Handle,
}

impl Area {
    /// Maps the area behind `file`, which must be unable to shrink.
    pub fn join(file: Handle) -> io::Result<Self> {
        let bytes = sys::file_bytes(&file)?;
        if bytes < size_of::<AtomicU64>() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a data area is empty"));
        }
        Ok(Self { mapping: Mapping::read_only(&file, bytes)?, bytes, file })
    }

    /// The descriptor for the next reader in a chain.
    pub fn file(&self) -> &Handle {
        &self.file
    }

    /// The bytes at `start`, if they are all inside the area. They stay as they are while the frame
    /// that they belong to is held.
    #[inline(always)]
    pub fn get(&self, start: u64, bytes: u64) -> Option<&[u8]> {
        if start.checked_add(bytes)? > self.bytes as u64 {
            return None;
        }
        // SAFETY: the range is mapped while `self` lives, and valid for any bits. Nothing writes
        // through this mapping. A producer that breaks the protocol can change the bytes through
        // its own, so we take no length or place from them without copying it first.
        Some(unsafe { slice::from_raw_parts(self.mapping.start().add(start as usize), bytes as _) })
    }

    /// Hints that the bytes at `start` are about to be read.
    #[inline(always)]
    pub fn prefetch(&self, start: u64) {
        cpu::prefetch(self.mapping.start().wrapping_add(start as usize));
    }

    /// The piece of this number in the annex at `annex`.
    #[inline]
    pub fn span(&self, annex: u64, piece: usize) -> Option<Span> {
        let start = annex.checked_add((MAX_METADATA_BYTES + piece * SPAN_BYTES) as u64)?;
        let bytes: &[u8; SPAN_BYTES] = self.get(start, SPAN_BYTES as u64)?.first_chunk()?;
        // SAFETY: it comes from a reference. Volatile, so that it is read exactly once.
        Some(Span::decode(unsafe { std::ptr::read_volatile(bytes) }))
    }

    /// Whether the producer has retracted its frames up to `time` or beyond.
    #[inline(always)]
    pub fn has_retracted(&self, time: u64) -> bool {
        time < self.retraction_mark()
    }

    /// The latest time that the producer has retracted.
    pub fn retracted_through(&self) -> Option<u64> {
        self.retraction_mark().checked_sub(1)
    }

    #[inline(always)]
    fn retraction_mark(&self) -> u64 {
        // SAFETY: the first word is mapped and aligned. A relaxed load of one word is allowed on
        // read-only memory.
        unsafe { &*self.mapping.start().cast::<AtomicU64>() }.load(Relaxed)
    }
}
