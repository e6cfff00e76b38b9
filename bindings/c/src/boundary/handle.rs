//! Handles. C sees a pointer, but it is a number that is looked up here and never followed:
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
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;
use std::{hint, ptr, thread};

use parking_lot::Mutex;

use super::{Error, Result, fail};
use crate::status::{BAD_HANDLE, LIMIT};

const _: () = assert!(usize::BITS == u64::BITS, "handles need 64-bit pointers");

const LOCKED: u64 = 1 << 7;
const TYPE_MASK: u64 = LOCKED - 1;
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
const COURTESY_NAPS: u32 = 20;

static TABLE: [OnceLock<Box<[Slot; CHUNK_SLOTS]>>; CHUNKS] = [const { OnceLock::new() }; CHUNKS];
static SPARE: Mutex<Spare> = Mutex::new(Spare { freed: Vec::new(), slots_used: 0 });

macro_rules! types {
    ($($name:ident $text:literal,)*) => {
        /// What a handle stands for. The numbers are no part of the interface.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Type { $($name),* }

        const TYPE_NAMES: &[&str] = &[$($text),*];
    };
}

types! {
    Channel "a channel",
    Listener "a listener",
    Publisher "a publisher",
    Lane "a lane",
    Call "a call",
    Command "a command",
    WaitSet "a wait set",
    Driver "a driver",
    Memory "a memory account",
    Writer "a writer",
    Buffer "a buffer",
    Reader "a reader",
    Frame "a frame",
    Deadband "a deadband",
    Reckoner "a reckoner",
    Predictor "a predictor",
    Interpolator "an interpolator",
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    /// Every handle has this one.
    Main,
    /// For calls that wait for something to arrive.
    Receiving,
}

/// What a side of a handle holds.
pub(crate) trait Object: Any + Send {
    /// The handles that have it.
    const TYPES: &[Type];
    const SIDE: Side = Side::Main;
}

type Boxed = Box<dyn Any + Send>;

#[derive(Default)]
struct Slot([Cell; 2]);

/// On a cache line of its own, as the two sides belong to different threads.
#[derive(Default)]
#[repr(align(64))]
struct Cell {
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

struct Spare {
    /// The next number of each freed slot, without a type.
    freed: Vec<u64>,
    slots_used: usize,
}

/// A handle, or whatever C has passed as one.
#[derive(Clone, Copy)]
pub(crate) struct Id(u64);

impl Id {
    #[inline(always)]
    pub(crate) fn of<T>(handle: *const T) -> Self {
        Self(handle.addr() as u64)
    }

    pub(crate) fn pointer<T>(self) -> *mut T {
        ptr::without_provenance_mut(self.0 as usize)
    }

    pub(crate) fn new(of_type: Type, object: impl Object) -> Result<Self> {
        Self::occupy(of_type, [Some(Box::new(object)), None])
    }

    pub(crate) fn with_sides(of_type: Type, main: impl Object, other: impl Object) -> Result<Self> {
        Self::occupy(of_type, [Some(Box::new(main)), Some(Box::new(other))])
    }

    fn occupy(of_type: Type, objects: [Option<Boxed>; 2]) -> Result<Self> {
        let id = Self(SPARE.lock().take()? | of_type as u64);
        let new_chunk = || Box::new(std::array::from_fn(|_| Slot::default()));
        let slot =
            &TABLE[id.index() / CHUNK_SLOTS].get_or_init(new_chunk)[id.index() % CHUNK_SLOTS];
        // The main side comes last, as whoever can lock that may free both.
        for (cell, object) in slot.0.iter().zip(objects).rev().filter(|(_, it)| it.is_some()) {
            // SAFETY: the slot is vacant, so nobody can lock it, and `SPARE` gave it to us alone.
            unsafe { *cell.object.get() = object };
            // Release: pairs with `Cell::try_lock`.
            cell.word.store(id.0, Release);
        }
        Ok(id)
    }

    #[inline(always)]
    pub(crate) fn is(self, of_type: Type) -> bool {
        self.0 & (TYPE_MASK | LOCKED) == of_type as u64
    }

    /// Checks the handle, and waits for its turn at the side that holds `T`.
    #[inline(always)]
    pub(crate) fn lock<T: Object>(self) -> Result<Guard<T>> {
        // The type comes first: a caller that passes one handle for two must not wait for itself.
        if !T::TYPES.iter().any(|&of_type| self.is(of_type)) {
            return Err(self.refuse(T::TYPES));
        }
        let held = self.hold(T::SIDE).ok_or_else(|| self.refuse(T::TYPES))?;
        // SAFETY: we hold the lock.
        let object = unsafe { &mut *held.cell.object.get() };
        let object = object.as_mut().and_then(|object| object.downcast_mut::<T>());
        let object = object.ok_or_else(|| self.refuse(T::TYPES))?;
        Ok(Guard { object, _held: held })
    }

    /// Waits for the calls that are inside, and drops the objects.
    pub(crate) fn free(self) -> Result {
        let main = self.hold(Side::Main).ok_or_else(|| self.refuse(&[]))?.vacate();
        let other = self.hold(Side::Receiving).map(Held::vacate);
        // A slot that has run out of generations is retired.
        if let Some(next) = (self.0 & !TYPE_MASK).checked_add(1 << GENERATION_SHIFT) {
            SPARE.lock().freed.push(next);
        }
        drop((main, other));
        Ok(())
    }

