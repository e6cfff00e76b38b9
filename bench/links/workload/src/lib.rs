//! What every peer program of the bad-link benchmark has in common.
//!
//! A peer knows nothing of the scenario, and does no statistics. It is started with a [`Job`]:
//!
//! - `send` reads a script of [`Entry`] lines from its input, connects, and plays it;
//! - `flood` connects, and from the start to the end sends events as fast as they are taken;
//! - `receive` prints the address to connect to, and at the end an [`Entry`] for each message.

mod entry;
mod job;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::time::{ClockId, clock_gettime};

pub use entry::{EVENT, Entry};
pub use job::{Job, Role};

/// The host's monotonic clock, which is the same in every network namespace.
pub fn now() -> Duration {
    let now = clock_gettime(ClockId::Monotonic);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// The time left until `deadline`, if there is any.
pub fn until(deadline: Duration) -> Option<Duration> {
    deadline.checked_sub(now()).filter(|left| !left.is_zero())
}

/// Makes this thread's timers fire on time, not up to 50 µs late.
pub fn sharpen_timers() {
    let _ = rustix::thread::set_current_timer_slack(Some(NonZeroU64::MIN));
}

/// The sending end of a library under test.
pub trait Sender {
    /// Sends or queues one state value or [`EVENT`]. `next` is the key of the message that follows
    /// at once, if one does.
    fn send(&mut self, key: u32, payload: &[u8], next: Option<u32>) -> Result<()>;

    /// Lets the library work until `deadline`.
    fn idle(&mut self, deadline: Duration) -> Result<()> {
        std::thread::sleep(until(deadline).unwrap_or_default());
        Ok(())
    }
}

/// Reads the script, connects, and sends each entry at its time.
pub fn play<S: Sender>(job: &Job, connect: impl FnOnce() -> Result<S>) -> Result<()> {
    let script = Entry::parse_all(&io::read_to_string(io::stdin())?)?;
    let mut sender = connect()?;
    ensure!(now() < job.start, "the connection was not up in time; is this host overloaded?");
    sharpen_timers();
    for batch in script.chunk_by(|a, b| a.time == b.time) {
        sender.idle(job.start + batch[0].time)?;
        for (count, entry) in (1..).zip(batch) {
            let next = batch.get(count).map(|next| next.key);
            sender.send(entry.key, &entry.payload(job.bytes_of(entry.key)), next)?;
        }
    }
    sender.idle(job.end)
}

/// What a receiver got, and when.
#[derive(Debug)]
pub struct Log {
    start: Duration,
    entries: Vec<Entry>,
}

impl Log {
    /// Tells the benchmark that the receiver listens, and what the sender needs to reach it.
    pub fn announce(job: &Job, address: impl std::fmt::Display) -> Self {
        println!("{address}");
        Self { start: job.start, entries: Vec::new() }
    }

    /// Notes a message that the library has just handed over.
    pub fn record(&mut self, payload: &[u8]) {
        self.entries.extend(Entry::from_payload(now().saturating_sub(self.start), payload));
    }

    /// Notes each whole message at the front of `bytes`, and returns their total length.
    pub fn record_all(&mut self, job: &Job, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Some(entry) = Entry::from_payload(Duration::ZERO, rest) {
            let Some((message, after)) = rest.split_at_checked(job.bytes_of(entry.key)) else {
                break;
            };
            self.record(message);
            rest = after;
        }
        bytes.len() - rest.len()
    }

    /// Prints the entries.
    pub fn print(&self) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        self.entries.iter().try_for_each(|entry| writeln!(out, "{entry}"))?;
        Ok(out.flush()?)
    }
}
