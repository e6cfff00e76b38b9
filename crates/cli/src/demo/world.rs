//! `freshwire demo world`: a hub, a relay and bots in one process, and a page to join them from.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use freshwire::Path;
use freshwire_world::web::Gateway;
use freshwire_world::{Hub, Invitation, Map, Relay};

use crate::{bots, sys};

const VALID_FOR: Duration = Duration::from_secs(24 * 3600);

/// Walk among bots in your browser
///
/// Starts a hub, a relay and bots, prints the page's address, and runs until Ctrl-C. Open the
/// address in a second tab to meet yourself.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire demo world
  freshwire demo world --bots 200
  freshwire demo world --http 0.0.0.0:8080       let other hosts join, unencrypted")]
pub(super) struct Args {
    /// How many bots walk about; three in four are behind the relay
    #[arg(long, value_name = "COUNT", default_value_t = 60)]
    bots: usize,

    /// Serve the page on this TCP address
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:0")]
    http: String,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let hub = Hub::builder(Map::building()).bind()?.spawn()?;
    let gateway = Gateway::builder(hub.ticket().name(), hub.stats_source());
    let gateway = gateway.address(args.http).bind()?;
    let relay = Relay::builder(hub.ticket()).name("campus").path(Path::Network).bind()?.spawn()?;
    let ways = [&relay, &relay, &relay, &hub].map(|server| server.ticket().to_string());
    let bots = (args.bots > 0).then(|| bots::spawn(ways.into(), args.bots)).transpose()?;

    let link = gateway.link(&Invitation::new(VALID_FOR).issue(hub.ticket())?);
    let stopper = hub.stopper();
    sys::stop_on_signal(move || {
        drop((gateway, bots, relay));
        stopper.stop();
    })
    .context("cannot watch for signals")?;
    status!("a hub, a relay and {} bots run until Ctrl-C; open this address:", args.bots);
    writeln!(io::stdout(), "{link}&everyone")?;
    hub.wait()?;
    Ok(ExitCode::SUCCESS)
}
