//! The operator's process: a hand that moves to and fro, and feels the force that comes back.

use std::f64::consts::TAU;
use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire::teleop::{self, Motion, Pose, Reckoner};
use freshwire::{Message, Options, Outgoing, Path};
use serde::{Deserialize, Serialize};

use super::meter::{Flow, Meter, stamped};
use super::trial::{Plan, TICK, TICKS_A_FRAME};
use crate::sys::host_time;
use crate::worker::Parent;

pub(super) const REACH_M: f64 = 0.12;
const STROKE_SECONDS: f64 = 2.0;

/// Where the hand is along the one axis, and its velocity.
pub(super) fn hand(elapsed: Duration) -> (f64, f64) {
    let (sine, cosine) = (TAU * elapsed.as_secs_f64() / STROKE_SECONDS).sin_cos();
    (REACH_M / 2.0 * (1.0 - cosine), REACH_M / 2.0 * sine * TAU / STROKE_SECONDS)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) motions_sent: u32,
    pub(super) force: Flow,
    /// Seconds and newtons.
    pub(super) felt: Vec<(f64, f64)>,
}

pub(super) fn run(plan: Plan, parent: &Parent) -> Result<()> {
    let mut arm = parent.connect(Path::Network, Options::new())?;
    let mut reckoner = match plan.reckon_m {
        Some(metres) => Reckoner::new(metres as f32, f32::MAX).refresh(plan.refresh()),
        None => Reckoner::new(0.0, 0.0).refresh(Duration::ZERO),
    };
    let (mut meter, mut force, mut felt, mut motions_sent) = (Meter::default(), 0.0, vec![], 0);
    let start = parent.wait_for_start()?;

    for tick in 0..plan.ticks() {
        let elapsed = TICK * tick;
        while let Some(message) = arm.recv_timeout((start + elapsed).saturating_sub(host_time()))? {
            match message {
                Message::State(value) => {
                    [force, _, _] = teleop::decode(meter.receive(value.data())?)?
                }
                Message::Stale(_) => force = 0.0,
                _ => {}
            }
        }
        if let Some(motion) = reckoner.offer_motion(motion(elapsed), Instant::now())? {
            arm.set("hand", Outgoing::new(&stamped(&motion.to_bytes())).lifetime(plan.lifetime))?;
            motions_sent += u32::from(plan.measured().contains(&elapsed));
        }
        if tick.is_multiple_of(TICKS_A_FRAME) {
            felt.push((elapsed.as_secs_f64(), force.into()));
        }
    }
    parent.finish(Outcome { motions_sent, force: meter.flow(plan.measured_from(start)), felt })
}

fn motion(elapsed: Duration) -> Motion {
    let (position, velocity) = hand(elapsed);
    let (pose, velocity) = (Pose::at([position as f32, 0.0, 0.0]), [velocity as f32, 0.0, 0.0]);
    Motion { pose, velocity, ..Motion::default() }
}
