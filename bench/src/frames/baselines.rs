//! The plain ring, and the paper's two slower methods, which use it to announce their frames.

use std::fs::File;
use std::hint::black_box;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::{ptr, slice};

use anyhow::Result;
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use super::{Exchange, Role, number_in};
use crate::local::ring::{Ring, SPIN};
use crate::local::{Bytes, Pipe};

/// The number rides in the ring's own slot, so there is no frame at all.
pub struct PlainRing(Ring<SPIN>, Bytes);

impl Exchange for PlainRing {
    fn open(place: &Path, role: Role, _bytes: usize) -> Result<Self> {
        Ok(Self(Ring::open(place, role)?, [0; size_of::<Bytes>()]))
    }

    #[inline]
    fn send(&mut self, number: u64) -> Result<()> {
        self.1[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
        self.0.send(&self.1)
    }

    #[inline]
    fn recv(&mut self) -> Result<u64> {
        self.0.recv(&mut self.1)?;
        number_in(&self.1)
    }
}

/// One frame's worth of a shared file, with all its pages mapped.
struct Window(*mut u8, usize);

impl Window {
    fn map(file: &OwnedFd, index: usize, bytes: usize, access: ProtFlags) -> Result<Self> {
        let (flags, offset) = (MapFlags::SHARED | MapFlags::POPULATE, (index * bytes) as u64);
        // SAFETY: the kernel picks the address.
        let start = unsafe { mmap(ptr::null_mut(), bytes, access, flags, file, offset)? };
        Ok(Self(start.cast(), bytes))
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: it is mapped until we are dropped, and the two processes take turns.
        unsafe { slice::from_raw_parts(self.0, self.1) }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        let _ = unsafe { munmap(self.0.cast(), self.1) };
    }
}

/// A file of two frames, one for each direction.
struct Shared {
    ring: PlainRing,
    file: OwnedFd,
    outgoing: Window,
    incoming: usize,
}

impl Shared {
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self> {
        let link = place.join("frames");
        let file = match role {
            Role::Lead => {
                let file = memfd_create("frames", MemfdFlags::CLOEXEC)?;
                fallocate(&file, FallocateFlags::empty(), 0, 2 * bytes as u64)?;
                let target = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
                std::os::unix::fs::symlink(target, link)?;
                file
            }
            Role::Partner => File::options().read(true).write(true).open(link)?.into(),
        };
        let outgoing =
            Window::map(&file, role as usize, bytes, ProtFlags::READ | ProtFlags::WRITE)?;
        let ring = PlainRing::open(place, role, 0)?;
        Ok(Self { ring, file, outgoing, incoming: 1 - role as usize })
    }

    fn send(&mut self, number: u64) -> Result<()> {
        // SAFETY: the window is writable and aligned, and the partner waits for the ring.
        unsafe { self.outgoing.0.cast::<u64>().write(number.to_le()) };
        self.ring.send(number)
    }

    fn map_incoming(&self) -> Result<Window> {
        Window::map(&self.file, self.incoming, self.outgoing.1, ProtFlags::READ)
    }
}

/// The reader maps each frame, and unmaps it afterwards.
pub struct MappingEach(Shared);

impl Exchange for MappingEach {
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self> {
        Shared::open(place, role, bytes).map(Self)
    }

    fn send(&mut self, number: u64) -> Result<()> {
        self.0.send(number)
    }

    fn recv(&mut self) -> Result<u64> {
        self.0.ring.recv()?;
        number_in(self.0.map_incoming()?.bytes())
    }
}

/// The reader copies each frame, once, out of memory that stays mapped.
pub struct Copying(Shared, Window, Vec<u8>);

impl Exchange for Copying {
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self> {
        let shared = Shared::open(place, role, bytes)?;
        let incoming = shared.map_incoming()?;
        Ok(Self(shared, incoming, vec![0; bytes]))
    }

    fn send(&mut self, number: u64) -> Result<()> {
        self.0.send(number)
    }

    fn recv(&mut self) -> Result<u64> {
        let Self(shared, incoming, copy) = self;
        shared.ring.recv()?;
        copy.copy_from_slice(incoming.bytes());
        number_in(black_box(copy))
    }
}
