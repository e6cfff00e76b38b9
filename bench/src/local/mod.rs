//! The local path beside the limits of the machine: a plain ring, a bare futex and a Unix socket.

mod c_library;
mod channel;
#[cfg(feature = "iceoryx2")]
mod iceoryx;
pub mod ring;
mod socket;

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire_bench::harness::{self, Cores, Figure, Partner, Samples, Table, Unit};

use c_library::FromC;
use channel::{Channel, Events, Expiring, State};
use ring::{BACK_OFF, Ring, SLEEP, SPIN};

/// A time, an id and 16 floats.
const MESSAGE_BYTES: usize = 76;
pub type Bytes = [u8; MESSAGE_BYTES];

/// The number of a run's last message, which is answered in any test.
const LAST: u64 = u64::MAX;

const IDLE_CHANNELS: usize = 100;
const IDLE_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The tables to measure [default: all, and the cost of idle channels]
    tests: Vec<Test>,
    /// How often each contender runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of one run
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..))]
    millis: u64,
    /// Run only the contenders whose names contain this, for profiling
    #[arg(long, default_value = "")]
    only: String,
    /// Be the partner of the contender named by --only, and meet it here
    #[arg(long, hide = true)]
    partner: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Test {
    /// Round trips, with both sides polling
    Spinning,
    /// Round trips, with both sides sleeping
    Blocking,
    /// Messages a second, one way
    Rate,
    /// Round trips from C beside those from Rust, with both sides polling
    CSpinning,
    /// The same, with both sides sleeping
    CBlocking,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Lead,
    Partner,
}

/// A way for two processes to exchange messages, which are copied in and out.
pub trait Pipe: Sized {
    /// The lead opens first, without waiting. `place` is an empty folder of this run.
    fn open(place: &Path, role: Role) -> Result<Self>;

    fn send(&mut self, message: &Bytes) -> Result<()>;

    fn recv(&mut self, message: &mut Bytes) -> Result<()>;
}

struct Contender {
    name: &'static str,
    lead: fn(&Run) -> Result<Figure>,
    partner: fn(&Path, Test) -> Result<()>,
}

impl Contender {
    fn of<P: Pipe>(name: &'static str) -> Self {
        Self { name, lead: lead::<P>, partner: partner::<P> }
    }
}

impl Test {
    fn table(self) -> Table {
        match self {
            Self::Spinning => Table::new("round trip, spinning", Unit::Nanoseconds),
            Self::Blocking => Table::new("round trip, blocking", Unit::Nanoseconds),
            Self::Rate => Table::new("messages a second", Unit::PerSecond),
            Self::CSpinning => Table::new("round trip from C, spinning", Unit::Nanoseconds),
            Self::CBlocking => Table::new("round trip from C, blocking", Unit::Nanoseconds),
        }
    }

    /// The baseline comes first.
    fn contenders(self) -> Vec<Contender> {
        match self {
            Self::Spinning => vec![
                Contender::of::<Ring<SPIN>>("plain ring"),
                Contender::of::<Channel<Events, true>>("Freshwire events"),
                Contender::of::<Channel<State<1>, true>>("Freshwire state"),
                Contender::of::<Channel<Expiring, true>>("Freshwire named state with a lifetime"),
                #[cfg(feature = "iceoryx2")]
                Contender::of::<iceoryx::Iceoryx>("iceoryx2"),
            ],
            Self::Blocking => vec![
                Contender::of::<Ring<SLEEP>>("bare futex"),
                Contender::of::<Channel<Events, false>>("Freshwire events"),
                Contender::of::<Channel<State<1>, false>>("Freshwire state"),
                Contender::of::<socket::Socket>("Unix socket"),
            ],
            Self::CSpinning => vec![
                Contender::of::<Channel<Events, true>>("events from Rust"),
                Contender::of::<FromC<true>>("events from C"),
            ],
            Self::CBlocking => vec![
                Contender::of::<Channel<Events, false>>("events from Rust"),
                Contender::of::<FromC<false>>("events from C"),
            ],
            Self::Rate => vec![
                Contender::of::<Ring<SPIN>>("plain ring"),
                Contender::of::<Ring<BACK_OFF>>("plain ring, reader backs off"),
                Contender::of::<Channel<Events, true>>("Freshwire events, spinning"),
                Contender::of::<Channel<Events, false>>("Freshwire events, blocking"),
                Contender {
                    name: "Freshwire overwrites, reader idle",
                    lead: channel::overwrite,
                    partner: channel::read_late,
                },
                Contender::of::<Channel<State<64>, true>>("Freshwire sets of 64 keys, reader busy"),
                #[cfg(feature = "iceoryx2")]
                Contender::of::<iceoryx::Iceoryx>("iceoryx2"),
            ],
        }
    }
}

