//! The hosts and processes of one cell.

use std::io::{BufRead, BufReader};
use std::net::Ipv4Addr;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use bad_links::sys::Host;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const SENDER: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 1);
pub(crate) const RECEIVER: Ipv4Addr = Ipv4Addr::new(10, 9, 0, 2);

pub(crate) fn first_line(output: Option<ChildStdout>) -> Option<String> {
    BufReader::new(output?).lines().next()?.ok()
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Sender,
    Receiver,
}

/// Two hosts, and the processes on them, which end with it.
pub(crate) struct Testbed {
    pub(crate) hosts: [Host; 2],
    pub(crate) folder: TempDir,
    processes: Vec<Child>,
}

impl Testbed {
    pub(crate) fn new() -> Result<Self> {
        let hosts = [Host::new(SENDER)?, Host::new(RECEIVER)?];
        Ok(Self { hosts, folder: TempDir::new()?, processes: Vec::new() })
    }

    /// Each side has its own folder of names, so no channel takes the local path between them.
    pub(crate) fn start(
        &mut self,
        side: Side,
        command: &mut Command,
    ) -> Result<Option<ChildStdout>> {
        let folder = self.folder.path();
        let log = fs::File::options().create(true).append(true).open(folder.join("log"))?;
        command.env("FRESHWIRE_DIR", folder.join(format!("{side:?}"))).env("HOME", folder);
        let mut child = self.hosts[side as usize].spawn(command.stderr(log))?;
        let output = child.stdout.take();
        self.processes.push(child);
        Ok(output)
    }

    /// Returns its display. It runs outside the hosts, where it can see which numbers are taken.
    pub(crate) fn start_x(&mut self) -> Result<String> {
        let mut x = Command::new("Xvfb");
        x.args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "640x480x24"]);
        let mut x =
            x.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("install Xvfb")?;
        let number = first_line(x.stdout.take());
        self.processes.push(x);
        Ok(format!(":{}", number.context("Xvfb did not start")?))
    }

    /// Fails if any process had ended by itself.
    pub(crate) fn end(&mut self) -> Result<()> {
        let have_lasted =
            self.processes.iter_mut().all(|child| matches!(child.try_wait(), Ok(None)));
        self.stop_all();
        ensure!(have_lasted, "a process ended early");
        Ok(())
    }

    /// They are asked first, so that X removes its socket and `gl run` ends its program.
    fn stop_all(&mut self) {
        let running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
        self.processes.retain_mut(running);
        for child in &self.processes {
            let _ = kill_process(Pid::from_child(child), Signal::TERM);
        }
        thread::sleep(Duration::from_millis(200));
        for mut child in self.processes.drain(..) {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Testbed {
    fn drop(&mut self) {
        if !self.processes.is_empty() {
            self.stop_all();
        }
    }
}
