//! Captures the drawing of an unmodified program, through a preloaded library.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod recorder;
mod sys;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::call::GlCall;
use crate::call::notice::{Notice, SOCKET_VARIABLE, WANTS_PIXELS};
use crate::call::value::DecodeError;
use crate::{Painter, Pixels};
use recorder::Recorder;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
const READ_BYTES: usize = 256 << 10;

/// What [`Capture::next`] stopped for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Captured {
    /// A frame is complete: call [`Painter::swap`]. The program waits until the next `next`.
    Frame,
    /// The coming frame as the program's own OpenGL drew it, after [`Capture::local_pixels`].
    LocalPixels(Pixels),
    /// The program used something that is not streamed. Each is named once.
    Unsupported(String),
    /// A process is connected, but finished no frame in the time given.
    Idle,
    /// No process is drawing: none has begun, or the last has ended.
    Absent,
}

/// Turns the OpenGL 1.x calls of another process into those of a [`Painter`].
///
/// The program still draws in its own window, which takes its input and answers its queries.
///
/// ```no_run
/// # use std::{process::Command, time::Duration};
/// # use freshwire_gl::{Capture, Captured, Painter};
/// # fn stream(mut painter: Painter) -> Result<(), Box<dyn std::error::Error>> {
/// let mut capture = Capture::new()?;
/// let mut program = capture.preload(&mut Command::new("glxgears")).spawn()?;
/// loop {
///     match capture.next(&mut painter, Duration::from_millis(50))? {
///         Captured::Frame => painter.swap()?,
///         Captured::Absent if program.try_wait()?.is_some() => return Ok(()),
///         _ => {}
///     }
/// }
/// # }
/// ```
pub struct Capture {
    _library: File,
    library_path: PathBuf,
    listener: UnixListener,
    socket_name: String,
    greeting: u8,
    program: Option<Program>,
    named: HashSet<String>,
    /// The kinds of call that have been named for their arguments, which may change without end.
    refused: HashSet<u8>,
}

/// The process that is drawing.
struct Program {
    socket: UnixStream,
    bytes: Vec<u8>,
    taken_bytes: usize,
    recorder: Recorder,
    is_waiting: bool,
}

impl Capture {
    /// Makes the library and its socket, neither of which leaves a file behind.
    ///
    /// # Errors
    /// If the system refuses either, or this build is not for glibc.
    pub fn new() -> io::Result<Self> {
        if cfg!(not(target_env = "gnu")) {
            return Err(io::Error::other(
                "capturing a program needs a build of Freshwire for glibc",
            ));
        }
        let (library, library_path) = sys::sealed_file(LIBRARY)?;
        let socket_name = format!("freshwire-gl-{:016x}", RandomState::new().hash_one(()));
        Ok(Self {
            _library: library,
            library_path,
            listener: sys::listen(&socket_name)?,
            socket_name,
            greeting: 0,
            program: None,
            named: HashSet::new(),
            refused: HashSet::new(),
        })
    }

    /// Also reports each frame as it was drawn locally, to compare with. The default is not to.
    #[must_use]
    pub fn local_pixels(mut self, is_wanted: bool) -> Self {
        self.greeting = if is_wanted { WANTS_PIXELS } else { 0 };
        self
    }

    /// Has the command load the library. So do its children, of which one at a time is captured.
    pub fn preload<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let mut libraries = OsString::from(&self.library_path);
        if let Some(others) = std::env::var_os("LD_PRELOAD") {
            libraries.extend([":".into(), others]);
        }
        command.env("LD_PRELOAD", libraries).env(SOCKET_VARIABLE, &self.socket_name)
    }

    /// Gives `painter` the program's calls until there is something to report, or the program has
    /// been silent for `timeout`.
    ///
    /// # Errors
    /// If the socket fails, or carries something else than calls.
    pub fn next(&mut self, painter: &mut Painter, timeout: Duration) -> io::Result<Captured> {
        loop {
            if let Some(captured) = self.take_calls(painter)? {
                match &captured {
                    Captured::Unsupported(name) if !self.named.insert(name.clone()) => continue,
                    _ => return Ok(captured),
                }
            }
            let socket = self.program.as_ref().map(|program| &program.socket);
            match (sys::wait(&self.listener, socket, timeout)?, &mut self.program) {
                // Reading comes first, so that one process's end is seen before the next begins.
                ((_, true), Some(program)) => {
                    if !program.read()? {
                        self.program = None;
                    }
                }
                ((true, _), Some(_)) => {
                    let name = "a second process that draws at the same time";
                    if sys::accept(&self.listener).is_some() && self.named.insert(name.into()) {
                        return Ok(Captured::Unsupported(name.into()));
                    }
                }
                ((true, _), None) => {
                    self.program = sys::accept(&self.listener)
                        .map(|socket| Program::greet(socket, self.greeting));
                }
                (_, Some(_)) => return Ok(Captured::Idle),
                (_, None) => return Ok(Captured::Absent),
            }
        }
    }

    /// Records what has been read, up to the first thing to report.
    fn take_calls(&mut self, painter: &mut Painter) -> io::Result<Option<Captured>> {
        let Some(program) = &mut self.program else { return Ok(None) };
        if std::mem::take(&mut program.is_waiting) {
            sys::send_byte(&program.socket, 0);
        }
        let mut rest = &program.bytes[program.taken_bytes..];
        let outcome = loop {
            match GlCall::decode(&mut rest) {
                Ok(call) if call.is_valid() => program.recorder.record(call, painter),
                Ok(call) if self.refused.insert(call.opcode()) => {
                    break Ok(Captured::Unsupported(call.describe()));
                }
                Ok(_) => {}
                Err(DecodeError::UnknownCall(_)) => break Notice::decode(&mut rest).map(report),
                Err(error) => break Err(error),
            }
        };
        program.taken_bytes = program.bytes.len() - rest.len();
        program.is_waiting = outcome == Ok(Captured::Frame);
        match outcome {
            Ok(captured) => Ok(Some(captured)),
            Err(DecodeError::Incomplete) => Ok(None),
            Err(_) => {
                Err(io::Error::other("the program wrote something else to the library's socket"))
            }
        }
    }
}

impl fmt::Debug for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capture").field("socket_name", &self.socket_name).finish_non_exhaustive()
    }
}

fn report(notice: Notice) -> Captured {
    match notice {
        Notice::Swap => Captured::Frame,
        Notice::Unsupported(name) => Captured::Unsupported(String::from_utf8_lossy(name).into()),
        Notice::Pixels(width, height, rgb) => {
            Captured::LocalPixels(Pixels::from_bottom_up(width, height, rgb))
        }
    }
}

impl Program {
    fn greet(socket: UnixStream, greeting: u8) -> Self {
        sys::send_byte(&socket, greeting);
        let recorder = Recorder::default();
        Self { socket, bytes: Vec::new(), taken_bytes: 0, recorder, is_waiting: false }
    }

    /// Returns false once the process has ended.
    fn read(&mut self) -> io::Result<bool> {
        self.bytes.drain(..std::mem::take(&mut self.taken_bytes));
        let kept = self.bytes.len();
        self.bytes.resize(kept + READ_BYTES, 0);
        let read = match self.socket.read(&mut self.bytes[kept..]) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => 0,
            read => read?,
        };
        self.bytes.truncate(kept + read);
        Ok(read > 0)
    }
}
