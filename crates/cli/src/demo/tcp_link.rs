//! A slow link for TCP that needs no root: a relay that holds bytes back, but cannot lose them.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use crate::sys::{host_time, sleep_until};

const SEGMENT_BYTES: usize = 1448;
/// IPv4 and TCP with timestamps.
const HEADER_BYTES: usize = 52;

/// What both emulations of a link, for TCP and for UDP, have in common.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) bits_per_second: u64,
    pub(super) delay: Duration,
    pub(super) buffer: Duration,
}

/// Relays one connection to `server`, until either end closes it. Returns the address to dial.
pub(super) fn relay(server: SocketAddr, shape: Shape) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    // A failure here closes the sockets, and the two ends report it.
    thread::spawn(move || -> io::Result<()> {
        let (client, server) = (listener.accept()?.0, TcpStream::connect(server)?);
        let (to_client, from_server) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || carry(from_server, to_client, shape));
        carry(client, server, shape)
    });
    Ok(address)
}

fn carry(mut from: TcpStream, to: TcpStream, shape: Shape) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (in_flight, arrivals) = mpsc::channel();
    thread::spawn(move || deliver(&arrivals, to));
    let (mut segment, mut link_free) = ([0; SEGMENT_BYTES], host_time());
    loop {
        let bytes = from.read(&mut segment)?;
        let bits = 8 * (bytes + HEADER_BYTES);
        let on_the_wire = Duration::from_secs_f64(bits as f64 / shape.bits_per_second as f64);
        link_free = link_free.max(host_time()) + on_the_wire;
        if bytes == 0
            || in_flight.send((link_free + shape.delay, segment[..bytes].to_vec())).is_err()
        {
            return Ok(());
        }
        // A full buffer pushes back on the sender, where a real one would drop and make it slow down.
        sleep_until(link_free.saturating_sub(shape.buffer));
    }
}

fn deliver(arrivals: &mpsc::Receiver<(Duration, Vec<u8>)>, mut to: TcpStream) -> io::Result<()> {
    for (due, segment) in arrivals {
        sleep_until(due);
        to.write_all(&segment)?;
    }
    to.shutdown(Shutdown::Write)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_arrives_and_no_sooner_than_the_link_allows() {
        let delay = Duration::from_millis(20);
        let shape = Shape { bits_per_second: 8_000_000, delay, buffer: delay };
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = relay(server.local_addr().unwrap(), shape).unwrap();
        let sent: Vec<u8> = (0..50_000_u32).map(|index| index as u8).collect();

        let (start, mut client) = (host_time(), TcpStream::connect(address).unwrap());
        client.write_all(&sent).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let mut received = Vec::new();
        server.accept().unwrap().0.read_to_end(&mut received).unwrap();

        assert_eq!(received, sent);
        assert!(host_time() - start >= Duration::from_millis(50) + delay);
    }
}
