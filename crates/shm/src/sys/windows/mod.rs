//! Windows, where both ends of a stream's memory are in one process.

pub(crate) mod fork;
mod memory;

use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::Once;
use std::sync::atomic::AtomicU32;
use std::thread::JoinHandle;
use std::time::Duration;

use windows_sys::Win32::Media::timeBeginPeriod;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    FlushProcessWriteBuffers, INFINITE, SetThreadPriority, THREAD_PRIORITY_TIME_CRITICAL,
    WaitOnAddress, WakeByAddressAll,
};

pub use memory::{Handle, available_memory};
pub(crate) use memory::{
    Mapping, commit, create_memory, create_sealable_memory, file_bytes, give_back, page_bytes,
    promise, reopen_read_only, seal,
};

/// Sleeps if `word` holds `expected`. It may return early, so callers check again.
pub(crate) fn futex_wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let milliseconds = timeout.and_then(|time| time.as_nanos().div_ceil(1_000_000).try_into().ok());
    let (word, expected) = (word.as_ptr().cast(), (&raw const expected).cast());
    // SAFETY: both point to a `u32` that outlives the call.
    unsafe { WaitOnAddress(word, expected, size_of::<u32>(), milliseconds.unwrap_or(INFINITE)) };
}

pub(crate) fn futex_wake_all(word: &AtomicU32) {
    // SAFETY: the address serves only as a key.
    unsafe { WakeByAddressAll(word.as_ptr().cast()) };
}

/// Always true here.
pub fn has_heavy_barrier() -> bool {
    true
}

/// Runs a full fence on every running thread of this process.
pub(crate) fn heavy_barrier() {
    // SAFETY: it has no arguments and no conditions.
    unsafe { FlushProcessWriteBuffers() };
}

pub(crate) fn kernel_nanos() -> i64 {
    let read = |query: unsafe extern "system" fn(*mut i64) -> i32| {
        let mut value = 0;
        // SAFETY: both calls write one integer, and cannot fail.
        unsafe { query(&mut value) };
        i128::from(value)
    };
    (read(QueryPerformanceCounter) * 1_000_000_000 / read(QueryPerformanceFrequency)) as i64
}

/// Windows does not say, and its own clock is read without a system call.
pub(crate) fn ticks_are_steady() -> bool {
    false
}

/// Makes this process's timeouts end within a millisecond, in place of 16.
pub fn sharpen_timers() {
    static ONCE: Once = Once::new();
    // SAFETY: it takes an integer.
    ONCE.call_once(|| _ = unsafe { timeBeginPeriod(1) });
}

/// Runs `thread` at the highest priority of its process's class, whatever the number.
pub fn set_realtime_priority<T>(thread: &JoinHandle<T>, _priority: u8) -> io::Result<()> {
    // SAFETY: a thread's handle is valid until it is joined or detached, which the borrow prevents.
    match unsafe { SetThreadPriority(thread.as_raw_handle(), THREAD_PRIORITY_TIME_CRITICAL) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
