//! The counters of many ends at one moment.

use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use foldhash::HashMap;

use super::reading::Reading;
use super::{Row, SnapshotError, desk, format};
use crate::local;

/// How long a process may take over each page of its answer.
const PATIENCE: Duration = Duration::from_secs(1);

/// The counters of channels, streams, listeners and publishers at one moment.
///
/// It can be printed and parsed again. That text has a version, and later releases read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub(super) readings: Vec<Reading>,
    pub(super) silent: Vec<u32>,
}

impl Snapshot {
    /// A process counts what it receives for this long after each snapshot, and otherwise not.
    /// Take them more often than that, or rows will lack their ages and what was received.
    pub const WATCH_TIME: Duration = Duration::from_secs(5);

    /// Asks every process of this user that has the same folder of names and network namespace.
    /// This waits up to a second for those that are [`silent`](Self::silent).
    ///
    /// # Errors
    /// If the host's sockets cannot be listed, as on any system but Linux.
    pub fn of_host() -> io::Result<Self> {
        let mut snapshot = Self::default();
        let silent = local::survey(&format::request(0), PATIENCE, |answer| {
            let page = format::parse(answer).map_err(io::Error::other)?;
            snapshot.readings.extend(page.snapshot.readings);
            Ok(page.more_after.map(format::request))
        })?;
        Ok(Self { silent, ..snapshot })
    }

    /// Reads this process alone, on any system, so that a server can tell its operator.
    pub fn of_process() -> Self {
        Self { readings: desk::read_all(), silent: Vec::new() }
    }

    /// The ids of the processes that gave no answer, or none that could be read. Mostly they are
    /// stopped, or do not turn their own [`Driver`](crate::Driver).
    pub fn silent(&self) -> &[u32] {
        &self.silent
    }

    /// A row for each end, by process and age. Those that `earlier` lacks have no rates yet.
    pub fn since(&self, earlier: &Self) -> Vec<Row> {
        let earlier: HashMap<_, _> =
            earlier.readings.iter().map(|it| (it.identity(), it)).collect();
        let row = |now: &Reading| Row::new(now, earlier.get(&now.identity()).copied());
        let mut rows: Vec<_> = self.readings.iter().map(row).collect();
        rows.sort_by_key(|row| (row.pid, row.id));
        rows
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format::heading())?;
        let ends = self.readings.iter().map(format::end_line);
        let mut lines = ends.chain(self.silent.iter().copied().map(format::silent_line));
        lines.try_for_each(|line| f.write_str(&line))
    }
}

impl FromStr for Snapshot {
    type Err = SnapshotError;

    fn from_str(text: &str) -> Result<Self, SnapshotError> {
        format::parse(text).map(|page| page.snapshot)
    }
}
