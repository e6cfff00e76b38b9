//! `freshwire demo`: two experiments that show Freshwire beside TCP, and a world to walk in.

mod crowd;
mod crowd_view;
mod motion;
mod pair;
mod paper;
mod paper_view;
mod pose_file;
mod tcp_link;
mod wire;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::figures::time;
use crate::report::{Block, Report, ReportFlags, Table};
use crate::worker::Parent;
use motion::Motion;
use wire::{Route, Way, Wire};

/// See Freshwire beside TCP, with a slow reader and on a slow link (about 25 s)
///
/// Starts real processes on this host and measures them. It needs no root and no set-up.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
#[command(after_help = "\
Examples:
  freshwire demo
  freshwire demo world
  freshwire demo --trace poses.txt --report demo.html
  freshwire demo --json | jq '.crowd.runs[].age_ms.p99'")]
pub(crate) struct Args {
    /// Replay recorded poses: TUM (`time x y z qx qy qz qw`), or CSV with such columns
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// Send a tenth of the messages and run for a few seconds only
    #[arg(long)]
    quick: bool,

    #[command(flatten)]
    report: ReportFlags,

    #[command(subcommand)]
    other: Option<Other>,
}

#[derive(clap::Subcommand)]
enum Other {
    World(world::Args),
}

#[derive(Serialize)]
struct Figures {
    motion: String,
    slow_reader: paper::Figures,
    crowd: crowd::Figures,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    if let Some(Other::World(args)) = args.other {
        return world::run(args);
    }
    args.report.check()?;
    let (motion, origin) = match &args.trace {
        Some(path) => Motion::read(path)?,
        None => (Motion::figure_of_eight(), "a figure of eight, 4 m long".into()),
    };
    if cfg!(debug_assertions) {
        status!("this is a debug build, which is many times slower; build with --release");
    }
    let slow_reader = paper::run(&motion, args.quick)?;
    let (crowd, track) = crowd::run(&motion, args.quick)?;

    let mut blocks = paper_view::blocks(&slow_reader);
    blocks.extend(crowd_view::blocks(&crowd, &track, &origin));
    blocks.push(Block::Heading("How fair is this?".into()));
    blocks.push(Block::Notes(notes()));
    blocks.push(Block::Heading("In short: how old is what the reader sees?".into()));
    blocks.push(Block::Table(summary(&slow_reader, &crowd)));
    let report = Report { title: "Freshwire beside TCP".into(), blocks };
    args.report.deliver(&Figures { motion: origin, slow_reader, crowd }, &report)?;
    Ok(ExitCode::SUCCESS)
}

fn summary(slow_reader: &paper::Figures, crowd: &crowd::Figures) -> Table {
    let [.., pause_ms] = paper::PAUSES_MS;
    let header = [format!("reader that pauses {pause_ms} ms"), "overloaded link (p50)".into()];
    let mut table = Table::new(&[""], &header);
    for crowd::Run { carrier, outcome, .. } in &crowd.runs {
        let route = Route { path: Way::Network, carrier: *carrier };
        let paused =
            slow_reader.runs.iter().find(|run| (run.route, run.pause_ms) == (route, pause_ms));
        let lag = paused.map(|run| time(run.reading.lag_ms)).unwrap_or_default();
        table.row(carrier.tone(), [carrier.name().into(), lag, outcome.age_ms.time(|age| age.p50)]);
    }
    table
}

fn notes() -> Vec<String> {
    [
        "Every figure was measured in this run, once, between processes of this host. Links are \
         emulated on loopback, and other work on the machine adds to the times.",
        "In TCP's favour: its emulated link cannot lose packets, so only Freshwire suffers loss \
         and must find the link's rate. Only Freshwire encrypts its network traffic.",
        "In Freshwire's favour: TCP carries every update, as a plain program's would, with the \
         kernel's default buffers, and in the first experiment with one system call each. A \
         program that drops old updates itself, and keeps those buffers small, does much better \
         than this; docs/bad-links.md measures one.",
    ]
    .map(Into::into)
    .into()
}

/// One end of one experiment, in a process of its own.
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    route: Route,
    end: End,
    task: Task,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum End {
    Sender,
    Reader,
}

#[derive(Clone, Serialize, Deserialize)]
enum Task {
    Paper(paper::Task),
    Crowd(crowd::Task),
}

impl Job {
    pub(crate) fn run(self, parent: &Parent) -> Result<()> {
        let mut wire = match self.end {
            End::Sender => Wire::connect(self.route, parent)?,
            End::Reader => Wire::accept(self.route, parent)?,
        };
        let start = parent.wait_for_start()?;
        match (self.task, self.end) {
            (Task::Paper(task), End::Sender) => task.send(&mut wire, start, parent),
            (Task::Paper(task), End::Reader) => task.read(&mut wire, start, parent),
            (Task::Crowd(task), End::Sender) => task.send(&mut wire, start, parent),
            (Task::Crowd(task), End::Reader) => task.read(&mut wire, start, parent),
        }
    }
}
