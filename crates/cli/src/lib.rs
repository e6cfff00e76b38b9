//! The `freshwire` program, as a library so that the Python package can offer it too.

// They panic on a closed pipe.
#![deny(clippy::print_stdout, clippy::print_stderr)]

/// A line on standard error. Unlike `eprintln!`, it does not panic if nobody listens.
macro_rules! status {
    ($($text:tt)*) => {{
        let line = format!("freshwire: {}\n", format_args!($($text)*));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}

mod backbone;
mod bots;
mod completions;
mod connect;
mod demo;
mod figures;
mod flags;
mod gl;
mod http;
mod hub;
mod invite;
mod json;
mod link;
mod listen;
#[cfg(test)]
mod listing;
mod logs;
mod ls;
mod mistakes;
#[cfg(test)]
mod mutation;
mod names;
mod publish;
mod record;
mod recording;
mod relay;
mod replay;
mod report;
mod serving;
mod session;
mod signals;
mod stream;
mod subscribers;
mod sys;
mod teleop;
mod text_file;
mod ticket_file;
mod top;
mod tuning;
mod units;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Messaging for programs that must act on the present.
#[derive(Parser)]
#[command(name = "freshwire", bin_name = "freshwire", version, max_term_width = 100)]
#[command(after_help = "\
Examples:
  freshwire demo                                 see what it is for
  freshwire listen arm                           print what a peer sends
  echo '{\"kind\":\"event\",\"data\":\"grip\"}' | freshwire connect arm")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Each has a module of its own, with `Args` and `run(Args) -> anyhow::Result<ExitCode>`.
#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Listen(listen::Args),
    Publish(publish::Args),
    Connect(connect::Args),
    Stream(stream::Args),
    Record(Box<record::Args>),
    Replay(Box<replay::Args>),
    Hub(Box<hub::Args>),
    Relay(relay::Args),
    Invite(invite::Args),
    Bots(bots::Args),
    Ls(ls::Args),
    Top(top::Args),
    Names(names::Args),
    Link(link::Args),
    Teleop(teleop::Args),
    Gl(gl::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Worker,
}

/// Runs the program and returns its exit status.
///
/// `arguments` begin with the program's name. `relaunch` is the command line that starts this
/// program again, to which experiments add the arguments of their child processes.
///
/// It takes over the process: it handles signals, may exit, and ends with
/// [`freshwire::shutdown`]. Call it once, and exit when it returns.
pub fn main(arguments: impl IntoIterator<Item = OsString>, relaunch: Vec<OsString>) -> u8 {
    worker::set_relaunch(relaunch);
    let status = match Cli::try_parse_from(arguments) {
        Ok(cli) => {
            let outcome = run(cli.command);
            freshwire::shutdown();
            exit_status(outcome)
        }
        Err(usage) => {
            let _ = usage.print();
            usage.exit_code() as u8
        }
    };
    // A host that is not written in Rust would not.
    let _ = io::stdout().flush();
    status
}

fn exit_status(outcome: anyhow::Result<ExitCode>) -> u8 {
    match outcome {
        Ok(code) => (0..=u8::MAX).find(|&status| code == status.into()).unwrap_or(1),
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            status!("{error:#}");
            1
        }
    }
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Demo(args) => demo::run(args),
        Command::Listen(args) => listen::run(args),
        Command::Publish(args) => publish::run(args),
        Command::Connect(args) => connect::run(args),
        Command::Stream(args) => stream::run(args),
        Command::Record(args) => record::run(*args),
        Command::Replay(args) => replay::run(*args),
        Command::Hub(args) => hub::run(*args),
        Command::Relay(args) => relay::run(args),
        Command::Invite(args) => invite::run(args),
        Command::Bots(args) => bots::run(args),
        Command::Ls(args) => ls::run(args),
        Command::Top(args) => top::run(args),
        Command::Names(args) => names::run(args),
        Command::Link(args) => link::run(args),
        Command::Teleop(args) => teleop::run(args),
        Command::Gl(args) => gl::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Worker => worker::run(),
    }
}

/// The reader of our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent_and_every_command_shows_examples() {
        let cli = super::Cli::command();
        for command in cli.get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.clone().render_long_help().to_string();
            assert!(help.contains("Examples:"), "{}", command.get_name());
        }
        cli.debug_assert();
    }
}
