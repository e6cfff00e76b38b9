//! A child process that is told things, and answers, in lines of JSON.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use freshwire_bench::harness::pin;
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{load, nats, server};

/// What a child of this program is to be.
#[derive(Serialize, Deserialize)]
pub enum Role {
    Server(server::Job),
    Load(load::Job),
    NatsLoad(nats::Job),
}

/// Runs in the child.
pub fn serve() -> Result<()> {
    match serde_json::from_str(&io::stdin().lines().next().context("no role was given")??)? {
        Role::Server(job) => job.serve(),
        Role::Load(job) => job.serve(),
        Role::NatsLoad(job) => job.serve(),
    }
}

/// Answers the parent.
pub fn say(answer: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(answer)?)?)
}

/// It is killed when dropped, or when we die.
pub struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

/// The CPU time that a process has had up to a moment.
#[derive(Clone, Copy)]
pub struct Reading {
    cpu: Duration,
    at: Instant,
}

impl Reading {
    /// The cores that the process has used on average since `earlier`.
    pub fn share_since(self, earlier: Self) -> f64 {
        (self.cpu - earlier.cpu).div_duration_f64(self.at - earlier.at)
    }
}

impl Worker {
    /// This program again. With no `core` it may use all of ours.
    pub fn spawn(core: Option<usize>, role: &Role) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut worker = Self::start(core, command.args(["world", "--worker"]))?;
        worker.tell(role)?;
        Ok(worker)
    }

    pub fn start(core: Option<usize>, command: &mut Command) -> Result<Self> {
        let prepare = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            core.map_or(Ok(()), pin)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) };
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Ok(Self { answers: BufReader::new(child.stdout.take().expect("it is piped")), child })
    }

    pub fn tell(&mut self, message: &impl Serialize) -> Result<()> {
        let input = self.child.stdin.as_mut().expect("it is piped");
        Ok(writeln!(input, "{}", serde_json::to_string(message)?)?)
    }

    pub fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "a child process has failed");
        Ok(serde_json::from_str(&line)?)
    }

    /// All its threads count, in the kernel and outside it.
    pub fn read_cpu(&self) -> Result<Reading> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the one local that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.child.id() as libc::pid_t, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        ensure!(is_read, "cannot read the CPU time of a child process");
        let cpu = Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
        Ok(Reading { cpu, at: Instant::now() })
    }

    /// The CPU time of its threads, by their names.
    pub fn read_threads(&self) -> Result<BTreeMap<String, Duration>> {
        let mut times = BTreeMap::new();
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let folder = thread?.path();
            let (name, counts) = (
                fs::read_to_string(folder.join("comm"))?,
                fs::read_to_string(folder.join("schedstat"))?,
            );
            let nanos = counts.split(' ').next().unwrap_or_default().parse()?;
            *times.entry(name.trim().into()).or_default() += Duration::from_nanos(nanos);
        }
        Ok(times)
    }

    /// The most memory that it has had resident.
    pub fn peak_bytes(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        Ok(line.context("the process has ended")?.trim_end_matches("kB").trim().parse::<u64>()?
            << 10)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
