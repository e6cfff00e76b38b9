//! The settings with which a stream is opened.

use std::sync::Weak;
use std::time::Duration;

use freshwire_proto::Priority;
use freshwire_shm::frames::buffer_stride;

use super::frame::View;
use super::info::{Info, MAX_DEPTH, MAX_FRAME_BYTES};
use super::timebase::{Timebase, nanos};
use super::{OpenError, Reader};
use crate::{OptionsError, clock};

const DEFAULT_DEPTH: usize = 4;
/// One to work on, and its successor.
const DEFAULT_HOLDS: usize = 2;
const NANOS_PER_SECOND: f64 = 1e9;

/// The settings of a stream, checked when it opens.
///
/// It reserves one buffer for each frame that can wait, be held or be borrowed, so a reader that
/// stops never stalls its producer.
///
/// ```
/// use std::time::Duration;
///
/// let camera = freshwire::stream::Config::new("camera", 1920 * 1080 * 3)
///     .validity(Duration::from_millis(100))
///     .time_unit(30, Duration::from_secs(1));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Config {
    /// Its `frame_bytes` leaves out what is forwarded.
    pub(crate) info: Info,
    /// The reader whose frames may be forwarded.
    pub(super) upstream: Option<Weak<View>>,
    /// The timebase has its origin already.
    is_anchored: bool,
    /// Whether its memory is allocated at the opening, and not page by page as it is used.
    pub(super) commits: bool,
}

impl Config {
    /// A stream whose frames have up to `frame_bytes` bytes, 256 MiB at most.
    pub fn new(name: &str, frame_bytes: usize) -> Self {
        let info = Info {
            name: name.into(),
            frame_bytes,
            depth: DEFAULT_DEPTH,
            optional_depth: 0,
            holds: DEFAULT_HOLDS,
            borrows: 1,
            validity: None,
            lossless: false,
            priority: Priority::Bulk,
            timebase: Timebase::NANOSECONDS,
        };
        Self { info, upstream: None, is_anchored: false, commits: true }
    }

    /// A stream with the least depth at which no frame is overrun before it expires, if frames
    /// come at this rate, each up to `jitter` early or late, and are valid for `validity`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let (jitter, validity) = (Duration::from_millis(5), Duration::from_millis(100));
    /// let config = freshwire::stream::Config::sized("camera", 1 << 20, 30.0, jitter, validity)?;
    /// assert_eq!(config.info().depth(), 4);
    /// # Ok::<(), freshwire::OptionsError>(())
    /// ```
    pub fn sized(
        name: &str,
        frame_bytes: usize,
        frames_per_second: f64,
        jitter: Duration,
        validity: Duration,
    ) -> Result<Self, OptionsError> {
        // A late frame is still valid when an early one comes, this long after its own turn.
        let span = validity.saturating_add(jitter.saturating_mul(2));
        let depth = (span.as_nanos() as f64 * frames_per_second / NANOS_PER_SECOND).ceil();
        let problem = if !(frames_per_second.is_finite() && frames_per_second > 0.0) {
            format!("is {frames_per_second}, but must be above zero")
        } else if depth > MAX_DEPTH as f64 {
            format!("needs a depth of {depth}, over {MAX_DEPTH}; shorten the validity")
        } else {
            let config = Self::new(name, frame_bytes).validity(validity);
            let config = config.depth((depth as usize).max(1));
            return config.info.check().map(|()| config);
        };
        Err(OptionsError::new("frames_per_second", problem))
    }

    /// How many frames can wait for the reader. One more takes the place of the oldest. Default: 4.
    pub fn depth(mut self, frames: usize) -> Self {
        self.info.depth = frames;
        self
    }

    /// How many more can wait while there is [`Memory`](super::Memory) to spare. The stream gives
    /// that back when another needs it. Default: 0.
    pub fn optional_depth(mut self, frames: usize) -> Self {
        self.info.optional_depth = frames;
        self
    }

    /// How many frames the reader may hold at once, 1,024 at most. Default: 2.
    pub fn holds(mut self, frames: usize) -> Self {
        self.info.holds = frames;
        self
    }

    /// How many buffers the producer may have borrowed at once. Default: 1.
    pub fn borrows(mut self, buffers: usize) -> Self {
        self.info.borrows = buffers;
        self
    }

    /// A frame that is older than this is never handed over. Default: frames do not expire.
    pub fn validity(mut self, validity: Duration) -> Self {
        self.info.validity = Some(validity);
        self
    }

    /// Makes the producer wait for the reader. Frames then neither expire nor are overrun.
    /// Default: off.
    pub fn lossless(mut self, lossless: bool) -> Self {
        self.info.lossless = lossless;
        self
    }

    /// Its priority on a network, beside the lanes. Default: bulk, which is below lane 0.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.info.priority = priority;
        self
    }

    /// The unit of virtual time: `ticks` pass in `per`. Default: nanoseconds.
    pub fn time_unit(mut self, ticks: u64, per: Duration) -> Self {
        (self.info.timebase.ticks, self.info.timebase.per_nanos) = (ticks, nanos(per));
        self
    }

    /// The virtual time at the moment when the stream opens. Default: 0.
    pub fn starts_at(mut self, time: u64) -> Self {
        (self.info.timebase.start, self.is_anchored) = (time, false);
        self
    }

    /// Takes over the unit and the mapping of another stream, as a stage in a chain does.
    pub fn timebase(mut self, timebase: Timebase) -> Self {
        (self.info.timebase, self.is_anchored) = (timebase, true);
        self
    }

    /// Lets the stream [`forward`](super::Writer::forward) the frames of `reader` with no copy, on
    /// the same timebase. Its own frame size then covers only what it adds, and may be 0.
    ///
    /// A forwarded frame stays among those that `reader` holds until the next stage has done with
    /// it. So `reader`'s stream needs as many [`holds`](Self::holds) as this one has buffers.
    pub fn forwarding(mut self, reader: &Reader) -> Self {
        self.upstream = Some(reader.inlet().view());
        self.timebase(reader.info().timebase)
    }

    /// The settings so far.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// The memory that opening it on the local path reserves, optional memory aside.
    pub fn reserved_bytes(&self) -> usize {
        let Info { depth, holds, borrows, frame_bytes, .. } = self.info;
        let buffers = depth.saturating_add(holds).saturating_add(borrows);
        buffers.saturating_mul(buffer_stride(frame_bytes.min(MAX_FRAME_BYTES)))
    }

    /// For a stream whose sizes are only a peer's word, so it takes memory as its frames arrive.
    pub(crate) fn claimed(info: Info) -> Self {
        Self { commits: false, ..info.into() }
    }

    /// The settings of a stream that opens now.
    pub(super) fn settle(&self, upstream: Option<&View>) -> Result<Info, OpenError> {
        self.info.check()?;
        let mut info = self.info.clone();
        let forwarded = upstream.map_or(0, |view| view.frame_bytes);
        info.frame_bytes = (info.frame_bytes + forwarded).min(MAX_FRAME_BYTES);
        if !self.is_anchored {
            info.timebase.origin = clock::now();
        }
        Ok(info)
    }
}

impl From<Info> for Config {
    /// The settings of another stream, to open one like it.
    fn from(info: Info) -> Self {
        Self { info, upstream: None, is_anchored: true, commits: true }
    }
}
