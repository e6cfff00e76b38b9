//! The `freshwire` program.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let relaunch = env::current_exe().into_iter().map(Into::into).collect();
    freshwire_cli::main(env::args_os(), relaunch).into()
}
