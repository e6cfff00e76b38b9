//! One TCP stream with `TCP_NODELAY`, under the kernel's own congestion control.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use links_workload::{EVENT, Entry, Job, Log, Role, Sender, play, until};
use socket2::{Domain, Socket, Type};

use super::newest::Newest;
use crate::sys;

/// What one segment carries at an MTU of 1500, with timestamps.
const SEGMENT_BYTES: usize = 1448;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sends {
    /// Every update, in order.
    Everything,
    /// Nothing waits in the kernel, and above it only each key's newest value does.
    Newest,
}

pub(super) fn run(job: &Job, control: &str, sends: Sends) -> Result<()> {
    match job.role {
        Role::Send => play(job, || Stream::connect(job, control, sends)),
        Role::Flood => flood(job, Stream::connect(job, control, sends)?),
        Role::Receive => receive(job),
    }
}

struct Stream {
    socket: TcpStream,
    sends: Sends,
    pinned: bool,
    newest: Newest,
    /// Bytes that are bound to go next.
    unwritten: Vec<u8>,
}

impl Stream {
    fn connect(job: &Job, control: &str, sends: Sends) -> Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_tcp_congestion(control.as_bytes()).with_context(|| {
            format!("this kernel does not offer {control}; try `modprobe tcp_{control}`")
        })?;
        socket.set_tcp_nodelay(true)?;
        if sends == Sends::Newest {
            socket.set_tcp_notsent_lowat(1)?;
        }
        socket.connect(&job.address.parse::<SocketAddr>()?.into())?;
        socket.set_nonblocking(true)?;
        let (newest, unwritten) = Default::default();
        Ok(Self { socket: socket.into(), sends, pinned: job.pinned, newest, unwritten })
    }

    /// Writes until all is written or the socket is still full at `deadline`.
    fn write_until(&mut self, deadline: Duration) -> Result<()> {
        while !(self.unwritten.is_empty() && self.newest.is_empty())
            && sys::wait_writable(&self.socket, deadline)?
        {
            if self.unwritten.is_empty() {
                self.unwritten = self.newest.take(SEGMENT_BYTES);
            }
            match self.socket.write(&self.unwritten) {
                Ok(written) => drop(self.unwritten.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Sender for Stream {
    fn send(&mut self, key: u32, payload: &[u8], next: Option<u32>) -> Result<()> {
        match self.sends {
            Sends::Everything => self.unwritten.extend(payload),
            Sends::Newest => self.newest.push(key, payload, self.pinned),
        }
        if next.is_none() { self.write_until(Duration::ZERO) } else { Ok(()) }
    }

    fn idle(&mut self, deadline: Duration) -> Result<()> {
        self.write_until(deadline)?;
        std::thread::sleep(until(deadline).unwrap_or_default());
        Ok(())
    }
}

fn flood(job: &Job, mut stream: Stream) -> Result<()> {
    let payload = Entry { time: Duration::ZERO, key: EVENT, serial: 0 }.payload(job.event_bytes);
    stream.idle(job.start)?;
    while until(job.end).is_some() {
        stream.unwritten.extend(&payload);
        stream.write_until(job.end)?;
    }
    Ok(())
}

fn receive(job: &Job) -> Result<()> {
    let listener = TcpListener::bind(&job.address)?;
    let mut log = Log::announce(job, &job.address);
    ensure!(sys::wait_readable(&[&listener], job.end)?, "nobody connected");
    let (mut stream, _) = listener.accept()?;
    let (mut buffer, mut unread) = (vec![0; 1 << 16], Vec::new());
    while sys::wait_readable(&[&stream], job.end)? {
        let Ok(length @ 1..) = stream.read(&mut buffer) else { break };
        unread.extend(&buffer[..length]);
        unread.drain(..log.record_all(job, &unread));
    }
    log.print()
}
