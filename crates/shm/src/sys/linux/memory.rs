//! Sealed files in memory, and their mappings.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{io, ptr};

use rustix::fs::{self, FallocateFlags, MemfdFlags, Mode, SealFlags};
use rustix::io::retry_on_intr;
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use super::fork;

/// A signal undoes the whole of an allocation, so a large one is made in steps.
const COMMIT_STEP_BYTES: usize = 4 << 20;

/// What the system gives for memory, or for anything else that a reader is handed.
pub type Handle = OwnedFd;

/// Makes a sparse file in memory whose size nobody can change.
pub(crate) fn create_memory(bytes: usize) -> io::Result<Handle> {
    let file = create_sealable_memory(bytes)?;
    fs::fcntl_add_seals(&file, SealFlags::SEAL)?;
    Ok(file)
}

/// As [`create_memory`], but further seals can be added.
pub(crate) fn create_sealable_memory(bytes: usize) -> io::Result<Handle> {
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

pub(crate) fn page_bytes() -> usize {
    rustix::param::page_size()
}

pub(crate) fn file_bytes(file: &Handle) -> io::Result<usize> {
    usize::try_from(fs::fstat(file)?.st_size).map_err(io::Error::other)
}

/// Allocates the pages of a range now, so that touching them cannot raise SIGBUS later.
pub(crate) fn commit(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    for done in (0..bytes).step_by(COMMIT_STEP_BYTES) {
        let (start, bytes) = ((start + done) as u64, COMMIT_STEP_BYTES.min(bytes - done) as u64);
        retry_on_intr(|| fs::fallocate(file, FallocateFlags::KEEP_SIZE, start, bytes))?;
    }
    Ok(())
}

/// Lets a range be touched. Each page is allocated at its first use, unless the kernel accounts
/// strictly and could refuse it then, which would raise SIGBUS.
pub(crate) fn promise(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    let mode = std::fs::read("/proc/sys/vm/overcommit_memory");
    if mode.is_ok_and(|mode| mode.starts_with(b"2")) { commit(file, start, bytes) } else { Ok(()) }
}

/// Returns the pages of a range to the system.
pub(crate) fn give_back(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(retry_on_intr(|| fs::fallocate(file, punch, start as u64, bytes as u64))?)
}

/// Forbids further seals, and perhaps any writing but through the mappings that exist.
pub(crate) fn seal(file: &Handle, against_writers: bool) -> io::Result<()> {
    let writers = if against_writers { SealFlags::FUTURE_WRITE } else { SealFlags::empty() };
    Ok(fs::fcntl_add_seals(file, writers | SealFlags::SEAL)?)
}

/// Another descriptor for `file`, which cannot write, nor be opened again for writing.
pub(crate) fn reopen_read_only(file: &Handle) -> io::Result<Handle> {
    fs::fchmod(file, Mode::RUSR)?;
    Ok(File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?.into())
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
    pub(crate) fn new(file: impl AsFd, bytes: usize) -> io::Result<Self> {
        let mapping = Self::with_access(file.as_fd(), bytes, ProtFlags::READ | ProtFlags::WRITE)?;
        fork::hide_mapping(mapping.start, bytes);
        Ok(mapping)
    }

    pub(crate) fn read_only(file: &Handle, bytes: usize) -> io::Result<Self> {
        Self::with_access(file.as_fd(), bytes, ProtFlags::READ)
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

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        fork::forget_mapping(self.start);
        // SAFETY: the range is ours, and whatever points into it keeps this value alive.
        let _ = unsafe { mm::munmap(self.start.cast(), self.bytes) };
    }
}
