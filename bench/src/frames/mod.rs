//! Frame streams on one host: what a hand-off costs at each size, beside the other ways to do it.

mod baselines;
mod cost;
#[cfg(feature = "iceoryx2")]
mod iceoryx;
mod stream;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire_bench::harness::{self, Cores, Partner, Samples, Table, Unit};

use crate::local::Role;
use baselines::{Copying, MappingEach, PlainRing};
use stream::Stream;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// The number of a run's last frame.
const LAST: u64 = u64::MAX;

pub type Args = harness::Plan<Test>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Test {
    /// Round trips of a frame by size, with both sides polling
    HandOff,
    /// Cycles to publish and consume a frame, and whether that makes a system call
    Cost,
    /// Figure 3 of the DROPS streaming paper: cycles for one transfer, by size and method
    Paper,
}

/// A way for two processes to exchange frames, of which the first 8 bytes are written and read.
trait Exchange: Sized {
    /// The lead opens first, without waiting. `place` is an empty folder of this run.
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self>;

    /// The lead's chance to wait for its partner, once that is started.
    fn meet(&mut self) -> Result<()> {
        Ok(())
    }

    fn send(&mut self, number: u64) -> Result<()>;

    fn recv(&mut self) -> Result<u64>;
}

struct Contender {
    name: String,
    bytes: usize,
    lead: fn(&Contender, &Run) -> Result<Samples>,
    partner: fn(&Path, usize) -> Result<()>,
}

impl Contender {
    fn of<E: Exchange>(method: &str, bytes: usize) -> Self {
        let name = if bytes == 0 { method.into() } else { format!("{method}, {}", size(bytes)) };
        Self { name, bytes, lead: lead::<E>, partner: partner::<E> }
    }
}

fn size(bytes: usize) -> String {
    if bytes < MIB { format!("{} KiB", bytes / KIB) } else { format!("{} MiB", bytes / MIB) }
}

const PAPER_SIZES: [usize; 6] = [4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB];

impl harness::Tests for Test {
    const COMMAND: &str = "frames";
    const MILLIS: u64 = 100;
}

impl Test {
    /// The baseline comes first.
    fn contenders(self) -> Vec<Contender> {
        match self {
            Self::HandOff => {
                let sizes = [4 * KIB, 256 * KIB, 4 * MIB, 64 * MIB];
                let mut all = vec![Contender::of::<PlainRing>("plain ring", 0)];
                all.extend(sizes.map(|bytes| Contender::of::<Stream<true>>("Freshwire", bytes)));
                #[cfg(feature = "iceoryx2")]
                all.extend(sizes.map(|bytes| Contender::of::<iceoryx::Iceoryx>("iceoryx2", bytes)));
                all
            }
            Self::Paper => Vec::from_iter(PAPER_SIZES.into_iter().flat_map(|bytes| {
                [
                    Contender::of::<Stream<true>>("static mapping", bytes),
                    Contender::of::<Stream<false>>("blocking", bytes),
                    Contender::of::<MappingEach>("mapping each frame", bytes),
                    Contender::of::<Copying>("copying", bytes),
                ]
            })),
            Self::Cost => Vec::new(),
        }
    }
}

/// The settings of one table.
struct Run {
    test: Test,
    rounds: u32,
    duration: Duration,
    cores: Cores,
}

impl Run {
    fn spawn_partner(&self, name: &str, place: &Path) -> Result<Partner> {
        Partner::for_test(self.cores, self.test, name, place.as_ref())
    }
}

pub fn run(args: &Args) -> Result<()> {
    let tests = args.chosen();
    if let Some(place) = args.partner.as_ref().map(Path::new) {
        return match tests[0].contenders().into_iter().find(|it| it.name == args.only) {
            Some(contender) => (contender.partner)(place, contender.bytes),
            None => cost::partner(&args.only, place),
        };
    }
    let cores = args.begin()?;
    for &test in tests {
        let run = Run { test, rounds: args.rounds, duration: args.duration(), cores };
        let mut contenders = test.contenders();
        contenders.retain(|contender| contender.name.contains(&args.only));
        match test {
            Test::HandOff => hand_off(&run, &contenders)?,
            Test::Cost => cost::run(&run)?,
            Test::Paper => paper(&run, &contenders)?,
        }
    }
    Ok(())
}

fn hand_off(run: &Run, contenders: &[Contender]) -> Result<()> {
    let mut table = Table::new("hand-off round trip, spinning", Unit::Nanoseconds);
    for _ in 0..run.rounds {
        for it in contenders {
            table.record(&it.name, (it.lead)(it, run).context(it.name.clone())?);
        }
    }
    println!("{table}");
    Ok(())
}

/// One transfer is half a round trip.
fn paper(run: &Run, contenders: &[Contender]) -> Result<()> {
    let cycles_per_nano = cost::cycles_per_nano();
    println!("cycles for one transfer between two processes, at {cycles_per_nano:.2} GHz\n");
    for it in contenders {
        let round = |_| Ok((it.lead)(it, run)?.percentile(50.0));
        let nanos = median((0..run.rounds).map(round).collect::<Result<_>>()?);
        println!("{:<30}{:>10.0}", it.name, nanos / 2.0 * cycles_per_nano);
    }
    println!();
    Ok(())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn lead<E: Exchange>(contender: &Contender, run: &Run) -> Result<Samples> {
    let place = tempfile::tempdir()?;
    let mut exchange = E::open(place.path(), Role::Lead, contender.bytes)?;
    let partner = run.spawn_partner(&contender.name, place.path())?;
    exchange.meet()?;
    // The partner speaks first, so that its start is not timed.
    let mut number = exchange.recv()?;
    let mut round_trip = |number| {
        exchange.send(number)?;
        ensure!(exchange.recv()? == number, "a reply is out of order");
        Ok(())
    };
    let samples = Samples::collect(run.duration, || {
        number += 1;
        round_trip(number)
    })?;
    round_trip(LAST)?;
    // The partner stays until it is told that its last frame has been read.
    exchange.send(LAST)?;
    partner.finish()?;
    Ok(samples)
}

fn partner<E: Exchange>(place: &Path, bytes: usize) -> Result<()> {
    let mut exchange = E::open(place, Role::Partner, bytes)?;
    let mut number = 0;
    exchange.send(number)?;
    while number != LAST {
        number = exchange.recv()?;
        exchange.send(number)?;
    }
    exchange.recv().map(drop)
}

fn number_in(frame: &[u8]) -> Result<u64> {
    Ok(u64::from_le_bytes(*frame.first_chunk().context("a frame is too short")?))
}
