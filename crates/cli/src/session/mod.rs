//! Joins a channel to standard input and output, as JSON lines.

mod desk;
mod input;
mod output;
mod parse;
mod print;
mod publishing;
mod stats;

use std::io;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::{Channel, Closed, Options, Sender};
use parking_lot::RwLock;

use crate::flags::StatsFlags;
use crate::{signals, sys, units};
use desk::Desk;
pub(crate) use publishing::publish;

pub(crate) const LINE_HELP: &str = r#"Lines:
  {"kind":"state","key":7,"data":"text"}     a newer value replaces it; the key may be a string
  {"kind":"remove","key":7}
  {"kind":"event","data":"text"}             arrives once, in order, with the state as it was
  {"kind":"lossy","data":"text"}             is never resent
  {"kind":"command","id":1,"data":"text"}    ends in one "reply" line with that id
  {"kind":"reply","id":1,"data":"text"}      or with "error" in place of "data"
  Optional: "lane":0, "priority":"normal", "lifetime_ms":200; "data_base64" in place of "data".
  Output adds "lane" and "age_ms", and the kinds "stale" and "synced"."#;

const STATS_EVERY: Duration = Duration::from_secs(1);
/// After the channel has ended, input that is at hand has this long to show whether any is left.
const LAST_CALL: Duration = Duration::from_millis(100);
/// For the close that follows when nobody reads our output any more.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct SessionFlags {
    /// The deadline of a command whose line has no "lifetime_ms"
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::duration)]
    command_timeout: Duration,

    /// Stop reading input while an event has waited this long [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    max_backlog: Option<Duration>,

    #[command(flatten)]
    stats: StatsFlags,
}

impl SessionFlags {
    pub(crate) fn apply(&self, options: Options) -> Options {
        self.max_backlog.into_iter().fold(options, Options::max_backlog)
    }
}

/// What standard input means to a session.
#[derive(Clone, Copy)]
pub(crate) enum Input {
    /// It is not read.
    None,
    /// It is sent for as long as the peer stays, and its end is ignored.
    Optional,
    /// All of it must reach the peer, and its end closes the channel.
    UntilEnd { flush_timeout: Duration },
}

struct Session {
    /// Locked for writing only to open a lane. Messages go through handles of their own.
    sender: RwLock<Sender>,
    desk: Desk,
    command_timeout: Duration,
    has_bad_line: AtomicBool,
}

/// Runs until the channel ends.
pub(crate) fn run(channel: Channel, input: Input, flags: &SessionFlags) -> Result<ExitCode> {
    let (sender, receiver) = channel.split();
    let session = Arc::new(Session {
        sender: RwLock::new(sender),
        desk: Desk::default(),
        command_timeout: flags.command_timeout,
        has_bad_line: AtomicBool::new(false),
    });
    let StatsFlags { stats: has_stats, json } = flags.stats;
    if has_stats {
        session.print_stats_regularly(json);
    }
    if !matches!(input, Input::UntilEnd { .. }) && sys::is_pipe(io::stdout()) {
        session.close_when_nobody_reads();
    }
    let interrupted = Arc::clone(&session);
    let (fed, printed) = signals::aborting(
        move || interrupted.sender.read().abort("the peer was interrupted"),
        || (session.start_feeding(input), output::print_all(receiver, &session.desk)),
    )?;
    if has_stats {
        session.print_stats(json);
    }
    let is_complete = match printed {
        Ok(closed) => {
            session.check_ending(input, closed, fed.recv_timeout(LAST_CALL).ok()).map(|()| true)?
        }
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            session.leave_quietly(input, &fed)
        }
        Err(error) => {
            session.sender.read().abort("the peer cannot write its output");
            return Err(error).context("cannot write the output");
        }
    };
    let has_bad_line = session.has_bad_line.load(Ordering::Relaxed);
    Ok(if is_complete && !has_bad_line { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Session {
    /// Otherwise `listen | head -1` would stay until a second message had to be printed.
    fn close_when_nobody_reads(self: &Arc<Self>) {
        let session = self.clone();
        thread::spawn(move || {
            if sys::wait_until_unread(io::stdout()).is_ok() {
                let _ = session.sender.read().close(FAREWELL);
            }
        });
    }

    fn print_stats(&self, as_json: bool) {
        let sender = self.sender.read();
        stats::print(None, sender.path(), &sender.stats(), as_json);
    }

    fn print_stats_regularly(self: &Arc<Self>, as_json: bool) {
        let session = self.clone();
        thread::spawn(move || {
            loop {
                thread::sleep(STATS_EVERY);
                session.print_stats(as_json);
            }
        });
    }

    /// The thread cannot be joined, as it may wait for input for ever. It reports how input ended.
    fn start_feeding(self: &Arc<Self>, input: Input) -> mpsc::Receiver<Result<()>> {
        let (session, (report, fed)) = (self.clone(), mpsc::channel());
        thread::spawn(move || match input {
            Input::None => {}
            Input::Optional => match input::feed(&session) {
                Err(error) if session.sender.read().closed().is_none() => status!("{error:#}"),
                _ => {}
            },
            Input::UntilEnd { flush_timeout } => {
                let outcome = input::feed(&session);
                let is_whole = outcome.is_ok();
                let _ = report.send(outcome);
                if is_whole {
                    session.desk.wait_for_replies();
                    // `check_ending` asks again whether the peer has everything.
                    let _ = session.sender.read().close(flush_timeout);
                } else {
                    session.sender.read().abort("the peer cannot read its input");
                }
            }
        });
        fed
    }

    fn check_ending(&self, input: Input, closed: Closed, fed: Option<Result<()>>) -> Result<()> {
        let has_ended = fed.transpose()?.is_some();
        if let Input::UntilEnd { .. } = input {
            let is_unread = !has_ended && sys::wait_readable(io::stdin(), Duration::ZERO)?;
            ensure!(!is_unread, "the rest of the input was not sent: {closed}");
            self.sender.read().flush(Duration::ZERO)?;
            let unanswered = self.desk.unanswered();
            ensure!(
                unanswered == 0,
                "commands with no answer: {unanswered}; see their reply lines"
            );
        }
        if closed.is_clean() { Ok(()) } else { Err(closed.into()) }
    }

    /// Returns whether that leaves nothing undelivered that was meant to be delivered.
    fn leave_quietly(&self, input: Input, fed: &mpsc::Receiver<Result<()>>) -> bool {
        let is_fed = matches!(fed.try_recv(), Ok(Ok(())));
        let is_flushed = self.sender.read().close(FAREWELL).is_ok();
        !matches!(input, Input::UntilEnd { .. }) || is_fed && is_flushed
    }
}
