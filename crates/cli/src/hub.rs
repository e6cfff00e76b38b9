//! `freshwire hub`: serves a world.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use freshwire_world::{Hub, HubBuilder, Map, Quota};
use serde::Serialize;

use crate::backbone::BackboneFlags;
use crate::logs::LogFlags;
use crate::mistakes::explain_world;
use crate::serving::{ServerFlags, TUNING, apply};
use crate::{json, units};

/// Serve a world, in which each member sees what is near it
///
/// It prints its ticket, which admits members and relays, and serves until Ctrl-C or SIGTERM. Keep
/// that ticket to yourself, and give others one from `freshwire invite`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire hub --ticket-file hub.ticket         the built-in building, on this host
  freshwire hub --http 127.0.0.1:8080            with a page, metrics and health
  freshwire hub --backbone nats://127.0.0.1      one of several hubs of a world
  freshwire hub --print-map > school.toml        start a map of your own
  freshwire hub school.toml --check
  freshwire hub school.toml --bind [::]:7400 --identity-file hub.id --ticket-file hub.ticket")]
pub(crate) struct Args {
    /// A TOML file of rooms and doors [default: the built-in building]
    map: Option<PathBuf>,

    /// Check the map, say what it holds, and exit
    #[arg(long, requires = "map")]
    check: bool,

    /// Say it as one line of JSON
    #[arg(long, requires = "check")]
    json: bool,

    /// Print the built-in map, and exit
    #[arg(long, conflicts_with = "map")]
    print_map: bool,

    #[command(flatten)]
    server: ServerFlags,

    /// Keep no more for members while the hub itself holds this many objects [default: 65536]
    #[arg(long, value_name = "COUNT", help_heading = TUNING)]
    max_kept_objects: Option<usize>,

    /// The same for the sum of their payloads [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes, help_heading = TUNING)]
    max_kept_bytes: Option<usize>,

    #[command(flatten)]
    quota: QuotaFlags,

    #[command(flatten)]
    backbone: BackboneFlags,

    #[command(flatten)]
    logs: LogFlags,
}

/// The library's [`Quota`]. Each field has the name of the method that it calls.
#[derive(clap::Args)]
#[command(next_help_heading = "Quota of each member (also at every relay)")]
struct QuotaFlags {
    /// Objects that it may own besides its avatar [default: 256]
    #[arg(long = "quota-objects", value_name = "COUNT")]
    objects: Option<usize>,

    /// The sum of their payloads [default: 1MiB]
    #[arg(long = "quota-state-bytes", value_name = "SIZE", value_parser = units::bytes)]
    state_bytes: Option<usize>,

    /// Its largest event or command [default: 64KiB]
    #[arg(long = "quota-event-bytes", value_name = "SIZE", value_parser = units::bytes)]
    event_bytes: Option<usize>,

    /// Its rate of events and other requests; each 4 KiB counts as one more [default: 500]
    #[arg(long = "quota-events-per-second", value_name = "COUNT")]
    events_per_second: Option<u32>,

    /// Groups that it may be in [default: 64]
    #[arg(long = "quota-groups", value_name = "COUNT")]
    groups: Option<usize>,

    /// Frame streams that it may have open [default: 4]
    #[arg(long = "quota-streams", value_name = "COUNT")]
    streams: Option<usize>,

    /// The buffers of each [default: 64MiB]
    #[arg(long = "quota-stream-bytes", value_name = "SIZE", value_parser = units::bytes)]
    stream_bytes: Option<usize>,
}

impl QuotaFlags {
    fn quota(&self) -> Quota {
        apply!(Quota::new(), self =>
            objects, state_bytes, event_bytes, events_per_second, groups, streams, stream_bytes)
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if args.print_map {
        io::stdout().write_all(Map::BUILDING_TOML.as_bytes())?;
    } else if args.json {
        describe_as_json(&args.load_map()?)?;
    } else if args.check {
        describe(&args.load_map()?)?;
    } else {
        return args.logs.around(|| args.serve());
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn load_map(&self) -> Result<Map> {
        let Some(path) = &self.map else { return Ok(Map::building()) };
        self.server.serve.spare(path, "the map")?;
        Map::load(path).with_context(|| path.display().to_string())
    }

    fn serve(&self) -> Result<()> {
        let server = &self.server;
        let builder = Hub::builder(self.load_map()?).quota(self.quota.quota());
        let builder = builder.listener(server.listener("hub")?).options(server.options()?);
        let builder = apply!(builder, server => max_members, max_send_interval, member_timeout, max_backlog_bytes);
        let builder = apply!(builder, self => max_kept_objects, max_kept_bytes);
        let builder = self.backbone.backbone()?.into_iter().fold(builder, HubBuilder::backbone);
        server.attend(builder.bind().map_err(|error| explain_world(error, &[]))?.spawn()?)
    }
}

/// Lists what is seen from each room, which is where a missing door shows.
fn describe(map: &Map) -> io::Result<()> {
    let (rooms, mut out) = (map.rooms(), io::BufWriter::new(io::stdout().lock()));
    writeln!(out, "rooms: {}, doors: {}, reach: {}", rooms.len(), map.doors().len(), map.reach())?;
    for (from, room) in rooms.iter().enumerate() {
        match others_seen(map, from)[..] {
            [] => writeln!(out, "{} sees no other room", room.name())?,
            ref others => writeln!(out, "{} sees {}", room.name(), others.join(", "))?,
        }
    }
    out.flush()
}

fn describe_as_json(map: &Map) -> io::Result<()> {
    #[derive(Serialize)]
    struct Report<'a> {
        reach: usize,
        doors: usize,
        rooms: Vec<RoomReport<'a>>,
    }

    #[derive(Serialize)]
    struct RoomReport<'a> {
        name: &'a str,
        sees: Vec<&'a str>,
    }

    let rooms = map.rooms().iter().enumerate();
    let rooms =
        rooms.map(|(at, room)| RoomReport { name: room.name(), sees: others_seen(map, at) });
    let report = Report { reach: map.reach(), doors: map.doors().len(), rooms: rooms.collect() };
    json::print(report)
}

fn others_seen(map: &Map, from: usize) -> Vec<&str> {
    map.seen_from(from).filter(|&to| to != from).map(|to| map.rooms()[to].name()).collect()
}
