//! Freshwire, through its public API and with every setting at its default.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire::{Channel, Lane, Listener, Message, Path, Priority, SendError};
use links_workload::{EVENT, Entry, Job, Log, Role, Sender, play, until};

pub(super) fn run(job: &Job) -> Result<()> {
    match job.role {
        Role::Send => play(job, || Publisher::connect(job)),
        Role::Flood => flood(job),
        Role::Receive => receive(job),
    }
}

fn connect(job: &Job) -> Result<Channel> {
    let channel = Channel::connect(&job.address)?;
    ensure!(channel.path() == Path::Network, "the channel went round the emulated link");
    Ok(channel)
}

struct Publisher {
    channel: Channel,
    /// For events that need no state.
    urgent: Option<Lane>,
}

impl Publisher {
    fn connect(job: &Job) -> Result<Self> {
        let mut channel = connect(job)?;
        let urgent = (!job.pinned).then(|| channel.lane(1, Priority::Urgent)).transpose()?;
        Ok(Self { channel, urgent })
    }
}

impl Sender for Publisher {
    fn send(&mut self, key: u32, payload: &[u8], _next: Option<u32>) -> Result<()> {
        match (key, &mut self.urgent) {
            (EVENT, Some(urgent)) => urgent.send(payload)?,
            (EVENT, None) => self.channel.send(payload)?,
            _ => self.channel.set(u64::from(key), payload)?,
        }
        Ok(())
    }
}

fn flood(job: &Job) -> Result<()> {
    let mut channel = connect(job)?;
    let payload = Entry { time: Duration::ZERO, key: EVENT, serial: 0 }.payload(job.event_bytes);
    std::thread::sleep(until(job.start).unwrap_or_default());
    while let Some(left) = until(job.end) {
        match channel.send_timeout(&payload, left) {
            Ok(()) | Err(SendError::Full) => {}
            // The receiver may leave a moment before this side does.
            Err(_) if until(job.end).is_none() => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

fn receive(job: &Job) -> Result<()> {
    let name = format!("bench-{}", std::process::id());
    let listener = Listener::builder(name).network(&job.address).bind()?;
    let mut log = Log::announce(job, listener.ticket());
    let patience = until(job.end).unwrap_or_default();
    let mut channel = listener.accept_timeout(patience)?.context("nobody connected")?;
    while let Some(Ok(message)) = until(job.end).map(|left| channel.recv_timeout(left)) {
        match message {
            Some(Message::State(state)) => log.record(state.data()),
            Some(Message::Event(event)) => log.record(event.data()),
            _ => {}
        }
    }
    log.print()
}
