//! What open, silent channels cost the process that listens.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire::{Channel, Options, Path};
use freshwire_bench::harness::Figure;
use rustix::time::{ClockId, clock_gettime};

use super::{Run, Test, channel};

const CHANNELS: usize = 100;
/// Channels that opened at one moment would share their wake-ups, as real ones do not.
const OPENING_INTERVAL: Duration = Duration::from_millis(5);
/// Several rounds of keep-alives.
const SHORTEST_RUN: Duration = Duration::from_secs(2);

pub fn lead(run: &Run) -> Result<Figure> {
    let listener = channel::listener(Options::new())?;
    let partner = run.spawn_partner(listener.ticket().to_string())?;
    let channels = (0..CHANNELS).map(|_| listener.accept()).collect::<Result<Vec<_>, _>>()?;
    thread::sleep(SHORTEST_RUN / 4);

    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let (start, before) = (Instant::now(), used()?);
    thread::sleep(run.duration.max(SHORTEST_RUN));
    let share = (used()? - before).div_duration_f64(start.elapsed());
    drop(partner);
    channels.iter().for_each(|channel| channel.abort("the run is over"));
    Ok(share.into())
}

pub fn partner(ticket: &str, _: Test) -> Result<()> {
    let open = |_| {
        thread::sleep(OPENING_INTERVAL);
        Channel::builder(ticket).path(Path::Network).connect()
    };
    let _channels = (0..CHANNELS).map(open).collect::<Result<Vec<_>, _>>()?;
    loop {
        thread::park();
    }
}
