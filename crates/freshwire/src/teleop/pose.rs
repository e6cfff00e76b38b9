//! Where a thing is, and how it moves.

use std::array;
use std::time::Duration;

use super::encoding::{DecodeError, decode, encode};
use super::rotation::{turn_between, turned};
use super::signal::{BadSample, Signal, distance, length};

/// Wide enough for quaternions printed with two decimals, narrow enough to catch other data.
const UNIT_TOLERANCE: f64 = 0.05;
const MOTION_FORMAT: u8 = 1;
const MOTION_NUMBERS: usize = 13;

/// A position and an orientation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    /// In any unit of length.
    pub position: [f32; 3],
    /// A unit quaternion, `[x, y, z, w]`.
    pub orientation: [f32; 4],
}

impl Pose {
    /// A pose with no rotation.
    pub const fn at(position: [f32; 3]) -> Self {
        Self { position, orientation: [0.0, 0.0, 0.0, 1.0] }
    }

    /// How far apart the two positions are.
    pub fn distance_to(&self, other: &Self) -> f32 {
        distance(self.position, other.position) as f32
    }

    /// The angle between the two orientations, from 0 to π.
    pub fn angle_to(&self, other: &Self) -> f32 {
        length(turn_between(self.orientation, other.orientation)) as f32
    }
}

impl Default for Pose {
    fn default() -> Self {
        Self::at([0.0; 3])
    }
}

impl Signal for Pose {
    /// Along a straight line, and the shorter way round at an even speed.
    fn blend(self, other: Self, fraction: f32) -> Self {
        let turn = turn_between(self.orientation, other.orientation);
        Self {
            position: self.position.blend(other.position, fraction),
            orientation: turned(self.orientation, turn, fraction),
        }
    }

    fn check(&self) -> Result<(), BadSample> {
        self.position.check()?;
        self.orientation.check()?;
        let is_unit = (length(self.orientation) - 1.0).abs() <= UNIT_TOLERANCE;
        if is_unit { Ok(()) } else { Err(BadSample::NotARotation) }
    }
}

/// A pose and its rates of change: what dead reckoning sends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// The pose when this was made.
    pub pose: Pose,
    /// Units of length a second.
    pub velocity: [f32; 3],
    /// Radians a second about each axis of the world's frame.
    pub angular_velocity: [f32; 3],
}

impl Motion {
    /// The size of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = 1 + MOTION_NUMBERS * size_of::<f32>();

    /// Where it is after `elapsed`, if it keeps its velocities.
    pub fn predict(&self, elapsed: Duration) -> Pose {
        self.advanced(elapsed.as_secs_f32())
    }

    pub(super) fn advanced(&self, seconds: f32) -> Pose {
        let moved = |axis: usize| self.pose.position[axis] + self.velocity[axis] * seconds;
        Pose {
            position: array::from_fn(|axis| moved(axis).clamp(f32::MIN, f32::MAX)),
            orientation: turned(self.pose.orientation, self.angular_velocity, seconds),
        }
    }

    /// A format byte (1), then position, orientation, velocity and angular velocity as
    /// little-endian `f32`s.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let Pose { position: [x, y, z], orientation: [qx, qy, qz, qw] } = self.pose;
        let ([vx, vy, vz], [ax, ay, az]) = (self.velocity, self.angular_velocity);
        let mut bytes = [MOTION_FORMAT; Self::BYTES];
        bytes[1..].copy_from_slice(&encode([x, y, z, qx, qy, qz, qw, vx, vy, vz, ax, ay, az]));
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote, and checks that it is fit for use.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        if bytes.len() != Self::BYTES {
            return Err(DecodeError::Length { expected: Self::BYTES, found: bytes.len() });
        }
        if bytes[0] != MOTION_FORMAT {
            return Err(DecodeError::Version(bytes[0]));
        }
        let [x, y, z, qx, qy, qz, qw, vx, vy, vz, ax, ay, az] = decode(&bytes[1..])?;
        let pose = Pose { position: [x, y, z], orientation: [qx, qy, qz, qw] };
        pose.check()?;
        Ok(Self { pose, velocity: [vx, vy, vz], angular_velocity: [ax, ay, az] })
    }

    pub(super) fn check(&self) -> Result<(), BadSample> {
        self.pose.check()?;
        [self.velocity, self.angular_velocity].check()
    }
}
