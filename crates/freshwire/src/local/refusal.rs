//! Why a queue did not take a record.

use freshwire_proto::CloseReason;
use freshwire_shm::Corrupt;

/// Unlike the `SendError` that it becomes, it fits a register, which keeps sending fast.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    Full,
    TooManyKeys,
    TooMuchState { bytes: u32 },
    LaneClosed,
    Ended,
    Corrupt(Corrupt),
}

impl From<Corrupt> for Refusal {
    #[inline]
    fn from(fault: Corrupt) -> Self {
        Self::Corrupt(fault)
    }
}

pub(super) fn broken(fault: Corrupt) -> CloseReason {
    CloseReason::Protocol(format!("shared memory is corrupt: {fault}"))
}
