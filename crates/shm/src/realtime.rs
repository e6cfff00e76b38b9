//! Real-time scheduling, for which neither std nor rustix has a safe call.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

/// Runs `thread` ahead of all ordinary threads, first in, first out, at `priority` from 1 to 99.
pub fn set_realtime_priority<T>(thread: &JoinHandle<T>, priority: u8) -> io::Result<()> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
    parameters.sched_priority = priority.into();
    let id = thread.as_pthread_t() as libc::pthread_t;
    // SAFETY: a thread's id is valid until it is joined or detached, which the borrow prevents.
    match unsafe { libc::pthread_setschedparam(id, libc::SCHED_FIFO, &parameters) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
