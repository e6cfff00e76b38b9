//! Linux, where memory is shared between processes.

pub(crate) mod fork;
mod memory;
mod room;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::AtomicU32;
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::thread::{MembarrierCommand, futex, membarrier};
use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::fork::PerProcess;
pub use memory::Handle;
pub(crate) use memory::{
    Mapping, commit, create_memory, create_sealable_memory, file_bytes, give_back, page_bytes,
    promise, reopen_read_only, seal,
};
pub use room::available_memory;

/// The user at the other end of a Unix socket, as the kernel vouches.
///
/// rustix has this call too, but takes the peer's process id to be nonzero, which it is not when
/// the peer is in another container.
pub fn peer_user(socket: BorrowedFd<'_>) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut bytes = size_of_val(&peer) as libc::socklen_t;
    let (socket, out) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: the kernel writes at most `bytes` bytes of plain integers to `peer`.
    match unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, out, &mut bytes) }
    {
        0 => Ok(peer.uid),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Sleeps if `word` holds `expected`. It may return early, so callers check again.
pub(crate) fn futex_wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let _ = futex::wait(word, futex::Flags::empty(), expected, timeout.as_ref());
}

pub(crate) fn futex_wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// Whether this process can run heavy barriers, and is reached by those of others. A sandbox may
/// forbid them. The first call takes some milliseconds if the process has several threads.
pub fn has_heavy_barrier() -> bool {
    static REGISTERED: PerProcess<bool> = PerProcess::new(|| {
        membarrier(MembarrierCommand::RegisterGlobalExpedited).is_ok()
            && membarrier(MembarrierCommand::GlobalExpedited).is_ok()
    });
    *REGISTERED
}

/// Runs a full fence on every running thread of every process that [`has_heavy_barrier`].
pub(crate) fn heavy_barrier() {
    /// Far longer than a store stays in a CPU's buffer.
    const STORES_DRAIN: Duration = Duration::from_millis(1);
    if membarrier(MembarrierCommand::GlobalExpedited).is_err() {
        // The program has entered a sandbox since it registered.
        std::thread::sleep(STORES_DRAIN);
    }
}

pub(crate) fn kernel_nanos() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// Whether [`ticks`](crate::cpu::ticks) runs evenly and alike on all cores. The kernel checks
/// that before it takes the counter for its own clock, so we follow its choice.
pub(crate) fn ticks_are_steady() -> bool {
    const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    static STEADY: PerProcess<bool> = PerProcess::new(|| {
        cfg!(target_arch = "x86_64") && std::fs::read(SOURCE).is_ok_and(|name| name == b"tsc\n")
    });
    *STEADY
}

/// Runs `thread` ahead of all ordinary threads, first in, first out, at `priority` from 1 to 99.
pub fn set_realtime_priority<T>(thread: &JoinHandle<T>, priority: u8) -> io::Result<()> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
    parameters.sched_priority = priority.into();
    let id = thread.as_pthread_t() as libc::pthread_t;
    // SAFETY: a thread's id is valid until it is joined or detached, which the borrow prevents.
    match unsafe { libc::pthread_setschedparam(id, libc::SCHED_FIFO, &parameters) } {
        0 => Ok(()),
        code => {
            let cause = io::Error::from_raw_os_error(code);
            let advice = "raise `ulimit -r`, grant CAP_SYS_NICE, or ask for no thread priority";
            Err(io::Error::new(
                cause.kind(),
                format!("real-time priority was refused ({cause}); {advice}"),
            ))
        }
    }
}
