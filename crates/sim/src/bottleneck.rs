//! A drop-tail buffer in front of a fixed or recorded rate.

use std::collections::VecDeque;
use std::time::Duration;

use freshwire_proto::Time;

use crate::config::Capacity;
use crate::trace::{SLOT_BYTES, Trace};

/// First in, first out, so a packet's departure is known as soon as it joins the queue.
#[derive(Debug, Default)]
pub(crate) struct Bottleneck {
    /// When all that is queued will have left.
    free_at: Time,
    /// The trace's slot that is being filled, and how much of it is taken.
    slot: u64,
    slot_used_bytes: usize,
    /// Departure and size of each packet that waits for the trace.
    waiting: VecDeque<(Time, usize)>,
    waiting_bytes: usize,
}

impl Bottleneck {
    /// When the packet will have left, or `None` if the buffer has no room for it.
    pub(crate) fn enqueue(
        &mut self,
        capacity: &Capacity,
        buffer: Duration,
        now: Time,
        bytes: usize,
    ) -> Option<Time> {
        let start = self.free_at.max(now);
        self.free_at = match capacity {
            Capacity::Unlimited => start,
            Capacity::BitsPerSecond(_) if start - now > buffer => return None,
            Capacity::BitsPerSecond(rate) => {
                start + Duration::from_secs_f64(bytes as f64 * 8.0 / *rate as f64)
            }
            Capacity::Trace(trace) => {
                let room_bytes = buffer.as_secs_f64() * trace.mean_rate() as f64 / 8.0;
                if self.waiting_bytes_at(now) as f64 > room_bytes {
                    return None;
                }
                self.take_slots(trace, start, bytes)
            }
        };
        Some(self.free_at)
    }

    /// How long a packet that came now would wait behind the others.
    pub(crate) fn backlog(&self, now: Time) -> Duration {
        self.free_at - now
    }

    /// Forgets the place in the trace, which means nothing in another one.
    pub(crate) fn rewind(&mut self) {
        (self.slot, self.slot_used_bytes) = (0, 0);
    }

    fn waiting_bytes_at(&mut self, now: Time) -> usize {
        while let Some(&(_, bytes)) = self.waiting.front().filter(|(leaves, _)| *leaves <= now) {
            self.waiting_bytes -= bytes;
            self.waiting.pop_front();
        }
        self.waiting_bytes
    }

    /// Small packets share a slot and large ones span several. A slot that passes unused is gone.
    fn take_slots(&mut self, trace: &Trace, start: Time, bytes: usize) -> Time {
        if trace.time_of(self.slot) < start {
            (self.slot, self.slot_used_bytes) = (trace.first_slot_from(start), 0);
        }
        self.slot_used_bytes += bytes;
        while self.slot_used_bytes > SLOT_BYTES {
            self.slot_used_bytes -= SLOT_BYTES;
            self.slot += 1;
        }
        let leaves = trace.time_of(self.slot);
        self.waiting.push_back((leaves, bytes));
        self.waiting_bytes += bytes;
        leaves
    }
}
