//! A pair of blocking Unix datagram sockets.

use std::os::unix::net::UnixDatagram;
use std::path::Path;

use anyhow::Result;

use super::{Bytes, Pipe, Role};

pub struct Socket {
    socket: UnixDatagram,
    connected: bool,
}

impl Pipe for Socket {
    fn open(place: &Path, role: Role) -> Result<Self> {
        let connected = role == Role::Partner;
        let socket = UnixDatagram::bind(place.join(if connected { "partner" } else { "lead" }))?;
        if connected {
            socket.connect(place.join("lead"))?;
        }
        Ok(Self { socket, connected })
    }

    fn send(&mut self, message: &Bytes) -> Result<()> {
        self.socket.send(message)?;
        Ok(())
    }

    fn recv(&mut self, message: &mut Bytes) -> Result<()> {
        if self.connected {
            self.socket.recv(message)?;
        } else {
            let (_, partner) = self.socket.recv_from(message)?;
            self.socket.connect_addr(&partner)?;
            self.connected = true;
        }
        Ok(())
    }
}
