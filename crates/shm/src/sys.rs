//! Everything that is particular to Linux or to a CPU.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use rustix::fs::{self, MemfdFlags, SealFlags};
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use rustix::thread::{MembarrierCommand, futex, membarrier};
use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::fork::{self, PerProcess};

/// Makes a sparse file in memory whose size nobody can change.
pub(crate) fn create_memory(bytes: usize) -> io::Result<OwnedFd> {
    let file = create_sealable_memory(bytes)?;
    fs::fcntl_add_seals(&file, SealFlags::SEAL)?;
    Ok(file)
}

/// As [`create_memory`], but further seals can be added.
pub(crate) fn create_sealable_memory(bytes: usize) -> io::Result<OwnedFd> {
    // Past this limit the kernel would not fail the call, but kill the process.
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes as u64) {
        return Err(io::Error::other(format!(
            "the file size limit is under the {bytes} bytes that a channel or stream \
             reserves; raise `ulimit -f`, or lower its limits"
        )));
    }
    let file = fs::memfd_create("freshwire", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::ftruncate(&file, bytes as u64)?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW)?;
    Ok(file)
}

/// A shared mapping of a whole file.
pub(crate) struct Mapping {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread, and this type only unmaps it.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn new(file: BorrowedFd<'_>, bytes: usize) -> io::Result<Self> {
        let mapping = Self::with_access(file, bytes, ProtFlags::READ | ProtFlags::WRITE)?;
        fork::hide_mapping(mapping.start, bytes);
        Ok(mapping)
    }

    pub(crate) fn read_only(file: BorrowedFd<'_>, bytes: usize) -> io::Result<Self> {
        Self::with_access(file, bytes, ProtFlags::READ)
    }

    /// Refuses a file that could shrink, since touching the lost pages would raise SIGBUS.
    fn with_access(file: BorrowedFd<'_>, bytes: usize, access: ProtFlags) -> io::Result<Self> {
        let sealed = fs::fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
        if !sealed || fs::fstat(file)?.st_size as u64 != bytes as u64 {
            let fault = "the shared memory is not sealed at the agreed size";
            return Err(io::Error::new(io::ErrorKind::InvalidData, fault));
        }
        let page = rustix::param::page_size();
        let explain = |cause| {
            io::Error::other(format!(
                "no room for {bytes} bytes of addresses ({cause}); \
                 raise `ulimit -v`, or lower the channel's limits"
            ))
        };
        // Real-time programs call `mlockall`, under which mapping the whole file would allocate
        // all of it, or fail. One page that is unlocked and then grown stays sparse.
        // SAFETY: the kernel picks the address, so no existing memory is affected, and nothing
        // refers to the mapping while it moves.
        unsafe {
            let start = mm::mmap(ptr::null_mut(), page, access, MapFlags::SHARED, file, 0)?;
            let mut mapping = Self { start: start.cast(), bytes: page };
            let _ = mm::munlock(start, page);
            let start = mm::mremap(start, page, bytes, MremapFlags::MAYMOVE).map_err(explain)?;
            (mapping.start, mapping.bytes) = (start.cast(), bytes);
            // A core dump would allocate every page too.
            let _ = mm::madvise(start, bytes, Advice::LinuxDontDump);
            Ok(mapping)
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        fork::forget_mapping(self.start);
        // SAFETY: the range is ours, and whatever points into it keeps this value alive.
        let _ = unsafe { mm::munmap(self.start.cast(), self.bytes) };
    }
}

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

/// Whether [`ticks`] runs evenly and alike on all cores. The kernel checks that before it takes
/// the counter for its own clock, so we follow its choice.
pub(crate) fn ticks_are_steady() -> bool {
    const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    static STEADY: PerProcess<bool> = PerProcess::new(|| {
        cfg!(target_arch = "x86_64") && std::fs::read(SOURCE).is_ok_and(|name| name == b"tsc\n")
    });
    *STEADY
}

/// The CPU's time-stamp counter.
#[inline]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and no address makes it fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[inline(always)]
pub(crate) fn prefetch_to_write(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: no address makes it fault, and CPUs that lack it take it for a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
