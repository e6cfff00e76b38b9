//! Freshwire beside other libraries, over emulated bad links. `docs/bad-links.md` has the method.

mod load;
mod peers;
mod report;
mod rows;
mod run;
mod schedule;
mod score;
mod store;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bad_links::{emulator, sys, times};
use clap::Parser;
use freshwire_sim::Trace;
use links_workload::Job;

use crate::peers::{PEER_FLAG, source};
use crate::rows::Row;
use crate::run::Run;
use crate::store::Store;

const LTE_ROW: &str = "lte";

/// Runs Freshwire and its peers between two network namespaces, over emulated bad links.
///
/// Needs Linux and root. Each run's outcome is kept, and the report is made from all that are.
#[derive(Parser)]
struct Args {
    /// A mahimahi trace for the LTE row, which is skipped without one
    #[arg(long, value_name = "FILE")]
    lte_trace: Option<PathBuf>,
    /// Run only these rows, such as haptic,crowd
    #[arg(long, value_delimiter = ',')]
    rows: Vec<String>,
    /// Run only these peers, such as freshwire,udp
    #[arg(long, value_delimiter = ',')]
    peers: Vec<String>,
    /// Run only the first seeds of each row, for a quick look
    #[arg(long, value_name = "COUNT")]
    seeds: Option<u64>,
    /// Light runs side by side; heavy ones count for more
    #[arg(long, value_name = "COUNT", default_value_t = 18)]
    jobs: usize,
    /// Skip the runs whose outcome is already kept
    #[arg(long)]
    resume: bool,
    /// Start no run that would end later than this
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u32>,
    /// Run nothing, and only report
    #[arg(long)]
    report_only: bool,
    /// Write the tables and the chart into docs/
    #[arg(long)]
    publish: bool,
    /// Where outcomes, tables and the chart are kept
    #[arg(long, value_name = "FOLDER", default_value_os_t = source("target/results"))]
    results: PathBuf,
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    if words.first().is_some_and(|first| first == PEER_FLAG) {
        return peers::be_peer(&Job::from_args(&words[1..])?);
    }
    let args = Args::parse();
    let read = |path: &PathBuf| {
        Trace::load(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let rows = rows::all(args.lte_trace.as_ref().map(read).transpose()?.as_ref());
    let store = Store::open(args.results.clone())?;
    if !args.report_only {
        let runs = args.choose_runs(&rows, &store)?;
        let programs: BTreeSet<_> = runs.iter().map(|run| run.peer.program).collect();
        programs.into_iter().try_for_each(|program| program.build())?;
        runs.iter().try_for_each(|run| store.forget(run))?;
        let limit = args.time_limit.map(|seconds| Duration::from_secs(seconds.into()));
        schedule::perform_all(runs, args.jobs, limit.map(|limit| Instant::now() + limit), &store)?;
    }
    let report = report::Report::load(&rows, &store)?;
    report.write(&args.results)?;
    if args.publish { report.publish(&source("../../docs")) } else { Ok(()) }
}

impl Args {
    fn choose_runs<'a>(&self, rows: &'a [Row], store: &Store) -> Result<Vec<Run<'a>>> {
        check_names("row", &self.rows, rows.iter().map(|row| row.name).collect())?;
        let peers = rows.iter().flat_map(|row| row.peers).map(|peer| peer.name);
        check_names("peer", &self.peers, peers.collect())?;
        let has_trace = self.lte_trace.is_some();
        ensure!(
            has_trace || !self.rows.iter().any(|row| row == LTE_ROW),
            "the LTE row needs --lte-trace"
        );

        let is_chosen =
            |names: &[String], name| names.is_empty() || names.iter().any(|chosen| chosen == name);
        let mut runs = Vec::new();
        for row in rows.iter().filter(|row| is_chosen(&self.rows, row.name)) {
            for &peer in row.peers.iter().filter(|peer| is_chosen(&self.peers, peer.name)) {
                let seeds = row.seeds.min(self.seeds.unwrap_or(u64::MAX));
                runs.extend((1..=seeds).map(|seed| Run { row, peer, seed }));
            }
        }
        runs.retain(|run| {
            (has_trace || run.row.name != LTE_ROW) && !(self.resume && store.has(run))
        });
        Ok(runs)
    }
}

fn check_names(kind: &str, chosen: &[String], known: BTreeSet<&str>) -> Result<()> {
    for name in chosen {
        let list = Vec::from_iter(known.iter().copied()).join(", ");
        ensure!(known.contains(name.as_str()), "there is no {kind} {name:?}; choose from {list}");
    }
    Ok(())
}
