//! Joins a publisher to standard input and output, as JSON lines.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use freshwire::{Activity, Message, Priority, Publisher, PublisherLane, SubscriberId};
use parking_lot::Mutex;

use super::desk::Desk;
use super::parse::{Action, Line};
use super::{STATS_EVERY, input, print, stats};
use crate::sys;

/// Messages that are at hand share a write, up to this size.
const BATCH_BYTES: usize = 8 << 10;
/// Between looks at a pipe or a subscriber that is behind.
const PAUSE: Duration = Duration::from_millis(1);
/// A flood of events waits for a subscriber that is less than this far behind.
const LONGEST_LEAD: Duration = Duration::from_millis(500);
/// A flood is checked this many times in a subscriber's window of events.
const CHECKS_PER_WINDOW: usize = 4;

struct Station {
    publisher: Publisher,
    desk: Desk,
    has_bad_line: AtomicBool,
    is_closing: AtomicBool,
    /// Locked for good by a signal, which then decides how the process ends.
    exit: Mutex<()>,
}

/// Runs until the input ends.
pub(crate) fn publish(
    publisher: Publisher,
    flush_timeout: Duration,
    with_stats: bool,
) -> Result<ExitCode> {
    let (desk, has_bad_line, is_closing, exit) = Default::default();
    let station = Arc::new(Station { publisher, desk, has_bad_line, is_closing, exit });
    station.tell_subscribers_of_signals()?;
    if with_stats {
        station.print_stats_regularly();
    }
    let printing = Arc::clone(&station);
    let printer = thread::spawn(move || printing.print_all());
    let ending = station.feed_and_close(flush_timeout);
    drop(station.exit.lock());
    let printed = printer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    ending?;
    printed.context("cannot write the output")?;
    let has_bad_line = station.has_bad_line.load(Ordering::Relaxed);
    Ok(if has_bad_line { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Station {
    fn tell_subscribers_of_signals(self: &Arc<Self>) -> io::Result<()> {
        let station = Arc::clone(self);
        sys::before_ending_by_signal(move || {
            std::mem::forget(station.exit.lock());
            station.publisher.abort("the publisher was interrupted");
            freshwire::shutdown();
        })
    }

    fn print_stats_regularly(self: &Arc<Self>) {
        let station = Arc::clone(self);
        thread::spawn(move || {
            loop {
                thread::sleep(STATS_EVERY);
                for id in station.publisher.subscribers() {
                    let found = station.publisher.path(id).zip(station.publisher.stats(id));
                    let Some((path, stats)) = found else { continue };
                    status!("stats: subscriber {id}: {}", stats::describe(path, &stats));
                }
            }
        });
    }

    fn feed_and_close(&self, flush_timeout: Duration) -> Result<()> {
        let mut feeder = Feeder::new(self);
        let message_bytes = self.publisher.limits().max_message_bytes;
        // The publisher gathers by itself.
        let as_they_come: input::Batch = |sends| sends();
        let fed = input::for_each_line(message_bytes, &self.has_bad_line, as_they_come, |line| {
            feeder.send(line)
        });
        self.is_closing.store(true, Ordering::Relaxed);
        fed.inspect_err(|_| self.publisher.abort("the publisher cannot read its input"))?;
        self.publisher.close(flush_timeout).context("a subscriber may not have everything")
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
        match activity {
            Activity::Joined(id) => match self.publisher.path(id) {
                Some(path) => status!("subscriber {id} joined over the {path} path"),
                None => status!("subscriber {id} joined"),
            },
            Activity::Left(id, closed) if closed.is_clean() => status!("subscriber {id} left"),
            Activity::Left(id, closed) => status!("subscriber {id} left: {}", closed.reason()),
            Activity::Message(id, message) => return self.print_message(id, message, out),
            _ => {}
        }
        false
    }

    fn print_message(&self, id: SubscriberId, message: Message, out: &mut Vec<u8>) -> bool {
        // Each subscriber counts its commands from 1, so they are given numbers of ours.
        let command_id = self.desk.last_command_id() + 1;
        print::message_from(out, &message, id, command_id);
        match message {
            Message::State(_) => return true,
            Message::Command(command) => self.desk.keep_command(command_id, command),
            Message::Unreachable => status!("subscriber {id} is unreachable"),
            Message::Reachable => status!("subscriber {id} is reachable again"),
            _ => {}
        }
        false
    }
}

struct Feeder<'a> {
    station: &'a Station,
    lanes: HashMap<u32, PublisherLane>,
    /// What has been sent since the last check of a flood, and when that was.
    events: usize,
    bytes: usize,
    checked: Instant,
}

impl<'a> Feeder<'a> {
    fn new(station: &'a Station) -> Self {
        Self { station, lanes: HashMap::new(), events: 0, bytes: 0, checked: Instant::now() }
    }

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
        self.bytes += line.data.len();
        if matches!(line.action, Action::Event | Action::Lossy) {
            self.check_flood();
        }
        Ok(())
    }

    /// A file of events can be read faster than any subscriber takes them, which would close them
    /// all. So the input waits for those that keep up, and leaves the others behind.
    fn check_flood(&mut self) {
        let publisher = &self.station.publisher;
        let limits = publisher.limits();
        self.events += 1;
        if self.events * CHECKS_PER_WINDOW < limits.max_events
            && self.bytes * CHECKS_PER_WINDOW < limits.max_event_bytes
        {
            return;
        }
        let is_catching_up = |id| {
            let lanes = publisher.stats(id).into_iter().flat_map(|stats| stats.lanes);
            let backlog = lanes.map(|lane| lane.backlog).max().unwrap_or_default();
            (self.checked.elapsed()..LONGEST_LEAD).contains(&backlog)
        };
        while self.checked.elapsed() < LONGEST_LEAD
            && publisher.subscribers().into_iter().any(is_catching_up)
        {
            thread::sleep(PAUSE);
        }
        (self.events, self.bytes, self.checked) = (0, 0, Instant::now());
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
