//! `freshwire replay`: sends a recording again.

mod channel;
mod outlet;
mod pace;
mod streams;
mod world;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use freshwire::{Listener, Publisher};

use self::channel::Player;
use self::outlet::Outlet;
use self::pace::{Pace, Speed};
use self::world::Cast;
use crate::flags::{RouteFlags, ServeFlags};
use crate::recording::{Reader, Source};
use crate::tuning::TuningFlags;
use crate::{ticket_file, units};

const CHANNEL: &str = "Of a channel";
const WORLD: &str = "Of a world";
const DEFAULT_MAX_STREAM_BYTES: usize = 256 << 20;
/// The flags that do nothing unless something is sent.
const SENDING: [&str; 13] = [
    "target",
    "publish",
    "speed",
    "flush_timeout",
    "service_type",
    "subscribers",
    "max_stream_bytes",
    "prefix",
    "RouteFlags",
    "ServeFlags",
    "PacingFlags",
    "LinkFlags",
    "LimitFlags",
];

/// Send a recording again, at its own pace or another: to a listener, to subscribers, or into a world
///
/// State and events act on whoever gets them, just as they did the first time. Commands are never
/// sent. It exits 0 if the other side has everything.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire replay run.mcap --check
  freshwire replay run.mcap --publish tracker --speed 0.5
  freshwire replay moves.mcap @arm.ticket
  freshwire replay class.mcap @hub.ticket --prefix monday-")]
pub(crate) struct Args {
    /// A file that `freshwire record` wrote
    file: PathBuf,

    /// A listener, a hub or a relay: its name on this host, a ticket or @FILE
    #[arg(required_unless_present_any = ["publish", "check", "print_map"])]
    #[arg(conflicts_with_all = ["publish", "subscribers", "ServeFlags"])]
    target: Option<String>,

    /// In place of connecting, serve any number of subscribers under this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["RouteFlags", "prefix"])]
    publish: Option<String>,

    /// Send nothing: read the whole file, say what it holds, and exit
    #[arg(long, conflicts_with_all = SENDING)]
    check: bool,

    /// How many times as fast, such as 0.5 or 10; max is as fast as it is taken
    #[arg(long, value_name = "FACTOR", default_value = "1")]
    speed: Speed,

    /// How long the final flush may take [default: as long as the other side answers]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    flush_timeout: Option<Duration>,

    /// Print what the recording holds as a line of JSON
    #[arg(long)]
    json: bool,

    /// The service's type [default: the recording's, if it has one]
    #[arg(long = "type", value_name = "TYPE", help_heading = CHANNEL)]
    service_type: Option<String>,

    /// The memory that its open frame streams may reserve [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes, help_heading = CHANNEL)]
    max_stream_bytes: Option<usize>,

    /// Put this before the name of every member and object, to play beside those who have them
    #[arg(long, value_name = "TEXT", help_heading = WORLD)]
    prefix: Option<String>,

    /// Print the world's map, for `freshwire hub`, and exit
    #[arg(long, conflicts_with_all = SENDING, conflicts_with_all = ["check", "json"])]
    #[arg(help_heading = WORLD)]
    print_map: bool,

    #[command(flatten, next_help_heading = "Connecting")]
    route: RouteFlags,

    /// Hold the start back until this many have subscribed
    #[arg(long, value_name = "COUNT", default_value_t = 1, help_heading = "With --publish")]
    subscribers: usize,

    #[command(flatten, next_help_heading = "With --publish")]
    serve: ServeFlags,

    #[command(flatten)]
    tuning: TuningFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut recording = Reader::open(&args.file)?;
    if recording.summary.is_cut_short {
        status!(
            "warning: {} was cut short, and is read up to its last whole chunk",
            args.file.display()
        );
    }
    match recording.summary.source.clone() {
        Source::World { map } if args.print_map => {
            io::stdout().write_all(map.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        _ if args.check => while recording.next()?.is_some() {},
        Source::World { .. } => args.play_world(&mut recording)?,
        Source::Channel { service_type } => args.play_channel(&mut recording, service_type)?,
    }
    let [commands, unknown] = ["command", "unknown"].map(|kind| recording.summary.entries_of(kind));
    if commands > 0 && !args.check {
        status!("commands are never replayed; the recording has {commands}");
    }
    if unknown > 0 {
        status!("warning: a newer freshwire would know {unknown} entries that this one skips");
    }
    recording.summary.print(args.json)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn play_channel(&self, recording: &mut Reader, recorded_type: Option<String>) -> Result<()> {
        ensure!(
            self.prefix.is_none() && !self.print_map,
            "it is a recording of a channel; leave out --prefix and --print-map"
        );
        let service_type = self.service_type.clone().or(recorded_type);
        let outlet = match (&self.publish, &self.target) {
            (Some(name), _) => {
                self.serve.spare(&self.file, "the recording")?;
                let builder = Listener::builder(name).options(self.tuning.options());
                let builder = service_type.iter().fold(builder, |all, it| all.service_type(it));
                Outlet::publisher(Publisher::prepare(self.serve.bind(builder)?), self.speed)
            }
            (None, target) => {
                let (target, service_type) =
                    (target.as_deref().unwrap_or_default(), service_type.as_deref());
                let channel =
                    self.route.connect(target, service_type, self.tuning.options(), |it| it)?;
                status!("connected over the {} path", channel.path());
                Outlet::Peer(Box::new(channel))
            }
        };
        let stream_bytes = self.max_stream_bytes.unwrap_or(DEFAULT_MAX_STREAM_BYTES);
        let pace = Pace::new(self.speed)?;
        let mut player = Player::new(outlet, &pace, stream_bytes);
        let mut play = || {
            if self.publish.is_some() {
                player.admit(&self.file, self.subscribers)?;
            }
            pace.play(recording, &mut player)?;
            player.close(self.flush_timeout)
        };
        play().inspect_err(|_| player.abort())
    }

    fn play_world(&self, recording: &mut Reader) -> Result<()> {
        let Some(target) = &self.target else {
            bail!("it is a recording of a world; name a hub in place of --publish");
        };
        ensure!(
            self.service_type.is_none() && self.max_stream_bytes.is_none(),
            "it is a recording of a world; leave out --type and --max-stream-bytes"
        );
        let target = ticket_file::resolve(target, self.route.timeout)?;
        let (options, pace) = (self.route.options(self.tuning.options())?, Pace::new(self.speed)?);
        let prefix = self.prefix.as_deref().unwrap_or_default();
        let mut cast = Cast::new(target, &self.route, options, prefix, &pace)?;
        let played = pace.play(recording, &mut cast);
        // After a failure they leave too, or their names would stay taken for a while.
        let timeout = if played.is_ok() { self.flush_timeout } else { Some(self.route.timeout) };
        played.and(cast.leave(timeout.unwrap_or(Duration::MAX)))
    }
}
