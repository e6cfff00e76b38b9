//! Many network subscribers of ten keys at 30 Hz. They all live in one other process.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use freshwire::{Driver, Message, Options, WaitSet};
use freshwire_bench::harness::{Figure, Samples};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::publisher::Network;
use super::values::{LAST, Topic, WARMING_UP, now, time_of, value_at};
use super::{Contender, Report, Run, cpu_time, pace, repeat_until};

const KEYS: u64 = 10;
const TICK: Duration = Duration::from_nanos(1_000_000_000 / 30);
const WARM_UP: Duration = Duration::from_millis(500);
const SHORTEST_RUN: Duration = Duration::from_secs(1);
/// A publisher that skips more than this has not done the work that it is measured on.
const LEAST_DELIVERED: f64 = 0.97;

pub fn of<const COUNT: usize>(name: &'static str) -> Contender {
    Contender { name, lead: lead::<COUNT>, partner: subscribe::<COUNT> }
}

fn lead<const COUNT: usize>(run: &Run) -> Result<Vec<Figure>> {
    let publisher = Network::open(run.place.path(), true)?;
    let tick = |time| Ok((0..KEYS).try_for_each(|key| publisher.0.set(key, &value_at(time)))?);
    let (_partner, reports) = run.spawn(1)?;
    repeat_until(&reports, Report::is_ready, TICK, || Ok(()))?;
    pace(TICK, WARM_UP, || tick(WARMING_UP))?;

    let (start, before) = (Instant::now(), cpu_time());
    let costs = pace(TICK, run.duration.max(SHORTEST_RUN), || tick(now()))?;
    let (used, elapsed) = (cpu_time() - before, start.elapsed());

    repeat_until(&reports, Report::is_written, TICK, || tick(LAST))?;
    let ([values, age, p99], ticks) = (reports[0].read()?, (costs.len() * COUNT) as f64);
    let delivered = values / (ticks * KEYS as f64);
    ensure!(delivered >= LEAST_DELIVERED, "only {delivered:.3} of the values were delivered");
    Ok(vec![
        used.div_duration_f64(elapsed).into(),
        (used.as_nanos() as f64 / ticks).into(),
        Samples::from(costs).into(),
        Figure { value: age, p99: Some(p99) },
    ])
}

/// Reports how many values came, and their median and p99 age.
fn subscribe<const COUNT: usize>(report: &Report) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let (options, set) = (Options::new().driver(&Driver::new()?), WaitSet::new());
    let dialer = Network::dial(report.place())?.options(options);
    let mut channels = Vec::new();
    for token in 0..COUNT {
        channels.push(dialer.clone().connect()?);
        set.insert(token, &mut channels[token]);
    }
    report.say_ready()?;
    let (mut ages, mut finished) = (Vec::new(), 0);
    while finished < COUNT {
        for token in set.wait() {
            while let Some(message) = channels[token].try_recv()? {
                let Message::State(state) = message else { continue };
                match time_of(state.data()) {
                    WARMING_UP => {}
                    LAST => {
                        set.remove(&mut channels[token]);
                        finished += 1;
                        break;
                    }
                    sent => ages.push(now() - sent),
                }
            }
        }
    }
    let (values, ages) = (ages.len() as f64, Samples::from(ages));
    report.write(&[values, ages.percentile(50.0), ages.percentile(99.0)])
}
