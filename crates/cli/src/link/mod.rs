//! `freshwire link`: a bad link in front of any UDP server.

mod counters;
mod settings;
mod target;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire_sim::{LinkConfig, Preset, Proxy};
use serde_json::json;

use self::settings::Settings;
use self::target::Target;
use crate::flags::is_same_file;
use crate::signals::Stop;
use crate::{json, ticket_file, units};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Put a bad link in front of a UDP server, without root
///
/// It prints the address or the ticket that leads through the link, and runs until Ctrl-C. Then it
/// says what became of the packets. Clients share the link; "up" is from them to the server.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire link --list
  freshwire link @arm.ticket --preset wifi --ticket-file bad.ticket
  freshwire link 127.0.0.1:5000 --bind 127.0.0.1:5001 --delay 40ms --loss 5% --burst 20ms
  freshwire link @arm.ticket --delay 20ms --up rate=2mbit,buffer=500ms --down rate=20mbit
  freshwire link @arm.ticket --preset lte --up trace=uplink.txt --blackout 3s@10s")]
pub(crate) struct Args {
    /// The server: HOST:PORT, a ticket, or @FILE with a ticket in it
    #[arg(required_unless_present = "list")]
    target: Option<String>,

    /// Start from this named link; other flags change it
    #[arg(long, value_name = "NAME", default_value = "perfect")]
    preset: Preset,

    /// Show the presets, and exit
    #[arg(long, conflicts_with_all = ["target", "preset", "bind", "advertise", "ticket_file"])]
    #[arg(conflicts_with_all = ["seed", "duration", "Settings", "up", "down"])]
    list: bool,

    /// Print the presets, or what became of the packets, as JSON
    #[arg(long)]
    json: bool,

    /// Where clients reach the link
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:0")]
    bind: String,

    /// The address to put in the ticket, if it is not the one bound
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,

    /// Write the ticket or address to this file, instead of printing it
    #[arg(long, value_name = "FILE")]
    ticket_file: Option<PathBuf>,

    /// Decides the random losses and delays
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Exit after this long
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,

    #[command(flatten, next_help_heading = "Both directions")]
    both: Settings,

    /// Those flags for the way to the server only, such as rate=2mbit,loss=1%
    #[arg(long, value_name = "FLAG=VALUE,...", value_parser = Settings::from_list)]
    #[arg(help_heading = "One direction")]
    up: Vec<Settings>,

    /// Those flags for the way back only
    #[arg(long, value_name = "FLAG=VALUE,...", value_parser = Settings::from_list)]
    #[arg(help_heading = "One direction")]
    down: Vec<Settings>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let Some(text) = &args.target else { return list_presets(args.json) };
    args.check_ticket_file(text)?;
    let (up, down) = args.links()?;
    let target = Target::find(text)?;
    let description = format!("\n  up:   {up}\n  down: {down}");
    let proxy = Proxy::start_on(target::resolve(&args.bind)?, target.server, up, down, args.seed);
    let proxy = proxy.with_context(|| {
        format!("cannot listen on {}; give --bind a free ADDR:PORT of this host", args.bind)
    })?;

    let stop = Stop::on_signal()?;
    let way_in = target.way_in(&args.entrance(proxy.local_addr()))?;
    match &args.ticket_file {
        Some(path) => ticket_file::write(path, &way_in)?,
        None => writeln!(io::stdout(), "{way_in}")?,
    }
    status!("listening on {}, for {}{description}", proxy.local_addr(), target.server);

    watch(&proxy, target.server, args.duration.unwrap_or(Duration::MAX), &stop);
    let shown = counters::show(&proxy.counters(), args.json);
    proxy.stop().context("the link has stopped")?;
    Ok(shown.map(|()| ExitCode::SUCCESS)?)
}

impl Args {
    fn links(&self) -> Result<(LinkConfig, LinkConfig)> {
        let up = settings::combine(self.preset.up(), &self.both, &self.up)?;
        let down = settings::combine(self.preset.down(), &self.both, &self.down)?;
        settings::check_effect(&self.both, &[&up, &down])?;
        self.up.iter().try_for_each(|one_way| settings::check_effect(one_way, &[&up]))?;
        self.down.iter().try_for_each(|one_way| settings::check_effect(one_way, &[&down]))?;
        Ok((up, down))
    }

    fn check_ticket_file(&self, target: &str) -> Result<()> {
        let files = target.strip_prefix('@').zip(self.ticket_file.as_deref());
        ensure!(
            !files.is_some_and(|(source, written)| is_same_file(Path::new(source), written)),
            "--ticket-file would replace the server's own ticket; give it another name"
        );
        Ok(())
    }

    /// The address that clients should be given.
    fn entrance(&self, bound: SocketAddr) -> String {
        self.advertise.clone().unwrap_or_else(|| {
            if !bound.ip().is_unspecified() {
                return bound.to_string();
            }
            status!("for clients on other hosts, add --advertise HOST:{}", bound.port());
            SocketAddr::from((Ipv4Addr::LOCALHOST, bound.port())).to_string()
        })
    }
}

/// Returns after `duration`, or sooner on a signal or if the proxy fails.
fn watch(proxy: &Proxy, server: SocketAddr, duration: Duration, stop: &Stop) {
    let (began, mut has_warned) = (Instant::now(), false);
    while proxy.is_running() && began.elapsed() < duration && !stop.is_asked() {
        thread::sleep(LOOK_EVERY.min(duration.saturating_sub(began.elapsed())));
        if !has_warned && proxy.counters().refused > 0 {
            status!("nothing listens on UDP port {server} just now; is the server running?");
            has_warned = true;
        }
    }
}

fn list_presets(as_json: bool) -> Result<ExitCode> {
    let mut out = io::stdout().lock();
    for preset in Preset::ALL {
        if as_json {
            let [up, down] = [preset.up(), preset.down()].map(|link| link.to_string());
            let (name, summary) = (preset.name(), preset.summary());
            json::print(json!({"name": name, "summary": summary, "up": up, "down": down}))?;
            continue;
        }
        writeln!(out, "{preset:<10} {}", preset.summary())?;
        if preset.up() == preset.down() {
            writeln!(out, "{:<10} {}", "", preset.up())?;
        } else {
            writeln!(out, "{:>10} {}\n{:>10} {}", "up:", preset.up(), "down:", preset.down())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
