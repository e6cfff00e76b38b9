//! Many moving objects on a link that is too slow for all their updates.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::crowd_view::{self, Track};
use super::motion::Motion;
use super::pair::Pair;
use super::tcp_link::Shape;
use super::wire::{Carrier, Route, Sample, Way, Wire};
use crate::figures::{Summary, millis};
use crate::report::Live;
use crate::sys::{host_time, sleep_until};
use crate::worker::{HEAD_START, Parent, side_by_side};

pub(super) const OBJECTS: u32 = 200;
pub(super) const TICKS_A_SECOND: u32 = 60;
pub(super) const EVENTS_A_SECOND: u32 = 5;
pub(super) const LOSS: f64 = 0.01;
pub(super) const LINK: Shape = Shape {
    bits_per_second: 2_000_000,
    delay: Duration::from_millis(20),
    buffer: Duration::from_millis(500),
};
pub(super) const CARRIERS: [Carrier; 2] = [Carrier::State, Carrier::Tcp];
const SECONDS: u32 = 9;
const QUICK_SECONDS: u32 = 3;
/// The start is drawn but not counted, and the end has no events, so that the last can arrive.
pub(super) const MARGIN_SECONDS: u32 = 1;
/// How often the reader looks at its objects. Out of step with the ticks, to see every phase.
const LOOK_EVERY: Duration = Duration::from_millis(23);
const EVENT_ID: u32 = u32::MAX;

#[derive(Serialize)]
pub(super) struct Figures {
    objects: u32,
    pub(super) seconds: u32,
    pub(super) events_due: usize,
    pub(super) runs: Vec<Run>,
}

#[derive(Serialize)]
pub(super) struct Run {
    pub(super) carrier: Carrier,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
    #[serde(skip)]
    pub(super) looks: Vec<Look>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    /// Of the value held, for every object at every look.
    pub(super) age_ms: Summary,
    /// From where an object is held to be to where it is.
    pub(super) error_m: Summary,
    /// Of the events that arrived.
    pub(super) event_delay_ms: Summary,
}

/// What the reader holds at one moment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Look {
    pub(super) seconds: f64,
    pub(super) median_age_ms: f64,
    pub(super) first_object: [f64; 3],
}

pub(super) fn run(motion: &Motion, quick: bool) -> Result<(Figures, Track)> {
    let seconds = if quick { QUICK_SECONDS } else { SECONDS };
    let mut live = Live::new(crowd_view::live_title());
    let task = Task { seconds, motion: motion.excerpt(OBJECTS, seconds.into()) };
    let track = Track::new(task.motion.clone(), seconds.into());
    let events_due = (0..task.ticks()).filter(|&tick| task.has_event(tick)).count();
    let task = super::Task::Crowd(task);
    let connect = |carrier| Pair::connect(Route { path: Way::Network, carrier }, &task, LINK, LOSS);
    let mut pairs: Vec<Pair> = CARRIERS.into_iter().map(connect).collect::<Result<_>>()?;
    let start = host_time() + HEAD_START;
    pairs.iter_mut().try_for_each(|pair| pair.start_at(start))?;

    let mut looks = CARRIERS.map(|_| Vec::<Look>::new());
    let outcomes = side_by_side(
        &mut pairs,
        |pair, announce| pair.reader.follow(announce),
        |index, look| {
            looks[index].push(look);
            live.show(|| track.lines(look.seconds, &looks));
        },
    )?;
    let runs = CARRIERS.into_iter().zip(outcomes).zip(looks);
    let runs = runs.map(|((carrier, outcome), looks)| Run { carrier, outcome, looks }).collect();
    Ok((Figures { objects: OBJECTS, seconds, events_due, runs }, track))
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    seconds: u32,
    motion: Motion,
}

impl Task {
    fn ticks(&self) -> u32 {
        self.seconds * TICKS_A_SECOND
    }

    fn has_event(&self, tick: u32) -> bool {
        (MARGIN_SECONDS..self.seconds - MARGIN_SECONDS).contains(&(tick / TICKS_A_SECOND))
            && tick.is_multiple_of(TICKS_A_SECOND / EVENTS_A_SECOND)
    }

    fn sample(&self, id: u32, start: Duration, elapsed: Duration) -> Sample {
        let matrix = self.motion.pose(id, elapsed.as_secs_f64()).matrix();
        Sample { made: start + elapsed, id, matrix }
    }

    /// Poses carry the time of their tick, so the wait of a sender that is held up counts as age.
    pub(super) fn send(&self, wire: &mut Wire, start: Duration, parent: &Parent) -> Result<()> {
        for tick in 0..self.ticks() {
            let elapsed = Duration::from_secs(tick.into()) / TICKS_A_SECOND;
            sleep_until(start + elapsed);
            for object in 0..OBJECTS {
                wire.update(object, &self.sample(object, start, elapsed))?;
            }
            if self.has_event(tick) {
                wire.alert(&Sample { made: start + elapsed, id: EVENT_ID, matrix: [0.0; 16] })?;
            }
            wire.end_batch()?;
        }
        parent.finish(())
    }

    pub(super) fn read(&self, wire: &mut Wire, start: Duration, parent: &Parent) -> Result<()> {
        let mut held: Vec<_> =
            (0..OBJECTS).map(|id| self.sample(id, start, Duration::ZERO)).collect();
        let (mut ages, mut errors, mut event_delays) = (Vec::new(), Vec::new(), Vec::new());
        let looks = Duration::from_secs(self.seconds.into()).div_duration_f64(LOOK_EVERY) as u32;
        for due in (1..=looks).map(|look| start + LOOK_EVERY * look) {
            while let Some(sample) = wire.receive(due.saturating_sub(host_time()))? {
                match held.get_mut(sample.id as usize) {
                    Some(object) => *object = sample,
                    None => event_delays.push(millis(host_time() - sample.made)),
                }
            }
            let now = host_time();
            let seconds = now.saturating_sub(start).as_secs_f64();
            let ages_now: Vec<_> =
                held.iter().map(|object| millis(now.saturating_sub(object.made))).collect();
            let median_age_ms = Summary::of(&ages_now).p50;
            parent.announce(Look { seconds, median_age_ms, first_object: held[0].position() })?;
            if seconds >= MARGIN_SECONDS.into() {
                ages.extend(ages_now);
                errors.extend(held.iter().map(|object| self.error(object, seconds)));
            }
        }
        let [age_ms, error_m, event_delay_ms] =
            [ages, errors, event_delays].map(|s| Summary::of(&s));
        parent.finish(Outcome { age_ms, error_m, event_delay_ms })
    }

    fn error(&self, held: &Sample, seconds: f64) -> f64 {
        let truth = self.motion.pose(held.id, seconds).position;
        truth.iter().zip(held.position()).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
    }
}
