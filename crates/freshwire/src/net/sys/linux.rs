//! The network path's Linux calls.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr, UdpSocket};

use quinn_udp::{RecvMeta, UdpSocketState};
use socket2::{MsgHdr, SockRef, Socket};

use super::Origin;

/// The two lowest bits of the traffic class are for congestion marks.
const DSCP_SHIFT: u32 = 2;
/// The level and type of the control messages `IP_PKTINFO` and `IPV6_PKTINFO`.
const IPV4_PACKET_INFO: [i32; 2] = [0, 8];
const IPV6_PACKET_INFO: [i32; 2] = [41, 50];

/// How a socket sends and receives many packets in one call.
pub(super) struct Offload {
    state: UdpSocketState,
    marked: bool,
}

impl Offload {
    /// Also makes the socket non-blocking.
    pub(super) fn new(udp: &UdpSocket, dscp: Option<u8>) -> io::Result<Self> {
        if let Some(dscp) = dscp {
            mark(&SockRef::from(udp), udp.local_addr()?.is_ipv6(), dscp)?;
        }
        Ok(Self { state: UdpSocketState::new(udp.into())?, marked: dscp.is_some() })
    }

    pub(super) fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    #[inline]
    pub(super) fn max_segments(&self) -> usize {
        if self.marked { 1 } else { self.state.max_gso_segments() }
    }

    #[inline]
    pub(super) fn send(
        &self,
        udp: &UdpSocket,
        to: Origin,
        packets: &[u8],
        segment_bytes: Option<usize>,
    ) -> io::Result<()> {
        match (to.local, segment_bytes) {
            (None, None) => udp.send_to(packets, to.remote).map(drop),
            // quinn-udp sets the traffic class of each packet, which would wipe the mark.
            (Some(local), None) if self.marked => send_from(udp, local, to.remote, packets),
            _ => self.state.try_send(udp.into(), &to.transmit(packets, segment_bytes)),
        }
    }

    /// Returns how many slots it has filled.
    #[inline]
    pub(super) fn receive(
        &self,
        udp: &UdpSocket,
        slots: &mut [IoSliceMut<'_>],
        metas: &mut [RecvMeta],
    ) -> io::Result<usize> {
        self.state.recv(udp.into(), slots, metas)
    }
}

/// Marks all that the socket sends with a differentiated services code point.
fn mark(socket: &Socket, ipv6: bool, dscp: u8) -> io::Result<()> {
    let class = u32::from(dscp) << DSCP_SHIFT;
    if ipv6 {
        socket.set_tclass_v6(class)?;
    }
    // An IPv6 socket uses this one for its IPv4 peers.
    socket.set_tos_v4(class)
}

/// Sends a packet from one of the several addresses that the socket is bound to.
fn send_from(
    socket: &UdpSocket,
    local: IpAddr,
    remote: SocketAddr,
    packet: &[u8],
) -> io::Result<()> {
    const ANY_INTERFACE: [u8; 4] = [0; 4];
    const UNUSED_ADDRESS: [u8; 4] = [0; 4];
    let control = match local {
        IpAddr::V4(ip) => {
            control(IPV4_PACKET_INFO, &[&ANY_INTERFACE, &ip.octets(), &UNUSED_ADDRESS])
        }
        IpAddr::V6(ip) => control(IPV6_PACKET_INFO, &[&ip.octets(), &ANY_INTERFACE]),
    };
    let (remote, buffers) = (remote.into(), [IoSlice::new(packet)]);
    let message = MsgHdr::new().with_addr(&remote).with_buffers(&buffers).with_control(&control);
    SockRef::from(socket).sendmsg(&message, 0).map(drop)
}

/// A `cmsghdr` and its data, as the kernel lays them out.
fn control(level_and_type: [i32; 2], fields: &[&[u8]]) -> Vec<u8> {
    let body = [level_and_type.map(i32::to_ne_bytes).as_flattened(), &fields.concat()].concat();
    [&(size_of::<usize>() + body.len()).to_ne_bytes(), &body[..]].concat()
}

/// The name of the interface that has the default IPv4 route.
pub(super) fn default_interface() -> Option<String> {
    let routes = std::fs::read_to_string("/proc/net/route").ok()?;
    routes.lines().find_map(|route| {
        let mut columns = route.split_whitespace();
        let (interface, destination) = (columns.next()?, columns.next()?);
        (destination == "00000000").then(|| interface.to_owned())
    })
}

pub(super) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
