//! What the long-lived processes hold, and whether it stays flat.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{array, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::process::Process;

/// Each with the growth that is put down to chance, on top of a twentieth.
const MEASURES: [(&str, u64); 6] = [
    ("allocated KiB", 64),
    ("resident KiB", 512),
    ("shared KiB", 2048),
    ("descriptors", 8),
    ("mappings", 16),
    ("threads", 2),
];

type Sample = [u64; MEASURES.len()];

pub(crate) struct History {
    name: &'static str,
    process: u32,
    allocated: Arc<AtomicU64>,
    samples: Vec<(Duration, Sample)>,
    at_rest: Vec<Sample>,
}

impl History {
    pub(crate) fn of(process: &Process) -> Self {
        let allocated = Arc::clone(&process.allocated);
        let (samples, at_rest) = (Vec::new(), Vec::new());
        Self { name: process.name, process: process.id(), allocated, samples, at_rest }
    }

    pub(crate) fn sample(&mut self, at: Duration) -> Result<()> {
        let folder = format!("/proc/{}", self.process);
        let status = fs::read_to_string(format!("{folder}/status"))?;
        let field = |name: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(name));
            let number = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
            number.with_context(|| format!("the {} has ended", self.name))
        };
        let allocated = self.allocated.load(Ordering::Relaxed) >> 10;
        let resident = field("RssAnon:")? + field("VmSwap:")?;
        let descriptors = fs::read_dir(format!("{folder}/fd"))?.count() as u64;
        let mappings = fs::read_to_string(format!("{folder}/maps"))?.lines().count() as u64;
        let sample =
            [allocated, resident, field("RssShmem:")?, descriptors, mappings, field("Threads:")?];
        self.samples.push((at, sample));
        Ok(())
    }

    /// Notes the median of each measure since `from`, as what the process holds at rest.
    pub(crate) fn note_rest(&mut self, from: Duration) {
        let samples = &self.samples[self.samples.partition_point(|&(at, _)| at < from)..];
        self.at_rest.push(array::from_fn(|measure| {
            let mut values: Vec<_> = samples.iter().map(|(_, sample)| sample[measure]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        }));
    }
}

/// Prints the usage at the first rest and at the last, and fails if any grew.
pub(crate) fn judge(histories: &[History]) -> Result<()> {
    println!("\n{:16}{}", "", MEASURES.map(|(name, _)| format!("{name:>18}")).concat());
    let mut grown = Vec::new();
    for history in histories {
        let [first, .., last] = history.at_rest[..] else { bail!("the run had no two rests") };
        print!("{:16}", history.name);
        for (measure, (name, slack)) in MEASURES.into_iter().enumerate() {
            let (early, late) = (first[measure], last[measure]);
            print!("{:>18}", format!("{early} -> {late}"));
            if late > early + early / 20 + slack {
                grown.push(format!("the {}'s {name}", history.name));
            }
        }
        println!();
    }
    ensure!(grown.is_empty(), "these have grown: {}", grown.join(", "));
    Ok(())
}

pub(crate) fn to_csv(histories: &[History]) -> String {
    let mut text = format!("process,seconds,{}\n", MEASURES.map(|(name, _)| name).join(","));
    for History { name, samples, .. } in histories {
        for (at, sample) in samples {
            let values = sample.map(|value| value.to_string()).join(",");
            let _ = writeln!(text, "{name},{},{values}", at.as_secs());
        }
    }
    text
}
