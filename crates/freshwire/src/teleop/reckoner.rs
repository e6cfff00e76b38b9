//! The sender's half of dead reckoning.

use std::array;
use std::time::{Duration, Instant};

use super::pose::{Motion, Pose};
use super::rotation::turn_between;
use super::signal::{BadSample, Signal, threshold};

/// Quiets the noise of a 1 kHz encoder, and is short against any movement of a hand.
const DEFAULT_SMOOTHING: Duration = Duration::from_millis(8);

/// Dead reckoning: sends a pose only when the receiver's prediction of it has gone too far wrong.
///
/// The receiver carries the last [`Motion`] forward by its age, with [`Motion::predict`] or a
/// [`Predictor`](super::Predictor). That also hides the link's delay while the motion is even.
///
/// ```
/// use std::time::{Duration, Instant};
/// use freshwire::teleop::{Pose, Reckoner};
///
/// let mut reckoner = Reckoner::new(0.001, 1_f32.to_radians()); // 1 mm, 1°
/// let (start, mut sent) = (Instant::now(), 0);
/// for tick in 0..1000 {
///     let elapsed = Duration::from_millis(tick);
///     let pose = Pose::at([0.2 * elapsed.as_secs_f32(), 0.0, 0.0]);
///     if let Some(_motion) = reckoner.offer(pose, start + elapsed)? {
///         sent += 1; // channel.set("hand", &motion.to_bytes())
///     }
/// }
/// assert!(sent < 10);
/// # Ok::<(), freshwire::teleop::BadSample>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reckoner {
    max_distance: f32,
    max_angle: f32,
    refresh: Duration,
    smoothing: Duration,
    latest: Option<(Motion, Instant)>,
    sent: Option<(Motion, Instant)>,
}

impl Reckoner {
    /// Sends when the prediction is off by more than this distance, or this angle in radians.
    ///
    /// # Panics
    /// If either is negative or NaN.
    #[track_caller]
    pub fn new(max_distance: f32, max_angle: f32) -> Self {
        Self {
            max_distance: threshold("distance", max_distance),
            max_angle: threshold("angle", max_angle),
            refresh: Duration::MAX,
            smoothing: DEFAULT_SMOOTHING,
            latest: None,
            sent: None,
        }
    }

    /// Sends at least this often, as [`Deadband::refresh`](super::Deadband::refresh) does.
    /// Default: never.
    pub fn refresh(self, interval: Duration) -> Self {
        Self { refresh: interval, ..self }
    }

    /// The time over which [`offer`](Self::offer) averages velocities. Raise it for a noisy
    /// sensor. Default: 8 ms.
    pub fn smoothing(self, time_constant: Duration) -> Self {
        Self { smoothing: time_constant, ..self }
    }

    /// Returns the motion to send, if one is needed, and then takes it as sent. Velocities are
    /// estimated from the poses, so offer every sample.
    pub fn offer(&mut self, pose: Pose, now: Instant) -> Result<Option<Motion>, BadSample> {
        pose.check()?;
        let at_rest = Motion { pose, ..Motion::default() };
        let estimate = self.latest.map(|(before, at)| self.estimate(before, pose, now - at));
        // A leap can overflow the velocity, but the pose itself is good.
        self.offer_motion(estimate.filter(|motion| motion.check().is_ok()).unwrap_or(at_rest), now)
    }

    /// As [`offer`](Self::offer), for a device that measures its own velocities.
    pub fn offer_motion(
        &mut self,
        motion: Motion,
        now: Instant,
    ) -> Result<Option<Motion>, BadSample> {
        motion.check()?;
        self.latest = Some((motion, now));
        let can_wait = self.sent.is_some_and(|(sent, at)| {
            now - at < self.refresh && self.is_close(sent.predict(now - at), motion.pose)
        });
        if can_wait {
            return Ok(None);
        }
        self.sent = self.latest;
        Ok(Some(motion))
    }

    /// Forgets the past, so that the next pose goes, at rest: for a new peer, after a failed send,
    /// or when the pose jumps, as it does when the operator re-centres.
    pub fn reset(&mut self) {
        (self.latest, self.sent) = (None, None);
    }

    fn is_close(&self, predicted: Pose, actual: Pose) -> bool {
        predicted.distance_to(&actual) <= self.max_distance
            && predicted.angle_to(&actual) <= self.max_angle
    }

    fn estimate(&self, before: Motion, pose: Pose, elapsed: Duration) -> Motion {
        if elapsed.is_zero() {
            return Motion { pose, ..before };
        }
        let seconds = elapsed.as_secs_f32();
        let weight = -(-seconds / self.smoothing.as_secs_f32()).exp_m1();
        let smooth = |rate: [f32; 3], step: [f32; 3]| rate.blend(step.map(|s| s / seconds), weight);
        let shift = array::from_fn(|axis| pose.position[axis] - before.pose.position[axis]);
        let turn = turn_between(before.pose.orientation, pose.orientation);
        Motion {
            pose,
            velocity: smooth(before.velocity, shift),
            angular_velocity: smooth(before.angular_velocity, turn),
        }
    }
}
