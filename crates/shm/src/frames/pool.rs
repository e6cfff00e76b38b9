//! The producer's side of a data area: equal buffers, each with a private count of its users.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, slice};

use super::Descriptor;
use super::annex::{self, MAX_METADATA_BYTES, MAX_PIECES, SPAN_BYTES, Span};
use crate::cpu;
use crate::fork::Generation;
use crate::sys::{self, Handle, Mapping};

/// The memory that one buffer of `buffer_bytes` takes: whole pages, with room for its annex.
pub fn buffer_stride(buffer_bytes: usize) -> usize {
    (buffer_bytes + annex::BYTES).next_multiple_of(sys::page_bytes())
}

/// What the pool shares with its loans, which may outlive it.
struct Store {
    mapping: Mapping,
    buffer_bytes: usize,
    stride: usize,
    /// Buffers whose loans were dropped.
    dropped: Mutex<Vec<u32>>,
    any_dropped: AtomicBool,
    generation: Generation,
}

impl Store {
    #[inline(always)]
    fn start(&self, buffer: u32) -> usize {
        // The first stride holds only the retraction mark, and takes one page of memory.
        (buffer as usize + 1) * self.stride
    }

    fn dropped(&self) -> MutexGuard<'_, Vec<u32>> {
        self.dropped.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lends buffers, and takes them back when their last user has done. A published buffer can keep
/// a `T` alive until then.
pub struct Pool<T> {
    store: Arc<Store>,
    file: Arc<Handle>,
    /// What readers get in place of `file`, unless that is sealed against them.
    read_only: Option<Arc<Handle>>,
    capacity: usize,
    slots: Vec<Slot<T>>,
    /// The last to come back goes out first, while the caches still have it.
    free: Vec<u32>,
    /// Buffers whose memory was given back.
    hollow: Vec<u32>,
    /// Promised buffers that have never been lent, and so have no slot.
    unused: usize,
    lent: usize,
}

struct Slot<T> {
    users: u32,
    /// Goes out with each loan and comes back with it.
    slip: Option<Box<Slip>>,
    kept: Option<T>,
}

impl<T> Pool<T> {
    /// A pool with addresses for `capacity` buffers, and memory for none yet.
    ///
    /// The seal that keeps readers from writing also keeps memory from being given back. So a pool
    /// that `may_shrink` gives them a read-only descriptor instead, where the system can make one.
    pub fn new(buffer_bytes: usize, capacity: usize, may_shrink: bool) -> io::Result<Self> {
        let stride = buffer_stride(buffer_bytes);
        let bytes = (capacity + 1).checked_mul(stride).ok_or(io::ErrorKind::OutOfMemory)?;
        let file = sys::create_sealable_memory(bytes)?;
        sys::commit(&file, 0, sys::page_bytes())?;
        let mapping = Mapping::new(&file, bytes)?;
        let read_only = may_shrink.then(|| sys::reopen_read_only(&file).ok()).flatten();
        sys::seal(&file, read_only.is_none())?;
        let (file, read_only) = (Arc::new(file), read_only.map(Arc::new));
        let (dropped, any_dropped) = Default::default();
        let generation = Generation::current();
        let store =
            Arc::new(Store { mapping, buffer_bytes, stride, dropped, any_dropped, generation });
        let (slots, free, hollow) = Default::default();
        Ok(Self { store, file, read_only, capacity, slots, free, hollow, unused: 0, lent: 0 })
    }

    /// The descriptor for readers, through which nothing can be written.
    pub fn file(&self) -> &Arc<Handle> {
        self.read_only.as_ref().unwrap_or(&self.file)
    }

    /// Whether [`resize`](Self::resize) can give memory back.
    pub fn can_shrink(&self) -> bool {
        self.read_only.is_some()
    }

    /// How many buffers have memory, or are promised it.
    pub fn buffers(&self) -> usize {
        self.slots.len() - self.hollow.len() + self.unused
    }

    /// How many buffers there are addresses for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many buffers are neither lent nor in use.
    pub fn free(&mut self) -> usize {
        self.gather_dropped();
        self.free.len() + self.unused
    }

    /// How many loans are out.
    #[inline]
    pub fn lent(&mut self) -> usize {
        self.gather_dropped();
        self.lent
    }

