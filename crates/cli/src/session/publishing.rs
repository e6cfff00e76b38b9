//! Joins a publisher to standard input and output, as JSON lines.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use freshwire::{Activity, Message, Priority, Publisher, PublisherLane};

use super::desk::Desk;
use super::parse::{Action, Line};
use super::{STATS_EVERY, input, print, stats};
use crate::flags::StatsFlags;
use crate::subscribers::{Flood, LONGEST_LEAD, PAUSE, Roll};
use crate::{signals, sys};

/// Messages that are at hand share a write, up to this size.
const BATCH_BYTES: usize = 8 << 10;

struct Station {
    publisher: Publisher,
    desk: Desk,
    has_bad_line: AtomicBool,
    is_closing: AtomicBool,
    roll: Roll,
}

/// Runs until the input ends.
pub(crate) fn publish(
    publisher: Publisher,
    flush_timeout: Option<Duration>,
    stats: StatsFlags,
) -> Result<ExitCode> {
    let (desk, has_bad_line, is_closing, roll) = Default::default();
    let station = Arc::new(Station { publisher, desk, has_bad_line, is_closing, roll });
    if stats.stats {
        station.print_stats_regularly(stats.json);
    }
    let (printing, interrupted) = (Arc::clone(&station), Arc::clone(&station));
    let printer = thread::spawn(move || printing.print_all());
    let ending = signals::aborting(
        move || interrupted.publisher.abort("the publisher was interrupted"),
        || station.feed_and_close(flush_timeout),
    )?;
    let printed = printer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    ending?;
    printed.context("cannot write the output")?;
    let has_bad_line = station.has_bad_line.load(Ordering::Relaxed);
    Ok(if has_bad_line { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Station {
    fn print_stats_regularly(self: &Arc<Self>, as_json: bool) {
        let station = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(STATS_EVERY);
                for id in station.publisher.subscribers() {
                    let found = station.publisher.path(id).zip(station.publisher.stats(id));
                    let Some((path, stats)) = found else { continue };
                    stats::print(Some(id), path, &stats, as_json);
                }
            }
        });
    }

    fn feed_and_close(&self, flush_timeout: Option<Duration>) -> Result<()> {
        let mut feeder =
            Feeder { station: self, lanes: HashMap::new(), flood: Flood::new(LONGEST_LEAD) };
        let message_bytes = self.publisher.limits().max_message_bytes;
        // The publisher gathers by itself.
        let as_they_come: input::Batch = |sends| sends();
        let fed = input::for_each_line(message_bytes, &self.has_bad_line, as_they_come, |line| {
            feeder.send(line)
        });
        self.is_closing.store(true, Ordering::Relaxed);
        fed.inspect_err(|_| self.publisher.abort("the publisher cannot read its input"))?;
        self.roll.close(&self.publisher, flush_timeout, || Ok(()))
    }

    /// Publishing goes on if the output fails, so this goes on receiving.
    fn print_all(&self) -> io::Result<()> {
        let (mut batch, mut outcome) = (Vec::new(), Ok(()));
        let is_pipe = sys::is_pipe(io::stdout());
        while let Ok(first) = self.publisher.recv() {
            let mut has_state = self.print(first, &mut batch);
            while batch.len() < BATCH_BYTES
                && let Ok(Some(next)) = self.publisher.try_recv()
            {
                has_state |= self.print(next, &mut batch);
            }
            outcome = outcome.and_then(|()| io::stdout().write_all(&batch));
            batch.clear();
            // While a slow script catches up, the queues replace what it would have been given.
            while has_state
                && is_pipe
                && sys::pipe_is_behind(io::stdout())
                && !self.is_closing.load(Ordering::Relaxed)
            {
                thread::sleep(PAUSE);
            }
        }
        outcome.or_else(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Ok(()),
            _ => Err(error),
        })
    }

    /// Returns whether it was a value.
    fn print(&self, activity: Activity, out: &mut Vec<u8>) -> bool {
        self.roll.note(&self.publisher, &activity);
        let Activity::Message(id, message) = activity else { return false };
        // Each subscriber counts its commands from 1, so they are given numbers of ours.
        let command_id = self.desk.last_command_id() + 1;
        print::message_from(out, &message, id, command_id);
        match message {
            Message::State(_) => return true,
            Message::Command(command) => self.desk.keep_command(command_id, command),
            _ => {}
        }
        false
    }
}

struct Feeder<'a> {
    station: &'a Station,
    lanes: HashMap<u32, PublisherLane>,
    flood: Flood,
}

impl Feeder<'_> {
    fn send(&mut self, line: Line) -> Result<()> {
        let (outgoing, number, priority) = (line.outgoing(), line.lane, line.priority);
        match &line.action {
            Action::Set(key) => self.lane(number, priority)?.set(key, outgoing)?,
            Action::Remove(key) => self.lane(number, priority)?.remove(key)?,
            Action::Event => self.lane(number, priority)?.send(outgoing)?,
            Action::Lossy => self.lane(number, priority)?.send_lossy(outgoing)?,
            Action::Command(_) => bail!("a publisher sends no commands; send an event"),
            &Action::Reply { id, is_error } => {
                self.station.desk.answer(id, is_error, &line.data)?
            }
        }
        if matches!(line.action, Action::Event | Action::Lossy) {
            self.flood.count_event(line.data.len());
            while self.flood.is_ahead(&self.station.publisher) {
                thread::sleep(PAUSE);
            }
        } else {
            self.flood.count_state(line.data.len());
        }
        Ok(())
    }

    /// A lane keeps the priority of the first line that names it.
    fn lane(&mut self, number: u32, priority: Option<Priority>) -> Result<&PublisherLane> {
        let lane = match self.lanes.entry(number) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let priority = priority.filter(|_| number != 0).unwrap_or_default();
                place.insert(self.station.publisher.lane(number, priority)?)
            }
        };
        input::check_priority(number, priority, lane.priority())?;
        Ok(lane)
    }
}
