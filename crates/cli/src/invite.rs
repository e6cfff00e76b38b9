//! `freshwire invite`: issues a ticket for members.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use freshwire::Ticket;
use freshwire_world::Invitation;

use crate::flags::is_same_file;
use crate::{mistakes, ticket_file, units};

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
  freshwire invite @hub.ticket --page https://world.example/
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

    /// Give a link to the page at this address, for a browser, in place of a ticket
    #[arg(long, value_name = "URL", conflicts_with_all = ["at", "relay"], value_parser = page)]
    page: Option<String>,

    /// Write it to this private file, and not to standard output
    #[arg(long, value_name = "FILE")]
    ticket_file: Option<PathBuf>,
}

fn page(url: &str) -> Result<String, &'static str> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    let page = url.split('#').next().filter(|_| is_web).map(String::from);
    page.ok_or("expected the address that the hub printed, such as http://127.0.0.1:8080/")
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.valid_for.as_secs() > 0, "it would expire at once; give --valid-for 1s or more");
    let invitation = args.name.iter().fold(Invitation::new(args.valid_for), Invitation::name);
    let own = args.read(&args.own)?;
    ensure!(own.token().is_some(), mistakes::NO_TOKEN);
    let issued = invitation.relay(args.relay).issue(&own)?;
    let token = issued.token().unwrap_or_default();
    let line = match (&args.at, &args.page) {
        (Some(place), _) => args.read(place)?.with_token(token)?.to_string(),
        (None, Some(page)) => format!("{page}#token={token}"),
        (None, None) => issued.to_string(),
    };
    match &args.ticket_file {
        Some(file) => ticket_file::write(file, &line)?,
        None => writeln!(io::stdout(), "{line}")?,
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
