//! A non-blocking UDP socket that sends and receives in batches.

use std::cell::Cell;
use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::thread::LocalKey;

use bytes::BytesMut;
use quinn_udp::{RecvMeta, Transmit};
use rustix::fd::{AsFd, BorrowedFd};
use socket2::{Domain, Type};

use super::sys::Offload;
use crate::fork::{ForkPause, Unshared};

/// Room for what arrives while a reader is descheduled. The system may grant less.
const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
/// The kernel merges packets of one flow up to this size.
const SLOT_BYTES: usize = 1 << 16;
const SLOTS: usize = 8;

thread_local! {
    /// Shared by all sockets, and touched only as far as packets fill it.
    static INBOX: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Socket {
    udp: Unshared<UdpSocket>,
    offload: Offload,
    address: SocketAddr,
}

/// The two ends of a received packet.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) remote: SocketAddr,
    /// Which of this host's addresses the answer must come from, if the socket has several.
    pub(crate) local: Option<IpAddr>,
}

impl Origin {
    /// `packets`, on their way back there.
    pub(super) fn transmit(self, packets: &[u8], segment_size: Option<usize>) -> Transmit<'_> {
        let Self { remote: destination, local: src_ip } = self;
        Transmit { destination, ecn: None, contents: packets, segment_size, src_ip }
    }
}

impl Socket {
    /// `[::]` takes IPv4 too, and IPv4 alone on a host without IPv6.
    pub(crate) fn bind(address: SocketAddr, dscp: Option<u8>) -> io::Result<Self> {
        let pause = ForkPause::begin();
        let socket = match socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None) {
            Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
                drop(pause);
                return Self::bind((Ipv4Addr::UNSPECIFIED, address.port()).into(), dscp);
            }
            other => other?,
        };
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.bind(&address.into())?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES)?;
        let udp = pause.unshare(UdpSocket::from(socket));
        let offload = Offload::new(&udp, dscp)?;
        Ok(Self { address: udp.local_addr()?, udp, offload })
    }

    /// A socket for talking to `remote`. It is tied to no interface, so it follows the route.
    pub(crate) fn towards(remote: SocketAddr, dscp: Option<u8>) -> io::Result<Self> {
        let ip: IpAddr = match (remote.is_ipv4(), remote.ip().is_loopback()) {
            (true, true) => Ipv4Addr::LOCALHOST.into(),
            (true, false) => Ipv4Addr::UNSPECIFIED.into(),
            (false, true) => Ipv6Addr::LOCALHOST.into(),
            (false, false) => Ipv6Addr::UNSPECIFIED.into(),
        };
        Self::bind((ip, 0).into(), dscp)
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.udp.is_inherited()
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether a packet that is too large for the path is dropped rather than fragmented, so that
    /// a probe can tell.
    pub(super) fn can_probe_sizes(&self) -> bool {
        !self.offload.may_fragment()
    }

    /// How many packets one call to [`send`](Self::send) may carry.
    pub(super) fn max_segments(&self) -> usize {
        self.offload.max_segments()
    }

    /// Sends `packets`, cut every `segment_bytes` if that is given. What the system refuses is
    /// lost as on any link: holding it for later would only make it stale.
    pub(crate) fn send(&self, to: Origin, packets: &[u8], segment_bytes: Option<usize>) {
        if let Err(error) = self.offload.send(&self.udp, to, packets, segment_bytes) {
            tracing::trace!(%error, remote = %to.remote, "a packet was not sent");
        }
    }

    /// Hands one batch of packets to `handle`, and returns whether more may wait.
    pub(crate) fn receive(&self, mut handle: impl FnMut(Origin, BytesMut)) -> bool {
        with_scratch(&INBOX, |inbox| {
            if inbox.is_empty() {
                *inbox = vec![0; SLOTS * SLOT_BYTES];
            }
            let mut chunks = inbox.chunks_mut(SLOT_BYTES).map(IoSliceMut::new);
            let mut slots: [_; SLOTS] = std::array::from_fn(|_| chunks.next().expect("sized so"));
            let mut metas = [RecvMeta::default(); SLOTS];
            let filled = match self.offload.receive(&self.udp, &mut slots, &mut metas) {
                Ok(filled) => filled,
                Err(error) => return error.kind() != io::ErrorKind::WouldBlock,
            };
            for (slot, meta) in slots.iter().zip(&metas).take(filled) {
                let local = meta.dst_ip.filter(|_| self.address.ip().is_unspecified());
                let mut packets = BytesMut::from(&slot[..meta.len]);
                while packets.len() > meta.stride.max(1) {
                    handle(
                        Origin { remote: meta.addr, local },
                        packets.split_to(meta.stride.max(1)),
                    );
                }
                handle(Origin { remote: meta.addr, local }, packets);
            }
            filled == SLOTS
        })
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.udp.as_fd()
    }
}

/// Lends a thread's buffer, or a new one while the thread is ending.
#[inline]
pub(super) fn with_scratch<B: Default, T>(
    key: &'static LocalKey<Cell<B>>,
    use_it: impl FnOnce(&mut B) -> T,
) -> T {
    let mut buffer = key.try_with(Cell::take).unwrap_or_default();
    let outcome = use_it(&mut buffer);
    let _ = key.try_with(|slot| slot.set(buffer));
    outcome
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Duration;

    use socket2::SockRef;

    use super::*;

    /// Only the congestion bits of a received packet's traffic class can be read without unsafe
    /// code, so one of them stands witness for the rest.
    #[test]
    fn the_code_point_survives_each_way_of_sending() {
        const WITNESS: u32 = 1;
        let sender = Socket::bind((Ipv4Addr::UNSPECIFIED, 0).into(), Some(46)).unwrap();
        let class = SockRef::from(&sender.udp).tos_v4().unwrap();
        assert_eq!(class, 46 << 2);
        SockRef::from(&sender.udp).set_tos_v4(class | WITNESS).unwrap();

        let receiver = Socket::bind((Ipv4Addr::LOCALHOST, 0).into(), None).unwrap();
        receiver.udp.set_nonblocking(false).unwrap();
        receiver.udp.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        for local in [None, Some(Ipv4Addr::new(127, 0, 0, 2).into())] {
            sender.send(Origin { remote: receiver.address, local }, b"x", None);
            let (mut packet, mut metas) = ([0], [RecvMeta::default()]);
            let slots = &mut [IoSliceMut::new(&mut packet)];
            receiver.offload.receive(&receiver.udp, slots, &mut metas).unwrap();
            assert_eq!(metas[0].ecn.map(|bits| bits as u32), Some(WITNESS));
            assert_eq!(metas[0].addr.ip(), local.unwrap_or(Ipv4Addr::LOCALHOST.into()));
        }
    }
}
