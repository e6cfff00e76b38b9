//! `freshwire gl serve`: draws what programs send, in a window or to files.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::builder::Resettable;
use freshwire::Listener;
use freshwire_gl::{Activity, Picture, SERVICE_TYPE, Screen};
use serde_json::json;

use super::files::Files;
use crate::flags::ServeFlags;
use crate::json;
use crate::signals::Stop;

/// How often the window's events and signals are looked at while nothing is drawn.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Draw what programs send, in a window or to PNG files
///
/// All the programs that connect draw into one picture, and swap together. It serves until its
/// window is closed, Ctrl-C or SIGTERM.
#[derive(clap::Args)]
#[command(
    mut_arg("bind", |bind| bind.default_value("127.0.0.1:0")
        .help("The UDP address to serve; [::]:0 is every interface and a free port")),
    mut_arg("identity_file", |file| file.requires(Resettable::Reset)),
    mut_arg("advertise", |address| address.requires(Resettable::Reset)),
    mut_arg("certificate", |chain| chain.requires(Resettable::Reset).requires("private_key")),
    mut_arg("public", |public| public.requires(Resettable::Reset)),
    after_help = "\
Examples:
  freshwire gl serve --bind [::]:0 --ticket-file gl.ticket
  xvfb-run freshwire gl serve --name gl --png-dir frames        with no screen"
)]
pub(super) struct Args {
    /// A name by which programs of this host can connect with no ticket [default: a unique one]
    #[arg(long)]
    name: Option<String>,

    #[command(flatten)]
    serve: ServeFlags,

    /// Write each picture to this folder, from frame-000001.png on, and open no window
    #[arg(long, value_name = "DIR")]
    png_dir: Option<PathBuf>,

    /// Hold the first picture back until this many programs draw, so that they start in step
    #[arg(long, value_name = "COUNT", default_value = "1")]
    programs: NonZeroUsize,

    /// Refuse further programs while this many are connected
    #[arg(long, value_name = "COUNT", default_value_t = 16)]
    max_peers: usize,

    /// Exit once the last program has left; with 1 if any of them did not finish
    #[arg(long)]
    exit_when_idle: bool,

    /// Print a JSON line for each picture, with each program's frames and primitives so far
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.programs.get() <= args.max_peers,
        "--programs is more than --max-peers lets in; raise that too"
    );
    let mut files = args.png_dir.as_deref().map(Files::open).transpose()?;
    let mut screen =
        if files.is_some() { Screen::off_screen() } else { Screen::window("Freshwire") }?;
    let stop = Stop::on_signal()?;
    let mut picture = Picture::new(args.listen()?).start_with(args.programs.get());

    let start = Instant::now();
    let (mut present, mut has_failed) = (0, false);
    while !stop.is_asked() && !screen.is_closed() {
        match picture.show(&mut screen, LOOK_EVERY)? {
            Some(Activity::Shown { is_replay, .. }) => {
                files.iter_mut().try_for_each(|files| files.write(&screen.pixels(), is_replay))?;
                if args.json {
                    print_stats(&picture, start.elapsed())?;
                }
            }
            Some(Activity::Joined { program, .. }) => {
                present += 1;
                status!("program {program} joined");
            }
            Some(Activity::Left { program, stats, failure, .. }) => {
                let (frames, percent) = (stats.frames, stats.share_drawn() * 100.0);
                let why = failure.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                status!(
                    "program {program} left after {frames} frames, with {percent:.1}% of primitives drawn{why}"
                );
                present -= 1;
                has_failed |= failure.is_some();
                if args.exit_when_idle && present == 0 {
                    return Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS });
                }
            }
            _ => {}
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn listen(&self) -> Result<Listener> {
        let builder = match &self.name {
            Some(name) => Listener::builder(name),
            None => Listener::builder("gl").unique_name(true),
        };
        self.serve.bind(builder.service_type(SERVICE_TYPE).max_peers(self.max_peers))
    }
}

fn print_stats(picture: &Picture, time: Duration) -> io::Result<()> {
    let programs = picture.stats().map(|(program, stats)| {
        json!({
            "program": program,
            "frames": stats.frames,
            "primitives_sent": stats.primitives_sent,
            "primitives_drawn": stats.primitives_drawn,
        })
    });
    json::print(json!({ "seconds": time.as_secs_f64(), "programs": Vec::from_iter(programs) }))
}
