//! The driver's Linux calls.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use freshwire_proto::Time;
use rustix::event::{EventfdFlags, PollFd, PollFlags, epoll};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// Turns readable at a set time. Unlike a poll's timeout, it has no slack and no rounding.
pub(super) struct Alarm(OwnedFd);

impl Alarm {
    pub(super) fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Self(rustix::time::timerfd_create(TimerfdClockId::Monotonic, flags)?))
    }

    /// Setting it also clears it, so it need never be read.
    pub(super) fn set(&self, time: Time) {
        // Zero would unset it.
        let it_value = timespec((time - Time::ZERO).max(Duration::from_nanos(1)));
        let setting = Itimerspec { it_interval: timespec(Duration::ZERO), it_value };
        if let Err(error) =
            rustix::time::timerfd_settime(&self.0, TimerfdTimerFlags::ABSTIME, &setting)
        {
            tracing::warn!(%error, "cannot set the driver's timer");
        }
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Wakes a thread that waits for a socket.
pub(super) struct Bell(OwnedFd);

impl Bell {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub(super) fn ring(&self) {
        // It fails only if the count is at its limit, and then the bell is ringing already.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Waits for a ring, the timeout or a signal, or until `socket` is readable, which it tells.
    pub(super) fn wait_beside(&self, socket: BorrowedFd<'_>, timeout: Option<Duration>) -> bool {
        let mut fds =
            [socket, self.0.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        if rustix::event::poll(&mut fds, timeout.map(timespec).as_ref()).is_err() {
            return false;
        }
        let [readable, rang] = fds.map(|fd| !fd.revents().is_empty());
        if rang {
            let _ = rustix::io::read(&self.0, &mut [0; size_of::<u64>()]);
        }
        readable
    }
}

/// Leaves `source` in a poll with no interest, for which mio has no call.
pub(super) fn mute(poll: BorrowedFd<'_>, source: BorrowedFd<'_>, token: usize) -> io::Result<()> {
    Ok(epoll::modify(poll, source, epoll::EventData::new_u64(token as u64), epoll::EventFlags::ET)?)
}

fn timespec(duration: Duration) -> Timespec {
    Timespec {
        tv_sec: duration.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: duration.subsec_nanos().into(),
    }
}
