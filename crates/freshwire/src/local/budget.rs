//! The budget of keys and state bytes, which all priorities of one direction share.

use std::ops::{AddAssign, SubAssign};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use freshwire_proto::Limits;

use super::refusal::Refusal;

/// Some keys, and the bytes of their values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Usage {
    pub(super) keys: usize,
    pub(super) bytes: usize,
}

impl Usage {
    pub(super) const ONE_KEY: Self = Self { keys: 1, bytes: 0 };

    /// One key with a value of this size.
    pub(super) fn of_value(bytes: usize) -> Self {
        Self { keys: 1, bytes }
    }

    /// The options keep both limits under 32 bits.
    fn pack(self) -> u64 {
        (self.keys as u64) << u32::BITS | self.bytes as u64
    }

    fn unpack(word: u64) -> Self {
        Self { keys: (word >> u32::BITS) as usize, bytes: word as u32 as usize }
    }
}

impl AddAssign for Usage {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.keys += more.keys;
        self.bytes += more.bytes;
    }
}

impl SubAssign for Usage {
    #[inline]
    fn sub_assign(&mut self, less: Self) {
        self.keys -= less.keys;
        self.bytes -= less.bytes;
    }
}

/// The keys that have a value. It is touched only when a key comes, goes or changes its size.
#[derive(Default)]
pub(super) struct Budget(AtomicU64);

impl Budget {
    /// Takes `more`, if that fits within `limits` beside `lingering`.
    pub(super) fn take(
        &self,
        more: Usage,
        lingering: Usage,
        limits: &Limits,
    ) -> Result<(), Refusal> {
        let mut verdict = Ok(());
        let _ = self.0.fetch_update(Relaxed, Relaxed, |word| {
            let mut used = Usage::unpack(word);
            used += more;
            let (keys, bytes) = (used.keys + lingering.keys, used.bytes + lingering.bytes);
            // What lingers stands only in the way of what grows.
            verdict = if more.keys > 0 && keys > limits.keys {
                Err(Refusal::TooManyKeys)
            } else if more.bytes > 0 && bytes > limits.state_bytes {
                Err(Refusal::TooMuchState { bytes: bytes as u32 })
            } else {
                Ok(())
            };
            verdict.is_ok().then(|| used.pack())
        });
        verdict
    }

    pub(super) fn give_back(&self, less: Usage) {
        self.0.fetch_sub(less.pack(), Relaxed);
    }
}
