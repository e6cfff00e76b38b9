//! `freshwire stream`: frames between shell pipelines.

mod cut;
mod h264;
mod live;
mod recv;
mod send;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use freshwire::Sender;
use parking_lot::Mutex;

use crate::sys;

/// Carry video, audio or point clouds from one pipeline to another, as frames that stay current
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire stream recv camera | ffplay -f h264 -
  ffmpeg -i /dev/video0 -c:v libx264 -tune zerolatency -g 30 -f h264 - | freshwire stream send camera --h264")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Send(send::Args),
    Recv(recv::Args),
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Send(args) => send::run(args),
        Command::Recv(args) => recv::run(args),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Runs `work`. On a signal the peer is told at once, and the signal decides how the process ends.
fn telling_of_signals<T>(sender: &Arc<Sender>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    static EXIT: Mutex<()> = Mutex::new(());
    let sender = Arc::clone(sender);
    sys::before_ending_by_signal(move || {
        std::mem::forget(EXIT.lock());
        sender.abort("the peer was interrupted");
        freshwire::shutdown();
    })?;
    let outcome = work();
    drop(EXIT.lock());
    outcome
}
