//! Vectors, poses and motions, and their bytes.

use std::ffi::c_void;

use freshwire::teleop::{self, DecodeError, Signal};

use crate::boundary::*;
use crate::status::Status;

/// The most axes that a filter's vector can have.
pub const MAX_AXES: usize = 32;
/// The size of an encoded motion.
pub const MOTION_BYTES: usize = 53;

const _: () = assert!(MOTION_BYTES == teleop::Motion::BYTES);

/// A position and an orientation. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pose {
    /// In any unit of length.
    position: [f32; 3],
    /// A unit quaternion: x, y, z, w.
    orientation: [f32; 4],
}

/// A pose and its rates of change: what dead reckoning sends. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Motion {
    pose: Pose,
    /// Units of length a second.
    velocity: [f32; 3],
    /// Radians a second about each axis of the world's frame.
    angular_velocity: [f32; 3],
}

impl Pose {
    pub(super) fn new(teleop::Pose { position, orientation }: teleop::Pose) -> Self {
        Self { position, orientation }
    }

    pub(super) fn read(self) -> teleop::Pose {
        teleop::Pose { position: self.position, orientation: self.orientation }
    }
}

impl Motion {
    pub(super) fn new(teleop::Motion { pose, velocity, angular_velocity }: teleop::Motion) -> Self {
        Self { pose: Pose::new(pose), velocity, angular_velocity }
    }

    pub(super) fn read(self) -> teleop::Motion {
        let Self { pose, velocity, angular_velocity } = self;
        teleop::Motion { pose: pose.read(), velocity, angular_velocity }
    }
}

/// Writes a vector as little-endian floats, four bytes an axis.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_vector_encode(
    vector: *const f32,
    axes: usize,
    buffer: *mut c_void,
    capacity: usize,
) -> Status {
    entry(|| {
        let bytes: Vec<_> =
            slice(vector, axes, "vector")?.iter().map(|it| it.to_le_bytes()).collect();
        write_bytes(&[bytes.as_flattened()], buffer, capacity)
    })
}

/// Reads what freshwire_vector_encode wrote. It never gives a NaN or an infinity.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_vector_decode(
    data: *const c_void,
    len: usize,
    vector: *mut f32,
    axes: usize,
) -> Status {
    entry(|| {
        let expected = axes.saturating_mul(size_of::<f32>());
        if len != expected {
            return Err(DecodeError::Length { expected, found: len }.into());
        }
        let (chunks, _) = slice(data.cast::<u8>(), len, "data")?.as_chunks();
        let numbers: Vec<_> = chunks.iter().copied().map(f32::from_le_bytes).collect();
        numbers.iter().try_for_each(Signal::check)?;
        write_all(&numbers, vector, axes)
    })
}

/// Writes a motion as FRESHWIRE_MOTION_BYTES bytes.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_motion_encode(
    motion: *const Motion,
    buffer: *mut c_void,
    capacity: usize,
) -> Status {
    entry(|| write_bytes(&[&required(motion, "motion")?.read().to_bytes()], buffer, capacity))
}

/// Reads what freshwire_motion_encode wrote, and checks that it is fit for use.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_motion_decode(
    data: *const c_void,
    len: usize,
    motion: *mut Motion,
) -> Status {
    entry(|| {
        let out = Out::new(motion, "motion")?;
        out.put(Motion::new(teleop::Motion::from_bytes(slice(data.cast(), len, "data")?)?));
        Ok(())
    })
}

/// Tells where a motion is after `elapsed_ns`, if it keeps its velocities.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_motion_predict(
    motion: *const Motion,
    elapsed_ns: i64,
    pose: *mut Pose,
) -> Status {
    entry(|| {
        let (out, motion) = (Out::new(pose, "pose")?, required(motion, "motion")?.read());
        out.put(Pose::new(motion.predict(duration(elapsed_ns, "elapsed_ns")?)));
        Ok(())
    })
}

/// Tells how far apart two poses are, and the angle between them. Either result may be null.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_pose_compare(
    first: *const Pose,
    second: *const Pose,
    distance: *mut f32,
    angle: *mut f32,
) -> Status {
    entry(|| {
        let (first, second) =
            (required(first, "first")?.read(), required(second, "second")?.read());
        Out::optional(distance).put(first.distance_to(&second));
        Out::optional(angle).put(first.angle_to(&second));
        Ok(())
    })
}
