//! The handlers that run around `fork`, and the descriptors and mappings that they take away.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use rustix::event::{EventfdFlags, eventfd};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::fork::{FORKS, Generation};

/// A fork writes, and a [`ForkPause`] reads. Locked before [`HOLDINGS`].
static GATE: RwLock<()> = RwLock::new(());
static HOLDINGS: Mutex<Holdings> = Mutex::new(Holdings::NONE);

type Locks = (MutexGuard<'static, Holdings>, RwLockWriteGuard<'static, ()>);

thread_local! {
    /// Held across a fork. It has no destructor, so a thread that is ending can fork too.
    static LOCKS: Cell<Option<ManuallyDrop<Locks>>> = const { Cell::new(None) };
}

/// What a child must not share.
struct Holdings {
    files: BTreeSet<RawFd>,
    /// The size at each address.
    mappings: BTreeMap<usize, usize>,
}

impl Holdings {
    const NONE: Self = Self { files: BTreeSet::new(), mappings: BTreeMap::new() };

    fn lock() -> MutexGuard<'static, Self> {
        HOLDINGS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs in the child, so it makes system calls and nothing else.
    fn disown(&self) {
        // Always readable, so an event loop that polls a wait set goes on to learn what happened.
        let stand_in = eventfd(1, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        for &file in &self.files {
            // SAFETY: the descriptor is an `Unshared`'s, which the child neither uses nor closes.
            unsafe {
                let replace =
                    |with: &_| libc::dup3(AsRawFd::as_raw_fd(with), file, libc::O_CLOEXEC);
                if !stand_in.as_ref().is_ok_and(|stand_in| replace(stand_in) == file) {
                    libc::close(file);
                }
            }
        }
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        for (&start, &bytes) in &self.mappings {
            let start = std::ptr::with_exposed_provenance_mut(start);
            // SAFETY: the range is a live mapping of ours, whose users expect any bits in it.
            unsafe {
                let access = ProtFlags::READ | ProtFlags::WRITE;
                if mm::mmap_anonymous(start, bytes, access, flags).is_err() {
                    // Better a fault in the child than a write to the parent's memory.
                    let _ = mm::mprotect(start, bytes, MprotectFlags::READ);
                }
            }
        }
    }
}

/// Threads that race here install the handlers twice, which those allow for. Waiting for each
/// other instead could hang a child.
#[inline]
pub(crate) fn watch_forks() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Acquire) {
        // SAFETY: the handlers are plain functions, which the C library forgets if we are unloaded.
        let failure =
            unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        IS_WATCHING.store(failure == 0, Release);
    }
}

extern "C" fn before() {
    let locks = LOCKS.take().unwrap_or_else(|| {
        let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
        ManuallyDrop::new((Holdings::lock(), gate))
    });
    LOCKS.set(Some(locks));
}

extern "C" fn in_parent() {
    drop(LOCKS.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    if let Some((mut holdings, _gate)) = LOCKS.take().map(ManuallyDrop::into_inner) {
        FORKS.fetch_add(1, Relaxed);
        holdings.disown();
        mem::forget(mem::replace(&mut *holdings, Holdings::NONE));
    }
}

/// Gives a child private, zeroed memory in place of this range.
pub(super) fn hide_mapping(start: *mut u8, bytes: usize) {
    watch_forks();
    Holdings::lock().mappings.insert(start.expose_provenance(), bytes);
}

/// To be called before the range is unmapped.
pub(super) fn forget_mapping(start: *mut u8) {
    Holdings::lock().mappings.remove(&start.addr());
}

/// Holds forks back from before a descriptor is opened until it is [`Unshared`]. A thread has at
/// most one, and does not wait while it has it.
pub struct ForkPause {
    _gate: RwLockReadGuard<'static, ()>,
}

impl ForkPause {
    /// Waits out a fork that is under way.
    pub fn begin() -> Self {
        watch_forks();
        Self { _gate: GATE.read().unwrap_or_else(PoisonError::into_inner) }
    }

    /// Keeps `file` from the children of this process.
    pub fn unshare<T: AsFd>(&self, file: T) -> Unshared<T> {
        Holdings::lock().files.insert(file.as_fd().as_raw_fd());
        Unshared { file: Some(file), generation: Generation::current() }
    }
}

/// A descriptor that no forked child keeps open, so that its closing is seen when this process ends.
pub struct Unshared<T: AsFd> {
    /// `None` only on its way out.
    file: Option<T>,
    generation: Generation,
}

impl<T: AsFd> Unshared<T> {
    /// Whether this is a child, in which the descriptor stands for nothing.
    pub fn is_inherited(&self) -> bool {
        self.generation.is_inherited()
    }

    /// Makes it an ordinary descriptor again.
    pub fn into_inner(mut self) -> T {
        assert!(!self.is_inherited());
        Holdings::lock().files.remove(&self.as_fd().as_raw_fd());
        self.file.take().expect("it is taken only once")
    }
}

impl<T: AsFd> Deref for Unshared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.file.as_ref().expect("it is taken only on the way out")
    }
}

impl<T: AsFd> AsFd for Unshared<T> {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        (**self).as_fd()
    }
}

impl<T: AsFd> Drop for Unshared<T> {
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        if self.is_inherited() {
            // Daemons close all descriptors, so the number may be somebody else's by now.
            return mem::forget(file);
        }
        let mut holdings = Holdings::lock();
        holdings.files.remove(&file.as_fd().as_raw_fd());
        drop(file); // with the lock held, so that no fork comes in between
    }
}
