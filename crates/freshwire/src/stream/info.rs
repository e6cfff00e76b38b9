//! What both sides know of a stream, and how it is written down for the other side.
//!
//! ```text
//! | version | priority | lossless | ten numbers of 8 bytes, little-endian | name's length | name |
//! ```
//!
//! Fields may be added at the end.

use std::time::Duration;

use freshwire_proto::{MAX_NAME_BYTES, Priority, Time};
use freshwire_shm::frames::Shape;

use super::timebase::{Timebase, nanos};
use crate::OptionsError;

/// The largest frame.
pub const MAX_FRAME_BYTES: usize = 256 << 20;
pub(super) const MAX_DEPTH: usize = 1 << 16;
/// The producer reads every hold when it looks for free buffers.
pub(crate) const MAX_HOLDS: usize = 1 << 10;

const VERSION: u8 = 1;
const NUMBERS: usize = 10;

/// A stream's settings, as both sides see them. [`Config`](super::Config) explains each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Info {
    pub(crate) name: String,
    pub(crate) frame_bytes: usize,
    pub(crate) depth: usize,
    pub(crate) optional_depth: usize,
    pub(crate) holds: usize,
    pub(crate) borrows: usize,
    pub(crate) validity: Option<Duration>,
    pub(crate) lossless: bool,
    pub(crate) priority: Priority,
    pub(crate) timebase: Timebase,
}

impl Info {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size of its largest frame.
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes
    }

    /// How many frames can wait for the reader, without optional memory.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How many frames the reader may hold at once.
    pub fn holds(&self) -> usize {
        self.holds
    }

    /// For how long a frame is valid, unless that is for good.
    pub fn validity(&self) -> Option<Duration> {
        self.validity
    }

    /// Whether its producer waits for the reader, in place of dropping frames.
    pub fn is_lossless(&self) -> bool {
        self.lossless
    }

    /// Its priority on a network.
    pub fn priority(&self) -> Priority {
        self.priority
    }

    /// Its unit of virtual time, and the mapping to real time.
    pub fn timebase(&self) -> Timebase {
        self.timebase
    }

    /// The most buffers that can be waiting or borrowed.
    pub(super) fn window(&self) -> usize {
        self.depth + self.optional_depth + self.borrows
    }

    pub(super) fn shape(&self, holds: usize) -> Shape {
        Shape::new(self.window(), holds)
    }

    pub(super) fn check(&self) -> Result<(), OptionsError> {
        let ranges = [
            ("frame_bytes", self.frame_bytes, 0..=MAX_FRAME_BYTES),
            ("depth", self.depth, 1..=MAX_DEPTH),
            ("optional_depth", self.optional_depth, 0..=MAX_DEPTH),
            ("holds", self.holds, 1..=MAX_HOLDS),
            ("borrows", self.borrows, 1..=MAX_DEPTH),
        ];
        if let Some((option, value, range)) = ranges.iter().find(|(_, it, all)| !all.contains(it)) {
            let (least, most) = (range.start(), range.end());
            let problem = format!("is {value}, but must be from {least} to {most}");
            return Err(OptionsError::new(option, problem));
        }
        let (option, problem) = if self.name.is_empty()
            || self.name.len() > MAX_NAME_BYTES
            || self.name.contains(char::is_control)
        {
            ("name", "must be 1 to 255 bytes of printable text")
        } else if self.validity == Some(Duration::ZERO) {
            ("validity", "is zero, so no frame could be read; leave it out for no expiry")
        } else if self.validity.is_some() && self.lossless {
            ("validity", "cannot go with `lossless`, where frames never expire; choose one")
        } else if self.timebase.ticks == 0 || self.timebase.per_nanos == 0 {
            ("time_unit", "needs at least one tick, and a time that is not zero")
        } else {
            return Ok(());
        };
        Err(OptionsError::new(option, problem))
    }

    /// Appends it to `out`, to end a message. The timebase's origin is on this side's clock.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let Timebase { ticks, per_nanos, start, origin } = self.timebase;
        let sizes = [self.frame_bytes, self.depth, self.optional_depth, self.holds, self.borrows];
        let times =
            [self.validity.map_or(0, nanos), ticks, per_nanos, start, origin.as_nanos() as _];
        let numbers = sizes.map(|size| size as u64).into_iter().chain(times);
        out.extend([VERSION, self.priority as u8, self.lossless.into()]);
        out.extend(numbers.flat_map(u64::to_le_bytes));
        out.push(self.name.len() as u8);
        out.extend(self.name.as_bytes());
    }

    /// Reads and checks what the peer has encoded. `own_time` converts from the peer's clock.
    pub(crate) fn decode(bytes: &[u8], own_time: impl Fn(Time) -> Time) -> Result<Self, String> {
        const MALFORMED: &str = "its description is malformed";
        let (&[version, priority, lossless], rest) = bytes.split_first_chunk().ok_or(MALFORMED)?;
        if version != VERSION {
            return Err(format!("it is of version {version}, and only {VERSION} is known here"));
        }
        let (numbers, rest) = rest.split_at_checked(NUMBERS * size_of::<u64>()).ok_or(MALFORMED)?;
        let (&name_bytes, rest) = rest.split_first().ok_or(MALFORMED)?;
        let name = rest.get(..name_bytes.into()).ok_or(MALFORMED)?;
        let numbers: [u64; NUMBERS] =
            std::array::from_fn(|index| u64::from_le_bytes(numbers.as_chunks().0[index]));
        let [sizes @ .., validity, ticks, per_nanos, start, origin] = numbers;
        let [frame_bytes, depth, optional_depth, holds, borrows] =
            sizes.map(|size| size.try_into().unwrap_or(usize::MAX));
        let origin = own_time(Time::from_nanos(origin as i64));
        let info = Self {
            name: str::from_utf8(name).or(Err(MALFORMED))?.into(),
            frame_bytes,
            depth,
            optional_depth,
            holds,
            borrows,
            validity: (validity != 0).then(|| Duration::from_nanos(validity)),
            lossless: lossless != 0,
            priority: *Priority::ALL.get(usize::from(priority)).ok_or(MALFORMED)?,
            timebase: Timebase { ticks, per_nanos, start, origin },
        };
        info.check().map_err(|fault| fault.to_string())?;
        Ok(info)
    }
}
