//! The receiver's half of dead reckoning.

use std::time::{Duration, Instant};

use super::pose::{Motion, Pose};
use super::rotation::turn_between;
use super::signal::BadSample;

const DEFAULT_EASING: Duration = Duration::from_millis(20);

/// Carries the newest [`Motion`] forward to the present, and eases each correction in, so that the
/// pose never jumps.
#[derive(Clone, Debug)]
#[must_use]
pub struct Predictor {
    horizon: Duration,
    easing: Duration,
    course: Option<Course>,
}

#[derive(Clone, Copy, Debug)]
struct Course {
    motion: Motion,
    received: Instant,
    age_when_received: Duration,
    /// From the new prediction to the pose shown when it came. Both fade to nothing.
    shift: [f32; 3],
    turn: [f32; 3],
}

impl Predictor {
    /// Predicts no further than `horizon` past a motion's making; then the pose stands still. Allow
    /// for the sender's [refresh](super::Reckoner::refresh) interval and the link's delay.
    pub fn new(horizon: Duration) -> Self {
        Self { horizon, easing: DEFAULT_EASING, course: None }
    }

    /// The time over which a correction is spread. Zero applies it at once. Default: 20 ms.
    pub fn easing(self, time: Duration) -> Self {
        Self { easing: time, ..self }
    }

    /// Takes a received motion, with the age that its message has `now`.
    pub fn push(&mut self, motion: Motion, age: Duration, now: Instant) -> Result<(), BadSample> {
        motion.check()?;
        let predicted = motion.predict(age.min(self.horizon));
        let shown = self.at(now).unwrap_or(predicted);
        self.course = Some(Course {
            motion,
            received: now,
            age_when_received: age,
            shift: [0, 1, 2].map(|axis| {
                (shown.position[axis] - predicted.position[axis]).clamp(f32::MIN, f32::MAX)
            }),
            turn: turn_between(predicted.orientation, shown.orientation),
        });
        Ok(())
    }

    /// The sender's likely pose at `now`, once a motion has come.
    pub fn at(&self, now: Instant) -> Option<Pose> {
        let Course { motion, received, age_when_received, shift, turn } = self.course?;
        let held = now - received;
        let pose = motion.predict(age_when_received.saturating_add(held).min(self.horizon));
        if held >= self.easing {
            return Some(pose);
        }
        // The correction left over is itself a motion, which runs back to the prediction.
        let correction = Motion { pose, velocity: shift, angular_velocity: turn };
        Some(correction.advanced(1.0 - held.div_duration_f32(self.easing)))
    }

    /// Forgets the motion. Call it on a stale notice.
    pub fn reset(&mut self) {
        self.course = None;
    }
}
