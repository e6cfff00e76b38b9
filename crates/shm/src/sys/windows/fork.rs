//! Windows has no fork, so there is nothing to keep from a child.

use std::ops::Deref;

pub(crate) fn watch_forks() {}

/// Would hold forks back.
pub struct ForkPause(());

impl ForkPause {
    /// Returns at once.
    pub fn begin() -> Self {
        Self(())
    }

    /// Only wraps `file`.
    pub fn unshare<T>(&self, file: T) -> Unshared<T> {
        Unshared(file)
    }
}

/// Something of this process's alone.
pub struct Unshared<T>(T);

impl<T> Unshared<T> {
    /// Never true.
    pub fn is_inherited(&self) -> bool {
        false
    }
}

impl<T> Deref for Unshared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
