//! The load: the bots of `freshwire bots`, in a process of their own and on the network path.

use std::time::Duration;

use anyhow::Result;
use freshwire::Path;
use freshwire_bots::{Crowd, Figures, Plan, Verdict, Walk};
use serde::{Deserialize, Serialize};

use super::worker::{Role, Worker, say};

/// Members that move at 20 Hz with 76 bytes each.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The members take these in turn.
    pub tickets: Vec<String>,
    pub members: usize,
    /// Otherwise they walk through all rooms at random.
    pub is_one_room: bool,
    pub timing: Timing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub warm_up: Duration,
    pub measured: Duration,
}

/// What a load has measured, and what was read at the two ends of that time.
pub struct Run<T> {
    pub figures: Figures,
    pub before: T,
    pub after: T,
}

/// Follows a worker that tells when its measured time begins, and then gives its figures.
pub fn follow<T>(load: &mut Worker, mut read: impl FnMut() -> Result<T>) -> Result<Run<T>> {
    load.hear::<()>()?;
    let before = read()?;
    Ok(Run { figures: load.hear()?, before, after: read()? })
}

impl Job {
    /// Calls `read` as the measured time begins and ends.
    pub fn run<T>(
        self,
        core: Option<usize>,
        read: impl FnMut() -> Result<T>,
    ) -> Result<(Run<T>, Verdict)> {
        let mut worker = Worker::spawn(core, &Role::Load(self))?;
        Ok((follow(&mut worker, read)?, worker.hear()?))
    }

    pub(super) fn serve(self) -> Result<()> {
        let mut crowd = Crowd::join(Plan {
            path: Some(Path::Network),
            walk: Some(if self.is_one_room { Walk::OneRoom } else { Walk::Random }),
            has_events: false,
            ..Plan::new(self.tickets, self.members)
        })?;
        crowd.walk(self.timing.warm_up, || false)?;
        say(&())?;
        say(&crowd.walk(self.timing.measured, || false)?)?;
        say(&crowd.settle()?)
    }
}
