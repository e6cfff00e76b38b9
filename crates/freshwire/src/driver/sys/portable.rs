//! The driver's calls on other systems than Linux, through mio and `poll`.

use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use freshwire_proto::Time;
use mio::{Events, Interest, Poll, Registry, Token};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fd::{AsFd, BorrowedFd};

use super::waker_fn;
use crate::clock;
use crate::sync::Mutex;

const INTERRUPT: Token = Token(usize::MAX);
/// Timeouts are milliseconds in 32 bits.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// Ends a poll at a set time, to the millisecond, or at once.
pub(super) struct Alarm {
    setting: Mutex<Setting>,
    interrupt: mio::Waker,
}

struct Setting {
    time: Time,
    /// Whether a poll has taken its timeout from it.
    is_read: bool,
}

impl Alarm {
    pub(super) fn new(registry: &Registry) -> io::Result<Self> {
        freshwire_shm::sharpen_timers();
        let setting = Setting { time: Time::NEVER, is_read: false }.into();
        Ok(Self { setting, interrupt: mio::Waker::new(registry, INTERRUPT)? })
    }

    pub(super) fn set(&self, time: Time) {
        let mut setting = self.setting.lock();
        setting.time = time;
        if std::mem::take(&mut setting.is_read)
            && let Err(error) = self.interrupt()
        {
            tracing::warn!(%error, "cannot set the driver's timer");
        }
    }

    pub(super) fn interrupt(&self) -> io::Result<()> {
        self.interrupt.wake()
    }

    /// Polls, and returns whether the set time has come.
    pub(super) fn poll(
        &self,
        poll: &mut Poll,
        events: &mut Events,
        may_sleep: bool,
    ) -> io::Result<bool> {
        let mut setting = self.setting.lock();
        setting.is_read = may_sleep;
        let timeout = if may_sleep { setting.time - clock::now() } else { Duration::ZERO };
        drop(setting);
        poll.poll(events, Some(timeout.min(LONGEST_SLEEP)))?;
        let mut setting = self.setting.lock();
        let has_come = setting.time <= clock::now();
        *setting =
            Setting { time: if has_come { Time::NEVER } else { setting.time }, is_read: false };
        Ok(has_come)
    }
}

/// A UDP socket in a poll.
///
/// On Windows mio reports a socket once, and again only after a read through mio has failed. Ours
/// go around it, so the socket is armed anew whenever its waker has run.
pub(super) struct Source(Arc<Mutex<Entry>>);

struct Entry {
    registry: Arc<Registry>,
    /// A duplicate, since mio must own what it watches.
    socket: mio::net::UdpSocket,
    /// `None` while it is not in the poll.
    token: Option<Token>,
}

impl Source {
    /// Also returns what to wake when it is reported.
    pub(super) fn new(
        registry: Arc<Registry>,
        socket: Arc<dyn AsFd + Send + Sync>,
        waker: Waker,
    ) -> io::Result<(Self, Waker)> {
        let socket = mio::net::UdpSocket::from_std(socket.as_fd().try_clone_to_owned()?.into());
        let entry = Arc::new(Mutex::new(Entry { registry, socket, token: None }));
        let weak = Arc::downgrade(&entry);
        let waker = waker_fn(move || {
            let _renewal = Renewal(&weak);
            waker.wake_by_ref();
        });
        Ok((Self(entry), waker))
    }

    pub(super) fn add(&self, token: Token) -> io::Result<()> {
        self.rearm(token)
    }

    pub(super) fn mute(&self, _: Token) -> io::Result<()> {
        self.remove()
    }

    pub(super) fn rearm(&self, token: Token) -> io::Result<()> {
        self.0.lock().arm(token)
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        let Entry { registry, socket, token } = &mut *self.0.lock();
        token.take().map_or(Ok(()), |_| registry.deregister(socket))
    }
}

impl Entry {
    fn arm(&mut self, token: Token) -> io::Result<()> {
        match self.token {
            Some(_) => self.registry.reregister(&mut self.socket, token, Interest::READABLE),
            None => self.registry.register(&mut self.socket, token, Interest::READABLE),
        }?;
        self.token = Some(token);
        Ok(())
    }
}

/// Arms a socket when it is dropped, so also after a waker that panics.
struct Renewal<'a>(&'a Weak<Mutex<Entry>>);

impl Drop for Renewal<'_> {
    fn drop(&mut self) {
        let Some(entry) = self.0.upgrade() else { return };
        let mut entry = entry.lock();
        if let Some(Err(error)) = entry.token.map(|token| entry.arm(token)) {
            tracing::warn!(%error, "cannot watch a socket any longer");
        }
    }
}

/// Wakes a thread that waits for a socket. It is a socket that hears only itself.
pub(super) struct Bell(UdpSocket);

impl Bell {
    pub(super) fn new() -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    pub(super) fn ring(&self) {
        // It fails only if the socket is full, and then the bell is ringing already.
        let _ = self.0.send(&[1]);
    }

    /// Waits for a ring or the timeout, or until `socket` is readable, which it tells.
    pub(super) fn wait_beside(&self, socket: BorrowedFd<'_>, timeout: Option<Duration>) -> bool {
        let timeout =
            timeout.and_then(|timeout| Timespec::try_from(timeout.min(LONGEST_SLEEP)).ok());
        let mut fds =
            [socket, self.0.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        if rustix::event::poll(&mut fds, timeout.as_ref()).is_err() {
            return false;
        }
        let [readable, rang] = fds.map(|fd| !fd.revents().is_empty());
        while rang && self.0.recv(&mut [0]).is_ok() {}
        readable
    }
}
