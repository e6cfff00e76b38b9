//! The driver's Linux calls.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::Time;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token};
use rustix::event::{EventfdFlags, PollFd, PollFlags, epoll};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

const RING: Token = Token(usize::MAX);
const INTERRUPT: Token = Token(usize::MAX - 1);

/// Ends a poll at a set time, or at once. Unlike a poll's timeout, it has no slack and no rounding.
pub(super) struct Alarm {
    timer: OwnedFd,
    interrupt: mio::Waker,
}

impl Alarm {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, flags)?;
        registry.register(&mut SourceFd(&timer.as_raw_fd()), RING, Interest::READABLE)?;
        Ok(Self { timer, interrupt: mio::Waker::new(registry, INTERRUPT)? })
    }

    /// Setting it also clears it, so it need never be read.
    pub(super) fn set(&self, time: Time) {
        // Zero would unset it.
        let it_value = timespec((time - Time::ZERO).max(Duration::from_nanos(1)));
        let setting = Itimerspec { it_interval: timespec(Duration::ZERO), it_value };
        if let Err(error) =
            rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::ABSTIME, &setting)
        {
            tracing::warn!(%error, "cannot set the driver's timer");
        }
    }

    pub(super) fn interrupt(&self) -> io::Result<()> {
        self.interrupt.wake()
    }

    /// Polls, and returns whether the set time has come.
    #[inline]
    pub(super) fn poll(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        may_sleep: bool,
    ) -> io::Result<bool> {
        poll.poll(events, (!may_sleep).then_some(Duration::ZERO))?;
        Ok(events.iter().any(|event| event.token() == RING))
    }
}

/// A descriptor in a poll, which reports each arrival.
pub(super) struct Source {
    registry: Arc<Registry>,
    file: Arc<dyn AsFd + Send + Sync>,
}

impl Source {
    /// Also returns what to wake when it is reported.
    pub(super) fn new(
        registry: Arc<Registry>,
        file: Arc<dyn AsFd + Send + Sync>,
        waker: Waker,
    ) -> io::Result<(Self, Waker)> {
        Ok((Self { registry, file }, waker))
    }

    pub(super) fn add(&self, token: Token) -> io::Result<()> {
        self.registry.register(&mut SourceFd(&self.raw()), token, Interest::READABLE)
    }

    /// Leaves it in the poll with no interest, for which mio has no call.
    pub(super) fn mute(&self, token: Token) -> io::Result<()> {
        let data = epoll::EventData::new_u64(token.0 as u64);
        Ok(epoll::modify(&*self.registry, self.file.as_fd(), data, epoll::EventFlags::ET)?)
    }

    pub(super) fn rearm(&self, token: Token) -> io::Result<()> {
        self.registry.reregister(&mut SourceFd(&self.raw()), token, Interest::READABLE)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        self.registry.deregister(&mut SourceFd(&self.raw()))
    }

    fn raw(&self) -> i32 {
        self.file.as_fd().as_raw_fd()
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

fn timespec(duration: Duration) -> Timespec {
    Timespec {
        tv_sec: duration.as_secs().try_into().unwrap_or(i64::MAX),
        tv_nsec: duration.subsec_nanos().into(),
    }
}
