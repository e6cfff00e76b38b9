//! What one member may ask of a world.

use freshwire::stream::Info;
use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::{Refusal, RefusalKind};

/// This many bytes of an event, or of the state that it pins, cost as much as one more event.
const BYTES_PER_EVENT: f64 = 4096.0;

/// The limits of each member. Its own library refuses what exceeds them, and so does its hub or
/// relay. A member who keeps on regardless is dismissed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Quota {
    objects: usize,
    state_bytes: usize,
    event_bytes: usize,
    events_per_second: u32,
    groups: usize,
    streams: usize,
    stream_bytes: usize,
}

impl Default for Quota {
    fn default() -> Self {
        Self {
            objects: 256,
            state_bytes: 1 << 20,
            event_bytes: 64 << 10,
            events_per_second: 500,
            groups: 64,
            streams: 4,
            stream_bytes: 64 << 20,
        }
    }
}

impl Quota {
    /// No payload can be larger than this, whatever the quota: a channel must be able to carry it.
    const MAX_PAYLOAD_BYTES: usize = 15 << 20;
    /// A command shares its link's 4 MiB with the record that announces it.
    const MAX_COMMAND_BYTES: usize = 3 << 20;

    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The objects that a member may own besides its avatar. Default: 256.
    pub fn objects(mut self, objects: usize) -> Self {
        self.objects = objects;
        self
    }

    /// The sum of its objects' payloads. Default: 1 MiB. One payload holds at most 15 MiB.
    pub fn state_bytes(mut self, bytes: usize) -> Self {
        self.state_bytes = bytes;
        self
    }

    /// The size of an event or a command. Default: 64 KiB. At most 15 MiB, or 3 MiB for a command.
    pub fn event_bytes(mut self, bytes: usize) -> Self {
        self.event_bytes = bytes.min(Self::MAX_PAYLOAD_BYTES);
        self
    }

    /// The rate of its events, commands, new objects and other requests, where each 4 KiB counts
    /// as one more. A second's worth may come at once. Default: 500.
    pub fn events_per_second(mut self, events: u32) -> Self {
        self.events_per_second = events;
        self
    }

    /// The groups that it may be in. Default: 64.
    pub fn groups(mut self, groups: usize) -> Self {
        self.groups = groups;
        self
    }

    /// The frame streams that it may have open. Default: 4.
    pub fn streams(mut self, streams: usize) -> Self {
        self.streams = streams;
        self
    }

    /// The buffers of each: its largest frame, times its depth and holds. Default: 64 MiB.
    pub fn stream_bytes(mut self, bytes: usize) -> Self {
        self.stream_bytes = bytes;
        self
    }

    pub(crate) fn check_stream(&self, streams: usize, info: &Info) -> Result<(), Refusal> {
        within(streams, self.streams, "streams", "close one")?;
        let bytes = info.frame_bytes().saturating_mul(info.depth() + info.holds());
        within(bytes, self.stream_bytes, "bytes of buffers in a stream", "lower its depth")
    }

    /// Checks what a member would own after a change. `objects` leaves out its avatar.
    pub(crate) fn check_state(&self, objects: usize, bytes: usize) -> Result<(), Refusal> {
        within(objects, self.objects, "objects", "remove some")?;
        within(bytes, self.state_bytes, "bytes of payloads", "shorten or remove some")
    }

    pub(crate) fn check_payload(bytes: usize) -> Result<(), Refusal> {
        if bytes <= Self::MAX_PAYLOAD_BYTES {
            return Ok(());
        }
        let text = format!("a payload holds at most 15 MiB, not {bytes} bytes; send it as a file");
        Err(RefusalKind::OverQuota.because(text))
    }

    pub(crate) fn check_command(bytes: usize) -> Result<(), Refusal> {
        if bytes <= Self::MAX_COMMAND_BYTES {
            return Ok(());
        }
        let text = format!("a command holds at most 3 MiB, not {bytes} bytes; send it as a file");
        Err(RefusalKind::OverQuota.because(text))
    }

    pub(crate) fn check_event(&self, bytes: usize) -> Result<(), Refusal> {
        within(bytes, self.event_bytes, "bytes in an event or command", "send it as a file")
    }

    pub(crate) fn check_groups(&self, groups: usize) -> Result<(), Refusal> {
        within(groups, self.groups, "groups", "leave some")
    }

    /// More values than a member within its quota can have on their way.
    pub(crate) fn max_held(&self) -> usize {
        self.objects.saturating_mul(4).saturating_add(1024)
    }

    /// Enough for a second's events, and for a member to bring all its state and groups at once.
    fn burst(&self) -> f64 {
        let on_joining = (self.objects as f64 + self.groups as f64) + cost(self.state_bytes);
        f64::from(self.events_per_second) + cost(self.event_bytes) + on_joining
    }
}

fn within(wanted: usize, limit: usize, things: &str, remedy: &str) -> Result<(), Refusal> {
    if wanted <= limit {
        return Ok(());
    }
    Err(RefusalKind::OverQuota.because(format!(
        "a member may have {limit} {things}, not {wanted}; {remedy}, or raise the hub's quota"
    )))
}

fn cost(bytes: usize) -> f64 {
    bytes as f64 / BYTES_PER_EVENT
}

/// A token bucket for a member's events. It fills by the times at which they were made, so events
/// that an outage has bunched together are not taken for a flood.
#[derive(Debug)]
pub(crate) struct Allowance {
    left: f64,
    burst: f64,
    per_second: u32,
    as_of: Time,
}

impl Allowance {
    /// As a member applies it to itself.
    pub(crate) fn strict(quota: &Quota) -> Self {
        Self::with_burst(quota, quota.burst())
    }

    /// As a router applies it, so that a member who keeps to the strict one is never refused.
    pub(crate) fn lenient(quota: &Quota) -> Self {
        Self::with_burst(quota, 2.0 * quota.burst())
    }

    fn with_burst(quota: &Quota, burst: f64) -> Self {
        Self { left: burst, burst, per_second: quota.events_per_second, as_of: Time::now() }
    }

    /// Whether a request made at `time` may go ahead.
    pub(crate) fn check(&mut self, time: Time) -> Result<(), Refusal> {
        let earned = (time - self.as_of).as_secs_f64() * f64::from(self.per_second);
        self.left = self.burst.min(self.left + earned);
        self.as_of = self.as_of.max(time);
        if self.left > 0.0 { Ok(()) } else { Err(self.refusal()) }
    }

    pub(crate) fn charge(&mut self, requests: u32, bytes: usize) {
        self.left -= f64::from(requests) + cost(bytes);
    }

    /// Whether the member has gone on long after it was refused.
    pub(crate) fn is_abused(&self) -> bool {
        self.left < -self.burst
    }

    pub(crate) fn refusal(&self) -> Refusal {
        RefusalKind::OverQuota.because(format!(
            "a member may send {} events a second; slow down, or raise the hub's quota",
            self.per_second
        ))
    }
}