/// One contender's turn in one round.
struct Run {
    test: Test,
    contender: &'static str,
    place: tempfile::TempDir,
    duration: Duration,
    cores: Cores,
}

impl Run {
    fn spawn_partner(&self) -> Result<Partner> {
        let test = self.test.to_possible_value().context("a test has no name")?;
        let place = self.place.path().to_str().context("the temporary folder is not UTF-8")?;
        let args = ["local", test.get_name(), "--only", self.contender, "--partner", place];
        Partner::spawn(self.cores.partner, args)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let tests = if args.tests.is_empty() { Test::value_variants() } else { &args.tests };
    if let Some(place) = &args.partner {
        let contender = tests[0].contenders().into_iter().find(|it| it.name == args.only);
        return (contender.context("no such contender")?.partner)(place, tests[0]);
    }
    if tests.iter().any(|test| matches!(test, Test::CSpinning | Test::CBlocking)) {
        c_library::build()?;
    }
    let (cores, duration) = (Cores::find()?, Duration::from_millis(args.millis));
    harness::pin(cores.ours)?;
    for &test in tests {
        let mut table = test.table();
        for _ in 0..args.rounds {
            for contender in test.contenders().iter().filter(|it| it.name.contains(&args.only)) {
                let place = tempfile::tempdir()?;
                let run = Run { test, contender: contender.name, place, duration, cores };
                table.record(contender.name, (contender.lead)(&run).context(contender.name)?);
            }
        }
        println!("{table}");
    }
    if args.tests.is_empty() {
        let percent = 100.0 * channel::idle_load(IDLE_CHANNELS, IDLE_TIME)?;
        println!("{IDLE_CHANNELS} idle channels, both ends: {percent:.2}% of a core");
    }
    Ok(())
}

fn lead<P: Pipe>(run: &Run) -> Result<Figure> {
    let mut pipe = P::open(run.place.path(), Role::Lead)?;
    let partner = run.spawn_partner()?;
    let (mut message, mut reply, mut number) = ([1; MESSAGE_BYTES], [0; MESSAGE_BYTES], 0);
    // The partner speaks first, so that its start is not timed.
    pipe.recv(&mut reply)?;
    let figure = if run.test == Test::Rate {
        // The message stays as it is: changing it just before each copy would stall the copy.
        harness::rate(run.duration, || pipe.send(black_box(&message)))?.into()
    } else {
        let round_trip = || {
            pipe.send(&message)?;
            pipe.recv(&mut reply)?;
            ensure!(number_of(&reply) == number_of(&message), "a reply is out of order");
            number += 1;
            set_number(&mut message, number);
            Ok(())
        };
        Samples::collect(run.duration, round_trip)?.into()
    };
    set_number(&mut message, LAST);
    pipe.send(&message)?;
    pipe.recv(&mut reply)?;
    ensure!(reply == message, "the last message came back changed");
    partner.finish()?;
    Ok(figure)
}

fn partner<P: Pipe>(place: &Path, test: Test) -> Result<()> {
    let mut pipe = P::open(place, Role::Partner)?;
    let mut message = [0; MESSAGE_BYTES];
    pipe.send(&message)?;
    while number_of(&message) != LAST {
        pipe.recv(&mut message)?;
        if test != Test::Rate || number_of(black_box(&message)) == LAST {
            pipe.send(&message)?;
        }
    }
    Ok(())
}

fn number_of(message: &Bytes) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| message[index]))
}

fn set_number(message: &mut Bytes, number: u64) {
    message[..size_of::<u64>()].copy_from_slice(&number.to_le_bytes());
}
