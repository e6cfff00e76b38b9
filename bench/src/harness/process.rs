//! Two processes, each on a core of its own.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// The cores of a measurement.
#[derive(Clone, Copy, Debug)]
pub struct Cores {
    pub ours: usize,
    pub partner: usize,
}

impl Cores {
    /// The first two that this process may use, so `taskset` chooses them. Call it before [`pin`].
    pub fn find() -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
        match (cores.next(), cores.next()) {
            (Some(ours), Some(partner)) => Ok(Self { ours, partner }),
            _ => bail!("the benchmark needs two cores, and may use only one"),
        }
    }
}

/// Binds the calling thread, and the threads that it starts, to one core.
pub fn pin(core: usize) -> std::io::Result<()> {
    let mut set = CpuSet::new();
    set.set(core);
    Ok(sched_setaffinity(None, &set)?)
}

/// This program again, as the other end. It is killed when dropped, or when we die.
pub struct Partner(Child);

impl Partner {
    pub fn spawn(core: usize, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let prepare = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            pin(core)
        };
        // SAFETY: the closure makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(prepare) };
        Ok(Self(command.args(args).spawn().context("cannot start the partner process")?))
    }

    /// Freezes it, as a debugger would.
    pub fn stop(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.0), Signal::STOP)?)
    }

    /// Waits for it to end, and fails if it did.
    pub fn finish(mut self) -> Result<()> {
        let status = self.0.wait()?;
        ensure!(status.success(), "the partner process failed: {status}");
        Ok(())
    }
}

impl Drop for Partner {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