    /// Allocates memory, or gives back that of free buffers, until `buffers` have some. Touching
    /// allocated memory cannot fail.
    pub fn resize(&mut self, buffers: usize) -> io::Result<()> {
        assert!(buffers <= self.capacity);
        self.gather_dropped();
        while self.buffers() < buffers {
            let buffer = self.hollow.last().copied().unwrap_or(self.slots.len() as u32);
            sys::commit(&self.file, self.store.start(buffer), self.store.stride)?;
            if self.hollow.pop().is_none() {
                self.slots.push(Slot { users: 0, slip: None, kept: None });
            }
            self.free.push(buffer);
        }
        while self.can_shrink()
            && self.buffers() > buffers
            && let Some(&buffer) = self.free.last()
        {
            sys::give_back(&self.file, self.store.start(buffer), self.store.stride)?;
            self.hollow.extend(self.free.pop());
        }
        // So that no later release allocates.
        self.free.reserve(self.buffers() - self.unused - self.free.len());
        Ok(())
    }

    /// In place of [`resize`](Self::resize): gives a new pool all the buffers that it has addresses
    /// for, and leaves each page to be allocated when it is first written.
    pub fn promise_all(&mut self) -> io::Result<()> {
        assert!(self.slots.is_empty());
        sys::promise(&self.file, self.store.start(0), self.capacity * self.store.stride)?;
        self.unused = self.capacity;
        Ok(())
    }

    #[cold]
    fn take_unused(&mut self) -> Option<u32> {
        self.unused = self.unused.checked_sub(1)?;
        self.slots.push(Slot { users: 0, slip: None, kept: None });
        self.free.reserve(self.slots.len());
        Some(self.slots.len() as u32 - 1)
    }

    /// Lends a free buffer. Its draft covers all of it, and has neither a birth nor an expiry.
    #[inline(always)]
    pub fn lend(&mut self) -> Option<Loan> {
        let buffer = self.free.pop().or_else(|| self.take_unused())?;
        let slip = self.slots[buffer as usize].slip.take();
        let mut slip = slip.unwrap_or_else(|| Slip::new(&self.store, buffer));
        let start = slip.start as u64;
        slip.draft = Descriptor {
            born: i64::MAX,
            expires: i64::MAX,
            start,
            bytes: self.store.buffer_bytes as u64,
            annex: start + (self.store.stride - annex::BYTES) as u64,
            ..Descriptor::default()
        };
        // A reader may still have the first line, which is about to be written.
        cpu::prefetch_to_write(slip.address());
        self.lent += 1;
        Some(Loan(Some(slip)))
    }

    /// Whether `loan` is one of this pool's.
    #[inline(always)]
    pub fn owns(&self, loan: &Loan) -> bool {
        Arc::ptr_eq(&loan.slip().store, &self.store)
    }

    /// Ends a loan, and returns the number of its buffer, with the caller as its one user.
    #[inline(always)]
    pub fn accept(&mut self, mut loan: Loan, kept: Option<T>) -> u32 {
        assert!(self.owns(&loan));
        let buffer = loan.slip().buffer;
        let slot = &mut self.slots[buffer as usize];
        (slot.users, slot.slip) = (1, loan.0.take());
        if kept.is_some() {
            slot.kept = kept;
        }
        self.lent -= 1;
        buffer
    }

    /// Counts another user of a buffer that has one.
    #[inline]
    pub fn share(&mut self, buffer: u32) {
        let users = &mut self.slots[buffer as usize].users;
        assert!(*users > 0);
        *users += 1;
    }

    /// Counts one user less.
    #[inline(always)]
    pub fn release(&mut self, buffer: u32) {
        let slot = &mut self.slots[buffer as usize];
        slot.users = slot.users.checked_sub(1).expect("a buffer is released once by each user");
        if slot.users == 0 {
            slot.kept = None;
            self.free.push(buffer);
        }
    }

    /// Tells every reader, however far down a chain, that frames up to `time` are retracted.
    pub fn mark_retracted(&self, time: u64) {
        // SAFETY: the first word is mapped, aligned, and part of no buffer.
        let mark = unsafe { AtomicU64::from_ptr(self.store.mapping.start().cast()) };
        mark.store(time.saturating_add(1), Relaxed);
    }

