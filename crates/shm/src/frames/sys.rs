//! The system calls that reserve, protect and return a stream's memory.

use std::fs::{File, read_to_string};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, FallocateFlags, Mode, SealFlags};
use rustix::io::retry_on_intr;

/// A signal undoes the whole of an allocation, so a large one is made in steps.
const COMMIT_STEP_BYTES: usize = 4 << 20;

pub(super) fn page_bytes() -> usize {
    rustix::param::page_size()
}

pub(super) fn file_bytes(file: BorrowedFd<'_>) -> io::Result<usize> {
    usize::try_from(fs::fstat(file)?.st_size).map_err(io::Error::other)
}

/// Allocates the pages of a range now, so that touching them cannot raise SIGBUS later.
pub(super) fn commit(file: BorrowedFd<'_>, start: usize, bytes: usize) -> io::Result<()> {
    for done in (0..bytes).step_by(COMMIT_STEP_BYTES) {
        let (start, bytes) = ((start + done) as u64, COMMIT_STEP_BYTES.min(bytes - done) as u64);
        retry_on_intr(|| fs::fallocate(file, FallocateFlags::KEEP_SIZE, start, bytes))?;
    }
    Ok(())
}

/// Returns the pages of a range to the system.
pub(super) fn give_back(file: BorrowedFd<'_>, start: usize, bytes: usize) -> io::Result<()> {
    let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    Ok(retry_on_intr(|| fs::fallocate(file, punch, start as u64, bytes as u64))?)
}

/// Forbids further seals, and perhaps any writing but through the mappings that exist.
pub(super) fn seal(file: BorrowedFd<'_>, against_writers: bool) -> io::Result<()> {
    let writers = if against_writers { SealFlags::FUTURE_WRITE } else { SealFlags::empty() };
    Ok(fs::fcntl_add_seals(file, writers | SealFlags::SEAL)?)
}

/// Another descriptor for `file`, which cannot write, nor be opened again for writing.
pub(super) fn reopen_read_only(file: BorrowedFd<'_>) -> io::Result<OwnedFd> {
    fs::fchmod(file, Mode::RUSR)?;
    Ok(File::open(format!("/proc/self/fd/{}", file.as_raw_fd()))?.into())
}

/// How many more bytes this process can have, if the system says: the least that the host and each
/// enclosing control group allow. Linux does not refuse an allocation beyond it, but kills.
pub fn available_memory() -> Option<u64> {
    let host = read_field(Path::new("/proc/meminfo"), "MemAvailable:").map(|kib| kib << 10);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    groups.lines().filter_map(room_in_groups).chain(host).min()
}

/// For one line of `/proc/self/cgroup`, of either version.
fn room_in_groups(line: &str) -> Option<u64> {
    let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
    let (root, limit, usage, cache) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
        "memory" => (
            "/sys/fs/cgroup/memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
        _ => return None,
    };
    let room = |group: &Path| {
        let folder = Path::new(root).join(group);
        let number = |name| read_to_string(folder.join(name)).ok()?.trim().parse::<u64>().ok();
        let (limit, usage) = (number(limit)?, number(usage)?);
        let reclaimable = read_field(&folder.join("memory.stat"), cache).unwrap_or(0);
        Some(limit.saturating_sub(usage.saturating_sub(reclaimable)))
    };
    Path::new(group).ancestors().filter_map(room).min()
}

/// The number after `name` in a file of one name and number a line.
fn read_field(file: &Path, name: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let rest = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    rest.split_whitespace().next()?.parse().ok()
}
