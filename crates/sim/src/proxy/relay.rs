//! The proxy's thread: moves datagrams between the sockets and the two links.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use freshwire_proto::Time;
use rustix::fd::AsFd;

use super::{Datagram, ProxyCounters, Shared, State};
use crate::{Link, sys};

/// One more client takes the place of the one that has been silent longest, as in a NAT.
const MAX_CLIENTS: usize = 512;
/// Datagrams read from one socket in a row, so that a flood cannot hold up delivery.
const READ_BATCH: usize = 64;
const MAX_DATAGRAM_BYTES: usize = 1 << 16;
const LATE_AFTER: Duration = Duration::from_millis(1);
const IPV4_UDP_HEADER_BYTES: usize = 28;
const IPV6_UDP_HEADER_BYTES: usize = 48;

/// Positions in the list that is waited on. The clients' sockets follow.
const STOP: usize = 0;
const FRONT: usize = 1;
const FIRST_CLIENT: usize = 2;

pub(super) struct Relay {
    /// Faces the clients.
    front: UdpSocket,
    server: SocketAddr,
    clients: Vec<Client>,
    shared: Arc<Shared>,
    buffer: Vec<u8>,
}

struct Client {
    address: SocketAddr,
    /// Stands for this client towards the server.
    socket: UdpSocket,
    last_used: Time,
}

impl Relay {
    pub(super) fn bind(
        bind: SocketAddr,
        server: SocketAddr,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        // Fail now, not at the first packet, if there is no route to the server.
        dial(server)?;
        if is_same_socket(bind, server) {
            let problem = "the proxy would forward to itself; give it a port of its own";
            return Err(io::Error::new(ErrorKind::InvalidInput, problem));
        }
        let front = open(bind)?;
        Ok(Self { front, server, clients: Vec::new(), shared, buffer: vec![0; MAX_DATAGRAM_BYTES] })
    }

    pub(super) fn local_addr(&self) -> io::Result<SocketAddr> {
        self.front.local_addr()
    }

    pub(super) fn run(mut self, stopped: &impl AsFd) -> io::Result<()> {
        sys::sharpen_timers();
        let shared = Arc::clone(&self.shared);
        let mut next_arrival = Time::NEVER;
        loop {
            let clients = self.clients.iter().map(|client| client.socket.as_fd());
            let sources = [stopped.as_fd(), self.front.as_fd()].into_iter().chain(clients);
            let readable = sys::wait_readable(sources, next_arrival - shared.now())?;
            let state = &mut *shared.lock();
            for source in readable {
                match source {
                    STOP => return Ok(()),
                    FRONT => self.read_clients(state),
                    _ => self.read_server(source - FIRST_CLIENT, state),
                }
            }
            self.deliver(state);
            next_arrival = state.up.next_arrival().min(state.down.next_arrival());
        }
    }

    fn read_clients(&mut self, state: &mut State) {
        for _ in 0..READ_BATCH {
            let Ok((length, client)) = self.front.recv_from(&mut self.buffer) else { return };
            self.offer(&mut state.up, client, length);
        }
    }

    fn read_server(&mut self, index: usize, state: &mut State) {
        for _ in 0..READ_BATCH {
            match self.clients[index].socket.recv(&mut self.buffer) {
                Ok(length) => self.offer(&mut state.down, self.clients[index].address, length),
                Err(error) => {
                    state.counters.refused +=
                        u64::from(error.kind() == ErrorKind::ConnectionRefused);
                    return;
                }
            }
        }
    }

    fn offer(&self, link: &mut Link<Datagram>, client: SocketAddr, length: usize) {
        let is_ipv4 = client.ip().to_canonical().is_ipv4();
        let header_bytes = if is_ipv4 { IPV4_UDP_HEADER_BYTES } else { IPV6_UDP_HEADER_BYTES };
        let datagram = Datagram { client, payload: self.buffer[..length].to_vec() };
        link.send(self.shared.now(), header_bytes + length, datagram);
    }

    fn deliver(&mut self, State { up, down, counters, .. }: &mut State) {
        while let Some(Datagram { client, payload }) = self.take_due(up, counters) {
            let sent = self.socket_for(client, counters).and_then(|socket| socket.send(&payload));
            match sent.map_err(|error| error.kind()) {
                Ok(_) => {}
                Err(ErrorKind::ConnectionRefused) => counters.refused += 1,
                Err(_) => counters.unsent += 1,
            }
        }
        while let Some(Datagram { client, payload }) = self.take_due(down, counters) {
            counters.unsent += u64::from(self.front.send_to(&payload, client).is_err());
        }
    }

    fn take_due(
        &self,
        link: &mut Link<Datagram>,
        counters: &mut ProxyCounters,
    ) -> Option<Datagram> {
        let now = self.shared.now();
        let lateness = now - link.next_arrival();
        counters.late += u64::from(lateness > LATE_AFTER);
        counters.worst_lateness = counters.worst_lateness.max(lateness);
        link.receive(now)
    }

    fn socket_for(
        &mut self,
        address: SocketAddr,
        counters: &mut ProxyCounters,
    ) -> io::Result<&UdpSocket> {
        let now = self.shared.now();
        let index = match self.clients.iter().position(|client| client.address == address) {
            Some(index) => index,
            None => {
                self.make_room();
                self.clients.push(Client { address, socket: dial(self.server)?, last_used: now });
                counters.clients += 1;
                self.clients.len() - 1
            }
        };
        self.clients[index].last_used = now;
        Ok(&self.clients[index].socket)
    }

    fn make_room(&mut self) {
        if self.clients.len() == MAX_CLIENTS {
            self.clients.sort_by_key(|client| client.last_used);
            self.clients.remove(0);
        }
    }
}

fn open(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    sys::enlarge_receive_buffer(&socket);
    Ok(socket)
}

fn dial(server: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = open((any, 0).into())?;
    socket.connect(server)?;
    Ok(socket)
}

fn is_same_socket(front: SocketAddr, server: SocketAddr) -> bool {
    let is_on_this_host = || UdpSocket::bind((server.ip(), 0)).is_ok();
    let is_any = front.ip().is_unspecified() || server.ip().is_unspecified();
    front == server || (front.port() == server.port() && is_any && is_on_this_host())
}
