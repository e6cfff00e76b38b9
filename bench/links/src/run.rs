//! One run: two hosts, the emulator between them, and a peer's processes on both.

use std::fmt::{self, Write as _};
use std::io::{self, BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::process::{Child, ChildStdout, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshwire_sim::Time;
use links_workload::{Entry, Job, Role, now};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::emulator::{Timetable, Traffic, emulate};
use crate::load::EVENT_BYTES;
use crate::peers::{CUBIC, Peer};
use crate::rows::{Flooder, Load, Row};
use crate::score::{Score, score};
use crate::sys::Host;

const SENDER: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 1);
const RECEIVER: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 2);
const FIRST_PORT: u16 = 7000;
const TIME_TO_CONNECT: Duration = Duration::from_millis(1500);
/// After the last message, for stragglers and final values.
const SILENCE: Duration = Duration::from_secs(2);
const FLOOD_MESSAGE_BYTES: usize = 16 << 10;
/// Keeps the link up while the peers exit.
const TIME_TO_EXIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run<'a> {
    pub(crate) row: &'a Row,
    pub(crate) peer: Peer,
    /// From 1.
    pub(crate) seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// The link, in words, and its rate in bits a second.
    pub(crate) link: String,
    pub(crate) rate: u64,
    pub(crate) seconds: f64,
    pub(crate) traffic: Traffic,
    pub(crate) score: Score,
    /// Bytes that each flood delivered to its program.
    pub(crate) flood_bytes: Vec<u64>,
}

impl fmt::Display for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.row.name, self.peer.name, self.seed)
    }
}

impl Run<'_> {
    /// About how long it takes.
    pub(crate) fn length(&self) -> Duration {
        let silence =
            if matches!(self.row.load, Load::Stream(_)) { SILENCE } else { Duration::ZERO };
        TIME_TO_CONNECT + self.row.warm_up + self.row.measured + silence + TIME_TO_EXIT
    }

    pub(crate) fn perform(&self) -> Result<Outcome> {
        let row = self.row;
        let measured = row.warm_up..row.warm_up + row.measured;
        let script = match &row.load {
            Load::Stream(stream) => stream.script(measured.end, self.seed),
            Load::Floods(_) => Vec::new(),
        };
        let mut script_text = String::new();
        script.iter().try_for_each(|entry| writeln!(script_text, "{entry}"))?;
        let testbed = Testbed::new(self)?;
        let (traffic, logs) = thread::scope(|scope| {
            let Testbed { sender, receiver, timetable, .. } = &testbed;
            let emulator = scope
                .spawn(|| emulate([sender, receiver], row.links.clone(), self.seed, timetable));
            let logs = self.run_flows(&testbed, &script_text);
            anyhow::Ok((emulator.join().expect("the emulator does not panic")?, logs?))
        })?;
        let count_bytes = |log: &Vec<Entry>| {
            (log.iter().filter(|got| measured.contains(&got.time)).count() * FLOOD_MESSAGE_BYTES)
                as u64
        };
        let (score, flood_bytes) = match &row.load {
            Load::Stream(stream) => (score(&script, &logs[0], stream.keys, &measured)?, Vec::new()),
            Load::Floods(_) => (Score::default(), logs.iter().map(count_bytes).collect()),
        };
        let (link, rate) = (row.links[0].to_string(), row.links[0].mean_rate().unwrap_or(0));
        Ok(Outcome { link, rate, seconds: row.measured.as_secs_f64(), traffic, score, flood_bytes })
    }

    /// Returns each flow's log.
    fn run_flows(&self, testbed: &Testbed, script: &str) -> Result<Vec<Vec<Entry>>> {
        let start = testbed.timetable.start;
        let flows =
            (FIRST_PORT..).zip(self.sending_jobs(&testbed.timetable)).map(|(port, (peer, job))| {
                let address = format!("{RECEIVER}:{port}");
                let mut receiver = testbed.start(
                    peer,
                    &Job { role: Role::Receive, address, start, ..job.clone() },
                    "",
                )?;
                let address = receiver.first_line()?;
                Ok((testbed.start(peer, &Job { address, ..job }, script)?, receiver))
            });
        let finish = |(sender, receiver): (Process, Process)| {
            let log = Entry::parse_all(&receiver.finish()?)?;
            sender.finish().and(Ok(log))
        };
        flows.collect::<Result<Vec<_>>>()?.into_iter().map(finish).collect()
    }

    fn sending_jobs(&self, timetable: &Timetable) -> Vec<(Peer, Job)> {
        let job = |peer: Peer| Job {
            role: Role::Send,
            setup: peer.name.into(),
            address: String::new(),
            start: timetable.start,
            end: timetable.end - TIME_TO_EXIT,
            state_bytes: 0,
            event_bytes: EVENT_BYTES,
            pinned: false,
            told_rate: self.row.links[0].mean_rate().filter(|_| peer.is_told_rate).unwrap_or(0),
        };
        let flood = |&(flooder, delay): &(Flooder, Duration)| {
            let peer = if flooder == Flooder::Cubic { CUBIC } else { self.peer };
            let start = timetable.start + delay;
            (peer, Job { role: Role::Flood, start, event_bytes: FLOOD_MESSAGE_BYTES, ..job(peer) })
        };
        match &self.row.load {
            Load::Floods(floods) => floods.iter().map(flood).collect(),
            Load::Stream(stream) => {
                let (state_bytes, pinned) = (stream.bytes, stream.pinned);
                vec![(self.peer, Job { state_bytes, pinned, ..job(self.peer) })]
            }
        }
    }
}

struct Testbed {
    sender: Host,
    receiver: Host,
    timetable: Timetable,
    /// Keeps Freshwire's service names out of the user's own folder.
    names: TempDir,
}

impl Testbed {
    fn new(run: &Run<'_>) -> Result<Self> {
        let (sender, receiver) = (Host::new(SENDER)?, Host::new(RECEIVER)?);
        let (begun, Row { warm_up, measured, .. }) = (now(), run.row);
        let start = begun + TIME_TO_CONNECT;
        let timetable = Timetable {
            start,
            measured: start + *warm_up..start + *warm_up + *measured,
            end: begun + run.length(),
            link_time_at_start: Time::ZERO + TIME_TO_CONNECT + *measured * (run.seed - 1) as u32,
        };
        Ok(Self { sender, receiver, timetable, names: TempDir::new()? })
    }

    fn start(&self, peer: Peer, job: &Job, script: &str) -> Result<Process> {
        let host = if job.role == Role::Receive { &self.receiver } else { &self.sender };
        let mut command = peer.program.command(job)?;
        command
            .env("FRESHWIRE_DIR", self.names.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = host.spawn(&mut command)?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let process = Process { role: job.role, child, output: BufReader::new(output) };
        input.write_all(script.as_bytes()).context("the sender did not read its script")?;
        Ok(process)
    }
}

/// A peer's process, which is ended if it is dropped before it has finished.
struct Process {
    role: Role,
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    fn first_line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "the receiver did not start");
        Ok(line.trim().to_owned())
    }

    /// Waits for its exit, and returns the rest of its output.
    fn finish(mut self) -> Result<String> {
        let output = io::read_to_string(&mut self.output)?;
        let status = self.child.wait()?;
        ensure!(status.success(), "the {:?} process ended with {status}", self.role);
        Ok(output)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
