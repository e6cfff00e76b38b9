//! `freshwire names`: the name server.

use std::process::ExitCode;

use anyhow::{Context, Result};
use freshwire::names::{DEFAULT_PORT, Server};

/// Tell remote clients which port each service of this host has
///
/// Needed only for `freshwire ls HOST` and for tickets with no port. It gives out names, types and
/// ports, and never a token.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire names
  freshwire names --exit-when-idle &")]
pub(crate) struct Args {
    /// The UDP address to answer on
    #[arg(long, value_name = "ADDR:PORT", default_value_t = format!("[::]:{DEFAULT_PORT}"))]
    bind: String,

    /// Exit when the last service has closed
    #[arg(long)]
    exit_when_idle: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let server = Server::bind(&args.bind).with_context(|| {
        format!("cannot answer on {}; give --bind a free ADDR:PORT of this host", args.bind)
    })?;
    status!("answering on {}", server.local_addr());
    server.exit_when_idle(args.exit_when_idle).run().context("the name server has stopped")?;
    Ok(ExitCode::SUCCESS)
}
