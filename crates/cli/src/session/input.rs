//! Turns standard input into messages.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use freshwire::{Lane, LaneError, Priority, SendError};

use super::Session;
use super::desk::Request;
use super::parse::{Action, Line, parse};
use crate::sys;

/// Takes all that a pipe can hold in one call.
const READ_BYTES: usize = 64 << 10;
/// JSON may spell one byte of data as `\u0000`.
const MOST_BYTES_FOR_A_BYTE: usize = 6;

/// Sends every line. Fails if input cannot be read, or the channel ends first.
pub(super) fn feed(session: &Session) -> Result<()> {
    let message_bytes = session.sender.read().limits().max_message_bytes;
    let mut feeder = Feeder { session, lanes: HashMap::new() };
    // Lines that were written together share their packets.
    let together: Batch = |sends| freshwire::gather(sends);
    for_each_line(message_bytes, &session.has_bad_line, together, |line| feeder.send(line))
}

/// Runs the sending of the lines that are at hand, which never waits for more input.
pub(super) type Batch = fn(&mut dyn FnMut() -> Result<()>) -> Result<()>;

/// Reports and skips the lines that are bad, or that `send` refuses.
pub(super) fn for_each_line(
    message_bytes: usize,
    has_bad_line: &AtomicBool,
    batch: Batch,
    mut send: impl FnMut(Line) -> Result<()>,
) -> Result<()> {
    let longest = MOST_BYTES_FOR_A_BYTE * message_bytes + READ_BYTES;
    let mut input = BufReader::with_capacity(READ_BYTES, sys::PoliteStdin::new());
    let mut text = Vec::new();
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] =
        input.fill_buf().context("cannot read the input")?
    {
        has_bad_line.store(true, Ordering::Relaxed);
        status!("the input is UTF-16; save it as UTF-8, or pipe it through `iconv -f utf-16`");
        return Ok(());
    }
    let mut number = 0_u64;
    while !input.fill_buf().context("cannot read the input")?.is_empty() {
        let mut send_lines_at_hand = || loop {
            number += 1;
            let found = read_line(&mut input, longest, &mut text).context("cannot read the input");
            let outcome = match found? {
                Found::End => return Ok(()),
                Found::TooLong => Err(anyhow!("it is longer than any message; split the data")),
                Found::Line => parse(&text).and_then(|line| line.map_or(Ok(()), &mut send)),
            };
            match outcome {
                Ok(()) => {}
                Err(error) if is_closure(&error) => {
                    bail!("line {number} and on were not sent: {error}")
                }
                Err(error) => {
                    has_bad_line.store(true, Ordering::Relaxed);
                    status!("skipped line {number}: {error:#}");
                }
            }
            if !input.buffer().contains(&b'\n') {
                return Ok(());
            }
        };
        batch(&mut send_lines_at_hand)?;
    }
    Ok(())
}

#[derive(Debug, PartialEq)]
enum Found {
    Line,
    TooLong,
    End,
}

fn read_line(input: &mut impl BufRead, longest: usize, text: &mut Vec<u8>) -> io::Result<Found> {
    text.clear();
    Ok(match input.take(longest as u64).read_until(b'\n', text)? {
        0 => Found::End,
        bytes if bytes == longest && !text.ends_with(b"\n") => {
            input.skip_until(b'\n')?;
            Found::TooLong
        }
        _ => Found::Line,
    })
}

fn is_closure(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SendError::Closed(_)))
        || matches!(error.downcast_ref(), Some(LaneError::Closed(_)))
}

struct Feeder<'a> {
    session: &'a Session,
    lanes: HashMap<u32, Lane>,
}

impl Feeder<'_> {
    /// Waits while the queue is full, which slows the reading of input.
    fn send(&mut self, line: Line) -> Result<()> {
        let Session { desk, command_timeout, .. } = self.session;
        let (outgoing, number, priority) = (line.outgoing(), line.lane, line.priority);
        match line.action.clone() {
            Action::Set(key) => self.lane(number, priority)?.set(key, outgoing)?,
            Action::Remove(key) => self.lane(number, priority)?.remove(key)?,
            Action::Event => self.lane(number, priority)?.send(outgoing)?,
            Action::Lossy => self.lane(number, priority)?.send_lossy(outgoing)?,
            Action::Command(id) => {
                let _calling = desk.begin_call();
                let request = Request { id, lane: number, sent: Instant::now() };
                let timeout = line.lifetime.unwrap_or(*command_timeout);
                match self.lane(number, priority)?.command(outgoing, timeout) {
                    Err(SendError::Full) => self.refuse(&request),
                    call => desk.open_call(request, call?),
                }
            }
            Action::Reply { id, is_error } => desk.answer(id, is_error, &line.data)?,
        }
        Ok(())
    }

    fn refuse(&self, request: &Request) {
        let mut line = Vec::new();
        self.session.desk.print_refusal(request, &mut line);
        // The thread that prints everything else deals with output that has failed.
        let _ = io::stdout().write_all(&line);
    }

    /// A lane keeps the priority of the first line that names it.
    fn lane(&mut self, number: u32, priority: Option<Priority>) -> Result<&mut Lane> {
        let lane = match self.lanes.entry(number) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let priority = priority.filter(|_| number != 0).unwrap_or_default();
                place.insert(self.session.sender.write().lane(number, priority)?)
            }
        };
        check_priority(number, priority, lane.priority())?;
        Ok(lane)
    }
}

pub(super) fn check_priority(number: u32, wanted: Option<Priority>, fixed: Priority) -> Result<()> {
    match wanted {
        Some(wanted) if wanted != fixed => {
            bail!("lane {number} has {fixed} priority; for {wanted}, name another \"lane\"")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_skipped_without_being_stored() {
        let (mut input, mut text) = (&b"123\n123456789\nab"[..], Vec::new());
        let mut next = || (read_line(&mut input, 4, &mut text).unwrap(), text.len());
        let expected = [(Found::Line, 4), (Found::TooLong, 4), (Found::Line, 2), (Found::End, 0)];
        assert_eq!([next(), next(), next(), next()], expected);
    }
}
