//! The calls to Linux.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// Lets the process open as many files as it may, since each bot has a socket.
pub fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    // If this fails and matters, the bot that finds no descriptor says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// The CPU time of all threads of the process.
pub(crate) fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
