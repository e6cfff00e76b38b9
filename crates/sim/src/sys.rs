//! The system calls that the proxy needs.

use std::io;
use std::net::UdpSocket;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fd::BorrowedFd;
use rustix::io::Errno;
use rustix::net::sockopt::set_socket_recv_buffer_size;

/// Room for a burst, so that the model decides what is lost and the kernel does not.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
/// Some systems count a timeout in milliseconds, in 32 bits.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[cfg(unix)]
pub(crate) use std::io::{PipeWriter as Stop, pipe as stop_signal};
#[cfg(windows)]
pub(crate) use std::net::TcpStream as Stop;

/// The first turns readable when the second is dropped. Windows cannot poll a pipe.
#[cfg(windows)]
pub(crate) fn stop_signal() -> io::Result<(Stop, Stop)> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let stop = Stop::connect(listener.local_addr()?)?;
    loop {
        let (stopped, caller) = listener.accept()?;
        if caller == stop.local_addr()? {
            return Ok((stopped, stop));
        }
    }
}

/// Asks that this thread's timers fire on time, not up to 50 µs late. Best effort.
pub(crate) fn sharpen_timers() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZeroU64::MIN));
}

/// Best effort: the kernel caps the size.
pub(crate) fn enlarge_receive_buffer(socket: &UdpSocket) {
    let _ = set_socket_recv_buffer_size(socket, RECEIVE_BUFFER_BYTES);
}

/// Waits, on Linux to the nanosecond, and returns the positions of the sources that need reading.
pub(crate) fn wait_readable<'a>(
    sources: impl Iterator<Item = BorrowedFd<'a>>,
    timeout: Duration,
) -> io::Result<Vec<usize>> {
    let mut polled: Vec<_> =
        sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(timeout.min(LONGEST_WAIT)).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => {
            Ok((0..polled.len()).filter(|&index| !polled[index].revents().is_empty()).collect())
        }
        Err(error) => Err(error.into()),
    }
}
