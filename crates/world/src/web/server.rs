//! Accepts connections, gives each a thread, and ends them all.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

use super::origins::Origins;
use super::socket::{Bell, Socket};
use super::tab::Visits;
use super::{http, routes};
use crate::Stats;
use crate::dial::Routes;

/// Places that tabs cannot take, so that a full gateway still reports its health.
const SPARE_CONNECTIONS: usize = 64;
/// After a failed accept, as when descriptors have run out.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// What all connections share.
pub(super) struct Site {
    pub(super) world: Routes,
    pub(super) stats: Box<dyn Fn() -> Stats + Send + Sync>,
    pub(super) origins: Origins,
    pub(super) tls: Option<Arc<rustls::ServerConfig>>,
    /// Whether it listens on loopback alone.
    pub(super) is_private: bool,
    pub(super) visits: Visits,
    max_tabs: usize,
    tabs: AtomicUsize,
}

/// One tab's place, until this is dropped.
pub(super) struct Seat<'a>(&'a Site);

impl Site {
    pub(super) fn new(
        world: Routes,
        stats: Box<dyn Fn() -> Stats + Send + Sync>,
        origins: Origins,
        tls: Option<Arc<rustls::ServerConfig>>,
        is_private: bool,
        max_tabs: usize,
    ) -> Self {
        let (visits, tabs) = Default::default();
        Self { world, stats, origins, tls, is_private, visits, max_tabs, tabs }
    }

    pub(super) fn tabs(&self) -> usize {
        self.tabs.load(Ordering::Relaxed)
    }

    pub(super) fn take_seat(&self) -> Option<Seat<'_>> {
        let one_more = |tabs| (tabs < self.max_tabs).then_some(tabs + 1);
        self.tabs.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Seat(self))
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.tabs.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A thread that waits on a bell. Dropping this stops it, and waits for its end.
pub(super) struct Server {
    bell: Arc<Bell>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(super) fn start(listener: std::net::TcpListener, site: Site) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let (poll, mut listener) = (Poll::new()?, TcpListener::from_std(listener));
        poll.registry().register(&mut listener, Token(0), Interest::READABLE)?;
        let bell = Bell::new(&poll)?;
        Self::spawn(bell.clone(), move || accept(poll, &listener, &site.into(), &bell))
    }

    fn serve(stream: TcpStream, site: Arc<Site>) -> io::Result<Self> {
        let socket = Socket::new(stream, site.tls.as_ref())?;
        Self::spawn(socket.bell().clone(), move || {
            if let Err(error) = routes::serve(socket, &site) {
                tracing::debug!(%error, "an HTTP connection has ended");
            }
        })
    }

    fn spawn(bell: Arc<Bell>, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let thread = thread::Builder::new().name("freshwire-web".into()).spawn(work)?;
        Ok(Self { bell, thread: Some(thread) })
    }

    fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.bell.stop();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn accept(mut poll: Poll, listener: &TcpListener, site: &Arc<Site>, bell: &Bell) {
    let (mut open, mut events) = (Vec::<Server>::new(), Events::with_capacity(2));
    while !bell.is_stopped() {
        open.retain(|connection| !connection.has_ended());
        let pause = match listener.accept() {
            Ok((mut stream, _))
                if open.len() >= site.max_tabs.saturating_add(SPARE_CONNECTIONS) =>
            {
                // Over TLS an answer would take a handshake, and so the place that there is none of.
                if site.tls.is_none() {
                    let _ = stream.write(http::busy().as_bytes());
                }
                continue;
            }
            Ok((stream, _)) => match Server::serve(stream, site.clone()) {
                Ok(connection) => {
                    open.push(connection);
                    continue;
                }
                Err(error) => failure(&error),
            },
            Err(error) if error.kind() == ErrorKind::WouldBlock => None,
            Err(error) => failure(&error),
        };
        let _ = poll.poll(&mut events, pause);
    }
    open.iter().for_each(|connection| connection.bell.stop()); // so that they end side by side
}

fn failure(error: &io::Error) -> Option<Duration> {
    tracing::warn!(%error, "cannot take an HTTP connection; check the limits on files and threads");
    Some(RETRY_PAUSE)
}
