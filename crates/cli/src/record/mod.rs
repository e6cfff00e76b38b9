//! `freshwire record`: writes what a channel or a world hands over to a recording.

mod channel;
mod world;

use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire::{Channel, ChannelBuilder, ConnectError, Listener, Options};
use freshwire_world::{Error, Member, Update};

use crate::flags::{RouteFlags, ServeFlags};
use crate::recording::{Source, Writer};
use crate::signals::Stop;
use crate::tuning::{LimitFlags, LinkFlags};
use crate::{mistakes, sys, ticket_file, units};

/// The longest wait for a message, between looks at the clock and the signals.
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// For the close at the end of a recording.
const FAREWELL: Duration = Duration::from_secs(2);
const CHANNEL: &str = "Of a channel";
const WORLD: &str = "Of a world";

/// Record what a channel's peer sends, or what happens in a world, in an MCAP file
///
/// It runs until the peer closes, --duration has passed, Ctrl-C or SIGTERM. If it is killed, or the
/// disk fills, the file opens up to its last whole chunk. Commands are recorded and declined.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire record run.mcap tracker                  subscribe to a publisher
  freshwire record class.mcap @hub.ticket --duration 45min
  freshwire record moves.mcap --listen arm           stand in for a listener")]
pub(crate) struct Args {
    /// The file to write, which must not exist
    file: PathBuf,

    /// A publisher, a listener, a hub or a relay: its name on this host, a ticket or @FILE
    #[arg(required_unless_present = "listen", conflicts_with_all = ["listen", "ServeFlags"])]
    target: Option<String>,

    /// In place of connecting, serve one peer under this name
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["RouteFlags", "lanes", "streams", "redial", "name", "groups"])]
    listen: Option<String>,

    /// Replace the file if it exists
    #[arg(long)]
    overwrite: bool,

    /// Stop after this long [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    duration: Option<Duration>,

    /// Print what was recorded as a line of JSON
    #[arg(long)]
    json: bool,

    /// The service's type, which the recording keeps for its replay
    #[arg(long = "type", value_name = "TYPE", help_heading = CHANNEL)]
    service_type: Option<String>,

    /// Ask a publisher for these lanes only, such as 1,2 [default: all]
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',', help_heading = CHANNEL)]
    lanes: Option<Vec<u32>>,

    /// Ask a publisher for these frame streams only, or with '' for none [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = CHANNEL)]
    streams: Option<Vec<String>>,

    /// Connect again whenever the connection ends, and record a reset
    #[arg(long, help_heading = CHANNEL)]
    redial: bool,

    /// The memory that senders of frames on the network may make us reserve [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = units::bytes, help_heading = CHANNEL)]
    max_stream_bytes: Option<usize>,

    /// The name under which it joins, as an observer [default: a unique one]
    #[arg(long, help_heading = WORLD)]
    name: Option<String>,

    /// Also record the events of these groups
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = WORLD)]
    groups: Vec<String>,

    #[command(flatten, next_help_heading = "Connecting")]
    route: RouteFlags,

    #[command(flatten, next_help_heading = "With --listen")]
    serve: ServeFlags,

    #[command(flatten)]
    link: LinkFlags,

    #[command(flatten)]
    limits: LimitFlags,
}

/// A recording under way.
struct Take {
    writer: Writer,
    stop: Stop,
    deadline: Option<Instant>,
}

impl Take {
    /// Call this between waits. Returns whether the user has had enough.
    fn is_over(&mut self) -> Result<bool> {
        self.writer.close_chunk_if_due()?;
        Ok(self.stop.is_asked() || self.deadline.is_some_and(|end| Instant::now() >= end))
    }
}

/// How the source ended: with `None` because it was asked to, or with the cause and whether all
/// went well.
type Ending = Option<(String, bool)>;

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    args.check_file()?;
    sys::survive_file_size_limit()?;
    let (take, ending) = match (&args.listen, &args.target) {
        (Some(name), _) => args.serve(name)?,
        (None, target) => args.dial(target.as_deref().unwrap_or_default())?,
    };
    let (cause, is_clean) = ending.unwrap_or(("the recorder was stopped".into(), true));
    let printed = take.writer.finish(cause.clone())?.print(args.json);
    ensure!(is_clean, "the recording is whole, but ended early: {cause}");
    Ok(printed.map(|()| ExitCode::SUCCESS)?)
}

