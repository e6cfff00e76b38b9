//! The local path beside the limits of the machine: a plain ring, a bare futex and a Unix socket.

mod c_library;
mod channel;
#[cfg(feature = "iceoryx2")]
mod iceoryx;
pub mod ring;
mod socket;

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire::inspect::Snapshot;
use freshwire_bench::harness::{self, Figure, Samples, Table, Unit};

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

pub type Args = harness::Plan<Test>;
type Run = harness::Run<Test>;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Test {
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
    /// Round trips while `freshwire top` watches, with both sides polling
    Watched,
    /// Messages a second while it watches
    WatchedRate,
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

    fn watched<P: Pipe>(name: &'static str) -> Self {
        Self { lead: lead_watched::<P>, ..Self::of::<P>(name) }
    }
}

impl harness::Tests for Test {
    const COMMAND: &str = "local";
    const MILLIS: u64 = 200;
}

impl Test {
    fn is_one_way(self) -> bool {
        matches!(self, Self::Rate | Self::WatchedRate)
    }

    fn table(self) -> Table {
        match self {
            Self::Spinning => Table::new("round trip, spinning", Unit::Nanoseconds),
            Self::Blocking => Table::new("round trip, blocking", Unit::Nanoseconds),
            Self::Rate => Table::new("messages a second", Unit::PerSecond),
            Self::CSpinning => Table::new("round trip from C, spinning", Unit::Nanoseconds),
            Self::CBlocking => Table::new("round trip from C, blocking", Unit::Nanoseconds),
            Self::Watched => Table::new("round trip under top", Unit::Nanoseconds),
            Self::WatchedRate => Table::new("messages a second under top", Unit::PerSecond),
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
            Self::Watched | Self::WatchedRate => vec![
                Contender::of::<Channel<Events, true>>("events alone"),
                Contender::watched::<Channel<Events, true>>("events, watched"),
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

pub fn run(args: &Args) -> Result<()> {
    let tests = args.chosen();
    if let Some(place) = &args.partner {
        let contender = tests[0].contenders().into_iter().find(|it| it.name == args.only);
        return (contender.context("no such contender")?.partner)(place.as_ref(), tests[0]);
    }
    if tests.iter().any(|test| matches!(test, Test::CSpinning | Test::CBlocking)) {
        c_library::build()?;
    }
    let cores = args.begin()?;
    for &test in tests {
        let mut table = test.table();
        args.take_turns(
            (test, cores),
            &test.contenders(),
            |it| it.name,
            |it, run| (it.lead)(run).map(|figure| table.record(it.name, figure)),
        )?;
        println!("{table}");
    }
    if args.tests.is_empty() {
        let percent = 100.0 * channel::idle_load(IDLE_CHANNELS, IDLE_TIME)?;
        println!("{IDLE_CHANNELS} idle channels, both ends: {percent:.2}% of a core");
    }
    Ok(())
}

fn lead<P: Pipe>(run: &Run) -> Result<Figure> {
    measure::<P>(run, || Ok(()))
}

/// Takes a snapshot as `top` does, after which both processes count what they receive.
fn lead_watched<P: Pipe>(run: &Run) -> Result<Figure> {
    ensure!(run.duration < Snapshot::WATCH_TIME, "the watch would end first; lower --millis");
    let figure = measure::<P>(run, || {
        ensure!(Snapshot::of_host()?.silent().is_empty(), "a process did not answer");
        Ok(())
    });
    // The next contender must find this process unwatched.
    std::thread::sleep(Snapshot::WATCH_TIME + Duration::from_secs(1));
    figure
}

fn measure<P: Pipe>(run: &Run, on_connected: fn() -> Result<()>) -> Result<Figure> {
    let mut pipe = P::open(run.place.path(), Role::Lead)?;
    let partner = run.spawn_partner(run.place.path())?;
    let (mut message, mut reply, mut number) = ([1; MESSAGE_BYTES], [0; MESSAGE_BYTES], 0);
    // The partner speaks first, so that its start is not timed.
    pipe.recv(&mut reply)?;
    on_connected()?;
    let figure = if run.test.is_one_way() {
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
        if !test.is_one_way() || number_of(black_box(&message)) == LAST {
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
