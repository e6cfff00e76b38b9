//! The account from which streams reserve their memory.

use std::fmt;
use std::sync::{Arc, Weak};

use freshwire_shm::Biased;
use freshwire_shm::frames::available_memory;

use super::OpenError;
use super::producer::{self, Producer};
use crate::ForkGuard;
use crate::fork::PerProcess;
use crate::sync::Mutex;

/// A limit on the memory of a group of streams: those that this side opens, and those that reach
/// it over a network. Clones share the account. See [`Options::stream_memory`].
///
/// A stream that cannot reserve what it needs first makes the others give back their optional
/// memory. No one stream reserves more than the host or the container has free. Those from a
/// network take their memory as frames arrive, so keep the limit within what the host can spare.
///
/// [`Options::stream_memory`]: crate::Options::stream_memory
#[derive(Clone)]
pub struct Memory(Arc<Account>);

struct Account {
    limit: usize,
    guard: ForkGuard,
    used: Mutex<usize>,
    /// The streams that may have optional memory.
    lenders: Mutex<Vec<Weak<Biased<Producer>>>>,
}

impl Memory {
    /// An account of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        let guard = ForkGuard::new();
        Self(Arc::new(Account { limit, guard, used: Mutex::new(0), lenders: Mutex::default() }))
    }

    /// The account of channels that name none: half of what was free when it was first needed.
    pub fn of_process() -> Self {
        static SHARED: PerProcess<Memory> = PerProcess::new(|| Memory::new(free_on_host() / 2));
        SHARED.clone()
    }

    /// Its limit, in bytes.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The bytes that its streams have now, optional ones included.
    pub fn used(&self) -> usize {
        if self.is_inherited() {
            return 0;
        }
        *self.0.used.lock()
    }

    /// Makes all its streams give back their optional memory, and returns how many bytes that was.
    pub fn reclaim(&self) -> usize {
        if self.is_inherited() {
            return 0;
        }
        self.lenders().map(|lender| producer::visit(&lender, Producer::give_back)).sum()
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.0.guard.is_inherited()
    }

    fn lenders(&self) -> impl Iterator<Item = Arc<Biased<Producer>>> {
        self.0.lenders.lock().clone().into_iter().filter_map(|lender| lender.upgrade())
    }

    pub(super) fn add_lender(&self, producer: &Arc<Biased<Producer>>) {
        let mut lenders = self.0.lenders.lock();
        lenders.retain(|lender| lender.strong_count() > 0);
        lenders.push(Arc::downgrade(producer));
    }

    /// Reserves `buffers` of `stride` bytes. Call it with no producer locked.
    pub(super) fn reserve(&self, buffers: usize, stride: usize) -> Result<Grant, OpenError> {
        let needed = buffers.saturating_mul(stride);
        let mut lenders = self.lenders();
        loop {
            let mut used = self.0.used.lock();
            let (available, within) = self.available(*used);
            if needed <= available {
                *used += needed;
                return Ok(Grant { memory: self.clone(), bytes: needed });
            }
            drop(used);
            let refusal = OpenError::Memory { needed, buffers, available, within };
            producer::visit(&lenders.next().ok_or(refusal)?, Producer::give_back);
        }
    }

    /// Reserves as many of `buffers` as are to spare.
    pub(super) fn reserve_spare(&self, buffers: usize, stride: usize) -> Grant {
        let mut used = self.0.used.lock();
        let bytes = buffers.min(self.available(*used).0 / stride) * stride;
        *used += bytes;
        Grant { memory: self.clone(), bytes }
    }

    fn available(&self, used: usize) -> (usize, &'static str) {
        let allowed = (self.0.limit.saturating_sub(used), "under the limit on stream memory");
        allowed.min((free_on_host(), "on this host or in this container"))
    }
}

fn free_on_host() -> usize {
    available_memory().and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("limit", &self.limit()).field("used", &self.used()).finish()
    }
}

/// Bytes of an account, which go back when this is dropped.
pub(super) struct Grant {
    memory: Memory,
    bytes: usize,
}

impl Grant {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    /// Gives back all but `bytes`, and returns how much that was.
    pub(super) fn shrink_to(&mut self, bytes: usize) -> usize {
        let surplus = self.bytes.saturating_sub(bytes);
        self.bytes -= surplus;
        *self.memory.0.used.lock() -= surplus;
        surplus
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
