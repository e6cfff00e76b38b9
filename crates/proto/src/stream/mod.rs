//! Frame streams: large buffers that arrive whole and in order, or become gaps.
//!
//! The engine owns neither end's memory. It takes frames from a [`FrameSource`] and writes them
//! into a [`FrameSink`]. In between, a stream is a numbered sequence of *items*: frames, and
//! marks for gaps, retractions and the end. A frame that is given up keeps its number and becomes
//! a gap, so each number is released exactly once. `docs/protocol.md` has the format and the rules.

#[cfg(test)]
mod golden;
mod incoming;
mod inflow;
mod item;
mod outflow;
mod outgoing;
mod outlook;
mod owner;
mod turns;
mod waiting;
mod wire;

pub(crate) use incoming::Incoming;
pub(crate) use outgoing::Outgoing;
pub(crate) use outlook::LinkView;
pub use owner::{
    Ending, FrameHead, FrameSink, FrameSource, Gap, GapCause, Next, Refusal, StreamId, Terms,
    Wishes,
};
pub(crate) use wire::Message;

/// The most streams that one direction of a channel has open. A receiver may allow fewer.
pub const MAX_STREAMS: usize = 4096;
/// The most bytes of a frame's metadata or of a stream's description, which are never cut.
pub const MAX_LABEL_BYTES: usize = 512;

/// What a packet carried of one stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Sent {
    Offer,
    Head { number: u64 },
    Mark { number: u64 },
    Slice { number: u64, bytes: std::ops::Range<u64> },
}

/// What a packet carried back to a stream's sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Answered {
    Reply,
    Refusal,
}
