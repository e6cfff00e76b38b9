//! A real-time UDP proxy over the link model.

mod relay;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use freshwire_proto::Time;

use self::relay::Relay;
use crate::{Counters, Link, LinkConfig, sys};

/// A bad link in front of a UDP server. It needs no privileges.
///
/// Clients send to [`local_addr`](Self::local_addr). They share the link, and the server sees each
/// at an address of its own. IP and UDP headers count against the rate. The link's clock, which
/// black-outs and traces follow, starts with the proxy. One thread does the work, and sleeps while
/// nothing is due. Dropping the proxy stops it.
///
/// ```
/// use std::net::UdpSocket;
/// use freshwire_sim::{Preset, Proxy};
///
/// let server = UdpSocket::bind("127.0.0.1:0")?;
/// let link: Preset = "broadband".parse()?;
/// let proxy = Proxy::start(server.local_addr()?, link.up(), link.down(), 1)?;
///
/// UdpSocket::bind("127.0.0.1:0")?.send_to(b"hello", proxy.local_addr())?;
/// assert_eq!(server.recv(&mut [0; 16])?, 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Proxy {
    local_addr: SocketAddr,
    shared: Arc<Shared>,
    /// Dropping the first ends the thread.
    running: Option<(sys::Stop, JoinHandle<io::Result<()>>)>,
}

/// What a [`Proxy`] has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProxyCounters {
    /// From the clients to the server.
    pub up: Counters,
    /// From the server to the clients.
    pub down: Counters,
    /// Clients seen.
    pub clients: u64,
    /// Times that the server's host said that nothing listens on its port.
    pub refused: u64,
    /// Packets that the link carried but this host could not send on.
    pub unsent: u64,
    /// Packets handed on more than a millisecond after they were due, because this host was busy.
    pub late: u64,
    /// The longest that any packet was overdue.
    pub worst_lateness: Duration,
}

#[derive(Clone, Debug)]
struct Datagram {
    client: SocketAddr,
    payload: Vec<u8>,
}

#[derive(Debug)]
struct Shared {
    started: Instant,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    up: Link<Datagram>,
    down: Link<Datagram>,
    /// Up and down, as they are while the link is not cut.
    configs: [LinkConfig; 2],
    is_cut: bool,
    counters: ProxyCounters,
}

impl Shared {
    fn now(&self) -> Time {
        Time::ZERO + self.started.elapsed()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        let state = &mut *self.lock();
        edit(state);
        for (link, mut config) in
            [&mut state.up, &mut state.down].into_iter().zip(state.configs.clone())
        {
            if state.is_cut {
                config = config.blackout(Duration::ZERO, Duration::MAX);
            }
            link.reconfigure(self.now(), config);
        }
    }
}

impl Proxy {
    /// Starts a proxy for `server` on a free loopback port. `up` leads to the server.
    pub fn start(
        server: SocketAddr,
        up: LinkConfig,
        down: LinkConfig,
        seed: u64,
    ) -> io::Result<Self> {
        let loopback: IpAddr =
            if server.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        Self::start_on((loopback, 0).into(), server, up, down, seed)
    }

    /// As [`start`](Self::start), but listening on `bind`.
    pub fn start_on(
        bind: SocketAddr,
        server: SocketAddr,
        up: LinkConfig,
        down: LinkConfig,
        seed: u64,
    ) -> io::Result<Self> {
        let state = State {
            up: Link::new(up.clone(), seed),
            down: Link::new(down.clone(), !seed),
            configs: [up, down],
            is_cut: false,
            counters: ProxyCounters::default(),
        };
        let shared = Arc::new(Shared { started: Instant::now(), state: Mutex::new(state) });
        let relay = Relay::bind(bind, server, Arc::clone(&shared))?;
        let local_addr = relay.local_addr()?;
        let (stopped, stop) = sys::stop_signal()?;
        let thread = thread::Builder::new()
            .name("freshwire-link".into())
            .spawn(move || relay.run(&stopped))?;
        Ok(Self { local_addr, shared, running: Some((stop, thread)) })
    }

    /// The address that clients send to.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// Changes the link for the packets that come from now on.
    pub fn reconfigure(&self, up: LinkConfig, down: LinkConfig) {
        self.shared.change(|state| state.configs = [up, down]);
    }

    /// Loses every new packet, both ways, until [`restore`](Self::restore).
    pub fn cut(&self) {
        self.shared.change(|state| state.is_cut = true);
    }

    /// Ends a [`cut`](Self::cut).
    pub fn restore(&self) {
        self.shared.change(|state| state.is_cut = false);
    }

    /// What it has done so far.
    pub fn counters(&self) -> ProxyCounters {
        let state = self.shared.lock();
        ProxyCounters { up: state.up.counters(), down: state.down.counters(), ..state.counters }
    }

    /// False once an error has ended it; [`stop`](Self::stop) returns that error.
    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
    }

    /// Stops it and returns the final counters.
    pub fn stop(mut self) -> io::Result<ProxyCounters> {
        self.join().map(|()| self.counters())
    }

    fn join(&mut self) -> io::Result<()> {
        let Some((stop, thread)) = self.running.take() else { return Ok(()) };
        drop(stop);
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the proxy's thread panicked")))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.join();
    }
}
