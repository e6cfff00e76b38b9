//! Where refreshes go: over one another on a terminal, and otherwise one after another.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};
use terminal_size::{Height, Width, terminal_size_of};

use super::source::Report;
use super::view::{self, Room};
use super::{Args, json};
use crate::sys;

// No mode of the terminal outlasts a frame, so even a kill or a suspension leaves it as it was.
const CLEAR: &str = "\x1b[2J";
const BEGIN_FRAME: &str = "\x1b[H\x1b[?7l";
const END_LINE: &str = "\n";
const CLEAR_LINE: &str = "\x1b[K";
const END_FRAME: &str = "\x1b[J\x1b[?7h";
/// Ctrl-C makes the terminal discard what it has not shown, which may be the end of a frame.
const RESTORE: &str = "\x1b[0m\x1b[?7h\n";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Live,
    Plain,
    Json,
}

pub(super) struct Screen<'a> {
    mode: Mode,
    filter: Option<&'a str>,
    is_first: bool,
}

impl<'a> Screen<'a> {
    pub(super) fn new(args: &'a Args) -> Result<Self> {
        let mode = if args.json {
            Mode::Json
        } else if args.once || !sys::can_redraw(io::stdout()) {
            Mode::Plain
        } else {
            sys::before_ending_by_signal(restore).context("cannot watch for signals")?;
            Mode::Live
        };
        Ok(Self { mode, filter: args.filter.as_deref(), is_first: true })
    }

    pub(super) fn is_live(&self) -> bool {
        self.mode == Mode::Live
    }

    pub(super) fn show(&mut self, report: &Report) -> io::Result<()> {
        let is_first = std::mem::take(&mut self.is_first);
        let text = match self.mode {
            Mode::Json => return json::print(report),
            Mode::Plain => {
                let lines = self.lines(report, Room { height: usize::MAX, ..room() });
                format!("{}{}\n", if is_first { "" } else { "\n" }, lines.join("\n"))
            }
            Mode::Live => {
                let lines = self.lines(report, room());
                let lines = lines.iter().flat_map(|line| [CLEAR_LINE, line, END_LINE]);
                let start = [if is_first { CLEAR } else { "" }, BEGIN_FRAME];
                start.into_iter().chain(lines).chain([END_FRAME]).collect()
            }
        };
        let mut output = io::stdout().lock();
        output.write_all(text.as_bytes())?;
        output.flush()
    }

    fn lines(&self, report: &Report, room: Room) -> Vec<String> {
        let lines = view::lines(report, self.filter, room);
        if AutoStream::choice(&io::stdout()) != ColorChoice::Never {
            return lines;
        }
        lines.iter().map(|line| anstream::adapter::strip_str(line).to_string()).collect()
    }
}

/// The last line is the cursor's.
fn room() -> Room {
    match terminal_size_of(io::stdout()) {
        Some((Width(width), Height(height))) => {
            Room { width: width.into(), height: usize::from(height).saturating_sub(1) }
        }
        None => Room { width: usize::MAX, height: usize::MAX },
    }
}

fn restore() {
    let mut output = io::stdout().lock();
    let _ = output.write_all(RESTORE.as_bytes());
    // The process is about to end, and no frame may begin before it does.
    std::mem::forget(output);
}