    /// Lets [`recall`](Self::recall) free it, unless it is [kept](Self::keep) first.
    pub(crate) fn lend(self) {
        if let Some(cell) = self.cell(Side::Main) {
            cell.lent.store(self.0, Relaxed);
        }
    }

    pub(crate) fn keep(self) -> Result {
        let held = self.hold(Side::Main).ok_or_else(|| self.refuse(&[]))?;
        held.cell.lent.store(VACANT, Relaxed);
        Ok(())
    }

    pub(crate) fn recall(self) {
        let end_loan = |cell: &Cell| cell.lent.compare_exchange(self.0, VACANT, Relaxed, Relaxed);
        if self.cell(Side::Main).is_some_and(|cell| end_loan(cell).is_ok()) {
            let _ = self.free();
        }
    }

    /// Says why it is not a live handle of one of the types `wanted`, or of any if none is given.
    #[cold]
    pub(crate) fn refuse(self, wanted: &[Type]) -> Error {
        let is_live =
            self.cell(Side::Main).is_some_and(|it| it.word.load(Relaxed) & !LOCKED == self.0);
        let is_wanted = wanted.is_empty() || wanted.iter().any(|&of_type| self.is(of_type));
        let why = if self.0 == VACANT {
            "the handle is null; check the status of the call that should have made it".into()
        } else if is_live && !is_wanted {
            let wanted: Vec<_> = wanted.iter().map(|&it| TYPE_NAMES[it as usize]).collect();
            let found = TYPE_NAMES[(self.0 & TYPE_MASK) as usize];
            format!("the handle is {found}, but this call takes {}", wanted.join(" or "))
        } else if self.is(Type::Command) || self.is(Type::Reader) {
            "the handle has been freed; to use a message's command or reader past the next \
             receive, call freshwire_keep"
                .into()
        } else {
            "the handle has been freed, or never was one".into()
        };
        fail(BAD_HANDLE, why)
    }

    #[inline(always)]
    fn index(self) -> usize {
        (self.0 as u32 >> SLOT_SHIFT) as usize
    }

    #[inline(always)]
    fn cell(self, side: Side) -> Option<&'static Cell> {
        let chunk = TABLE.get(self.index() / CHUNK_SLOTS)?.get()?;
        let could_be_live = self.0 != VACANT && self.0 & LOCKED == 0;
        could_be_live.then(|| &chunk[self.index() % CHUNK_SLOTS].0[side as usize])
    }

    #[inline(always)]
    fn hold(self, side: Side) -> Option<Held> {
        let cell = self.cell(side)?;
        let is_ours = cell.contenders.load(Relaxed) == 0 && cell.try_lock(self);
        (is_ours || cell.contend(self)).then(|| Held { cell, id: self })
    }
}

impl Spare {
    fn take(&mut self) -> Result<u64> {
        if let Some(number) = self.freed.pop() {
            return Ok(number);
        }
        if self.slots_used == CHUNKS * CHUNK_SLOTS {
            let used = self.slots_used;
            return Err(fail(LIMIT, format_args!("{used} handles are open; free some")));
        }
        self.slots_used += 1;
        Ok(1 << GENERATION_SHIFT | (self.slots_used as u64 - 1) << SLOT_SHIFT)
    }
}

impl Cell {
    #[inline(always)]
    fn try_lock(&self, id: Id) -> bool {
        // Acquire: pairs with `Held::drop` and `Id::occupy`.
        self.word.compare_exchange(id.0, id.0 | LOCKED, Acquire, Relaxed).is_ok()
    }

    /// Returns whether it got the lock; if not, the handle is not live.
    #[cold]
    fn contend(&self, id: Id) -> bool {
        let pause = |tries| if tries < SPINS { hint::spin_loop() } else { thread::sleep(NAP) };
        // Without this, a thread that waits in a loop would never let another in.
        let others_are_due =
            || self.contenders.load(Relaxed) > 0 && self.word.load(Relaxed) == id.0;
        (0..SPINS + COURTESY_NAPS).take_while(|_| others_are_due()).for_each(pause);

        self.contenders.fetch_add(1, Relaxed);
        let mut tries = 0;
        let is_ours = loop {
            match self.word.load(Relaxed) {
                word if word & !LOCKED != id.0 => break false,
                word if word == id.0 && self.try_lock(id) => break true,
                _ => pause(tries),
            }
            tries = tries.saturating_add(1);
        };
        self.contenders.fetch_sub(1, Relaxed);
        is_ours
    }
}

/// The lock of one side.
struct Held {
    cell: &'static Cell,
    /// What the word becomes again.
    id: Id,
}

impl Held {
    fn vacate(mut self) -> Option<Boxed> {
        self.id = Id(VACANT);
        self.cell.lent.store(VACANT, Relaxed);
        // SAFETY: we hold the lock.
        unsafe { &mut *self.cell.object.get() }.take()
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        // Release: pairs with `Cell::try_lock`.
        self.cell.word.store(self.id.0, Release);
    }
}

/// One call's turn at an object.
pub(crate) struct Guard<T> {
    object: *mut T,
    _held: Held,
}

impl<T> Deref for Guard<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: while we hold the lock, the object lives and nobody else reaches it.
        unsafe { &*self.object }
    }
}

impl<T> DerefMut for Guard<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.object }
    }
}
