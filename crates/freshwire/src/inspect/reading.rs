//! What one end's counters said at one moment.

use std::time::Duration;

use freshwire_proto::Occupancy;

use super::Role;
use crate::Path;

/// Shares are kept as whole millionths.
pub(super) const WHOLE: f64 = 1e6;

/// Times are nanoseconds on the monotonic clock of the end's own process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reading {
    pub(super) pid: u32,
    pub(super) program: Option<String>,
    pub(super) id: u64,
    pub(super) opened_at: u64,
    pub(super) read_at: u64,
    /// What was received before this may not have been counted.
    pub(super) watched_since: u64,
    pub(super) role: Role,
    pub(super) name: Option<String>,
    pub(super) stream: Option<String>,
    pub(super) peer: Option<String>,
    pub(super) figures: Figures,
    /// Each age in nanoseconds, with how many messages have had it.
    pub(super) ages: Vec<(u64, u64)>,
}

impl Reading {
    /// The time tells apart the processes that have had one id.
    pub(super) fn identity(&self) -> (u32, u64, u64) {
        (self.pid, self.id, self.opened_at)
    }
}

/// What an end tells of itself. Counters only grow, and what does not apply is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Figures {
    pub(crate) path: Option<Path>,
    pub(crate) is_unreachable: bool,
    pub(crate) is_closed: bool,
    pub(crate) peers: Option<u64>,
    pub(crate) sent: Option<u64>,
    pub(crate) sent_bytes: Option<u64>,
    pub(crate) sent_replaced: Option<u64>,
    pub(crate) received: Option<u64>,
    pub(crate) received_bytes: Option<u64>,
    pub(crate) received_replaced: Option<u64>,
    pub(crate) gaps: Option<u64>,
    pub(crate) waiting: Option<u64>,
    pub(crate) fill_millionths: Option<u64>,
    pub(crate) loss_millionths: Option<u64>,
    pub(crate) rtt_nanos: Option<u64>,
}

impl Figures {
    /// Adds one of the end's sending queues. The fullest one counts.
    pub(crate) fn add_queue(&mut self, Occupancy { waiting, fill }: Occupancy) {
        *self.waiting.get_or_insert(0) += waiting as u64;
        self.fill_millionths = self.fill_millionths.max(Some(millionths(fill)));
    }

    pub(crate) fn set_link(&mut self, loss: f64, rtt: Duration) {
        self.loss_millionths = Some(millionths(loss));
        self.rtt_nanos = rtt.as_nanos().try_into().ok();
    }
}

fn millionths(share: f64) -> u64 {
    (share.clamp(0.0, 1.0) * WHOLE).round() as u64
}
