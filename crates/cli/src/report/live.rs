//! A view on standard error that is redrawn while an experiment runs.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use terminal_size::{Height, terminal_size_of};

use crate::sys;

const FRAME: Duration = Duration::from_millis(30);
/// Lines that wrapped could not be counted, so wrapping is off while a frame is drawn.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const CLEAR_TO_LINE_END: &str = "\x1b[K";
const CLEAR_BELOW: &str = "\x1b[J";

/// Erases itself when dropped. Where standard error is no terminal, it prints its title only.
pub(crate) struct Live {
    title: String,
    is_terminal: bool,
    lines_drawn: usize,
    next_frame: Instant,
}

impl Live {
    pub(crate) fn new(title: String) -> Self {
        let is_terminal = sys::can_redraw(io::stderr());
        if !is_terminal {
            status!("{title}");
        }
        Self { title, is_terminal, lines_drawn: 0, next_frame: Instant::now() }
    }

    /// Calls `body` for the lines under the title, if it is time for another frame.
    pub(crate) fn show(&mut self, body: impl FnOnce() -> Vec<String>) {
        if !self.is_terminal || Instant::now() < self.next_frame {
            return;
        }
        self.next_frame = Instant::now() + FRAME;
        let mut lines = vec![self.title.clone(), String::new()];
        lines.extend(body().iter().map(|line| format!("  {line}")));
        if let Some((_, Height(rows))) = terminal_size_of(io::stderr()) {
            lines.truncate(usize::from(rows).saturating_sub(1));
        }
        self.draw(&lines);
    }

    fn draw(&mut self, lines: &[String]) {
        let has_colour =
            anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let mut frame = WRAP_OFF.to_owned();
        if self.lines_drawn > 0 {
            frame += &format!("\x1b[{}F", self.lines_drawn);
        }
        for line in lines {
            match has_colour {
                true => frame += line,
                false => frame.extend(anstream::adapter::strip_str(line)),
            }
            frame.extend([CLEAR_TO_LINE_END, "\n"]);
        }
        frame.extend([CLEAR_BELOW, WRAP_ON]);
        self.lines_drawn = lines.len();
        // The experiment is worth finishing even if nobody watches it.
        let _ = io::stderr().write_all(frame.as_bytes());
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if self.lines_drawn > 0 {
            self.draw(&[]);
        }
    }
}
