//! The arm's process: a mass that follows the hand along one axis, up to a spring wall.

use std::time::{Duration, Instant};

use anyhow::Result;
use freshwire::teleop::{self, Deadband, Motion, Predictor};
use freshwire::{Message, Options, Outgoing};
use serde::{Deserialize, Serialize};

use super::MILLIMETRES_A_METRE;
use super::meter::{Flow, Meter, stamped};
use super::operator::hand;
use super::trial::{Plan, TICK, TICKS_A_FRAME};
use crate::figures::Summary;
use crate::sys::host_time;
use crate::worker::Parent;

pub(super) const WALL_M: f64 = 0.10;
const WALL_NEWTONS_A_METRE: f64 = 1_000.0;
const MASS_KG: f64 = 1.0;
const SERVO_NEWTONS_A_METRE: f64 = 10_000.0;
/// Critical, for this mass and servo.
const DAMPING_NEWTON_SECONDS_A_METRE: f64 = 200.0;
/// Keeps the arm from leaping to the hand after a stop.
const TOP_METRES_A_SECOND: f64 = 0.5;
/// Below what a hand feels.
const FORCE_FLOOR_NEWTONS: f32 = 0.05;

#[derive(Default)]
struct Arm {
    position: f64,
    velocity: f64,
}

impl Arm {
    /// One tick towards a position and velocity, or of braking if there is none.
    fn step(&mut self, goal: Option<(f64, f64)>) {
        let (position, velocity) = goal.unwrap_or((self.position, 0.0));
        let closing =
            (position - self.position) * SERVO_NEWTONS_A_METRE / DAMPING_NEWTON_SECONDS_A_METRE;
        let wanted = (velocity + closing).clamp(-TOP_METRES_A_SECOND, TOP_METRES_A_SECOND);
        let force = DAMPING_NEWTON_SECONDS_A_METRE * (wanted - self.velocity) - self.wall_force();
        self.velocity += force / MASS_KG * TICK.as_secs_f64();
        self.position += self.velocity * TICK.as_secs_f64();
    }

    fn wall_force(&self) -> f64 {
        WALL_NEWTONS_A_METRE * (self.position - WALL_M).max(0.0)
    }
}

/// The arm at one moment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Frame {
    pub(super) elapsed: Duration,
    pub(super) position: f64,
    pub(super) force: f64,
    pub(super) is_stopped: bool,
}

/// From a stale notice to the next motion.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stop {
    pub(super) began: Duration,
    pub(super) ended: Option<Duration>,
    pub(super) travel_m: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) forces_sent: u32,
    pub(super) motion: Flow,
    pub(super) tracking_error_mm: Summary,
    pub(super) stops: Vec<Stop>,
}

/// What the arm knows of the hand.
struct Controller {
    predictor: Predictor,
    velocity: f64,
    meter: Meter,
    stops: Vec<Stop>,
}

impl Controller {
    /// The prediction has no horizon, so it is the stale notice alone that stops the arm.
    fn new() -> Self {
        let predictor = Predictor::new(Duration::MAX);
        Self { predictor, velocity: 0.0, meter: Meter::default(), stops: Vec::new() }
    }

    fn handle(&mut self, message: Message, elapsed: Duration) -> Result<()> {
        match message {
            Message::State(value) => {
                let motion = Motion::from_bytes(self.meter.receive(value.data())?)?;
                self.predictor.push(motion, value.age(), Instant::now())?;
                self.velocity = motion.velocity[0].into();
                if let Some(stop) = self.current_stop() {
                    stop.ended = Some(elapsed);
                }
            }
            Message::Stale(_) if self.current_stop().is_none() => {
                self.predictor.reset();
                self.stops.push(Stop { began: elapsed, ended: None, travel_m: 0.0 });
            }
            _ => {}
        }
        Ok(())
    }

    fn drive(&mut self, arm: &mut Arm) {
        let pose = self.predictor.at(Instant::now());
        arm.step(pose.map(|pose| (pose.position[0].into(), self.velocity)));
        if let Some(stop) = self.current_stop() {
            stop.travel_m += arm.velocity.abs() * TICK.as_secs_f64();
        }
    }

    fn current_stop(&mut self) -> Option<&mut Stop> {
        self.stops.last_mut().filter(|stop| stop.ended.is_none())
    }
}

pub(super) fn run(plan: Plan, parent: &Parent) -> Result<()> {
    let mut operator = parent.accept(Options::new())?;
    let mut deadband = match plan.deadband {
        Some(share) => {
            Deadband::new(share as f32).floor(FORCE_FLOOR_NEWTONS).refresh(plan.refresh())
        }
        None => Deadband::new(0.0).refresh(Duration::ZERO),
    };
    let (mut arm, mut controller) = (Arm::default(), Controller::new());
    let (mut errors, mut forces_sent) = (Vec::new(), 0);
    let start = parent.wait_for_start()?;

    for tick in 0..plan.ticks() {
        let elapsed = TICK * tick;
        let until_tick = || (start + elapsed).saturating_sub(host_time());
        while let Some(message) = operator.recv_timeout(until_tick())? {
            controller.handle(message, host_time().saturating_sub(start))?;
        }
        controller.drive(&mut arm);
        let (position, force) = (arm.position, arm.wall_force());
        let is_measured = plan.measured().contains(&elapsed);
        if let Some(force) = deadband.offer([force as f32, 0.0, 0.0], Instant::now())? {
            let bytes = stamped(&teleop::encode(force));
            operator.set("force", Outgoing::new(&bytes).lifetime(plan.lifetime))?;
            forces_sent += u32::from(is_measured);
        }
        // At the wall the two differ on purpose.
        let (wanted, _) = hand(elapsed);
        if is_measured && wanted.max(position) < WALL_M {
            errors.push((wanted - position).abs() * MILLIMETRES_A_METRE);
        }
        if tick.is_multiple_of(TICKS_A_FRAME) {
            let is_stopped = controller.current_stop().is_some();
            parent.announce(Frame { elapsed, position, force, is_stopped })?;
        }
    }
    parent.finish(Outcome {
        forces_sent,
        motion: controller.meter.flow(plan.measured_from(start)),
        tracking_error_mm: Summary::of(&errors),
        stops: controller.stops,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wall_pushes_back_as_hard_as_the_servo_pulls() {
        let mut arm = Arm::default();
        (0..2000).for_each(|_| arm.step(Some((WALL_M + 0.011, 0.0))));
        assert!((arm.wall_force() - 10.0).abs() < 1e-6, "{}", arm.wall_force());
    }

    #[test]
    fn with_no_goal_the_arm_stops_within_a_millimetre() {
        let mut arm = Arm { position: 0.0, velocity: 0.19 };
        (0..100).for_each(|_| arm.step(None));
        assert!(arm.velocity < 1e-6 && arm.position < 0.001);
    }
}
