//! Bare datagrams: nothing is acknowledged or sent again.

use std::net::UdpSocket;
use std::time::Duration;

use anyhow::{Result, bail};
use links_workload::{Job, Log, Role, Sender, now, play, until};

use super::newest::Newest;

const MAX_PAYLOAD_BYTES: usize = 1400;
const HEADER_BYTES: usize = 28;
/// Just under the link's rate, so that no queue forms.
const SHARE_OF_TOLD_RATE: f64 = 0.98;

pub(super) fn run(job: &Job) -> Result<()> {
    match job.role {
        Role::Send => play(job, || Datagrams::connect(job)),
        Role::Receive => receive(job),
        Role::Flood => bail!("raw UDP has no rate to find"),
    }
}

/// Packs each batch into datagrams, and sends them at once or, if told the link's rate, at that.
struct Datagrams {
    socket: UdpSocket,
    waiting: Newest,
    seconds_per_byte: f64,
    next_send: Duration,
    pinned: bool,
}

impl Datagrams {
    fn connect(job: &Job) -> Result<Self> {
        let socket = UdpSocket::bind("0.0.0.0:0")?;
        socket.connect(&job.address)?;
        let seconds_per_byte = match job.told_rate {
            0 => 0.0,
            rate => 8.0 / (rate as f64 * SHARE_OF_TOLD_RATE),
        };
        let waiting = Newest::default();
        Ok(Self {
            socket,
            waiting,
            seconds_per_byte,
            next_send: Duration::ZERO,
            pinned: job.pinned,
        })
    }

    fn send_due(&mut self) -> Result<()> {
        while !self.waiting.is_empty() && self.next_send <= now() {
            let bytes = HEADER_BYTES + self.socket.send(&self.waiting.take(MAX_PAYLOAD_BYTES))?;
            let gap = Duration::from_secs_f64(bytes as f64 * self.seconds_per_byte);
            // Makes up for waking late, but not for having had nothing to send.
            self.next_send = (self.next_send + gap).max(now());
        }
        Ok(())
    }
}

impl Sender for Datagrams {
    fn send(&mut self, key: u32, payload: &[u8], next: Option<u32>) -> Result<()> {
        self.waiting.push(key, payload, self.pinned);
        if next.is_none() { self.send_due() } else { Ok(()) }
    }

    fn idle(&mut self, deadline: Duration) -> Result<()> {
        while until(deadline).is_some() {
            let wake =
                if self.waiting.is_empty() { deadline } else { deadline.min(self.next_send) };
            std::thread::sleep(until(wake).unwrap_or_default());
            self.send_due()?;
        }
        Ok(())
    }
}

fn receive(job: &Job) -> Result<()> {
    let socket = UdpSocket::bind(&job.address)?;
    let mut log = Log::announce(job, &job.address);
    let mut buffer = [0; MAX_PAYLOAD_BYTES];
    while crate::sys::wait_readable(&[&socket], job.end)? {
        let length = socket.recv(&mut buffer)?;
        log.record_all(job, &buffer[..length]);
    }
    log.print()
}
