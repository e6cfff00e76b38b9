//! `freshwire relay`: stands in for a hub at a site.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use freshwire_world::Relay;

use crate::flags::RouteFlags;
use crate::logs::LogFlags;
use crate::mistakes::explain_world;
use crate::serving::{ServerFlags, apply};
use crate::ticket_file;

/// Stand in for a hub at a site, and spare the link to it
///
/// Members use its ticket as they would a hub's. It delivers between them itself, also while the hub
/// is out of reach, and gets one copy of anything from outside. It serves until Ctrl-C or SIGTERM,
/// or until the hub refuses it for good.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire relay @hub.ticket --name lab --bind [::]:7400 --ticket-file lab.ticket
  freshwire relay @east.ticket @west.ticket      the second is for when the first is away")]
pub(crate) struct Args {
    /// A hub or a relay, by its name on this host, a ticket or @FILE; further ones are fallbacks
    #[arg(required = true, value_name = "TARGET")]
    hubs: Vec<String>,

    #[command(flatten)]
    route: RouteFlags,

    #[command(flatten)]
    server: ServerFlags,

    #[command(flatten)]
    logs: LogFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    args.logs.around(|| args.serve())
}

impl Args {
    fn serve(&self) -> Result<()> {
        let Self { route, server, .. } = self;
        let listener = server.listener("relay")?;
        let hubs = self.read_tickets()?;
        let builder = hubs[1..].iter().fold(Relay::builder(&hubs[0]), |all, hub| all.fallback(hub));
        let builder = server.name.iter().fold(builder, |builder, name| builder.name(name));
        let builder = builder.path(route.path()).timeout(route.timeout);
        let builder = builder.listener(listener).options(route.options(server.options()?)?);
        let builder = apply!(builder, server => max_members, max_send_interval, member_timeout, max_backlog_bytes);
        server.attend(builder.bind().map_err(|error| explain_world(error, &hubs))?.spawn()?)
    }

    fn read_tickets(&self) -> Result<Vec<String>> {
        let read = |hub: &String| {
            if let Some(file) = hub.strip_prefix('@') {
                self.server.serve.spare(Path::new(file), "the hub's ticket")?;
            }
            ticket_file::resolve(hub, self.route.timeout)
        };
        self.hubs.iter().map(read).collect()
    }
}
