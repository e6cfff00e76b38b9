//! `freshwire gl`: OpenGL drawn on another host.

mod files;
mod model;
mod obj;
mod run;
mod serve;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use freshwire::Options;
use freshwire_gl::{Delivery, Painter, SERVICE_TYPE};

use crate::flags::DialFlags;

/// Draw OpenGL on another host, where a lost packet leaves a clean hole and no stall
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire gl serve --bind [::]:0 --ticket-file gl.ticket      on the host with the screen
  freshwire gl run @gl.ticket -- glxgears
  freshwire gl view bunny.obj @gl.ticket")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Serve(serve::Args),
    Run(run::Args),
    View(view::Args),
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Serve(args) => serve::run(args),
        Command::Run(args) => run::run(args),
        Command::View(args) => view::run(args),
    }
}

/// For every command that draws.
#[derive(clap::Args)]
struct PaintFlags {
    #[command(flatten)]
    dial: DialFlags,

    /// Send lost vertices again, so that frames have no holes and wait instead
    #[arg(long)]
    reliable: bool,
}

impl PaintFlags {
    fn connect(&self) -> Result<Painter> {
        let delivery = if self.reliable { Delivery::Reliable } else { Delivery::Lossy };
        Ok(Painter::new(self.dial.connect(Some(SERVICE_TYPE), Options::new())?, delivery)?)
    }
}
