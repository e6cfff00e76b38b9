//! The messages on a channel's socket, and what the two sides work out from them.
//!
//! ```text
//! listener  Offer    layout version, name, type, pin, nonce; or Refusal, if it is crowded
//! client    Request  terms, nonce, clock, proof of the token, interest
//! listener  Welcome  agreed terms, clock lead, proof of the token, and the memory; or Refusal
//! either    Doorbell
//! ```

mod clock;
mod message;
mod proof;

use std::time::Duration;

use freshwire_proto::Limits;
use freshwire_shm::has_heavy_barrier;

use super::pulse;
use crate::Options;
pub(super) use clock::Reading;
pub(super) use message::{DOORBELL, MAX_MESSAGE_BYTES, Message, Refusal, STREAM, STREAM_REFUSAL};
pub(super) use proof::{Nonce, Proof, Prover, nonce};

/// What one side asks for, or what both have agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Terms {
    pub(super) limits: Limits,
    pub(super) beat_interval: Duration,
    pub(super) heavy_barriers: bool,
}

impl Terms {
    pub(super) fn of(options: &Options) -> Self {
        Self {
            limits: options.limits,
            beat_interval: pulse::wanted_interval(&options.liveness),
            heavy_barriers: has_heavy_barrier(),
        }
    }

    /// The terms that satisfy both sides.
    pub(super) fn meet(self, other: Self) -> Self {
        Self {
            limits: self.limits.lesser(other.limits),
            beat_interval: self.beat_interval.min(other.beat_interval),
            heavy_barriers: self.heavy_barriers && other.heavy_barriers,
        }
    }
}
