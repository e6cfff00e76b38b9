//! Plays a recording's frame streams.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::stream::{Config, Ended, Gap, GapCause, WriteError, Writer};

use super::outlet::Outlet;
use super::pace::{ATTEND_EVERY, Pace, Speed};
use crate::recording::{Entry, Moment, Setup};

pub(super) struct Streams {
    /// Each with the memory that it has reserved.
    open: HashMap<usize, (Writer, usize)>,
    max_bytes: usize,
}

impl Streams {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { open: HashMap::new(), max_bytes }
    }

    pub(super) fn finish_all(&mut self) {
        self.open.values_mut().for_each(|(writer, _)| writer.finish());
    }

    /// Passes over entries that are about no stream.
    pub(super) fn play(&mut self, moment: &Moment, outlet: &mut Outlet, pace: &Pace) -> Result<()> {
        let stream = match moment.entry {
            Entry::StreamOpened { stream, ref setup } => {
                let opened = self.open(&config(setup, pace.speed), outlet);
                let opened =
                    opened.with_context(|| format!("cannot open the stream {:?}", setup.name));
                self.open.insert(stream, opened?);
                return Ok(());
            }
            Entry::StreamClosed { stream } => {
                self.open.remove(&stream);
                return Ok(());
            }
            Entry::Frame { stream, .. } | Entry::Gap { stream, .. } => stream,
            _ => return Ok(()),
        };
        let Some((writer, _)) = self.open.get_mut(&stream) else { return Ok(()) };
        loop {
            match write(writer, moment) {
                Ok(true) => return Ok(()),
                Ok(false) => {
                    pace.check()?;
                    outlet.attend();
                }
                Err(WriteError::Ended(why @ (Ended::ReaderLeft | Ended::Refused(_)))) => {
                    status!("the rest of the stream {:?} is left out: {why}", writer.info().name());
                    self.open.remove(&stream);
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// A few bytes of a file could otherwise reserve any amount of memory.
    fn open(&self, config: &Config, outlet: &Outlet) -> Result<(Writer, usize)> {
        let bytes = config.reserved_bytes();
        let all = self.open.values().fold(bytes, |sum, (_, bytes)| sum.saturating_add(*bytes));
        ensure!(
            all <= self.max_bytes,
            "the open streams would reserve {all} bytes; allow that with --max-stream-bytes"
        );
        Ok((outlet.open_stream(config)?, bytes))
    }
}

fn config(setup: &Setup, speed: Speed) -> Config {
    let config = Config::new(&setup.name, setup.frame_bytes)
        .depth(setup.depth)
        .holds(setup.holds)
        .priority(setup.priority)
        .time_unit(setup.ticks, Duration::from_nanos(setup.per_ns))
        .starts_at(setup.starts_at);
    match setup.validity_ms {
        // At the greatest speed the reader sets the pace, or it would get little but gaps.
        _ if setup.lossless || speed.is_max() => config.lossless(true),
        Some(validity) => config.validity(speed.stretch(validity.0)),
        None => config,
    }
}

/// Returns false if a lossless stream has no room yet.
fn write(writer: &mut Writer, moment: &Moment) -> Result<bool, WriteError> {
    use GapCause::{Expired, Lost, Overrun, Retracted, Skipped};
    match moment.entry {
        Entry::Frame { time, dependent, ref metadata_base64, .. } => {
            let Some(mut buffer) = writer.buffer_timeout(ATTEND_EVERY)? else { return Ok(false) };
            buffer.copy_from(moment.frame)?;
            buffer.set_metadata(&metadata_base64.0)?;
            buffer.set_dependent(dependent);
            buffer.set_age(moment.age);
            writer.publish(buffer, time)?;
        }
        Entry::Gap { first, last, frames, ref cause, .. } => {
            let mut known = [Expired, Overrun, Retracted, Skipped].into_iter();
            let cause = known.find(|known| known.to_string() == *cause).unwrap_or(Lost);
            writer.report_gap(Gap::new(first, last, frames, cause))?;
        }
        _ => {}
    }
    Ok(true)
}
