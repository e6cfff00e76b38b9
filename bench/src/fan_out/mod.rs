//! One publisher and many subscribers.

mod crowd;
mod frames;
#[cfg(feature = "iceoryx2")]
mod iceoryx;
mod publisher;
mod values;
#[cfg(feature = "zeromq")]
mod zeromq;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire_bench::harness::{self, Figure, Partner, Table, Unit};
use rustix::time::{ClockId, clock_gettime};

use publisher::{Local, Network};
use values::{Topic, delivered, in_one_thread, subscribe, with_stopped};

const SUBSCRIBERS: usize = 8;
/// Only a partner that has failed takes this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub type Args = harness::Plan<Test>;
type Run = harness::Run<Test>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Test {
    /// What a stopped local subscriber costs seven others
    StoppedLocal,
    /// The same over loopback
    StoppedNetwork,
    /// Values delivered per CPU-second, at 1 kHz, to subscribers that sleep
    Paced,
    /// The same, published flat out
    Flood,
    /// The same with all in one thread, so that only the libraries' own work counts
    Polled,
    /// The cost of publishing a frame, by its size
    Frames,
    /// The cost of many network subscribers
    Crowd,
}

struct Contender {
    name: &'static str,
    /// Gives one figure for each of the test's tables.
    lead: fn(&Run) -> Result<Vec<Figure>>,
    partner: fn(&Report) -> Result<()>,
}

impl harness::Tests for Test {
    const COMMAND: &str = "fan-out";
    const MILLIS: u64 = 500;
}

impl Test {
    fn tables(self) -> Vec<Table> {
        let time = |title| Table::new(title, Unit::Nanoseconds);
        let rate = |title| vec![Table::new(title, Unit::PerSecond)];
        match self {
            Self::StoppedLocal => vec![time("local: set"), time("local: the others' p99 age")],
            Self::StoppedNetwork => {
                vec![time("network: set"), time("network: the others' p99 age")]
            }
            Self::Paced => rate("values per CPU-second, 1 kHz"),
            Self::Flood => rate("values per CPU-second, flat out"),
            Self::Polled => rate("values per CPU-second, one thread"),
            Self::Frames => vec![time("publishing a frame to 8")],
            Self::Crowd => vec![
                Table::new("the publisher's load", Unit::ShareOfCore),
                time("CPU for a subscriber's tick"),
                time("a tick's ten sets"),
                Table::new("values neither replaced nor lost", Unit::Share),
            ],
        }
    }

    /// The baseline comes first.
    fn contenders(self) -> Vec<Contender> {
        match self {
            Self::StoppedLocal => stopped::<Local>(),
            Self::StoppedNetwork => stopped::<Network>(),
            Self::Paced | Self::Flood | Self::Polled => vec![
                self.delivering::<Local>("Freshwire"),
                #[cfg(feature = "iceoryx2")]
                self.delivering::<iceoryx::Iceoryx>("iceoryx2"),
                #[cfg(feature = "zeromq")]
                self.delivering::<zeromq::ZeroMq<true>>("ZeroMQ, conflating"),
                #[cfg(feature = "zeromq")]
                self.delivering::<zeromq::ZeroMq<false>>("ZeroMQ, queueing"),
            ],
            Self::Frames => vec![
                Contender { name: "4 KiB", lead: frames::lead::<4096>, partner: frames::read },
                Contender { name: "4 MiB", lead: frames::lead::<4194304>, partner: frames::read },
            ],
            Self::Crowd => vec![
                crowd::of::<100>("100 subscribers"),
                crowd::of::<300>("300 subscribers"),
                crowd::of::<1000>("1,000 subscribers"),
            ],
        }
    }

    fn delivering<T: Topic>(self, name: &'static str) -> Contender {
        let lead = if self == Self::Polled { in_one_thread::<T> } else { delivered::<T> };
        Contender { name, lead, partner: subscribe::<T> }
    }
}

fn stopped<T: Topic>() -> Vec<Contender> {
    let partner = subscribe::<T>;
    vec![
        Contender { name: "none stopped", lead: with_stopped::<T, false>, partner },
        Contender { name: "one stopped", lead: with_stopped::<T, true>, partner },
    ]
}

/// Starts subscriber processes, which share the core that the publisher is not on.
fn spawn(run: &Run, count: usize) -> Result<(Vec<Partner>, Vec<Report>)> {
    let reports = (0..count).map(|index| Report(run.place.path().join(index.to_string())));
    reports.map(|report| Ok((run.spawn_partner(&report.0)?, report))).collect()
}

/// The files through which a subscriber says that it is ready, and what it has measured.
struct Report(PathBuf);

impl Report {
    fn place(&self) -> &Path {
        self.0.parent().unwrap_or(&self.0)
    }

    fn say_ready(&self) -> Result<()> {
        Ok(fs::write(self.0.with_extension("ready"), "")?)
    }

    fn is_ready(&self) -> bool {
        self.0.with_extension("ready").exists()
    }

    fn write(&self, figures: &[f64]) -> Result<()> {
        let (text, draft) = (figures.iter().map(f64::to_string), self.0.with_extension("draft"));
        fs::write(&draft, text.collect::<Vec<_>>().join(" "))?;
        Ok(fs::rename(draft, &self.0)?)
    }

    fn is_written(&self) -> bool {
        self.0.exists()
    }

    fn read<const N: usize>(&self) -> Result<[f64; N]> {
        let text = fs::read_to_string(&self.0)?;
        let figures: Vec<f64> = text.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        figures.try_into().ok().context("a subscriber's report is cut short")
    }
}

pub fn run(args: &Args) -> Result<()> {
    let tests = args.chosen();
    if let Some(file) = &args.partner {
        let contender = tests[0].contenders().into_iter().find(|it| it.name == args.only);
        return (contender.context("no such contender")?.partner)(&Report(file.into()));
    }
    let cores = args.begin()?;
    for &test in tests {
        let mut tables = test.tables();
        args.take_turns(
            (test, cores),
            &test.contenders(),
            |it| it.name,
            |it, run| {
                for (table, figure) in tables.iter_mut().zip((it.lead)(run)?) {
                    table.record(it.name, figure);
                }
                Ok(())
            },
        )?;
        tables.iter().for_each(|table| println!("{table}"));
    }
    Ok(())
}

/// Calls `tick` once an `interval` for `duration`, and returns how long each call took.
fn pace(
    interval: Duration,
    duration: Duration,
    mut tick: impl FnMut() -> Result<()>,
) -> Result<Vec<u64>> {
    let (start, ticks) = (Instant::now(), duration.div_duration_f64(interval).ceil() as u32);
    let timed = |number| {
        let before = Instant::now();
        tick()?;
        let took = before.elapsed();
        thread::sleep((interval * number).saturating_sub(start.elapsed()));
        Ok(took.as_nanos() as u64)
    };
    (1..=ticks).map(timed).collect()
}

/// Calls `tick` once an `interval` until `holds` is true of every report.
fn repeat_until(
    reports: &[Report],
    holds: fn(&Report) -> bool,
    interval: Duration,
    mut tick: impl FnMut() -> Result<()>,
) -> Result<()> {
    let start = Instant::now();
    while !reports.iter().all(holds) {
        ensure!(start.elapsed() < PATIENCE, "a subscriber does not answer");
        tick()?;
        thread::sleep(interval);
    }
    Ok(())
}

fn clock(id: ClockId) -> Duration {
    Duration::try_from(clock_gettime(id)).unwrap_or_default()
}

/// What all the threads of this process have used.
fn cpu_time() -> Duration {
    clock(ClockId::ProcessCPUTime)
}
