//! A fast sender and a reader that has other work to do: the experiment of Kessler and Hodges,
//! "A Network Communication Protocol for Distributed Virtual Environment Systems".

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::motion::Motion;
use super::pair::Pair;
use super::paper_view;
use super::tcp_link::Shape;
use super::wire::{Carrier, Route, Sample, Way, Wire};
use crate::figures::millis;
use crate::report::Live;
use crate::sys::{host_time, sleep_until};
use crate::worker::{HEAD_START, Parent, side_by_side};

pub(super) const PAUSES_MS: [u64; 4] = [0, 33, 50, 100];
pub(super) const READS_BETWEEN_PAUSES: usize = 10;
/// How much more than one pause state may lag.
pub(super) const ALLOWANCE_MS: f64 = 1.0;
/// The paper's Ethernet.
pub(super) const LINK: Shape = Shape {
    bits_per_second: 10_000_000,
    delay: Duration::from_micros(100),
    buffer: Duration::from_millis(100),
};
const MESSAGES: u32 = 1000;
/// The runs overlap, as they mostly sleep, but each sender gets the machine to itself this long.
const TURN: Duration = Duration::from_millis(200);
/// The messages hold poses this far apart in the recording.
const SECONDS_BETWEEN_POSES: f64 = 0.01;

#[derive(Serialize)]
pub(super) struct Figures {
    pub(super) messages: u32,
    pub(super) runs: Vec<Run>,
    pub(super) state_lag_within_pause_plus_1_ms: bool,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Run {
    #[serde(flatten)]
    pub(super) route: Route,
    pub(super) pause_ms: u64,
    pub(super) send_ms: f64,
    #[serde(flatten)]
    pub(super) reading: Reading,
}

/// What the reader has done so far.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Reading {
    /// From the making of the last message read to its reading.
    pub(super) lag_ms: f64,
    pub(super) messages_read: u32,
    /// The most by which the system woke the reader later than it had asked.
    pub(super) overslept_ms: f64,
}

impl Run {
    pub(super) fn lag_beyond_pause_ms(&self) -> f64 {
        self.reading.lag_ms - self.pause_ms as f64
    }
}

pub(super) fn routes() -> impl Iterator<Item = Route> + Clone {
    let carriers = [Carrier::State, Carrier::Events, Carrier::Tcp];
    let on = move |path| carriers.map(|carrier| Route { path, carrier });
    [Way::Local, Way::Network].into_iter().flat_map(on)
}

pub(super) fn run(motion: &Motion, quick: bool) -> Result<Figures> {
    let (messages, turn) = if quick { (MESSAGES / 10, TURN / 5) } else { (MESSAGES, TURN) };
    let mut live = Live::new(paper_view::live_title(messages));
    let motion = motion.excerpt(0, f64::from(messages) * SECONDS_BETWEEN_POSES);
    let mut runs = plan();
    let connect = |run: &Run| {
        let pause = Duration::from_millis(run.pause_ms);
        let task = Task { messages, pause, motion: motion.clone() };
        Pair::connect(run.route, &super::Task::Paper(task), LINK, 0.0)
    };
    live.show(|| paper_view::lag_table(&runs).lines());
    let mut pairs: Vec<Pair> = runs.iter().map(connect).collect::<Result<_>>()?;
    let first_start = host_time() + HEAD_START;
    for (index, pair) in (0..).zip(&mut pairs) {
        pair.start_at(first_start + turn * index)?;
    }

    // The pairs outlive all runs, so that ending one disturbs no other.
    let outcomes = side_by_side(
        &mut pairs,
        |pair, announce| Ok((pair.reader.follow(announce)?, pair.sender.follow(|()| {})?)),
        |index, reading| {
            runs[index].reading = reading;
            live.show(|| paper_view::lag_table(&runs).lines());
        },
    )?;
    for (run, outcome) in runs.iter_mut().zip(outcomes) {
        (run.reading, run.send_ms) = outcome;
    }
    runs.sort_by_key(|run| run.pause_ms);
    let state_lag_within_pause_plus_1_ms = (runs.iter()).all(|run| {
        run.route.carrier != Carrier::State || run.lag_beyond_pause_ms() <= ALLOWANCE_MS
    });
    Ok(Figures { messages, runs, state_lag_within_pause_plus_1_ms })
}

/// Every run, yet to be measured, with the longest first.
fn plan() -> Vec<Run> {
    let with = |pause_ms| {
        routes().map(move |route| Run {
            route,
            pause_ms,
            send_ms: 0.0,
            reading: Reading::default(),
        })
    };
    PAUSES_MS.into_iter().rev().flat_map(with).collect()
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    messages: u32,
    pause: Duration,
    motion: Motion,
}

impl Task {
    pub(super) fn send(&self, wire: &mut Wire, start: Duration, parent: &Parent) -> Result<()> {
        let matrix = |id| self.motion.pose(0, f64::from(id) * SECONDS_BETWEEN_POSES).matrix();
        let matrices: Vec<_> = (0..self.messages).map(matrix).collect();
        sleep_until(start);
        let began = host_time();
        for (id, matrix) in (0..).zip(matrices) {
            wire.update(0, &Sample { made: host_time(), id, matrix })?;
            wire.end_batch()?;
        }
        parent.finish(millis(host_time() - began))
    }

    /// The first pause begins just as the sender does, which is the worst case.
    pub(super) fn read(&self, wire: &mut Wire, start: Duration, parent: &Parent) -> Result<()> {
        let (mut reading, mut pause_began) = (Reading::default(), start);
        loop {
            if !self.pause.is_zero() {
                sleep_until(pause_began + self.pause);
                let overslept = host_time().saturating_sub(pause_began + self.pause);
                reading.overslept_ms = reading.overslept_ms.max(millis(overslept));
            }
            for index in 0..READS_BETWEEN_PAUSES {
                let patience = if index == 0 { Duration::MAX } else { Duration::ZERO };
                let Some(sample) = wire.receive(patience)? else { break };
                reading.lag_ms = millis(host_time() - sample.made);
                reading.messages_read += 1;
                if sample.id + 1 == self.messages {
                    parent.announce(reading)?;
                    return parent.finish(reading);
                }
            }
            pause_began = host_time();
            if !self.pause.is_zero() {
                parent.announce(reading)?;
            }
        }
    }
}
