//! The same fan-out through nats-server: a subject for each room, and a connection for each member.
//!
//! It is spared some of a hub's work. There is no TLS, and the members never change rooms. The
//! client is the least that the protocol allows, so that the server is what is measured.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use freshwire_bots::{Figures, Tally};
use mio::{Events, Interest, Poll, Token};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::Rig;
use super::capacity::Outcome;
use super::large_map::{ROOMS_IN_VIEW, rooms_for};
use super::load::{self, Timing};
use super::worker::{Role, Worker, say};

const MOVE_INTERVAL: Duration = Duration::from_millis(50);
/// A world's payload, and the position that goes with it.
const MESSAGE_BYTES: usize = 76 + 12;
/// Subjects have a fixed width, so every `MSG` has this before its payload.
const HEAD: &str = "MSG 0000 0 88\r\n";
const FRAME_BYTES: usize = HEAD.len() + MESSAGE_BYTES + 2;
/// As the bots do, the client looks this often, so that the server never pays for waking it.
const LOOK_INTERVAL: Duration = Duration::from_micros(500);
const START_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct Job {
    server: SocketAddr,
    members: usize,
    rooms: usize,
    timing: Timing,
}

/// A server on loopback, once it listens.
pub fn start(core: Option<usize>) -> Result<(Worker, SocketAddr)> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new("nats-server");
    command.args(["-a", "127.0.0.1", "-p", &address.port().to_string()]).stderr(Stdio::null());
    let (server, began) = (Worker::start(core, &mut command)?, Instant::now());
    while TcpStream::connect(address).is_err() {
        ensure!(began.elapsed() < START_TIMEOUT, "nats-server does not listen");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok((server, address))
}

pub(super) fn measure(rig: &Rig, members: usize, visible: usize) -> Result<Outcome> {
    let (server, address) = start(Some(rig.cores.ours))?;
    let empty_bytes = server.peak_bytes()?;
    let job =
        Job { server: address, members, rooms: rooms_for(members, visible), timing: rig.timing };
    let mut load = Worker::spawn(Some(rig.cores.partner), &Role::NatsLoad(job))?;
    let run = load::follow(&mut load, || server.read_cpu())?;
    Ok(Outcome::new(run, server.peak_bytes()? - empty_bytes, true))
}

struct Client {
    stream: mio::net::TcpStream,
    room: usize,
    viewers: usize,
    /// The starts of a message that is partly read, and of one that is partly written.
    unread: Vec<u8>,
    unsent: Vec<u8>,
}

impl Job {
    pub(super) fn serve(self) -> Result<()> {
        freshwire_bots::raise_file_limit();
        let (mut poll, mut clients) = (Poll::new()?, Vec::new());
        for member in 0..self.members {
            let mut client = self.connect(member % self.rooms)?;
            poll.registry().register(&mut client.stream, Token(member), Interest::READABLE)?;
            clients.push(client);
        }
        let epoch = Instant::now();
        drive(&mut poll, &mut clients, epoch, self.timing.warm_up)?;
        say(&())?;
        say(&drive(&mut poll, &mut clients, epoch, self.timing.measured)?)
    }

    fn connect(&self, room: usize) -> Result<Client> {
        let mut stream = TcpStream::connect(self.server)?;
        stream.set_nodelay(true)?;
        let mut greeting =
            String::from("CONNECT {\"verbose\":false,\"echo\":false,\"protocol\":1}\r\n");
        let mut in_view = 0;
        for sid in 0..ROOMS_IN_VIEW {
            let seen = (room + self.rooms + sid - ROOMS_IN_VIEW / 2) % self.rooms;
            greeting += &format!("SUB {seen:04} {sid}\r\n");
            in_view += (self.members - seen).div_ceil(self.rooms);
        }
        stream.write_all((greeting + "PING\r\n").as_bytes())?;
        let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
        lines.find(|line| line == "PONG").context("nats-server has refused a client")?;
        stream.set_nonblocking(true)?;
        let stream = mio::net::TcpStream::from_std(stream);
        Ok(Client { stream, room, viewers: in_view - 1, unread: Vec::new(), unsent: Vec::new() })
    }
}

/// Publishes as evenly as the bots move, and reads all that comes.
fn drive(
    poll: &mut Poll,
    clients: &mut [Client],
    epoch: Instant,
    duration: Duration,
) -> Result<Figures> {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let (start, cpu, count) = (Instant::now(), cpu_time()?, clients.len());
    let (mut tally, mut events, mut buffer) =
        (Tally::default(), Events::with_capacity(count), vec![0; 1 << 16]);
    let (mut next, mut last_look) = (0, start);
    while start.elapsed() < duration {
        let due = (start.elapsed().div_duration_f64(MOVE_INTERVAL) * count as f64) as usize + 1;
        for turn in next..due {
            clients[turn % count].publish(epoch.elapsed(), &mut tally)?;
        }
        next = due;
        std::thread::sleep(LOOK_INTERVAL.saturating_sub(last_look.elapsed()));
        last_look = Instant::now();
        poll.poll(&mut events, Some(Duration::ZERO))?;
        for event in &events {
            clients[event.token().0].read(&mut buffer, epoch, &mut tally)?;
        }
    }
    Ok(tally.figures(count, MOVE_INTERVAL, start.elapsed(), cpu_time()? - cpu))
}

impl Client {
    /// Skips the move if the server has yet to take the last.
    fn publish(&mut self, now: Duration, tally: &mut Tally) -> Result<()> {
        if self.unsent.is_empty() {
            write!(self.unsent, "PUB {:04} {MESSAGE_BYTES}\r\n", self.room)?;
            self.unsent.extend((now.as_micros() as u64).to_le_bytes());
            self.unsent.extend([0; MESSAGE_BYTES - 8].iter().chain(b"\r\n"));
            tally.moved(self.viewers);
        }
        let written = unless_blocked(self.stream.write(&self.unsent))?;
        self.unsent.drain(..written.unwrap_or(0));
        Ok(())
    }

    fn read(&mut self, buffer: &mut [u8], epoch: Instant, tally: &mut Tally) -> Result<()> {
        loop {
            let kept = self.unread.len();
            buffer[..kept].copy_from_slice(&self.unread);
            let Some(read) = unless_blocked(self.stream.read(&mut buffer[kept..]))? else {
                return Ok(());
            };
            ensure!(read > 0, "nats-server has dropped a client");
            let (now, mut rest) = (epoch.elapsed(), &buffer[..kept + read]);
            loop {
                if rest.starts_with(b"MSG ") {
                    let Some((frame, after)) = rest.split_at_checked(FRAME_BYTES) else { break };
                    let sent = u64::from_le_bytes(frame[HEAD.len()..][..8].try_into()?);
                    tally.arrived(now - Duration::from_micros(sent));
                    rest = after;
                } else if let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
                    match &rest[..end] {
                        b"PING\r" => self.stream.write_all(b"PONG\r\n")?,
                        line if line.starts_with(b"INFO") => {}
                        line => bail!("nats-server says {}", line.escape_ascii()),
                    }
                    rest = &rest[end + 1..];
                } else {
                    break;
                }
            }
            rest.clone_into(&mut self.unread);
            if kept + read < buffer.len() {
                return Ok(());
            }
        }
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}
