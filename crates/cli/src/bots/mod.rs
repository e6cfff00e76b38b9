//! `freshwire bots`: a crowd of headless members that loads a world and checks it.

mod report;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use freshwire::Options;
use freshwire_bots::{Crowd, MIN_PAYLOAD_BYTES, Plan, Walk};
use freshwire_world::Error;

use crate::flags::RouteFlags;
use crate::signals::Stop;
use crate::{mistakes, ticket_file, units};

/// Walk a crowd of headless members through a world, and check what they see
///
/// The bots compare what they see of each other with the visibility rule, and check that each
/// other's events come once and in order. The exit status is 0 only if all of that held.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire bots @hub.ticket --count 26 --duration 10s --one-room
  freshwire bots @hub.ticket @relay.ticket --count 200 --walk random --json")]
pub(crate) struct Args {
    /// Hubs or relays of one world: names, tickets or @FILE. The bots take them in turn, and each
    /// falls back to the others
    #[arg(value_name = "TARGET", required = true)]
    targets: Vec<String>,

    /// How many bots there are
    #[arg(long, value_name = "COUNT", default_value_t = 26)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    count: usize,

    /// How long they walk; Ctrl-C ends the walk early
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::some_time)]
    duration: Duration,

    /// The same, in seconds
    #[arg(long, value_name = "S", conflicts_with = "duration", value_parser = seconds)]
    seconds: Option<Duration>,

    /// Keep them all in the map's first room
    #[arg(long, conflicts_with = "walk")]
    one_room: bool,

    /// Where they go [default: corridors on the built-in map, else random]
    #[arg(long, value_enum)]
    walk: Option<WalkChoice>,

    /// Each bot's moves a second
    #[arg(long = "moves-per-second", value_name = "COUNT", default_value = "20", value_parser = interval)]
    move_interval: Duration,

    /// The size of each move's payload
    #[arg(long, value_name = "SIZE", default_value_t = 76, value_parser = payload_size)]
    payload_bytes: usize,

    #[command(flatten)]
    route: RouteFlags,

    /// How long a view may be wrong, with no outage announced, before that is a fault
    #[arg(long, value_name = "TIME", default_value = "8s", value_parser = units::duration)]
    patience: Duration,

    /// Print the report as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum WalkChoice {
    /// To and fro in the built-in map's two long corridors
    Corridors,
    /// Through all rooms
    Random,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut crowd = join(args.plan()?)?;
    let stop = Stop::on_signal()?;
    status!("the bots have joined, and are walking");
    let figures = crowd.walk(args.seconds.unwrap_or(args.duration), || stop.is_asked())?;
    let verdict = crowd.settle()?;
    crowd.leave();
    // The status must tell the verdict even if nobody reads the report.
    let printed = report::print(&figures, &verdict, args.json);
    if verdict.faults > 0 {
        report::explain(&figures, &verdict, args.targets.len());
        return Ok(ExitCode::FAILURE);
    }
    Ok(printed.map(|()| ExitCode::SUCCESS)?)
}

fn join(plan: Plan) -> Result<Crowd> {
    let targets = plan.targets.clone();
    Crowd::join(plan).map_err(|error| match error.downcast_ref::<Error>() {
        Some(Error::Connect(cause)) => {
            targets.iter().find_map(|target| mistakes::explain(cause, target)).unwrap_or(error)
        }
        _ => error,
    })
}

impl Args {
    fn plan(&self) -> Result<Plan> {
        let resolve = |target: &String| ticket_file::resolve(target, self.route.timeout);
        let walk = self.walk.map(|walk| match walk {
            WalkChoice::Corridors => Walk::Corridors,
            WalkChoice::Random => Walk::Random,
        });
        Ok(Plan {
            path: self.route.path(),
            options: self.route.options(Options::new())?,
            move_interval: self.move_interval,
            payload_bytes: self.payload_bytes,
            walk: self.one_room.then_some(Walk::OneRoom).or(walk),
            patience: self.patience,
            timeout: self.route.timeout,
            ..Plan::new(self.targets.iter().map(resolve).collect::<Result<_>>()?, self.count)
        })
    }
}

/// A number of seconds, or a time with its unit.
fn seconds(text: &str) -> Result<Duration, String> {
    units::some_time(&format!("{text}s")).or_else(|_| units::some_time(text))
}

fn payload_size(text: &str) -> Result<usize, String> {
    let bytes =
        Some(units::bytes(text)?).filter(|bytes| (MIN_PAYLOAD_BYTES..=15 << 20).contains(bytes));
    bytes.ok_or(format!("a payload has from {MIN_PAYLOAD_BYTES} bytes to 15MiB"))
}

/// The time between moves, from their rate.
fn interval(text: &str) -> Result<Duration, String> {
    let rate = text.parse::<f64>().ok().filter(|rate| (0.1..=1000.0).contains(rate));
    let rate = rate.ok_or("expected a number from 0.1 to 1000, such as 20")?;
    Ok(Duration::from_secs_f64(1.0 / rate))
}

/// Bots that walk on a thread of their own until this is dropped.
#[must_use = "dropping this ends the bots"]
pub(crate) struct Walking {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

/// Has `count` bots join through `targets` in turn, and walk at random.
pub(crate) fn spawn(targets: Vec<String>, count: usize) -> Result<Walking> {
    let mut crowd = Crowd::join(Plan { walk: Some(Walk::Random), ..Plan::new(targets, count) })?;
    let is_stopped = Arc::new(AtomicBool::new(false));
    let stop = is_stopped.clone();
    let thread = thread::Builder::new().name("freshwire-bots".into()).spawn(move || {
        if let Err(error) = crowd.walk(Duration::MAX, || stop.load(Ordering::Relaxed)) {
            status!("{error:#}");
        }
    })?;
    Ok(Walking { is_stopped, thread: Some(thread) })
}

impl Drop for Walking {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
