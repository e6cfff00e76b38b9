//! `freshwire publish`: serves any number of subscribers.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use freshwire::{Listener, Publisher};

use crate::flags::{ServeFlags, StatsFlags};
use crate::tuning::TuningFlags;
use crate::{session, units};

/// Send the JSON lines on standard input to any number of subscribers, and print what they send
///
/// A subscriber gets the current state, a "synced" line, and then all that follows. One that is
/// slow gets fewer, newer values, and one that cannot take its events is closed. At the end of its
/// input it closes, and exits 0 only if every subscriber has everything and no line was bad.
#[derive(clap::Args)]
#[command(after_help = format!("{}
  A publisher sends no commands, and its output adds \"subscriber\".

Examples:
  ./tracker | freshwire publish tracker --bind '[::]:9000' --ticket-file tracker.ticket
  freshwire connect tracker --receive-only
  freshwire connect @tracker.ticket --receive-only --lanes 1,2", session::LINE_HELP))]
pub(crate) struct Args {
    /// The name under which subscribers find the service
    name: String,

    /// What the service speaks; a subscriber that asks for another type is refused
    #[arg(long = "type", value_name = "TYPE")]
    service_type: Option<String>,

    #[command(flatten)]
    serve: ServeFlags,

    /// How long the final flush may take [default: as long as the subscribers answer]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    flush_timeout: Option<Duration>,

    #[command(flatten)]
    stats: StatsFlags,

    #[command(flatten)]
    tuning: TuningFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut builder = Listener::builder(args.name).options(args.tuning.options());
    if let Some(service_type) = args.service_type {
        builder = builder.service_type(service_type);
    }
    let publisher = Publisher::new(args.serve.bind(builder)?);
    session::publish(publisher, args.flush_timeout, args.stats)
}
