//! What concerns the whole library, or any handle.

use std::ffi::{c_char, c_void};

use crate::boundary::{self, Id, entry};
use crate::status::Status;

/// A handle of one of several types. Each function says which.
pub type Handle = c_void;

/// A timeout, lifetime or interval with no end.
pub const FOREVER: i64 = 0x7fff_ffff_ffff_ffff;
/// This header's release, as major * 1000000 + minor * 1000 + patch.
pub const VERSION: u32 = 1000000;
/// The longest name of a key, service, service type or stream.
pub const MAX_NAME_BYTES: usize = 255;
/// Room for the longest name and its NUL.
pub const NAME_CAPACITY: usize = 256;
/// The largest lossy unit.
pub const MAX_LOSSY_BYTES: usize = 1024;

const _: () = {
    assert!(MAX_NAME_BYTES == freshwire::MAX_NAME_BYTES && NAME_CAPACITY == MAX_NAME_BYTES + 1);
    assert!(MAX_LOSSY_BYTES == freshwire::MAX_LOSSY_BYTES);
};

pub(crate) fn fixed_name(name: &str) -> [c_char; NAME_CAPACITY] {
    let mut bytes = name.bytes().take(MAX_NAME_BYTES);
    std::array::from_fn(|_| bytes.next().unwrap_or(0) as c_char)
}

/// The release of the library that is loaded, in the form of FRESHWIRE_VERSION.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_version() -> u32 {
    VERSION
}

/// Why this thread's last call that did not return FRESHWIRE_OK did not, in UTF-8. Never null.
/// The text lasts until the thread's next call into the library.
/// Threads: any; each has its own text.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_last_error() -> *const c_char {
    boundary::last_error()
}

/// Frees a handle of any type. Null is no error. What was made from it lives on: a channel stays
/// open until its lanes, calls, commands and streams are freed too, and then goes on delivering
/// for up to 5 s. To learn whether everything arrived, call freshwire_close first.
/// Threads: any. A call that waits on the handle ends with FRESHWIRE_BAD_HANDLE, and this waits up
/// to 100 ms for that. Bytes that the handle has lent go with it.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_free(handle: *mut Handle) -> Status {
    entry(|| if handle.is_null() { Ok(()) } else { Id::of(handle).free() })
}

/// Makes the command or reader of a message yours to free. Otherwise the next receive frees it.
/// Threads: any, before that receive begins.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_keep(handle: *mut Handle) -> Status {
    entry(|| Id::of(handle).keep())
}

/// Ends the library's thread, before the library is unloaded. Freed channels that are still
/// delivering get half a second. A later channel starts a new thread.
/// Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn freshwire_shutdown() -> Status {
    entry(|| {
        freshwire::shutdown();
        Ok(())
    })
}
