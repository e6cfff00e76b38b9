//! `freshwire connect`: talks to a service.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use freshwire::ChannelBuilder;

use crate::flags::DialFlags;
use crate::session::{self, Input, SessionFlags};
use crate::tuning::TuningFlags;
use crate::units;

/// Send the JSON lines on standard input to a service, and print what it sends
///
/// At the end of its input it waits for open replies, flushes, and exits 0 only if the peer has
/// everything and no line was bad.
#[derive(clap::Args)]
#[command(after_help = format!("{}

Examples:
  echo '{{\"kind\":\"event\",\"data\":\"grip\"}}' | freshwire connect arm
  freshwire connect @arm.ticket < moves.jsonl
  freshwire connect @arm.ticket --receive-only --stats", session::LINE_HELP))]
pub(crate) struct Args {
    /// Insist on a service of this type
    #[arg(long = "type", value_name = "TYPE")]
    service_type: Option<String>,

    /// Read no input, and run until the peer closes
    #[arg(long)]
    receive_only: bool,

    /// Ask a publisher for these lanes only, such as 1,2 [default: all]
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    lanes: Option<Vec<u32>>,

    /// Connect again whenever the connection ends: print a "reset" line, and send the state again
    #[arg(long)]
    redial: bool,

    #[command(flatten)]
    dial: DialFlags,

    /// How long the final flush may take [default: as long as the peer lives]
    #[arg(long, value_name = "TIME", value_parser = units::duration, conflicts_with = "receive_only")]
    flush_timeout: Option<Duration>,

    #[command(flatten)]
    session: SessionFlags,

    #[command(flatten)]
    tuning: TuningFlags,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let choose = |builder: ChannelBuilder| {
        // Frames have no lines, so a publisher need not reserve or send any.
        let builder = builder.redial(args.redial).streams([]);
        args.lanes.into_iter().fold(builder, ChannelBuilder::lanes)
    };
    let options = args.session.apply(args.tuning.options());
    let channel = args.dial.connect_with(args.service_type.as_deref(), options, choose)?;
    status!("connected over the {} path", channel.path());
    let input = match args.receive_only {
        true => Input::None,
        false => Input::UntilEnd { flush_timeout: args.flush_timeout.unwrap_or(Duration::MAX) },
    };
    session::run(channel, input, &args.session)
}
