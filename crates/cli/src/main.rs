//! The `freshwire` program.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Messaging for programs that must act on the present.
#[derive(Parser)]
#[command(name = "freshwire", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Each has a module of its own, with `Args` and `run(Args) -> anyhow::Result<ExitCode>`.
#[derive(Subcommand)]
enum Command {}

fn main() -> ExitCode {
    run(Cli::try_parse().unwrap_or_else(|error| error.exit())).unwrap_or_else(|error| {
        eprintln!("freshwire: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {}
}
