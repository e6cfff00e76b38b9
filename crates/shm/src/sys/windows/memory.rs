//! Ranges of addresses that get memory piece by piece. The heap would charge for all of a pool's
//! capacity at once.

use std::sync::Arc;
use std::{io, ptr};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_DECOMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

/// On every CPU that Windows runs on.
const PAGE_BYTES: usize = 4096;

/// Memory that a reader is handed. It lasts while it has a handle or a mapping.
pub struct Handle(Arc<Range>);

impl Handle {
    /// Another handle on the same memory.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(Arc::clone(&self.0)))
    }

    fn part(&self, start: usize, bytes: usize) -> *mut u8 {
        assert!(bytes > 0 && start <= self.0.bytes && bytes <= self.0.bytes - start);
        self.0.start.wrapping_add(start)
    }
}

struct Range {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a range belongs to the process, not to a thread, and this type only frees it.
unsafe impl Send for Range {}
// SAFETY: as above.
unsafe impl Sync for Range {}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and whatever points into it keeps this value alive.
        unsafe { VirtualFree(self.start.cast(), 0, MEM_RELEASE) };
    }
}

/// Reserves addresses, which have no memory until they are [`commit`]ted.
pub(crate) fn create_sealable_memory(bytes: usize) -> io::Result<Handle> {
    // SAFETY: the system picks the address, so no existing memory is affected.
    let start = unsafe { VirtualAlloc(ptr::null(), bytes, MEM_RESERVE, PAGE_READWRITE) };
    if start.is_null() {
        return Err(io::Error::last_os_error());
    }
    Ok(Handle(Arc::new(Range { start: start.cast(), bytes })))
}

/// Memory that may be touched anywhere.
pub(crate) fn create_memory(bytes: usize) -> io::Result<Handle> {
    let file = create_sealable_memory(bytes)?;
    commit(&file, 0, bytes).map(|()| file)
}

pub(crate) fn page_bytes() -> usize {
    PAGE_BYTES
}

pub(crate) fn file_bytes(file: &Handle) -> io::Result<usize> {
    Ok(file.0.bytes)
}

/// Gives a part zeroed memory, where it has none.
pub(crate) fn commit(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    let start = file.part(start, bytes).cast();
    // SAFETY: the part is ours, and pages that have memory keep their contents.
    let start = unsafe { VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE) };
    if start.is_null() { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Lets a part be touched. Windows charges for it now, and supplies each page at its first use.
pub(crate) fn promise(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    commit(file, start, bytes)
}

/// Returns the pages of a part that nobody uses. Touching them afterwards is an access violation.
pub(crate) fn give_back(file: &Handle, start: usize, bytes: usize) -> io::Result<()> {
    // SAFETY: the part is ours, and is a free buffer, to which neither a loan nor a frame refers.
    match unsafe { VirtualFree(file.part(start, bytes).cast(), bytes, MEM_DECOMMIT) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Every reader is in this process, where types keep it from writing.
pub(crate) fn seal(_: &Handle, _against_writers: bool) -> io::Result<()> {
    Ok(())
}

pub(crate) fn reopen_read_only(file: &Handle) -> io::Result<Handle> {
    file.try_clone()
}

/// All of a handle's memory.
pub(crate) struct Mapping(Handle);

impl Mapping {
    pub(crate) fn new(file: &Handle, bytes: usize) -> io::Result<Self> {
        assert_eq!(bytes, file.0.bytes, "both ends are ours, and agree on the size");
        file.try_clone().map(Self)
    }

    pub(crate) fn read_only(file: &Handle, bytes: usize) -> io::Result<Self> {
        Self::new(file, bytes)
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.0.0.start
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.0.bytes
    }
}

/// How many more bytes this process can commit, if the system says.
pub fn available_memory() -> Option<u64> {
    let bytes = size_of::<MEMORYSTATUSEX>() as u32;
    let mut status = MEMORYSTATUSEX { dwLength: bytes, ..Default::default() };
    // SAFETY: the struct states its own size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status.ullAvailPageFile)
}
