//! How many buffers a stream's pool has, as readers and optional memory come and go.

use freshwire_shm::frames::{GapCause, Unread};

use super::Producer;
use crate::stream::OpenError;
use crate::stream::memory::Grant;

impl Producer {
    fn buffers_needed(&self) -> usize {
        self.depth + self.info.borrows + self.holds
    }

    pub(super) fn grow(&mut self) -> Result<(), OpenError> {
        let buffers = self.buffers_needed();
        let action = format!("reserve {} bytes for {buffers} buffers", buffers * self.stride);
        self.stock.pool.resize(buffers).map_err(OpenError::io(action))
    }

    /// Gives back what it does not need, and returns how many bytes that was.
    pub(super) fn shrink(&mut self) -> usize {
        // If the system refuses, the pool keeps the memory and is charged for it.
        let _ = self.stock.pool.resize(self.buffers_needed().min(self.stock.pool.buffers()));
        self.grant.shrink_to(self.stock.pool.buffers() * self.stride)
    }

    /// Makes room for a further reader's holds, which `grant` pays for.
    pub(in crate::stream) fn add_holds(
        &mut self,
        holds: usize,
        grant: Grant,
    ) -> Result<(), OpenError> {
        self.settle();
        let buffers = self.info.window() + self.holds + holds;
        if buffers > self.stock.pool.capacity() {
            return Err(OpenError::TooManyReaders);
        }
        self.upstream.as_deref().map_or(Ok(()), |upstream| upstream.check_holds(buffers))?;
        self.grant.absorb(grant);
        self.holds += holds;
        self.grow().inspect_err(|_| self.remove_holds(holds))
    }

    pub(in crate::stream) fn remove_holds(&mut self, holds: usize) {
        self.holds -= holds;
        self.shrink();
    }

    /// How many optional buffers it could use, and has not.
    pub(in crate::stream) fn optional_lacking(&self) -> usize {
        let lacking = self.info.depth + self.info.optional_depth - self.depth;
        if self.stock.pool.can_shrink() { lacking } else { 0 }
    }

    /// Deepens the stream by what `grant` pays for, and returns how much of its depth is optional.
    pub(in crate::stream) fn add_optional(&mut self, grant: Grant) -> usize {
        let frames = (grant.bytes() / self.stride).min(self.optional_lacking());
        self.grant.absorb(grant);
        self.depth += frames;
        if self.grow().is_err() {
            self.depth -= frames;
        }
        self.shrink();
        self.depth - self.info.depth
    }

    /// Gives back its optional memory, and returns how many bytes that was. A lossless stream keeps
    /// what its waiting frames need.
    pub(in crate::stream) fn give_back(&mut self) -> usize {
        self.depth = self.info.depth;
        let kept = if self.info.lossless { usize::MAX } else { self.depth };
        for port in &mut self.ports {
            let surplus = |_: &Unread, waiting| (waiting > kept).then_some(GapCause::Retracted);
            port.take_back(surplus, &mut self.stock);
        }
        self.shrink()
    }
}
