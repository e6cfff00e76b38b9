//! Performs runs side by side, in waves. Each is mostly waiting, so several fit on a core.
//!
//! A wave's runs are equally long. So none sets up or adds up its results, which keeps a core busy
//! for a moment, while another is being measured.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::run::Run;
use crate::store::Store;

/// Between starts. It is no multiple of any tick, so that the runs do not all wake at once.
const STAGGER: Duration = Duration::from_micros(100_383);

/// Keeps each wave's weight within `capacity`, and starts none that would end after `deadline`.
pub(crate) fn perform_all(
    runs: Vec<Run<'_>>,
    capacity: usize,
    deadline: Option<Instant>,
    store: &Store,
) -> Result<()> {
    let waves = into_waves(runs, capacity);
    let mut left: Duration = waves.iter().map(|wave| length(wave)).sum();
    for wave in &waves {
        if deadline.is_some_and(|deadline| Instant::now() + length(wave) > deadline) {
            continue;
        }
        eprintln!("{} s to go; starting {} runs", left.as_secs(), wave.len());
        let failures = perform_wave(wave, store);
        ensure!(failures == 0, "{failures} of the runs failed; the others are kept for --resume");
        left -= length(wave);
    }
    if !left.is_zero() {
        eprintln!("out of time with {} s to go; go on with --resume", left.as_secs());
    }
    Ok(())
}

fn into_waves(mut runs: Vec<Run<'_>>, capacity: usize) -> Vec<Vec<Run<'_>>> {
    // By seed, so that a wave has a mixture of rows and peers.
    runs.sort_by_key(|run| (run.length(), run.seed));
    let mut waves: Vec<Vec<Run<'_>>> = Vec::new();
    for run in runs {
        let has_room = |wave: &&mut Vec<Run<'_>>| {
            let weight: usize = wave.iter().map(|other| other.row.weight).sum();
            wave[0].length() == run.length() && weight + run.row.weight <= capacity
        };
        match waves.iter_mut().find(has_room) {
            Some(wave) => wave.push(run),
            None => waves.push(vec![run]),
        }
    }
    waves
}

fn length(wave: &[Run<'_>]) -> Duration {
    wave[0].length() + STAGGER * wave.len() as u32
}

/// Returns how many failed.
fn perform_wave(wave: &[Run<'_>], store: &Store) -> usize {
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..).zip(wave).map(|(index, run)| {
            scope.spawn(move || {
                thread::sleep(STAGGER * index);
                let saved = run.perform().and_then(|outcome| store.save(run, &outcome));
                saved.inspect_err(|error| eprintln!("{run}: {error:#}")).is_ok()
            })
        }));
        threads.into_iter().map(|thread| thread.join()).filter(|ok| !matches!(ok, Ok(true))).count()
    })
}
