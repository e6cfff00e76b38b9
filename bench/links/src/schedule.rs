//! Performs runs side by side. Each is mostly waiting, so several fit on a core.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::run::Run;
use crate::store::Store;

/// Between starts, so that runs neither set up nor wind down together.
const STAGGER: Duration = Duration::from_millis(137);

/// Keeps the weight of the runs under way within `capacity`, and starts none that would end after
/// `deadline`. Stops starting runs when one fails.
pub(crate) fn perform_all(
    runs: Vec<Run<'_>>,
    capacity: usize,
    deadline: Option<Instant>,
    store: &Store,
) -> Result<()> {
    let (total, mut waiting) = (runs.len(), VecDeque::from(runs));
    let (mut load, mut done, mut failures) = (0, 0, 0);
    let (finished, outcomes) = mpsc::channel();
    thread::scope(|scope| {
        loop {
            let has_time =
                |run: &Run<'_>| deadline.is_none_or(|end| Instant::now() + run.length() < end);
            waiting.retain(|run| failures == 0 && has_time(run));
            let fits = |run: &Run<'_>| load == 0 || load + run.row.weight <= capacity;
            if let Some(run) = waiting.iter().position(fits).and_then(|index| waiting.remove(index))
            {
                load += run.row.weight;
                let finished = finished.clone();
                scope.spawn(move || finished.send((run, run.perform())));
                thread::sleep(STAGGER);
                continue;
            }
            let Some(Ok((run, outcome))) = (load > 0).then(|| outcomes.recv()) else { return };
            load -= run.row.weight;
            match outcome.and_then(|outcome| store.save(&run, &outcome)) {
                Ok(()) => {
                    done += 1;
                    eprintln!("{done}/{total} {run}");
                }
                Err(error) => {
                    failures += 1;
                    eprintln!("{run} failed: {error:#}");
                }
            }
        }
    });
    ensure!(failures == 0, "{failures} failed; the {done} runs that ended are kept for --resume");
    if done < total {
        eprintln!("out of time with {} runs left; go on with --resume", total - done);
    }
    Ok(())
}
