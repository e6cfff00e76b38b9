//! One 76 B key to eight subscribers, in any library.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire_bench::harness::{Figure, Partner, Samples};
use rustix::time::ClockId;

use super::{Report, Run, SUBSCRIBERS, Test, clock, cpu_time, pace, repeat_until};

/// A time, an id and 16 floats.
pub const VALUE_BYTES: usize = 76;
pub type Value = [u8; VALUE_BYTES];

const INTERVAL: Duration = Duration::from_millis(1);
const WARM_UP: Duration = Duration::from_millis(50);
/// Values between two looks at the clock, where there is no pace.
const BURST: usize = 64;

/// What a value's first bytes say if they are not the time of its sending.
pub const WARMING_UP: u64 = 0;
pub const LAST: u64 = u64::MAX;

/// A library's publisher. `place` is an empty folder of this run.
pub trait Topic: Sized {
    type Subscriber: Subscriber;

    /// If its subscribers never `sleep`, it need not wake them.
    fn open(place: &Path, sleep: bool) -> Result<Self>;

    fn subscribe(place: &Path) -> Result<Self::Subscriber>;

    fn publish(&mut self, value: &Value) -> Result<()>;
}

pub trait Subscriber {
    /// Sleeps until there is a value, and copies it out.
    fn recv(&mut self, value: &mut Value) -> Result<()>;

    /// Returns whether there was one.
    fn try_recv(&mut self, value: &mut Value) -> Result<bool>;
}

pub fn value_at(time: u64) -> Value {
    let mut value = [1; VALUE_BYTES];
    value[..size_of::<u64>()].copy_from_slice(&time.to_le_bytes());
    value
}

pub fn time_of(value: &[u8]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| value[index]))
}

pub fn now() -> u64 {
    clock(ClockId::Monotonic).as_nanos() as u64
}

/// Reports how many values came, the CPU time that took, and their p99 age.
pub fn subscribe<T: Topic>(report: &Report) -> Result<()> {
    let (mut subscriber, mut value) = (T::subscribe(report.place())?, value_at(WARMING_UP));
    subscriber.recv(&mut value)?;
    report.say_ready()?;
    while time_of(&value) == WARMING_UP {
        subscriber.recv(&mut value)?;
    }
    let (before, mut ages) = (cpu_time(), Vec::new());
    while time_of(black_box(&value)) != LAST {
        ages.push(now() - time_of(&value));
        subscriber.recv(&mut value)?;
    }
    let (used, values) = (cpu_time() - before, ages.len());
    let p99 = if ages.is_empty() { f64::INFINITY } else { Samples::from(ages).percentile(99.0) };
    report.write(&[values as f64, used.as_secs_f64(), p99])
}

fn start<T: Topic>(run: &Run) -> Result<(T, Vec<Partner>, Vec<Report>)> {
    let mut topic = T::open(run.place.path(), true)?;
    let (partners, reports) = super::spawn(run, SUBSCRIBERS)?;
    repeat_until(&reports, Report::is_ready, INTERVAL, || topic.publish(&value_at(WARMING_UP)))?;
    pace(INTERVAL, WARM_UP, || topic.publish(&value_at(WARMING_UP)))?;
    Ok((topic, partners, reports))
}

fn finish(topic: &mut impl Topic, reports: &[Report]) -> Result<Vec<[f64; 3]>> {
    repeat_until(reports, Report::is_written, INTERVAL, || topic.publish(&value_at(LAST)))?;
    reports.iter().map(Report::read).collect()
}

/// The cost of publishing, and the mean of the p99 ages of all but the last subscriber.
pub fn with_stopped<T: Topic, const STOP: bool>(run: &Run) -> Result<Vec<Figure>> {
    let (mut topic, partners, mut reports) = start::<T>(run)?;
    reports.pop();
    if STOP {
        partners[SUBSCRIBERS - 1].stop()?;
    }
    let costs = pace(INTERVAL, run.duration, || topic.publish(&value_at(now())))?;
    let ages: f64 = finish(&mut topic, &reports)?.iter().map(|[_, _, p99]| p99).sum();
    Ok(vec![Samples::from(costs).into(), (ages / reports.len() as f64).into()])
}

/// The values that all subscribers got, for each second of CPU that all nine processes used.
pub fn delivered<T: Topic>(run: &Run) -> Result<Vec<Figure>> {
    let (mut topic, partners, reports) = start::<T>(run)?;
    let (start, before) = (Instant::now(), cpu_time());
    if run.test == Test::Paced {
        pace(INTERVAL, run.duration, || topic.publish(&value_at(now())))?;
    }
    while start.elapsed() < run.duration {
        let value = value_at(now());
        (0..BURST).try_for_each(|_| topic.publish(black_box(&value)))?;
    }
    let (mut values, mut seconds) = (0.0, (cpu_time() - before).as_secs_f64());
    for [received, used, _] in finish(&mut topic, &reports)? {
        (values, seconds) = (values + received, seconds + used);
    }
    partners.into_iter().try_for_each(Partner::finish)?;
    Ok(vec![(values / seconds).into()])
}

/// The same when one thread publishes a value, and then polls each subscriber for it.
pub fn in_one_thread<T: Topic>(run: &Run) -> Result<Vec<Figure>> {
    let (mut topic, mut value) = (T::open(run.place.path(), false)?, value_at(WARMING_UP));
    let subscribers = (0..SUBSCRIBERS).map(|_| T::subscribe(run.place.path()));
    let mut subscribers = subscribers.collect::<Result<Vec<_>>>()?;
    let mut deliver = |duration| -> Result<f64> {
        let (start, before, mut values) = (Instant::now(), cpu_time(), 0_u64);
        while start.elapsed() < duration {
            for _ in 0..BURST {
                topic.publish(black_box(&[1; VALUE_BYTES]))?;
                for subscriber in &mut subscribers {
                    values += u64::from(subscriber.try_recv(black_box(&mut value))?);
                }
            }
        }
        Ok(values as f64 / (cpu_time() - before).as_secs_f64())
    };
    deliver(WARM_UP)?;
    Ok(vec![deliver(run.duration)?.into()])
}
