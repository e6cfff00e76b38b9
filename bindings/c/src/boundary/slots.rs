//! The table behind the handles. A handle is this number:
//!
//! ```text
//! | generation: 32 | slot: 24 | 0 | type: 7 |
//! ```
//!
//! Slots are never unmapped and a number is never given out twice, so any value can be checked.
//! A slot has two sides, each with a lock and an object, so that one thread can send while another
//! waits to receive. One compare-and-swap checks the handle and takes the lock; a plain store gives
//! it back, which keeps the caller from waiting for its writes to shared memory.

use std::any::Any;
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{array, hint, thread};

use super::{Result, Side, fail, fork};
use crate::status::LIMIT;

const LOCKED: u64 = 1 << 7;
pub(super) const TYPE_MASK: u64 = LOCKED - 1;
const SLOT_SHIFT: u32 = 8;
const GENERATION_SHIFT: u32 = 32;
const VACANT: u64 = 0;

const CHUNK_SLOTS: usize = 256;
const CHUNKS: usize = 4096;

/// A thread that waits for a lock spins this often, and then naps, so that a real-time thread
/// lets the holder finish.
const SPINS: u32 = 200;
const NAP: Duration = Duration::from_micros(50);
/// How many naps a newcomer gives those who were there first.
const COURTESY_NAPS: u32 = 200;

type Boxed = Box<dyn Any + Send>;
type Slot = [Cell; 2];

static TABLE: [OnceLock<Box<[Slot; CHUNK_SLOTS]>>; CHUNKS] = [const { OnceLock::new() }; CHUNKS];
static SPARE: Mutex<Spare> = Mutex::new(Spare { freed: Vec::new(), slots_used: 0 });

/// One side of a slot. It has a cache line of its own, as the sides belong to different threads.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Cell {
    /// The handle, with [`LOCKED`] while a call has it, or [`VACANT`].
    word: AtomicU64,
    contenders: AtomicU32,
    /// The handle, while the library still means to free it.
    lent: AtomicU64,
    object: UnsafeCell<Option<Boxed>>,
}

// SAFETY: the object is `Send`, and is reached only by the thread that has locked `word`, or that
// has taken the vacant slot out of `SPARE`.
unsafe impl Sync for Cell {}

pub(super) struct Spare {
    /// The next number of each freed slot, without a type.
    freed: Vec<u64>,
    slots_used: usize,
}

pub(super) fn spare() -> MutexGuard<'static, Spare> {
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Puts an object in each side of a vacant slot, and returns the handle.
pub(super) fn occupy(of_type: u64, objects: [Option<Boxed>; 2]) -> Result<u64> {
    fork::watch();
    let (number, slot) = spare().take()?;
    // The main side comes last, as whoever can lock that may free both.
    for (cell, object) in slot.iter().zip(objects).rev().filter(|(_, it)| it.is_some()) {
        // SAFETY: the slot is vacant, so nobody can lock it, and `SPARE` gave it to us alone.
        unsafe { *cell.object.get() = object };
        // Release: pairs with `Cell::try_lock`.
        cell.word.store(number | of_type, Release);
    }
    Ok(number | of_type)
}

/// Offers a slot whose sides have been vacated, unless it has run out of generations.
pub(super) fn recycle(handle: u64) {
    spare().freed.extend((handle & !TYPE_MASK).checked_add(1 << GENERATION_SHIFT));
}

/// Makes every handle bad, and drops no object. Only for a process with one thread.
pub(super) fn abandon_all() {
    for cell in TABLE.iter().map_while(OnceLock::get).flat_map(|chunk| chunk.as_flattened()) {
        cell.word.store(VACANT, Relaxed);
        cell.contenders.store(0, Relaxed);
    }
}

#[inline(always)]
fn index(handle: u64) -> usize {
    (handle as u32 >> SLOT_SHIFT) as usize
}

/// Where `handle` would be, if it could be one at all.
#[inline(always)]
pub(super) fn cell(handle: u64, side: Side) -> Option<&'static Cell> {
    let chunk = TABLE.get(index(handle) / CHUNK_SLOTS)?.get()?;
    let could_be_live = handle != VACANT && handle & LOCKED == 0;
    could_be_live.then(|| &chunk[index(handle) % CHUNK_SLOTS][side as usize])
}

impl Spare {
    fn take(&mut self) -> Result<(u64, &'static Slot)> {
        let number = match (self.freed.pop(), self.slots_used) {
            (Some(number), _) => number,
            (None, used) if used == CHUNKS * CHUNK_SLOTS => {
                return Err(fail(LIMIT, format_args!("{used} handles are open; free some")));
            }
            (None, used) => {
                self.slots_used += 1;
                1 << GENERATION_SHIFT | (used as u64) << SLOT_SHIFT
            }
        };
        let new_chunk = || Box::new(array::from_fn(|_| Slot::default()));
        let chunk = TABLE[index(number) / CHUNK_SLOTS].get_or_init(new_chunk);
        Ok((number, &chunk[index(number) % CHUNK_SLOTS]))
    }
}

impl Cell {
    pub(super) fn has(&self, handle: u64) -> bool {
        self.word.load(Relaxed) & !LOCKED == handle
    }

    pub(super) fn lend(&self, handle: u64) {
        self.lent.store(handle, Relaxed);
    }

    /// Returns whether it was lent.
    pub(super) fn end_loan(&self, handle: u64) -> bool {
        self.lent.compare_exchange(handle, VACANT, Relaxed, Relaxed).is_ok()
    }

    /// Waits for the lock, for as long as the handle is live.
    #[inline(always)]
    pub(super) fn hold(&'static self, handle: u64) -> Option<Held> {
        let is_ours = self.contenders.load(Relaxed) == 0 && self.try_lock(handle);
        (is_ours || self.contend(handle)).then(|| Held { cell: self, word: handle })
    }

    #[inline(always)]
    fn try_lock(&self, handle: u64) -> bool {
        // Acquire: pairs with `Held::drop` and `occupy`.
        self.word.compare_exchange(handle, handle | LOCKED, Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn contend(&self, handle: u64) -> bool {
        let pause = |tries| if tries < SPINS { hint::spin_loop() } else { thread::sleep(NAP) };
        let is_free = || self.word.load(Relaxed) == handle;
        // Without this, a thread that waits in a loop would never let another in.
        let others_are_due = || self.contenders.load(Relaxed) > 0 && is_free();
        (0..SPINS + COURTESY_NAPS).take_while(|_| others_are_due()).for_each(pause);

        self.contenders.fetch_add(1, Relaxed);
        let (mut tries, mut is_ours) = (0, false);
        while !is_ours && self.has(handle) {
            pause(tries);
            tries = tries.saturating_add(1);
            is_ours = is_free() && self.try_lock(handle);
        }
        self.contenders.fetch_sub(1, Relaxed);
        is_ours
    }
}

/// The lock of one side.
pub(super) struct Held {
    cell: &'static Cell,
    /// What the word becomes again.
    word: u64,
}

impl Held {
    #[inline(always)]
    pub(super) fn object(&mut self) -> &mut Option<Boxed> {
        // SAFETY: we hold the lock.
        unsafe { &mut *self.cell.object.get() }
    }

    pub(super) fn vacate(mut self) -> Option<Boxed> {
        self.word = VACANT;
        self.cell.lent.store(VACANT, Relaxed);
        self.object().take()
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        // Release: pairs with `Cell::try_lock`.
        self.cell.word.store(self.word, Release);
    }
}
