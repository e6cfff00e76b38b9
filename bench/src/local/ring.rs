//! The baseline: a single-producer, single-consumer ring that does nothing but move bytes.
//!
//! It has no clock, no checks, one size of message and one kind. The reader polls a number in the
//! slot, and publishes its position only now and then.

use std::cell::UnsafeCell;
use std::fs::File;
use std::hint::spin_loop;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::thread::futex;

use super::{Bytes, Pipe, Role};

// What the reader does when the ring is empty.
pub const SPIN: u8 = 0;
/// Stands back, as Freshwire's reader does in a flood.
pub const BACK_OFF: u8 = 1;
/// Sleeps on a futex, which the writer wakes after every message.
pub const SLEEP: u8 = 2;

const PAUSE: Duration = Duration::from_micros(4);
const SLOTS: u32 = 1024;
const RELEASE_BATCH: u32 = 64;

#[repr(C, align(128))]
struct Slot {
    /// How many messages had been sent once this one was.
    count: AtomicU32,
    message: UnsafeCell<Bytes>,
}

#[repr(C)]
struct Direction {
    taken: AtomicU32,
    slots: [Slot; SLOTS as usize],
}

type Memory = [Direction; 2];

pub struct Ring<const WAIT: u8> {
    memory: NonNull<Memory>,
    _file: OwnedFd,
    outgoing: usize,
    sent: u32,
    known_taken: u32,
    received: u32,
}

impl<const WAIT: u8> Ring<WAIT> {
    #[inline]
    fn direction(&self, index: usize) -> &Direction {
        // SAFETY: it is mapped until we are dropped, and zeroes are a valid value.
        unsafe { &self.memory.as_ref()[index & 1] }
    }
}

impl<const WAIT: u8> Pipe for Ring<WAIT> {
    fn open(place: &Path, role: Role) -> Result<Self> {
        let (link, bytes) = (place.join("ring"), size_of::<Memory>());
        let file = match role {
            Role::Lead => {
                let file = memfd_create("ring", MemfdFlags::CLOEXEC)?;
                ftruncate(&file, bytes as u64)?;
                let target = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
                std::os::unix::fs::symlink(target, link)?;
                file
            }
            Role::Partner => File::options().read(true).write(true).open(link)?.into(),
        };
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the address.
        let start = unsafe { mmap(ptr::null_mut(), bytes, access, MapFlags::SHARED, &file, 0)? };
        let memory = NonNull::new(start.cast()).context("mapped at null")?;
        let outgoing = role as usize;
        Ok(Self { memory, _file: file, outgoing, sent: 0, known_taken: 0, received: 0 })
    }

    #[inline]
    fn send(&mut self, message: &Bytes) -> Result<()> {
        while self.sent.wrapping_sub(self.known_taken) == SLOTS {
            spin_loop();
            self.known_taken = self.direction(self.outgoing).taken.load(Acquire);
        }
        let index = self.sent % SLOTS;
        self.sent = self.sent.wrapping_add(1);
        let slot = &self.direction(self.outgoing).slots[index as usize];
        // SAFETY: the reader has released the slot, and does not look before the count changes.
        unsafe { *slot.message.get() = *message };
        slot.count.store(self.sent, Release);
        if WAIT == SLEEP {
            futex::wake(&slot.count, futex::Flags::empty(), 1)?;
        }
        Ok(())
    }

    #[inline]
    fn recv(&mut self, message: &mut Bytes) -> Result<()> {
        let index = self.received % SLOTS;
        self.received = self.received.wrapping_add(1);
        let incoming = self.direction(self.outgoing + 1);
        let slot = &incoming.slots[index as usize];
        loop {
            match slot.count.load(Acquire) {
                count if count == self.received => break,
                old if WAIT == SLEEP => {
                    _ = futex::wait(&slot.count, futex::Flags::empty(), old, None)
                }
                _ if WAIT == BACK_OFF => {
                    let start = Instant::now();
                    while start.elapsed() < PAUSE {
                        spin_loop();
                    }
                }
                _ => spin_loop(),
            }
        }
        // SAFETY: the writer has published the slot, and leaves it alone until we release it.
        *message = unsafe { *slot.message.get() };
        if self.received.is_multiple_of(RELEASE_BATCH) {
            incoming.taken.store(self.received, Release);
        }
        Ok(())
    }
}

impl<const WAIT: u8> Drop for Ring<WAIT> {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        let _ = unsafe { munmap(self.memory.as_ptr().cast(), size_of::<Memory>()) };
    }
}
