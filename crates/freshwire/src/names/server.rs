//! Answering.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;
use std::{fmt, io};

use freshwire_proto::{CloseReason, Time};
use rustix::fd::AsFd;

use super::wire::Request;
use crate::driver::Sleeper;
use crate::net::Socket;
use crate::{ServiceInfo, clock, local};

/// How long one look at the host's services is used, however many requests come.
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Tells other hosts the ports of the services that listen on this one.
///
/// It sees the services of its own user, or of `FRESHWIRE_DIR`, and they need not register.
///
/// ```no_run
/// use freshwire::names::{DEFAULT_PORT, Server};
///
/// Server::bind(("::", DEFAULT_PORT))?.exit_when_idle(true).run()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Server {
    socket: Socket,
    exit_when_idle: bool,
}

impl Server {
    /// Takes a UDP port. `[::]` serves IPv4 too.
    ///
    /// # Errors
    /// If the address is malformed, not this host's, or in use.
    pub fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { socket: Socket::bind(address, None)?, exit_when_idle: false })
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> SocketAddr {
        self.socket.address()
    }

    /// Whether [`run`](Self::run) returns once there has been a service and the last one has
    /// closed. Default: it runs for ever.
    #[must_use]
    pub fn exit_when_idle(mut self, exit: bool) -> Self {
        self.exit_when_idle = exit;
        self
    }

    /// Answers requests on the calling thread.
    ///
    /// # Errors
    /// If the host's services cannot be listed.
    pub fn run(self) -> io::Result<()> {
        if self.socket.is_inherited() {
            return Err(io::Error::other(CloseReason::Forked));
        }
        let sleeper = Sleeper::current();
        let mut has_served = false;
        loop {
            let mut services = local::services()?;
            services.sort_by(|a, b| a.name.cmp(&b.name));
            if self.exit_when_idle && has_served && services.is_empty() {
                return Ok(());
            }
            has_served |= !services.is_empty();
            let stale = clock::now() + REFRESH_INTERVAL;
            while clock::now() < stale {
                self.answer(&services);
                let deadline = if self.exit_when_idle { stale } else { Time::NEVER };
                sleeper.sleep_beside(self.socket.as_fd(), deadline);
            }
        }
    }

    fn answer(&self, services: &[ServiceInfo]) {
        self.socket.receive(|origin, packet| {
            if let Some(request) = Request::parse(&packet) {
                self.socket.send(origin, &request.answer(services, packet.len()), None);
            }
        });
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.local_addr()).finish_non_exhaustive()
    }
}
