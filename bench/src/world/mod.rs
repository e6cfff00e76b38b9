//! Shared worlds, with the hub, any relay and the bots in processes of their own.

mod capacity;
pub mod large_map;
pub mod load;
pub mod nats;
mod paper;
pub mod server;
pub mod worker;

use std::time::Duration;

use anyhow::Result;
use capacity::Capacity;
use clap::ValueEnum;
use freshwire_bench::harness::Cores;
use load::Timing;

#[derive(clap::Args)]
pub struct Args {
    /// The tables to measure [default: all]
    tests: Vec<Test>,
    /// The members of the target, of which the other loads are fractions
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u16).range(200..))]
    members: u16,
    /// How long each load is measured, after a warm-up of two fifths of that
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Be the child that standard input asks for
    #[arg(long, hide = true)]
    worker: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Test {
    /// 8 and 26 members behind a WAN, with and without a relay
    Paper,
    /// A hub on one core, with 50 others in each member's view
    Target,
    /// More and more members, until the target is missed
    Ceiling,
    /// The hub's cost by members and by visible pairs
    Pairs,
    /// The same fan-out through nats-server, which must be installed
    Nats,
    /// A hub that may use every core
    Cores,
}

/// What all tables share.
struct Rig {
    cores: Cores,
    timing: Timing,
    members: usize,
}

pub fn run(args: &Args) -> Result<()> {
    if args.worker {
        return worker::serve();
    }
    let measured = Duration::from_secs(args.seconds);
    let timing = Timing { warm_up: measured * 2 / 5, measured };
    let rig = Rig { cores: Cores::find()?, timing, members: args.members.into() };
    let mut capacity = Capacity::new(&rig);
    for test in if args.tests.is_empty() { Test::value_variants() } else { &args.tests } {
        let title = test.to_possible_value().and_then(|value| value.get_help().cloned());
        println!("\n### {}\n", title.unwrap_or_default());
        match test {
            Test::Paper => paper::run(&rig),
            Test::Target => capacity.target(),
            Test::Ceiling => capacity.ceiling(),
            Test::Pairs => capacity.pairs(),
            Test::Nats => capacity.beside_nats(),
            Test::Cores => capacity.cores(),
        }?;
    }
    Ok(())
}
