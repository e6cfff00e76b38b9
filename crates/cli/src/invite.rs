//! `freshwire invite`: issues a ticket for members.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use freshwire::Ticket;
use freshwire_world::Invitation;

use crate::flags::is_same_file;
use crate::{ticket_file, units};

/// For a hub that the same script has just started.
const FILE_PATIENCE: Duration = Duration::from_secs(5);

/// Issue a ticket that admits members to a world, and that expires
///
/// It is signed here, so the hub need not be running. It is good at that hub and at every relay
/// below it, and cannot issue further tickets.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire invite @hub.ticket --valid-for 2h    for anyone, under any free name
  freshwire invite @hub.ticket --name ada --ticket-file ada.ticket
  freshwire invite @hub.ticket --at @lab.ticket  leads to that relay
  freshwire invite @hub.ticket --relay --valid-for 365d")]
pub(crate) struct Args {
    /// The ticket that a hub or a relay wrote, or @FILE for the ticket in a file
    #[arg(value_name = "TICKET")]
    own: String,

    /// How long it admits logins; those who are in then stay, but cannot come back
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = units::duration)]
    valid_for: Duration,

    /// Admit only the member of this name
    #[arg(long, conflicts_with = "relay")]
    name: Option<String>,

    /// Also let its holder run a relay, and so admit members of any name
    #[arg(long)]
    relay: bool,

    /// Lead to the place of this ticket or @FILE: a relay below the hub
    #[arg(long, value_name = "TICKET")]
    at: Option<String>,

    /// Write it to this private file, and not to standard output
    #[arg(long, value_name = "FILE")]
    ticket_file: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.valid_for.as_secs() > 0, "it would expire at once; give --valid-for 1s or more");
    let invitation = args.name.iter().fold(Invitation::new(args.valid_for), Invitation::name);
    let invitation = if args.relay { invitation.relay() } else { invitation };
    let mut ticket = invitation.issue(&args.read(&args.own)?)?;
    if let (Some(place), Some(token)) = (&args.at, ticket.token()) {
        ticket = args.read(place)?.with_token(token)?;
    }
    match &args.ticket_file {
        Some(file) => ticket_file::write(file, &ticket)?,
        None => writeln!(io::stdout(), "{ticket}")?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn read(&self, argument: &str) -> Result<Ticket> {
        if let (Some(input), Some(output)) = (argument.strip_prefix('@'), &self.ticket_file) {
            ensure!(
                !is_same_file(Path::new(input), output),
                "the invitation would overwrite {input}; give --ticket-file another file"
            );
        }
        match ticket_file::resolve(argument, FILE_PATIENCE)?.parse() {
            Err(_) if Path::new(argument).is_file() => {
                bail!("{argument} is no ticket; for the ticket in that file, write @{argument}")
            }
            ticket => Ok(ticket?),
        }
    }
}