impl Args {
    /// Fails now, and not after the wait for a peer.
    fn check_file(&self) -> Result<()> {
        let file = self.file.display();
        if let Some(target) = self.target.as_ref().filter(|target| target.ends_with(".mcap")) {
            ensure!(
                self.file.extension().is_some_and(|extension| extension == "mcap"),
                "the file comes first: freshwire record {target} TARGET"
            );
        }
        ensure!(
            self.overwrite || self.file.symlink_metadata().is_err(),
            "{file} exists; name another file, or add --overwrite"
        );
        self.serve.spare(&self.file, "the recording")
    }

    fn options(&self) -> Options {
        let options = self.limits.apply(self.link.apply(Options::new()));
        self.max_stream_bytes.into_iter().fold(options, Options::max_stream_bytes)
    }

    /// The file is made only now, so that a failure to connect leaves an older one as it was.
    fn begin(&self, source: Source) -> Result<Take> {
        let stop = Stop::on_signal()?;
        let writer = Writer::create(&self.file, self.overwrite, source)?;
        Ok(Take { writer, stop, deadline: None })
    }

    fn start_clock(&self, take: &mut Take) {
        take.deadline = self.duration.map(|duration| Instant::now() + duration);
        status!("recording to {}", self.file.display());
    }

    fn channel_source(&self) -> Source {
        Source::Channel { service_type: self.service_type.clone() }
    }

    fn serve(&self, name: &str) -> Result<(Take, Ending)> {
        let builder = Listener::builder(name).max_peers(1).options(self.options());
        let builder = self.service_type.iter().fold(builder, |all, it| all.service_type(it));
        // It stays bound, so that a second peer is told that the place is taken.
        let listener = self.serve.bind(builder)?;
        let mut take = self.begin(self.channel_source())?;
        while !take.is_over()? {
            if let Some(channel) = listener.accept_timeout(LOOK_EVERY)? {
                status!("a peer connected over the {} path", channel.path());
                return self.record_channel(take, channel);
            }
        }
        Ok((take, None))
    }

    /// A service does not tell its type, but one that is no world refuses a member at once.
    fn dial(&self, target: &str) -> Result<(Take, Ending)> {
        let target = ticket_file::resolve(target, self.route.timeout)?;
        let name = self.name.clone().unwrap_or_else(unique_name);
        let options = self.route.options(self.options())?;
        let builder = Member::builder(&target, &name).observer(true).options(options);
        match builder.path(self.route.path()).timeout(self.route.timeout).join() {
            Ok(member) => self.record_world(&member),
            Err(Error::Connect(cause)) if matches!(*cause, ConnectError::WrongType { .. }) => {
                let channel = self.connect(&target)?;
                status!("connected over the {} path", channel.path());
                self.record_channel(self.begin(self.channel_source())?, channel)
            }
            Err(error) => Err(mistakes::explain_world(error, &[target])),
        }
    }

    fn connect(&self, target: &str) -> Result<Channel> {
        ensure!(
            self.name.is_none() && self.groups.is_empty(),
            "the target is a channel; leave out --name and --groups, which are for a world"
        );
        let choose = |builder: ChannelBuilder| {
            let builder = self.lanes.clone().into_iter().fold(builder, ChannelBuilder::lanes);
            let builder = self.streams.iter().fold(builder, |builder, names| {
                builder.streams(names.iter().map(String::as_str).filter(|name| !name.is_empty()))
            });
            builder.redial(self.redial)
        };
        self.route.connect(target, self.service_type.as_deref(), self.options(), choose)
    }

    fn record_channel(&self, mut take: Take, channel: Channel) -> Result<(Take, Ending)> {
        self.start_clock(&mut take);
        channel::record(channel, &mut take).map(|ending| (take, ending))
    }

    fn record_world(&self, member: &Member) -> Result<(Take, Ending)> {
        let picks = [self.service_type.is_some(), self.lanes.is_some(), self.streams.is_some()];
        ensure!(
            !picks.contains(&true) && !self.redial && self.max_stream_bytes.is_none(),
            "the target is a world; leave out the flags that --help lists under \"{CHANNEL}\""
        );
        let map = member.map().context("the world has sent no map")?;
        // The login has a `Synced` of its own, for a view that is still empty.
        while !matches!(member.recv()?, Update::Synced) {}
        self.groups.iter().try_for_each(|group| member.join_group(group))?;
        member.watch(map.rooms().iter().map(|room| room.name()))?;
        let mut take = self.begin(Source::World { map: map.to_toml() })?;
        self.start_clock(&mut take);
        world::record(member, &mut take).map(|ending| (take, ending))
    }
}

/// Recorders in containers may all be process 1.
fn unique_name() -> String {
    format!("recorder-{}-{:x}", process::id(), sys::host_time().subsec_micros())
}
