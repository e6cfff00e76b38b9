//! `freshwire top`: a live view of the channels and streams of this host, or of a hub.

mod columns;
mod json;
mod screen;
mod source;
mod view;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire::inspect::{Flow, Row, Snapshot};

use self::screen::Screen;
use self::source::{Report, Source};
use crate::flags::RouteFlags;
use crate::units;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

/// Watch the channels and streams of this user's programs, or those of a hub or relay
///
/// It shows every program that uses the library and has the same FRESHWIRE_DIR, in any language
/// and on either path. Ages are those of what a program takes, at the moment that it takes it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire top
  freshwire top --filter arm --sort age
  freshwire top @hub.ticket                      a hub's links, from any host
  freshwire top --once --json")]
#[command(
    mut_arg("path", |path| path.requires("target")),
    mut_arg("timeout", |timeout| timeout.requires("target")
        .help("How long to wait for the hub to appear, and for each of its answers")),
    mut_arg("authorities", |authorities| authorities.requires("target")),
)]
pub(crate) struct Args {
    /// The ticket that a hub or a relay wrote, or @FILE for it [default: this host's programs]
    target: Option<String>,

    /// The time between two refreshes, over which rates and ages are measured
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    interval: Duration,

    /// Measure for one interval, print that, and exit
    #[arg(long)]
    once: bool,

    /// Show only the rows whose service, stream, peer or program has this in its name
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// The order of the rows; by a figure, the highest come first
    #[arg(long, value_enum, default_value = "process")]
    sort: Order,

    /// Print one JSON line for each refresh
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    route: RouteFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Process,
    Rate,
    Age,
    Replaced,
    Queue,
    Loss,
    Gaps,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = units::duration(text)?;
    if interval < SHORTEST_INTERVAL {
        return Err(format!("{text} is too short; the least is {SHORTEST_INTERVAL:?}"));
    }
    Ok(interval)
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut source = Source::open(args.target.as_deref(), &args.route)?;
    let mut due = Instant::now() + args.interval;
    let mut earlier = source.look()?;
    let mut screen = Screen::new(&args)?;
    if screen.is_live() {
        screen.show(&args.select(earlier.since(&earlier)))?;
    }
    loop {
        watch_until(due, &mut source)?;
        due = Instant::now() + args.interval;
        let look = source.look()?;
        screen.show(&args.select(look.since(&earlier)))?;
        if args.once {
            return Ok(ExitCode::SUCCESS);
        }
        earlier = look;
    }
}

/// Sleeps, but looks often enough that the programs go on counting.
fn watch_until(due: Instant, source: &mut Source) -> Result<()> {
    let pause = Snapshot::WATCH_TIME / 2;
    while due > Instant::now() + pause {
        thread::sleep(pause);
        source.look()?;
    }
    thread::sleep(due.saturating_duration_since(Instant::now()));
    Ok(())
}

impl Args {
    fn select(&self, mut report: Report) -> Report {
        if let Some(text) = &self.filter {
            report.rows.retain(|row| {
                let names = [&row.name, &row.stream, &row.peer, &row.program];
                names.into_iter().flatten().any(|name| name.contains(text))
            });
        }
        let rank = |row: &Row| self.sort.figure(row).unwrap_or(-1.0);
        report.rows.sort_by(|one, other| rank(other).total_cmp(&rank(one)));
        report
    }
}

impl Order {
    fn figure(self, row: &Row) -> Option<f64> {
        match self {
            Self::Process => None,
            Self::Rate => both_ways(row, |flow| Some(flow.messages_per_second)),
            Self::Age => row.age_p99.map(|age| age.as_secs_f64()),
            Self::Replaced => both_ways(row, |flow| flow.replaced_per_second),
            Self::Queue => row.queue_fill,
            Self::Loss => row.loss,
            Self::Gaps => row.gaps_per_second,
        }
    }
}

/// The sum of a figure over what was sent and what was received.
fn both_ways(row: &Row, figure: fn(Flow) -> Option<f64>) -> Option<f64> {
    [row.sent, row.received].into_iter().flatten().filter_map(figure).reduce(|sum, more| sum + more)
}
