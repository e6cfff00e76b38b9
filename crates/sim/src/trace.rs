//! Recorded bottlenecks in the format of mahimahi.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use freshwire_proto::Time;

/// What one line of a trace lets pass.
pub(crate) const SLOT_BYTES: usize = 1500;
const NANOS_PER_MILLI: u128 = 1_000_000;
/// How much of a bad line an error repeats.
const QUOTED_CHARS: usize = 40;

/// A recording of a link's capacity, in the format of mahimahi (Netravali and others, "Mahimahi:
/// Accurate Record-and-Replay for HTTP").
///
/// Each line is a time, in whole milliseconds from the start, at which 1500 bytes may pass. After
/// the last time the trace begins again. Blank lines and `#` comments are skipped.
#[derive(Clone, PartialEq, Eq)]
pub struct Trace {
    /// Sorted, and the last is above zero.
    slots_ms: Arc<[u32]>,
}

/// Why a trace could not be read. Lines count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TraceError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not UTF-8 text; unpack it if it is compressed, or save it as UTF-8")]
    NotText,
    #[error(
        "line {line}: {text:?} is not a time; each line must be one whole number of milliseconds \
         since the start of the trace, such as 250"
    )]
    NotATime { line: usize, text: String },
    #[error("line {line}: {time_ms} comes after {previous_ms}; sort the times, earliest first")]
    OutOfOrder { line: usize, time_ms: u32, previous_ms: u32 },
    #[error("it has no time above 0; each line must be a millisecond at which 1500 bytes may pass")]
    Empty,
}

impl Trace {
    /// Reads a trace file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        String::from_utf8(fs::read(path)?).map_err(|_| TraceError::NotText)?.parse()
    }

    /// The time after which the trace repeats.
    pub fn period(&self) -> Duration {
        Duration::from_millis(self.period_ms())
    }

    /// Bits a second, over a whole period.
    pub fn mean_rate(&self) -> u64 {
        (self.slots_ms.len() * SLOT_BYTES) as u64 * 8 * 1000 / self.period_ms()
    }

    fn period_ms(&self) -> u64 {
        self.slots_ms[self.slots_ms.len() - 1].into()
    }

    /// Slots are numbered on through every repetition.
    pub(crate) fn time_of(&self, slot: u64) -> Time {
        let count = self.slots_ms.len() as u64;
        let offset_ms = u64::from(self.slots_ms[(slot % count) as usize]);
        Time::ZERO + Duration::from_millis(slot / count * self.period_ms() + offset_ms)
    }

    pub(crate) fn first_slot_from(&self, time: Time) -> u64 {
        let ms = (time - Time::ZERO).as_nanos().div_ceil(NANOS_PER_MILLI) as u64;
        // A time on the boundary belongs to the earlier repetition, whose last slots fall on it.
        let repetition = ms.saturating_sub(1) / self.period_ms();
        let offset_ms = ms - repetition * self.period_ms();
        let index = self.slots_ms.partition_point(|&slot_ms| u64::from(slot_ms) < offset_ms);
        repetition * self.slots_ms.len() as u64 + index as u64
    }
}

impl FromStr for Trace {
    type Err = TraceError;

    fn from_str(text: &str) -> Result<Self, TraceError> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut slots_ms: Vec<u32> = Vec::new();
        for (line, content) in (1..).zip(text.split(['\n', '\r'])) {
            let word = content.split_once('#').map_or(content, |(before, _)| before).trim();
            if word.is_empty() {
                continue;
            }
            let time_ms = word.parse().map_err(|_| TraceError::NotATime {
                line,
                text: word.chars().take(QUOTED_CHARS).collect(),
            })?;
            if let Some(&previous_ms) = slots_ms.last().filter(|&&previous| previous > time_ms) {
                return Err(TraceError::OutOfOrder { line, time_ms, previous_ms });
            }
            slots_ms.push(time_ms);
        }
        match slots_ms.last() {
            None | Some(0) => Err(TraceError::Empty),
            Some(_) => Ok(Self { slots_ms: slots_ms.into() }),
        }
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trace({} slots in {:?})", self.slots_ms.len(), self.period())
    }
}
