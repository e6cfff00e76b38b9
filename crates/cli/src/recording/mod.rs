//! Recordings: the MCAP files that `record` writes and `replay` reads. `docs/recording.md` has the
//! format. It is frozen, and grows only by new kinds and fields, which older programs skip.

mod entry;
mod fields;
mod reader;
mod records;
mod summary;
#[cfg(test)]
mod tests;
mod writer;

use std::time::Duration;

pub(crate) use entry::{Audience, Base64, Entry, OnLane, Setup};
pub(crate) use reader::Reader;
pub(crate) use summary::Summary;
pub(crate) use writer::Writer;

/// The header's profile, and the name of the metadata record that says what was recorded.
const PROFILE: &str = "freshwire";
const VERSION: &str = "1";
/// The encodings of entries, and of the bytes of frames.
const JSON: &str = "json";
const RAW: &str = "application/octet-stream";
/// Room for a chunk with the largest frame.
const MAX_RECORD_BYTES: usize = 512 << 20;

/// What was recorded.
#[derive(Clone)]
pub(crate) enum Source {
    Channel { service_type: Option<String> },
    World { map: String },
}

impl Source {
    fn name(&self) -> &'static str {
        match self {
            Self::Channel { .. } => "channel",
            Self::World { .. } => "world",
        }
    }
}

/// An entry as it is read back.
pub(crate) struct Moment<'a> {
    /// When it was received, since the first entry.
    pub(crate) at: Duration,
    /// How old it was then.
    pub(crate) age: Duration,
    pub(crate) entry: Entry,
    /// The bytes of an [`Entry::Frame`].
    pub(crate) frame: &'a [u8],
}
