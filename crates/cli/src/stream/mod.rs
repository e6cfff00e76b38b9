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

use crate::signals;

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

/// Runs `work`, and tells the peer at once of a signal.
fn telling_of_signals<T>(sender: &Arc<Sender>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let sender = Arc::clone(sender);
    signals::aborting(move || sender.abort("the peer was interrupted"), work)?
}
