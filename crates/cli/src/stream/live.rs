//! The line on standard error that shows a stream's rate, age and gaps.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::json;

use crate::figures::{count, time};
use crate::flags::StatsFlags;
use crate::{json, sys};

/// How often the two sides look at their channel, and how often the line changes.
const TICK: Duration = Duration::from_millis(100);
const LINE_EVERY: Duration = Duration::from_secs(1);
/// With wrapping off, a line that is too long can still be drawn over.
const REDRAW: [&str; 2] = ["\r\x1b[?7l", "\x1b[K\x1b[?7h"];

/// The key of the state in which the receiver tells the sender its [`Tally`].
pub(super) const TALLY_KEY: &str = "tally/1";

/// What has passed so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) frames: u64,
    pub(super) bytes: u64,
    /// The sum of the frames' ages.
    pub(super) age_micros: u64,
    pub(super) gaps: u64,
    /// The frames in those gaps.
    pub(super) missed: u64,
}

impl Tally {
    pub(super) fn count_frame(&mut self, bytes: usize, age: Duration) {
        self.frames += 1;
        self.bytes += bytes as u64;
        self.age_micros = self.age_micros.saturating_add(age.as_micros() as u64);
    }

    pub(super) fn count_gap(&mut self, frames: u64) {
        (self.gaps, self.missed) = (self.gaps + 1, self.missed.saturating_add(frames));
    }

    pub(super) fn encode(self) -> Vec<u8> {
        [self.frames, self.bytes, self.age_micros, self.gaps, self.missed]
            .map(u64::to_le_bytes)
            .concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let numbers = bytes.as_chunks().0.first_chunk()?;
        let [frames, bytes, age_micros, gaps, missed] = numbers.map(u64::from_le_bytes);
        Some(Self { frames, bytes, age_micros, gaps, missed })
    }

    /// Frames and bits a second since `before`, and their mean age in milliseconds.
    fn recent(self, before: Self, elapsed: Duration) -> (f64, f64, Option<f64>) {
        let since = |figure: fn(Self) -> u64| figure(self).saturating_sub(figure(before)) as f64;
        let (frames, seconds) = (since(|it| it.frames), elapsed.as_secs_f64());
        let age = (frames > 0.0).then(|| since(|it| it.age_micros) / frames / 1e3);
        (frames / seconds, since(|it| it.bytes) * 8.0 / seconds, age)
    }

    /// Those figures, and the gaps so far.
    fn line(self, before: Self, elapsed: Duration) -> String {
        let (frames, bits, age) = self.recent(before, elapsed);
        let (megabits, age) = (bits / 1e6, age.map_or("-".into(), time));
        let (gaps, missed) = (count(self.gaps, "gap"), count(self.missed, "frame"));
        format!("{frames:.1} frames/s, {megabits:.2} Mbit/s, age {age}, {gaps} ({missed})")
    }

    fn json(self, before: Self, elapsed: Duration) -> serde_json::Value {
        let (frames, bits, age) = self.recent(before, elapsed);
        json!({
            "frames_per_second": frames,
            "bits_per_second": bits,
            "age_ms": age,
            "frames": self.frames,
            "gaps": self.gaps,
            "missed": self.missed,
        })
    }
}

/// Runs `work`, which may block on a pipe for ever, on a thread of its own. Meanwhile `look` gives
/// the receiver's tally, or an error that ends the wait. A terminal gets one line that is redrawn,
/// unless `stats` asks for a line every second.
pub(super) fn show_while<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
    stats: StatsFlags,
    mut look: impl FnMut() -> Result<Tally>,
) -> Result<T> {
    let (report, outcome) = mpsc::channel();
    thread::spawn(move || report.send(work()));
    let mut line = Line::new(stats);
    loop {
        let looked = look();
        // After an error the work has one more tick, as its own outcome says more.
        match outcome.recv_timeout(TICK) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => line.update(looked?),
            Err(RecvTimeoutError::Disconnected) => bail!("the stream's thread has failed"),
        }
    }
}

/// Erases itself when dropped.
struct Line {
    is_redrawn: bool,
    stats: StatsFlags,
    shown: Tally,
    shown_at: Instant,
}

impl Line {
    fn new(stats: StatsFlags) -> Self {
        let is_redrawn = sys::can_redraw(io::stderr()) && !stats.stats;
        Self { is_redrawn, stats, shown: Tally::default(), shown_at: Instant::now() }
    }

    fn update(&mut self, tally: Tally) {
        let elapsed = self.shown_at.elapsed();
        if elapsed < LINE_EVERY {
            return;
        }
        if self.is_redrawn {
            redraw(&tally.line(self.shown, elapsed));
        } else if self.stats.json {
            json::print_status(tally.json(self.shown, elapsed));
        } else if self.stats.stats {
            status!("{}", tally.line(self.shown, elapsed));
        }
        (self.shown, self.shown_at) = (tally, Instant::now());
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.is_redrawn {
            redraw("");
        }
    }
}

fn redraw(text: &str) {
    // The stream goes on even if nobody watches.
    let _ = io::stderr().write_all(REDRAW.join(text).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_has_recent_rates_and_all_gaps() {
        let before = Tally { frames: 10, bytes: 5, age_micros: 900_000, gaps: 1, missed: 1 };
        let mut tally = Tally { missed: 7, ..before };
        (0..60).for_each(|_| tally.count_frame(10_000, Duration::from_millis(25)));
        let heard = Tally::decode(&tally.encode()).unwrap();
        let line = heard.line(before, Duration::from_secs(2));
        assert_eq!(line, "30.0 frames/s, 2.40 Mbit/s, age 25.0 ms, 1 gap (7 frames)");
        assert!(heard.line(heard, Duration::from_secs(1)).contains("age -,"));
    }
}
