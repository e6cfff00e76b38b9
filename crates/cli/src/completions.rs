//! `freshwire completions`: teaches a shell the commands and their flags.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

/// Print a script with which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire completions bash > ~/.local/share/bash-completion/completions/freshwire
  freshwire completions zsh > ~/.zfunc/_freshwire
  freshwire completions fish > ~/.config/fish/completions/freshwire.fish")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut shown(), "freshwire", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// The program without its hidden commands, which the generator would offer.
fn shown() -> Command {
    let all = crate::Cli::command();
    let commands = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    Command::new("freshwire").version(env!("CARGO_PKG_VERSION")).subcommands(commands)
}
