//! `freshwire ls`: lists services.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use freshwire::ServiceInfo;
use serde_json::json;

use crate::report::{Table, Tone};
use crate::{json, units};

/// List the services of this host, or those that another host offers the network
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire ls
  freshwire ls robot.local --json")]
pub(crate) struct Args {
    /// A host that runs `freshwire names`
    #[arg(value_name = "HOST[:PORT]")]
    host: Option<String>,

    /// Print one JSON line for each service
    #[arg(long)]
    json: bool,

    /// How long to wait for the host's answer
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::duration)]
    #[arg(requires = "host")]
    timeout: Duration,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut services = match &args.host {
        Some(host) => freshwire::names::list(host.trim(), args.timeout)?,
        None => freshwire::services().context("cannot list the services; check FRESHWIRE_DIR")?,
    };
    services.sort_by(|one, other| one.name.cmp(&other.name));
    if args.json {
        for ServiceInfo { name, service_type, port, .. } in services {
            json::print(json!({"name": name, "type": service_type, "port": port}))?;
        }
    } else if services.is_empty() {
        status!("no service is running; start one with `freshwire listen NAME`");
    } else {
        for line in table(services).lines() {
            writeln!(anstream::stdout(), "{line}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn table(services: Vec<ServiceInfo>) -> Table {
    let mut table = Table::new(&["NAME", "TYPE"], &["PORT"]);
    for ServiceInfo { name, service_type, port, .. } in services {
        let cells = [Some(name), service_type, port.map(|port| port.to_string())];
        // Another host's words must not steer the terminal.
        let printable = |cell: String| cell.replace(char::is_control, "\u{fffd}");
        table.row(Tone::Plain, cells.map(|cell| cell.map_or("-".into(), printable)));
    }
    table
}
