//! Connected, blocking UDP sockets: no encryption, acknowledgement or pacing.

use std::net::UdpSocket;

use anyhow::Result;

use super::Pipe;

pub struct Udp(UdpSocket);

impl Pipe for Udp {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        invite(&socket.local_addr()?.to_string())?;
        socket.connect(socket.peek_from(&mut [0])?.1)?;
        Ok(Self(socket))
    }

    fn dial(address: &str) -> Result<Self> {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.connect(address)?;
        Ok(Self(socket))
    }

    fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.0.send(message).map(drop)?)
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        Ok(self.0.recv(message).map(drop)?)
    }
}
