//! A NAT between one client and a listener, which can change the client's address and tamper
//! with packets.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use freshwire::{Listener, Ticket};

use crate::support::address;

const IDLE_PAUSE: Duration = Duration::from_micros(500);

/// Gives the packets to pass on in place of one.
type Tamper = Box<dyn FnMut(&[u8]) -> Vec<Vec<u8>> + Send>;

pub(crate) struct Relay {
    pub(crate) ticket: Ticket,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    /// The client's address, as the listener sees it.
    back: Mutex<UdpSocket>,
    tamper: Mutex<Tamper>,
    stop: AtomicBool,
}

impl Relay {
    pub(crate) fn start(listener: &Listener) -> Self {
        let (front, server) = (bind(Ipv4Addr::LOCALHOST), address(listener));
        let ticket = listener.ticket().via(front.local_addr().unwrap()).unwrap();
        let shared = Arc::new(Shared {
            back: Mutex::new(bind(Ipv4Addr::LOCALHOST)),
            tamper: Mutex::new(Box::new(|packet| vec![packet.to_vec()])),
            stop: AtomicBool::new(false),
        });
        let running = Arc::clone(&shared);
        Self { ticket, shared, thread: Some(thread::spawn(move || running.run(&front, server))) }
    }

    /// Gives the client a new address and port. What is sent to the old ones is lost.
    pub(crate) fn rebind(&self, ip: Ipv4Addr) {
        *self.shared.back.lock().unwrap() = bind(ip);
    }

    pub(crate) fn tamper(&self, tamper: impl FnMut(&[u8]) -> Vec<Vec<u8>> + Send + 'static) {
        *self.shared.tamper.lock().unwrap() = Box::new(tamper);
    }
}

impl Shared {
    fn run(&self, front: &UdpSocket, server: SocketAddr) {
        let mut client = None;
        while !self.stop.load(Ordering::Relaxed) {
            let back = self.back.lock().unwrap();
            client = self.pass(front, &back, server).or(client);
            if let Some(client) = client {
                self.pass(&back, front, client);
            }
            drop(back);
            thread::sleep(IDLE_PAUSE);
        }
    }

    /// Returns who sent last.
    fn pass(&self, from: &UdpSocket, out: &UdpSocket, to: SocketAddr) -> Option<SocketAddr> {
        let (mut buffer, mut sender) = ([0; 2048], None);
        while let Ok((size, source)) = from.recv_from(&mut buffer) {
            sender = Some(source);
            for packet in self.tamper.lock().unwrap()(&buffer[..size]) {
                let _ = out.send_to(&packet, to);
            }
        }
        sender
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
    }
}

fn bind(ip: Ipv4Addr) -> UdpSocket {
    let socket = UdpSocket::bind((ip, 0)).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}
