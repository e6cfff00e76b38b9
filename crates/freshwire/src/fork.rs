//! What a handle says in the child of a fork.
//!
//! Every handle keeps its insides in a [`ProcessBound`], and asks that before it touches them.

use freshwire_proto::{CloseReason, Closed};
use freshwire_shm::fork::Generation;
pub(crate) use freshwire_shm::fork::{ForkPause, PerProcess, ProcessBound, Unshared};

/// Tells whether the process has forked since this was made, and this is the child.
///
/// The library's own handles check that by themselves, and fail with
/// [`Forked`](CloseReason::Forked). This is for wrappers that have locks or threads of their own,
/// which a child must not wait for.
#[derive(Clone, Copy, Debug)]
pub struct ForkGuard(Generation);

impl ForkGuard {
    /// A guard that passes in this process only.
    #[inline]
    pub fn new() -> Self {
        Self(Generation::current())
    }

    /// Fails in a child. It makes no system call, and takes no lock.
    #[inline(always)]
    pub fn check(self) -> Result<(), Closed> {
        if self.0.is_inherited() { Err(forked()) } else { Ok(()) }
    }

    #[inline(always)]
    pub(crate) fn is_inherited(self) -> bool {
        self.0.is_inherited()
    }

    /// For calls that have no way to report an error, and no harmless answer.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn assert(self, what: &str) {
        if self.0.is_inherited() {
            refuse(what);
        }
    }
}

impl Default for ForkGuard {
    fn default() -> Self {
        Self::new()
    }
}

pub(crate) trait Guarded {
    fn guard(&self) -> ForkGuard;
}

impl<T> Guarded for ProcessBound<T> {
    #[inline(always)]
    fn guard(&self) -> ForkGuard {
        ForkGuard(self.generation())
    }
}

#[cold]
#[inline(never)]
pub(crate) fn forked() -> Closed {
    CloseReason::Forked.into()
}

#[cold]
#[track_caller]
fn refuse(what: &str) -> ! {
    panic!("cannot use the {what}: {}", CloseReason::Forked)
}