    #[inline(always)]
    fn gather_dropped(&mut self) {
        // Acquire: pairs with `Slip::give_back`.
        if self.store.any_dropped.load(Acquire) {
            self.take_dropped();
        }
    }

    #[cold]
    fn take_dropped(&mut self) {
        let mut dropped = self.store.dropped();
        self.store.any_dropped.store(false, Relaxed);
        self.lent -= dropped.len();
        self.free.append(&mut dropped);
    }
}

/// The right to write one buffer. Dropping it gives the buffer back.
///
/// It is one word, since moving a larger value just after filling it stalls the processor.
pub struct Loan(Option<Box<Slip>>);

/// Made once for each buffer, so that lending neither allocates nor counts references.
struct Slip {
    store: Arc<Store>,
    buffer: u32,
    start: usize,
    draft: Descriptor,
}

impl Slip {
    #[cold]
    fn new(store: &Arc<Store>, buffer: u32) -> Box<Self> {
        let (start, draft) = (store.start(buffer), Descriptor::default());
        Box::new(Self { store: Arc::clone(store), buffer, start, draft })
    }

    #[inline(always)]
    fn address(&self) -> *mut u8 {
        self.store.mapping.start().wrapping_add(self.start)
    }

    #[cold]
    #[allow(clippy::boxed_local, reason = "the box is freed here, out of line")]
    fn give_back(self: Box<Self>) {
        if self.store.generation.is_inherited() {
            return;
        }
        let mut dropped = self.store.dropped();
        dropped.push(self.buffer);
        // Release: pairs with `Pool::gather_dropped`.
        self.store.any_dropped.store(true, Release);
    }
}

impl Loan {
    const UNTIL_ACCEPTED: &str = "a loan has its slip until the pool accepts it";

    #[inline(always)]
    fn slip(&self) -> &Slip {
        self.0.as_ref().expect(Self::UNTIL_ACCEPTED)
    }

    /// Whether it was lent to an ancestor of this process.
    pub fn is_inherited(&self) -> bool {
        self.slip().store.generation.is_inherited()
    }

    /// What is known so far of the frame that it will be.
    #[inline(always)]
    pub fn draft(&self) -> &Descriptor {
        &self.slip().draft
    }

    /// The draft, to change. Nothing here relies on it.
    #[inline(always)]
    pub fn draft_mut(&mut self) -> &mut Descriptor {
        &mut self.0.as_mut().expect(Self::UNTIL_ACCEPTED).draft
    }

    /// The buffer's bytes.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: as in `whole`, and nothing writes while `self` is borrowed.
        unsafe { slice::from_raw_parts(self.slip().address(), self.slip().store.buffer_bytes) }
    }

    /// The buffer's bytes.
    #[inline(always)]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let bytes = self.slip().store.buffer_bytes;
        &mut self.whole()[..bytes]
    }

    /// The room for its metadata.
    #[inline]
    pub fn metadata_mut(&mut self) -> &mut [u8] {
        &mut self.annex_mut()[..MAX_METADATA_BYTES]
    }

    /// Writes the entry of this number in its list of pieces.
    #[inline]
    pub fn set_span(&mut self, piece: usize, span: Span) {
        assert!(piece < MAX_PIECES);
        let spans = &mut self.annex_mut()[MAX_METADATA_BYTES..];
        spans[piece * SPAN_BYTES..][..SPAN_BYTES].copy_from_slice(&span.encode());
    }

    #[inline(always)]
    fn annex_mut(&mut self) -> &mut [u8] {
        self.whole().last_chunk_mut::<{ annex::BYTES }>().expect("a stride has room for an annex")
    }

    #[inline(always)]
    fn whole(&mut self) -> &mut [u8] {
        // SAFETY: the range is within the mapping, which the slip keeps, and is valid for any bits.
        // A buffer has one loan at a time, and no other mapping of it can write.
        unsafe { slice::from_raw_parts_mut(self.slip().address(), self.slip().store.stride) }
    }
}

impl Drop for Loan {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(slip) = self.0.take() {
            slip.give_back();
        }
    }
}
