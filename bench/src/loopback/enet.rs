//! ENet's reliable packets, from the system's library. They are not encrypted.

use std::ffi::{c_int, c_void};
use std::net::Ipv4Addr;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};

use super::{Pipe, RECEIVE_BUFFER_BYTES};

const RELIABLE: u32 = 1;
const RECEIVE_BUFFER_OPTION: c_int = 3;
const CONNECT: c_int = 1;
const DISCONNECT: c_int = 2;
const RECEIVE: c_int = 3;
const WAIT_MILLIS: u32 = 1000;
/// ENet never pushes back, and walks its whole queue at each service. This fills its 64 KiB window.
const MOST_QUEUED: usize = 800;

static FREED: AtomicUsize = AtomicUsize::new(0);

#[repr(C)]
struct Address {
    host: [u8; 4],
    port: u16,
    _align: [u32; 0],
}

/// The first fields of `ENetHost`.
#[repr(C)]
struct Host {
    socket: c_int,
    address: Address,
}

#[repr(C)]
struct Packet {
    references: usize,
    flags: u32,
    data: *mut u8,
    bytes: usize,
    on_free: Option<extern "C" fn(*mut Packet)>,
    user_data: *mut c_void,
}

#[repr(C)]
struct Event {
    kind: c_int,
    peer: *mut c_void,
    channel: u8,
    data: u32,
    packet: *mut Packet,
}

#[link(name = "enet")]
unsafe extern "C" {
    safe fn enet_initialize() -> c_int;
    safe fn enet_host_create(
        at: &Address,
        peers: usize,
        channels: usize,
        down: u32,
        up: u32,
    ) -> *mut Host;
    safe fn enet_socket_set_option(socket: c_int, option: c_int, value: c_int) -> c_int;
    fn enet_host_destroy(host: *mut Host);
    fn enet_host_connect(host: *mut Host, to: &Address, channels: usize, data: u32) -> *mut c_void;
    fn enet_host_service(host: *mut Host, event: &mut Event, millis: u32) -> c_int;
    fn enet_packet_create(data: *const u8, bytes: usize, flags: u32) -> *mut Packet;
    fn enet_packet_destroy(packet: *mut Packet);
    fn enet_peer_send(peer: *mut c_void, channel: u8, packet: *mut Packet) -> c_int;
}

pub struct Enet {
    host: NonNull<Host>,
    peer: *mut c_void,
}

fn loopback(port: u16) -> Address {
    Address { host: Ipv4Addr::LOCALHOST.octets(), port, _align: [] }
}

extern "C" fn count_freed(_: *mut Packet) {
    FREED.store(FREED.load(Relaxed) + 1, Relaxed);
}

impl Enet {
    fn new() -> Result<Self> {
        ensure!(enet_initialize() == 0, "ENet did not start");
        let host =
            NonNull::new(enet_host_create(&loopback(0), 1, 1, 0, 0)).context("no ENet host")?;
        let enet = Self { host, peer: ptr::null_mut() };
        enet_socket_set_option(
            enet.host().socket,
            RECEIVE_BUFFER_OPTION,
            RECEIVE_BUFFER_BYTES as c_int,
        );
        Ok(enet)
    }

    fn host(&self) -> &Host {
        // SAFETY: the host lives until we are dropped, and changes only in calls on `&mut self`.
        unsafe { self.host.as_ref() }
    }

    /// Sends what is queued, and receives.
    fn service(&mut self, millis: u32) -> Result<Event> {
        let (peer, packet) = (ptr::null_mut(), ptr::null_mut());
        let mut event = Event { kind: 0, peer, channel: 0, data: 0, packet };
        // SAFETY: the host is alive.
        if unsafe { enet_host_service(self.host.as_ptr(), &mut event, millis) } < 0
            || event.kind == DISCONNECT
        {
            bail!("ENet lost its peer");
        }
        Ok(event)
    }

    fn next(&mut self, kind: c_int) -> Result<Event> {
        loop {
            let event = self.service(WAIT_MILLIS)?;
            if event.kind == kind {
                return Ok(event);
            }
        }
    }
}

impl Pipe for Enet {
    fn listen(invite: impl FnOnce(&str) -> Result<()>) -> Result<Self> {
        let mut enet = Self::new()?;
        invite(&enet.host().address.port.to_string())?;
        enet.peer = enet.next(CONNECT)?.peer;
        Ok(enet)
    }

    fn dial(port: &str) -> Result<Self> {
        let mut enet = Self::new()?;
        // SAFETY: the host is alive.
        unsafe { enet_host_connect(enet.host.as_ptr(), &loopback(port.parse()?), 1, 0) };
        enet.peer = enet.next(CONNECT)?.peer;
        Ok(enet)
    }

    /// The next service sends it, together with the acknowledgement.
    fn send(&mut self, message: &[u8]) -> Result<()> {
        // SAFETY: the packet copies the bytes, and is ours until the connected peer takes it.
        unsafe {
            let packet = enet_packet_create(message.as_ptr(), message.len(), RELIABLE);
            packet.as_mut().context("ENet is out of memory")?.on_free = Some(count_freed);
            ensure!(enet_peer_send(self.peer, 0, packet) == 0, "ENet refused a packet");
        }
        Ok(())
    }

    fn recv(&mut self, message: &mut [u8]) -> Result<()> {
        let packet = self.next(RECEIVE)?.packet;
        // SAFETY: a receive event hands us a packet, which we free after reading its bytes.
        unsafe {
            message.copy_from_slice(std::slice::from_raw_parts((*packet).data, (*packet).bytes));
            enet_packet_destroy(packet);
        }
        Ok(())
    }

    fn flood(&mut self, message: &[u8]) -> Result<()> {
        let mut sent = 0;
        loop {
            while sent - FREED.load(Relaxed) < MOST_QUEUED {
                self.send(message)?;
                sent += 1;
            }
            self.service(0)?;
        }
    }
}

impl Drop for Enet {
    fn drop(&mut self) {
        // SAFETY: nothing uses the host after this.
        unsafe { enet_host_destroy(self.host.as_ptr()) };
    }
}
