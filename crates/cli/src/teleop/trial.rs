//! One run of operator and arm: a measured stretch, a cut in the link, and the recovery.

use std::ops::Range;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use freshwire_sim::Proxy;
use serde::{Deserialize, Serialize};

use super::arm::{self, Frame, Stop};
use super::meter::{self, Flow};
use super::{Job, Link, MILLIMETRES_A_METRE, Pair, operator, trial_view};
use crate::figures::{Summary, millis};
use crate::report::Live;
use crate::sys::{host_time, sleep_until};
use crate::worker::HEAD_START;

pub(super) const TICK: Duration = Duration::from_millis(1);
/// For the live view and the charts.
pub(super) const TICKS_A_FRAME: u32 = 20;
/// This long after any whole second, the hand is fast and clear of the wall.
const INTO_THE_STROKE: Duration = Duration::from_millis(350);
/// How long the link stays cut after the last motion has expired.
const STANDSTILL: Duration = Duration::from_millis(800);
const RECOVERY: Duration = Duration::from_secs(2);
/// So many filtered samples are sent within a lifetime, at least.
const REFRESHES: u32 = 5;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(super) seconds: u32,
    pub(super) lifetime: Duration,
    pub(super) deadband: Option<f64>,
    pub(super) reckon_m: Option<f64>,
}

impl Plan {
    pub(super) fn measured(&self) -> Range<Duration> {
        self.measured_from(Duration::ZERO)
    }

    pub(super) fn measured_from(&self, start: Duration) -> Range<Duration> {
        meter::measured(start, self.seconds)
    }

    pub(super) fn cut(&self) -> Range<Duration> {
        let from = self.measured().end + INTO_THE_STROKE;
        from..from + self.lifetime + STANDSTILL
    }

    pub(super) fn ticks(&self) -> u32 {
        (self.cut().end + RECOVERY).div_duration_f64(TICK) as u32
    }

    pub(super) fn refresh(&self) -> Duration {
        self.lifetime / REFRESHES
    }
}

#[derive(Serialize)]
pub(super) struct Figures {
    pub(super) link: String,
    pub(super) seconds: u32,
    pub(super) lifetime_ms: f64,
    pub(super) motion: Direction,
    pub(super) force: Direction,
    pub(super) tracking_error_mm: Summary,
    pub(super) stops_before_cut: usize,
    /// Absent if the arm did not stop.
    pub(super) cut: Option<Cut>,
    #[serde(skip)]
    pub(super) frames: Vec<Frame>,
    #[serde(skip)]
    pub(super) felt: Vec<(f64, f64)>,
}

#[derive(Serialize)]
pub(super) struct Direction {
    pub(super) sent_per_second: f64,
    #[serde(flatten)]
    pub(super) flow: Flow,
}

#[derive(Serialize)]
pub(super) struct Cut {
    pub(super) length_ms: f64,
    /// Zero if the arm had stopped already.
    pub(super) stale_after_ms: f64,
    pub(super) travel_after_stale_mm: f64,
    /// From the link's return. Absent if the run ended first.
    pub(super) resumed_after_ms: Option<f64>,
}

pub(super) fn run(link: &Link, plan: Plan) -> Result<Figures> {
    let mut live = Live::new(format!("An arm follows a hand over the {} link", link.name));
    let mut pair = link.join(Job::Operator(plan), Job::Arm(plan), TICK * plan.ticks())?;
    let start = host_time() + HEAD_START;
    pair.start_at(start)?;
    let Pair { client, server, proxy } = &mut pair;

    let mut frames = Vec::new();
    let (arm, cut) = thread::scope(|scope| {
        let cutter = scope.spawn(|| cut_for_a_while(proxy, start, plan.cut()));
        let arm = server.follow(|frame: Frame| {
            live.show(|| trial_view::lines(&frame, plan.cut().contains(&frame.elapsed)));
            frames.push(frame);
        });
        (arm, cutter.join().expect("the cutter panicked"))
    });
    let (arm, operator): (arm::Outcome, operator::Outcome) = (arm?, client.follow(|()| {})?);
    let direction = |sent: u32, flow| Direction {
        sent_per_second: f64::from(sent) / f64::from(plan.seconds),
        flow,
    };
    Ok(Figures {
        link: link.describe(),
        seconds: plan.seconds,
        lifetime_ms: millis(plan.lifetime),
        motion: direction(operator.motions_sent, arm.motion),
        force: direction(arm.forces_sent, operator.force),
        tracking_error_mm: arm.tracking_error_mm,
        stops_before_cut: arm.stops.iter().filter(|stop| stop.began < cut.start).count(),
        cut: judge(&cut, &arm.stops),
        frames,
        felt: operator.felt,
    })
}

/// Returns when, after `start`, the link really was cut.
fn cut_for_a_while(proxy: &Proxy, start: Duration, planned: Range<Duration>) -> Range<Duration> {
    sleep_until(start + planned.start);
    proxy.cut();
    let from = host_time() - start;
    sleep_until(start + from + (planned.end - planned.start));
    let until = host_time() - start;
    proxy.restore();
    from..until
}

fn judge(cut: &Range<Duration>, stops: &[Stop]) -> Option<Cut> {
    let stop = stops.iter().find(|stop| stop.ended.is_none_or(|ended| ended >= cut.end))?;
    Some(Cut {
        length_ms: millis(cut.end - cut.start),
        stale_after_ms: millis(stop.began.saturating_sub(cut.start)),
        travel_after_stale_mm: stop.travel_m * MILLIMETRES_A_METRE,
        resumed_after_ms: stop.ended.map(|ended| millis(ended - cut.end)),
    })
}
