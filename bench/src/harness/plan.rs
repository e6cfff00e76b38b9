//! The flags and the rounds of a benchmark in which contenders take turns.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use tempfile::TempDir;

use super::{Cores, Partner, pin};

/// The tables of one benchmark.
pub trait Tests: ValueEnum + Copy + Send + Sync + 'static {
    /// The benchmark's command.
    const COMMAND: &str;
    /// The length of one run, unless another is asked for.
    const MILLIS: u64;
}

#[derive(clap::Args)]
pub struct Plan<T: Tests> {
    /// The tables to measure [default: all]
    pub tests: Vec<T>,
    /// How often each contender runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// The length of one run [default: from 100 to 500, by benchmark]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    millis: Option<u64>,
    /// Run only the contenders whose names contain this, for profiling
    #[arg(long, default_value = "")]
    pub only: String,
    /// Be the partner of the contender named by --only, and meet it here
    #[arg(long, hide = true)]
    pub partner: Option<String>,
}

impl<T: Tests> Plan<T> {
    pub fn chosen(&self) -> &[T] {
        if self.tests.is_empty() { T::value_variants() } else { &self.tests }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_millis(self.millis.unwrap_or(T::MILLIS))
    }

    /// Pins this process, as the one that leads.
    pub fn begin(&self) -> Result<Cores> {
        let cores = Cores::find()?;
        pin(cores.ours)?;
        Ok(cores)
    }

    /// Gives each chosen contender one turn a round.
    pub fn take_turns<C>(
        &self,
        (test, cores): (T, Cores),
        contenders: &[C],
        name_of: fn(&C) -> &'static str,
        mut lead: impl FnMut(&C, &Run<T>) -> Result<()>,
    ) -> Result<()> {
        let chosen = contenders.iter().filter(|it| name_of(it).contains(&self.only));
        for it in (0..self.rounds).flat_map(|_| chosen.clone()) {
            let (contender, place) = (name_of(it), tempfile::tempdir()?);
            let run = Run { test, contender, place, duration: self.duration(), cores };
            lead(it, &run).context(contender)?;
        }
        Ok(())
    }
}

/// One contender's turn in one round.
pub struct Run<T> {
    pub test: T,
    pub contender: &'static str,
    /// An empty folder.
    pub place: TempDir,
    pub duration: Duration,
    pub cores: Cores,
}

impl<T: Tests> Run<T> {
    /// `meet_at` is a path or an address.
    pub fn spawn_partner(&self, meet_at: impl AsRef<OsStr>) -> Result<Partner> {
        Partner::for_test(self.cores, self.test, self.contender, meet_at.as_ref())
    }
}

impl Partner {
    pub fn for_test<T: Tests>(
        cores: Cores,
        test: T,
        contender: &str,
        meet_at: &OsStr,
    ) -> Result<Self> {
        let test = test.to_possible_value().context("a test has no name")?;
        let args = [T::COMMAND, test.get_name(), "--only", contender, "--partner"];
        Self::spawn(cores.partner, args.into_iter().map(AsRef::as_ref).chain([meet_at]))
    }
}
