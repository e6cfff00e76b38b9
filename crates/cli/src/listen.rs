//! `freshwire listen`: serves one peer.

use std::process::ExitCode;

use anyhow::Result;
use freshwire::Listener;

use crate::flags::ServeFlags;
use crate::session::{self, Input, SessionFlags};
use crate::tuning::TuningFlags;

/// Serve one peer: print its messages as JSON lines, and send it those on standard input
///
/// Runs until the peer closes, and exits 0 if it did so cleanly and no line of input was bad.
#[derive(clap::Args)]
#[command(after_help = format!("{}

Examples:
  freshwire listen arm
  freshwire listen arm --bind '[::]:9000' --ticket-file arm.ticket
  freshwire listen arm | jq -c 'select(.age_ms > 50)'", session::LINE_HELP))]
pub(crate) struct Args {
    /// The name under which peers find the service
    name: String,

    /// What the service speaks; a peer that asks for another type is refused
    #[arg(long = "type", value_name = "TYPE")]
    service_type: Option<String>,

    #[command(flatten)]
    serve: ServeFlags,

    #[command(flatten)]
    session: SessionFlags,

    #[command(flatten)]
    tuning: TuningFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let options = args.session.apply(args.tuning.options());
    let mut builder = Listener::builder(args.name).max_peers(1).options(options);
    if let Some(service_type) = args.service_type {
        builder = builder.service_type(service_type);
    }
    // It stays bound, so that a second peer is told that the place is taken.
    let listener = args.serve.bind(builder)?;
    let channel = listener.accept()?;
    status!("a peer connected over the {} path", channel.path());
    session::run(channel, Input::Optional, &args.session)
}
