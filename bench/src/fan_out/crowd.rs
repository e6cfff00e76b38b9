//! Many network subscribers of ten keys at 30 Hz. They all live in one other process.

use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire::{Channel, Driver, Message, Options, Publisher};
use freshwire_bench::harness::{Figure, Samples};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::publisher::Network;
use super::values::{LAST, Topic, WARMING_UP, now, time_of, value_at};
use super::{Contender, Report, Run, cpu_time, pace, repeat_until};

const KEYS: u64 = 10;
const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
const WARM_UP: Duration = Duration::from_millis(500);
const SHORTEST_RUN: Duration = Duration::from_secs(1);

pub fn of<const COUNT: usize>(name: &'static str) -> Contender {
    Contender { name, lead: lead::<COUNT>, partner: subscribe::<COUNT> }
}

fn lead<const COUNT: usize>(run: &Run) -> Result<Vec<Figure>> {
    let publisher = Network::open(run.place.path(), true)?;
    let tick = |time| Ok((0..KEYS).try_for_each(|key| publisher.0.set(key, &value_at(time)))?);
    let (_partner, reports) = super::spawn(run, 1)?;
    repeat_until(&reports, Report::is_ready, TICK, || Ok(()))?;
    pace(TICK, WARM_UP, || tick(WARMING_UP))?;

    let (missed_before, start, before) = (missed(&publisher.0), Instant::now(), cpu_time());
    let costs = pace(TICK, run.duration.max(SHORTEST_RUN), || tick(now()))?;
    let (used, elapsed) = (cpu_time() - before, start.elapsed());

    let ticks = (costs.len() * COUNT) as f64;
    let missed = (missed(&publisher.0) - missed_before) as f64 / (ticks * KEYS as f64);
    repeat_until(&reports, Report::is_written, TICK, || tick(LAST))?;
    Ok(vec![
        used.div_duration_f64(elapsed).into(),
        (used.as_nanos() as f64 / ticks).into(),
        Samples::from(costs).into(),
        (1.0 - missed).into(),
    ])
}

/// The values that were replaced before they left, and as many as lost packets could have held.
fn missed(publisher: &Publisher) -> u64 {
    let stats = publisher.subscribers().into_iter().filter_map(|id| publisher.stats(id));
    stats.map(|stats| stats.replaced + stats.packets_lost * KEYS).sum()
}

/// Receives and acknowledges every packet, but reads seldom: one core has to play them all.
fn subscribe<const COUNT: usize>(report: &Report) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let driver = Driver::new()?;
    let dialer = Network::dial(report.place())?.options(Options::new().driver(&driver));
    let channels = (0..COUNT).map(|_| dialer.clone().connect());
    let mut channels = channels.collect::<Result<Vec<_>, _>>()?;
    report.say_ready()?;
    for channel in &mut channels {
        while !has_seen_the_end(channel)? {
            driver.run_for(TICK);
        }
    }
    report.write(&[])
}

fn has_seen_the_end(channel: &mut Channel) -> Result<bool> {
    while let Some(message) = channel.try_recv()? {
        if matches!(message, Message::State(state) if time_of(state.data()) == LAST) {
            return Ok(true);
        }
    }
    Ok(false)
}
