//! `freshwire gl run`: streams the drawing of an unmodified program.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use freshwire_gl::{Capture, Captured, Painter};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::PaintFlags;
use super::files::Files;
use crate::sys;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// How long the last frame may take to be shown whole.
const FINISH_TIMEOUT: Duration = Duration::from_secs(10);

/// Run an OpenGL 1.x program, and stream its drawing to `freshwire gl serve`
///
/// The program needs no change, and keeps its own window for the keyboard and mouse. Its exit
/// status is passed on. If the picture goes away, the program is asked to end.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  freshwire gl run @gl.ticket -- glxgears
  freshwire gl run @gl.ticket --reliable -- chromium-bsu --window
  xvfb-run freshwire gl run @gl.ticket -- timeout 10 glxgears      on a host with no screen")]
pub(super) struct Args {
    #[command(flatten)]
    paint: PaintFlags,

    /// Also save each frame as the program drew it on this host, to compare with
    #[arg(long, value_name = "DIR")]
    png_dir: Option<PathBuf>,

    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    let files = args.png_dir.as_deref().map(Files::open).transpose()?;
    let capture = Capture::new().context("cannot prepare the preloaded library")?;
    let mut capture = capture.local_pixels(args.png_dir.is_some());
    let mut painter = args.paint.connect()?;

    let name = args.command[0].display();
    let mut command = Command::new(&args.command[0]);
    let program = capture.preload(command.args(&args.command[1..])).spawn();
    let program = Arc::new(Mutex::new(program.with_context(|| format!("cannot run {name}"))?));
    let shared = Arc::clone(&program);
    sys::before_ending_by_signal(move || ask_to_end(&mut shared.lock()))?;

    let (status, frames) = stream(&mut capture, &mut painter, &program, files)
        .inspect_err(|_| ask_to_end(&mut program.lock()))?;
    if frames == 0 {
        status!("{name} drew no frame; it must use OpenGL through GLX, and be dynamically linked");
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
    match painter.close(FINISH_TIMEOUT) {
        Err(error) if status.success() => return Err(error.into()),
        Err(error) => status!("{error}"),
        Ok(()) => {}
    }
    Ok(ExitCode::from(code as u8))
}

/// Returns how the program ended, and how many frames it drew.
fn stream(
    capture: &mut Capture,
    painter: &mut Painter,
    program: &Mutex<Child>,
    mut files: Option<Files>,
) -> Result<(ExitStatus, u64)> {
    let mut frames = 0;
    loop {
        match capture.next(painter, LOOK_EVERY)? {
            Captured::Frame => {
                painter.swap()?;
                frames += 1;
            }
            Captured::LocalPixels(pixels) => {
                files.iter_mut().try_for_each(|files| files.write(&pixels, false))?;
            }
            Captured::Unsupported(what) => {
                status!("warning: {what} is not supported, so the picture may differ");
            }
            quiet => {
                if let (Captured::Absent, Some(status)) = (quiet, program.lock().try_wait()?) {
                    return Ok((status, frames));
                }
                if let Some(closed) = painter.sender().closed() {
                    return Err(freshwire_gl::PaintError::Closed(closed).into());
                }
            }
        }
    }
}

fn ask_to_end(program: &mut Child) {
    // Once it has been waited for, its number may be another process's.
    if let Ok(None) = program.try_wait() {
        let _ = kill_process(Pid::from_child(program), Signal::TERM);
    }
}
