//! Waking the other process, at no cost while it is awake.
//!
//! The ringer publishes and then looks for a waiter; the waiter announces itself and then looks
//! for news. One must see the other, which takes a fence on both sides. A fence on every message
//! would halve the throughput, and a heavy barrier, by which the waiter fences for both, would add
//! microseconds to every sleep. So the bell has two modes. It is *fenced* while somebody waits now
//! and then. After a long run of unheard rings the ringer stops fencing, and the next waiter pays
//! for one heavy barrier to make it start again.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use crate::region::Region;
use crate::sync::{self, AtomicU32, Mutex, fence};

const FENCED: u32 = 1;
const SLEEPER: u32 = Waiter::Sleeper as u32;
const WATCHER: u32 = Waiter::Watcher as u32;
const WAITERS: u32 = SLEEPER | WATCHER;
/// The bits above the flags count wake-ups, so a sleeper notices one even if another has re-armed.
const ONE_WAKE: u32 = 8;
/// About as many fences as cost one heavy barrier.
const UNHEARD_RINGS: u32 = 1024;

/// How somebody wants to be woken.
#[derive(Clone, Copy, Debug)]
pub enum Waiter {
    /// By the futex, out of [`Bell::sleep`].
    Sleeper = 2,
    /// By whatever the caller of [`Ringer::ring`] does for watchers.
    Watcher = 4,
}

/// The state of a bell when it was armed.
#[derive(Clone, Copy, Debug)]
pub struct Armed(u32);

/// The waiting end. A process has one for each bell, shared by its threads.
pub struct Bell {
    region: Region,
    offset: usize,
    /// Keeps a second waiter from trusting the fenced mode before the barrier has run.
    arming: Mutex<()>,
}

impl Bell {
    /// Prepares a bell's memory, before either end is made.
    pub(crate) fn initialise(region: &Region, offset: usize) {
        region.futex(offset).store(FENCED, Relaxed);
    }

    pub(crate) fn new(region: Region, offset: usize) -> Self {
        Self { region, offset, arming: Mutex::new(()) }
    }

    /// Asks for one wake-up. What was published without causing it is visible after this call.
    pub fn arm(&self, waiter: Waiter) -> Armed {
        let _arming = self.arming.lock();
        let flags = FENCED | waiter as u32;
        let before = self.region.futex(self.offset).fetch_or(flags, SeqCst);
        if before & FENCED == 0 {
            sync::heavy_barrier();
        }
        // Pairs with the fence in `Ringer::ring_fenced`.
        fence(SeqCst);
        Armed(before | flags)
    }

    /// Sleeps, unless the bell has rung since it was armed. It may return early.
    pub fn sleep(&self, armed: Armed, timeout: Option<Duration>) {
        sync::futex_wait(self.region.futex(self.offset), armed.0, timeout);
    }

    /// Wakes this side's own sleepers, whatever the shared word says about them.
    pub fn rouse(&self) {
        let word = self.region.futex(self.offset);
        word.fetch_add(ONE_WAKE, SeqCst);
        sync::futex_wake_all(word);
    }
}

/// The ringing end. A bell may have any number.
pub struct Ringer {
    word: Region,
    /// Whether both processes have heavy barriers. If not, the bell stays fenced.
    may_relax: bool,
    unheard: u32,
}

impl Ringer {
    pub(crate) fn new(region: &Region, offset: usize, may_relax: bool) -> Self {
        Self { word: region.part(offset, size_of::<u32>()), may_relax, unheard: 0 }
    }

    /// Call after publishing. Wakes the sleepers, and returns whether a watcher is to be told.
    #[inline(always)]
    #[must_use]
    pub fn ring(&mut self) -> bool {
        sync::light_barrier();
        self.word.futex(0).load(Relaxed) & (FENCED | WAITERS) != 0 && self.ring_fenced()
    }

    fn ring_fenced(&mut self) -> bool {
        // Pairs with the fence in `Bell::arm`.
        fence(SeqCst);
        let word = self.word.futex(0);
        let seen = word.load(Relaxed);
        if seen & WAITERS != 0 {
            self.unheard = 0;
            return wake(word);
        }
        self.unheard += 1;
        if self.unheard == UNHEARD_RINGS {
            self.unheard = 0;
            if self.may_relax {
                // This fails if a waiter has just come, who then counts on the fence.
                let _ = word.compare_exchange(seen, seen & !FENCED, SeqCst, Relaxed);
            }
        }
        false
    }
}

fn wake(word: &AtomicU32) -> bool {
    let waiters = word.fetch_and(!WAITERS, SeqCst);
    word.fetch_add(ONE_WAKE, SeqCst);
    if waiters & SLEEPER != 0 {
        sync::futex_wake_all(word);
    }
    waiters & WATCHER != 0
}
