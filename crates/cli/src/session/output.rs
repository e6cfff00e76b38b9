//! Turns messages into standard output, taking each only when it can be printed.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use freshwire::{Closed, Key, Message, Receiver};

use super::desk::{Desk, RECEIVER};
use super::print;
use crate::sys;

/// Messages that are at hand share a write, up to this size. They can no longer be replaced.
const BATCH_BYTES: usize = 8 << 10;
/// Nothing signals that a pipe has emptied, so it is looked at after pauses that double.
const FIRST_PAUSE: Duration = Duration::from_micros(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Prints until the channel has ended and all that it held is out.
pub(super) fn print_all(mut receiver: Receiver, desk: &Desk) -> io::Result<Closed> {
    desk.wait_set.insert(RECEIVER, &mut receiver);
    let mut printer = Printer {
        receiver,
        desk,
        batch: Vec::new(),
        is_pipe: sys::is_pipe(io::stdout()),
        has_state: false,
        earlier_commands: 0,
    };
    let mut pause = FIRST_PAUSE;
    loop {
        let ready = desk.wait_set.wait();
        let closed = if printer.reader_is_behind() {
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(2 * pause);
            None
        } else {
            pause = FIRST_PAUSE;
            printer.take_messages().err()
        };
        // Replies are never held back, as the end of the session waits for them.
        let calls = if closed.is_some() { desk.last_calls() } else { ready };
        calls.into_iter().for_each(|token| desk.print_outcome(token, &mut printer.batch));
        io::stdout().write_all(&printer.batch)?;
        printer.batch.clear();
        if let Some(closed) = closed {
            return Ok(closed);
        }
    }
}

struct Printer<'a> {
    receiver: Receiver,
    desk: &'a Desk,
    batch: Vec<u8>,
    is_pipe: bool,
    /// Whether the last batch of messages held any.
    has_state: bool,
    /// Each connection counts its commands from 1. This is added, so that a late reply to one of
    /// an earlier connection cannot answer one of this.
    earlier_commands: u64,
}

impl Printer<'_> {
    /// A pipe would hold a thousand old values for a slow reader. While we wait, the queue replaces
    /// them. Once the channel has ended there are no newer ones, and the reader may be waiting for
    /// us to exit.
    fn reader_is_behind(&self) -> bool {
        self.is_pipe
            && self.has_state
            && sys::pipe_is_behind(io::stdout())
            && self.receiver.closed().is_none()
    }

    fn take_messages(&mut self) -> Result<(), Closed> {
        // Keys take turns, so when the first comes round again we are only chasing the sender.
        let mut first_key: Option<(u32, Key)> = None;
        self.has_state = false;
        while self.batch.len() < BATCH_BYTES {
            let Some(message) = self.receiver.try_recv()? else { break };
            let command_id = match &message {
                Message::Command(command) => self.earlier_commands.saturating_add(command.id()),
                _ => 0,
            };
            print::message(&mut self.batch, &message, command_id);
            match message {
                Message::State(state) => match &first_key {
                    Some((lane, key)) if *lane == state.lane() && key == state.key() => break,
                    Some(_) => {}
                    None => {
                        first_key = Some((state.lane(), state.key().clone()));
                        self.has_state = true;
                    }
                },
                Message::Event(_) => first_key = None,
                Message::Command(command) => self.desk.keep_command(command_id, command),
                Message::LaneClosed(end) => status!("the peer closed lane {}", end.lane()),
                Message::Unreachable => status!("the peer is unreachable; nothing is lost yet"),
                Message::Reset(reset) => {
                    self.earlier_commands = self.desk.last_command_id();
                    status!("redialling, as {}", reset.cause().reason());
                }
                Message::Reachable => status!("the peer is reachable again"),
                _ => {}
            }
        }
        Ok(())
    }
}
