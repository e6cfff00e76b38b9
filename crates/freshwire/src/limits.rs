//! The limits that hold on a channel.

/// What one direction of a channel may hold. Each field has the name of the method of
/// [`Options`](crate::Options) that sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest value, event, command or reply.
    pub max_message_bytes: usize,
    /// Keys that have a value, over all lanes.
    pub max_keys: usize,
    /// The sum of the keys' current values.
    pub max_state_bytes: usize,
    /// Open lanes, lane 0 included.
    pub max_lanes: usize,
    /// Events, commands and lossy units of one priority that the reader has not taken.
    pub max_events: usize,
    /// Their bytes, with the state that they pin.
    pub max_event_bytes: usize,
}

impl Limits {
    pub(crate) fn of(limits: freshwire_proto::Limits) -> Self {
        Self {
            max_message_bytes: limits.message_bytes,
            max_keys: limits.keys,
            max_state_bytes: limits.state_bytes,
            max_lanes: limits.lanes,
            max_events: limits.events,
            max_event_bytes: limits.event_bytes,
        }
    }
}
