//! The soak: real processes under churn, loss and kills, which check every message that they get.
//!
//! ```text
//!   clients, on the local path    ──────────────   server    channels and a publisher
//!   clients, on the network       ── bad links ──  phoenix   the same, but killed and restarted
//!                                                  hub ── bad link ── relay
//! ```
//!
//! On each path one client lives to the end, and others are killed one after another. The conductor
//! starts them all, holds the bad links, and watches the memory and descriptors of those that last.

mod client;
mod conductor;
mod conversation;
mod frames;
mod lanes;
mod member;
mod process;
mod role;
mod server;
mod stamp;
mod usage;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::role::Fault;

/// Runs real processes through churn, loss and kills.
///
/// It fails if a promise is broken, or if a long-lived process grows.
#[derive(Parser)]
struct Arguments {
    /// How long the churn lasts. From 600 s on, two rests are added, and growth is judged.
    #[arg(long, default_value_t = 1800)]
    seconds: u64,
    /// Chooses the traffic, the losses and the kills. Timing still differs between runs.
    #[arg(long, default_value_t = 1, global = true)]
    seed: u64,
    /// Write every sample of the processes' usage to this file, as CSV.
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// Make the server misbehave, to show that the soak notices.
    #[arg(long, global = true)]
    fault: Option<Fault>,
    #[command(subcommand)]
    role: Option<Role>,
}

/// What the conductor starts this program as.
#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    Server { name: String },
    #[command(hide = true)]
    Hub,
    #[command(hide = true)]
    Relay { hub: String },
    #[command(hide = true)]
    Client(client::Arguments),
}

fn main() {
    if let Err(error) = run(Arguments::parse()) {
        role::fail(error);
    }
}

fn run(Arguments { seconds, seed, samples, fault, role }: Arguments) -> anyhow::Result<()> {
    let Some(role) = role else { return conductor::run(seconds, seed, fault, samples) };
    role::begin(fault);
    match role {
        Role::Server { name } => server::serve(&name, seed),
        Role::Hub => server::hub(),
        Role::Relay { hub } => server::relay(&hub),
        Role::Client(arguments) => client::run(&arguments, seed),
    }
}
