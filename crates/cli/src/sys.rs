//! The program's own calls to Linux.

use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use rustix::process::{Resource, Rlimit, getpgrp, getrlimit, setrlimit};
use rustix::termios::tcgetpgrp;
use rustix::time::{ClockId, clock_gettime};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// A monotonic time that, unlike `Instant`, can be sent to another process of this host.
pub(crate) fn host_time() -> Duration {
    let now = clock_gettime(ClockId::Monotonic);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Sleeps until [`host_time`] reaches `time`.
pub(crate) fn sleep_until(time: Duration) {
    thread::sleep(time.saturating_sub(host_time()));
}

/// Unlike a socket's own timeout, this one is not rounded up to the kernel's tick.
pub(crate) fn wait_readable(file: impl AsFd, timeout: Duration) -> io::Result<bool> {
    let timeout = Timespec::try_from(timeout).ok();
    let ready = || poll(&mut [PollFd::new(&file, PollFlags::IN)], timeout.as_ref());
    Ok(rustix::io::retry_on_intr(ready)? > 0)
}

pub(crate) fn is_file(file: impl AsFd) -> bool {
    rustix::fs::fstat(file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

pub(crate) fn is_pipe(file: impl AsFd) -> bool {
    rustix::fs::fstat(file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo())
}

/// Whether it is a terminal that can move its cursor.
pub(crate) fn can_redraw(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Returns once the pipe has no reader.
pub(crate) fn wait_until_unread(pipe: impl AsFd) -> io::Result<()> {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&pipe, PollFlags::empty())], None))?;
    Ok(())
}

/// Whether a pipe holds bytes that a reader has yet to take, and still has a reader.
pub(crate) fn pipe_is_behind(pipe: impl AsFd) -> bool {
    // With no event asked for, only the loss of the reader is reported.
    let mut unread_end = [PollFd::new(&pipe, PollFlags::empty())];
    rustix::io::ioctl_fionread(&pipe).is_ok_and(|bytes| bytes > 0)
        && poll(&mut unread_end, Some(&Timespec::default())) == Ok(0)
}

/// Standard input, except that a job in the background waits for its terminal. Reading it would
/// stop the whole process.
pub(crate) struct PoliteStdin {
    is_terminal: bool,
}

impl PoliteStdin {
    const LOOK_EVERY: Duration = Duration::from_millis(200);

    pub(crate) fn new() -> Self {
        Self { is_terminal: io::stdin().is_terminal() }
    }
}

impl Read for PoliteStdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_in_background = || tcgetpgrp(io::stdin()).is_ok_and(|owner| owner != getpgrp());
        while self.is_terminal && is_in_background() {
            thread::sleep(Self::LOOK_EVERY);
        }
        io::stdin().read(buffer)
    }
}

/// Allows as many open files as it may. The usual 1,024 would hold only a few hundred local peers.
pub(crate) fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Makes a write past the limit on a file's size fail, as on a full disk, and not kill the process.
pub(crate) fn survive_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Default::default()).map(drop)
}

/// On Ctrl-C or a request to terminate, calls `stop`. A second signal ends the process at once.
pub(crate) fn stop_on_signal(stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        stop();
        let _ = signals.next().map(emulate_default_handler);
    });
    Ok(())
}

/// On Ctrl-C or a request to terminate, runs `last_act` and then ends as the signal would have.
pub(crate) fn before_ending_by_signal(last_act: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            last_act();
            let _ = emulate_default_handler(signal);
        }
    });
    Ok(())
}
