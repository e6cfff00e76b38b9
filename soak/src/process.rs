//! A process under the conductor, as the conductor sees it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use freshwire::Ticket;

use crate::role::{PATIENCE, TICK};

/// How many of each thing the processes have checked.
pub(crate) type Counts = Arc<Mutex<BTreeMap<String, u64>>>;

/// Dropping it kills the process, with `SIGKILL`.
pub(crate) struct Process {
    pub(crate) name: &'static str,
    /// The bytes that it last said it had allocated.
    pub(crate) allocated: Arc<AtomicU64>,
    child: Child,
    tickets: mpsc::Receiver<String>,
}

/// Where processes run, and report.
pub(crate) struct Stage {
    pub(crate) folder: PathBuf,
    pub(crate) counts: Counts,
}

impl Stage {
    pub(crate) fn start(
        &self,
        name: &'static str,
        seed: u64,
        arguments: &[&str],
    ) -> Result<Process> {
        // By this path, a build during the run does not change the program.
        let mut child = Command::new("/proc/self/exe")
            .args(arguments)
            .arg(format!("--seed={seed}"))
            .current_dir(&self.folder)
            .env("FRESHWIRE_DIR", self.folder.join("services"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (output, counts) = (child.stdout.take().unwrap(), Arc::clone(&self.counts));
        let (found, tickets) = mpsc::channel();
        let allocated = Arc::<AtomicU64>::default();
        let told = Arc::clone(&allocated);
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                let Some((first, rest)) = line.split_once(' ') else { continue };
                match (first.parse::<u64>(), rest.parse()) {
                    (Ok(count), _) => {
                        *counts.lock().unwrap().entry(rest.into()).or_default() += count
                    }
                    (_, Ok(bytes)) => told.store(bytes, Ordering::Relaxed),
                    _ => drop(found.send(rest.into())),
                }
            }
        });
        Ok(Process { name, allocated, child, tickets })
    }
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn next_ticket(&self) -> Result<Ticket> {
        let ticket = self.tickets.recv_timeout(PATIENCE);
        Ok(ticket.with_context(|| format!("the {} did not start", self.name))?.parse()?)
    }

    pub(crate) fn check_alive(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("the {} has failed ({status})", self.name),
            None => Ok(()),
        }
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub(crate) fn set_resting(&mut self, is_resting: bool) -> Result<()> {
        let input = self.child.stdin.as_mut().expect("open until the process is asked to finish");
        writeln!(input, "{}", if is_resting { "rest" } else { "go" })
            .with_context(|| format!("the {} has failed", self.name))
    }

    pub(crate) fn ask_to_finish(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.ask_to_finish();
        let asked = Instant::now();
        while asked.elapsed() < 2 * PATIENCE {
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), "the {} has failed ({status})", self.name);
                return Ok(());
            }
            thread::sleep(TICK / 10);
        }
        bail!("the {} does not finish", self.name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
