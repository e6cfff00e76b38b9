//! The network path's calls on other systems than Linux, through std and quinn-udp.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::UdpSocket;

use quinn_udp::{RecvMeta, UdpSocketState};

use super::Origin;

/// How a socket sends and receives many packets in one call. `None` where the system refuses one
/// of quinn-udp's options, and packets go one by one, from the address that the system picks.
pub(super) struct Offload(Option<UdpSocketState>);

impl Offload {
    /// Also makes the socket non-blocking.
    pub(super) fn new(udp: &UdpSocket, dscp: Option<u8>) -> io::Result<Self> {
        if dscp.is_some() {
            // Windows would take the option, and ignore it.
            let problem = "only Linux lets a program mark its packets; leave out `dscp`";
            return Err(io::Error::new(ErrorKind::Unsupported, problem));
        }
        udp.set_nonblocking(true)?;
        let state = UdpSocketState::new(udp.into());
        Ok(Self(state.inspect_err(|error| tracing::debug!(%error, "no UDP offload")).ok()))
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.0.as_ref().is_none_or(UdpSocketState::may_fragment)
    }

    pub(super) fn max_segments(&self) -> usize {
        self.0.as_ref().map_or(1, UdpSocketState::max_gso_segments)
    }

    pub(super) fn send(
        &self,
        udp: &UdpSocket,
        to: Origin,
        packets: &[u8],
        segment_bytes: Option<usize>,
    ) -> io::Result<()> {
        match &self.0 {
            Some(state) if to.local.is_some() || segment_bytes.is_some() => {
                state.try_send(udp.into(), &to.transmit(packets, segment_bytes))
            }
            _ => udp.send_to(packets, to.remote).map(drop),
        }
    }

    /// Returns how many slots it has filled.
    pub(super) fn receive(
        &self,
        udp: &UdpSocket,
        slots: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> io::Result<usize> {
        let mut filled = 0;
        while filled < slots.len() {
            match self.receive_once(udp, &mut slots[filled..], &mut metas[filled..]) {
                Ok(more) => filled += more,
                Err(error) if filled == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(filled)
    }

    fn receive_once(
        &self,
        udp: &UdpSocket,
        slots: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> io::Result<usize> {
        if let Some(state) = &self.0 {
            return state.recv(udp.into(), slots, metas);
        }
        let (len, addr) = udp.recv_from(&mut slots[0])?;
        metas[0] = RecvMeta { addr, len, stride: len, ..RecvMeta::default() };
        Ok(1)
    }
}

/// Not known, so a ticket lists addresses by the names of their interfaces.
pub(super) fn default_interface() -> Option<String> {
    None
}

pub(super) fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_default()
}
