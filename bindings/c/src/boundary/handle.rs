//! Handles. C sees a pointer, but it is a number that is looked up and never followed.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::ptr;

use super::slots::{self, Held, TYPE_MASK};
use super::{Error, Result, fail, fork};
use crate::status::BAD_HANDLE;

const _: () = assert!(usize::BITS == u64::BITS, "handles need 64-bit pointers");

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
    Member "a member",
    Map "a map",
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
        slots::occupy(of_type as u64, [Some(Box::new(object)), None]).map(Self)
    }

    pub(crate) fn with_sides(of_type: Type, main: impl Object, other: impl Object) -> Result<Self> {
        slots::occupy(of_type as u64, [Some(Box::new(main)), Some(Box::new(other))]).map(Self)
    }

    #[inline(always)]
    pub(crate) fn is(self, of_type: Type) -> bool {
        self.0 & TYPE_MASK == of_type as u64
    }

    /// Checks the handle, and waits for its turn at the side that holds `T`.
    #[inline(always)]
    pub(crate) fn lock<T: Object>(self) -> Result<Guard<T>> {
        // The type comes first: a caller that passes one handle for two must not wait for itself.
        if !T::TYPES.iter().any(|&of_type| self.is(of_type)) {
            return Err(self.refuse(T::TYPES));
        }
        let mut held = self.hold(T::SIDE).ok_or_else(|| self.refuse(T::TYPES))?;
        let object = held.object().as_mut().and_then(|object| object.downcast_mut::<T>());
        let object: *mut T = object.ok_or_else(|| self.refuse(T::TYPES))?;
        Ok(Guard { object, _held: held })
    }

    /// Waits for the calls that are inside, and drops the objects.
    pub(crate) fn free(self) -> Result {
        let main = self.hold(Side::Main).ok_or_else(|| self.refuse(&[]))?.vacate();
        let other = self.hold(Side::Receiving).map(Held::vacate);
        slots::recycle(self.0);
        drop((main, other));
        Ok(())
    }

    /// Lets [`recall`](Self::recall) free it, unless it is [kept](Self::keep) first.
    pub(crate) fn lend(self) {
        slots::cell(self.0, Side::Main).inspect(|cell| cell.lend(self.0));
    }

    pub(crate) fn keep(self) -> Result {
        let _live = self.hold(Side::Main).ok_or_else(|| self.refuse(&[]))?;
        self.end_loan();
        Ok(())
    }

    pub(crate) fn recall(self) {
        if self.end_loan() {
            let _ = self.free();
        }
    }

    fn end_loan(self) -> bool {
        slots::cell(self.0, Side::Main).is_some_and(|cell| cell.end_loan(self.0))
    }

    /// Says why it is not a live handle of one of the types `wanted`, or of any if none is given.
    #[cold]
    pub(crate) fn refuse(self, wanted: &[Type]) -> Error {
        let is_live = slots::cell(self.0, Side::Main).is_some_and(|cell| cell.has(self.0));
        let is_wanted = wanted.is_empty() || wanted.iter().any(|&of_type| self.is(of_type));
        let why = if self.0 == 0 {
            "the handle is null; check the status of the call that should have made it".into()
        } else if is_live && !is_wanted {
            let wanted: Vec<_> = wanted.iter().map(|&it| TYPE_NAMES[it as usize]).collect();
            let found = TYPE_NAMES[(self.0 & TYPE_MASK) as usize];
            format!("the handle is {found}, but this call takes {}", wanted.join(" or "))
        } else if fork::has_forked() {
            "the handle has been freed, or belongs to the process that forked this one; open a \
             new one here"
                .into()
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
    fn hold(self, side: Side) -> Option<Held> {
        slots::cell(self.0, side)?.hold(self.0)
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
