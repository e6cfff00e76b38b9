//! Outcomes on disk, one file a run, so that any part can be run again by itself.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::peers::Peer;
use crate::rows::Row;
use crate::run::{Outcome, Run};

/// Files of another version are not looked at.
const VERSION: u32 = 1;

pub(crate) struct Store(PathBuf);

impl Store {
    pub(crate) fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self(folder))
    }

    fn path(&self, run: &Run<'_>) -> PathBuf {
        self.0.join(format!("{run}.v{VERSION}.json"))
    }

    pub(crate) fn has(&self, run: &Run<'_>) -> bool {
        self.path(run).exists()
    }

    pub(crate) fn forget(&self, run: &Run<'_>) -> Result<()> {
        Ok(if self.has(run) { fs::remove_file(self.path(run)) } else { Ok(()) }?)
    }

    pub(crate) fn save(&self, run: &Run<'_>, outcome: &Outcome) -> Result<()> {
        Ok(fs::write(self.path(run), serde_json::to_vec(outcome)?)?)
    }

    /// The outcomes of the row's seeds, as far as they have been run.
    pub(crate) fn load(&self, row: &Row, peer: Peer) -> Result<Vec<Outcome>> {
        let read = |run: Run<'_>| {
            let path = self.path(&run);
            serde_json::from_slice(&fs::read(&path)?)
                .with_context(|| format!("{} is damaged; run that row again", path.display()))
        };
        (1..=row.seeds)
            .map(|seed| Run { row, peer, seed })
            .filter(|run| self.has(run))
            .map(read)
            .collect()
    }
}
