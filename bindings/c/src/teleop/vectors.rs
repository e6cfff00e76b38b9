//! The deadband and the interpolator. Vectors are padded with zeros, which changes no length.

use freshwire::teleop;

use super::sample::{MAX_AXES, Pose};
use super::{moment, no_sample, span, threshold};
use crate::boundary::*;
use crate::status::Status;

/// In place of a number of axes: the interpolator blends poses.
pub const AXES_POSE: usize = 0;

/// Sends a force or a velocity only when a person could feel the change.
pub struct Deadband {
    pub(super) filter: teleop::Deadband<MAX_AXES>,
    axes: usize,
}

/// Plays a signal back a fixed delay after it was made, blending between its samples.
pub struct Interpolator(Blend);

enum Blend {
    Vectors(Box<teleop::Interpolator<[f32; MAX_AXES]>>, usize),
    Poses(Box<teleop::Interpolator<teleop::Pose>>),
}

impl Object for Deadband {
    const TYPES: &[Type] = &[Type::Deadband];
}

impl Object for Interpolator {
    const TYPES: &[Type] = &[Type::Interpolator];
}

impl Interpolator {
    pub(super) fn reset(&mut self) {
        match &mut self.0 {
            Blend::Vectors(filter, _) => filter.reset(),
            Blend::Poses(filter) => filter.reset(),
        }
    }

    fn vectors(&mut self, given: usize) -> Result<&mut teleop::Interpolator<[f32; MAX_AXES]>> {
        match &mut self.0 {
            Blend::Vectors(filter, axes) => check_axes(given, *axes).map(|()| &mut **filter),
            Blend::Poses(_) => {
                Err(bad_argument("the interpolator blends poses; use its _pose calls"))
            }
        }
    }

    fn poses(&mut self) -> Result<&mut teleop::Interpolator<teleop::Pose>> {
        match &mut self.0 {
            Blend::Poses(filter) => Ok(filter),
            Blend::Vectors(..) => Err(bad_argument(
                "the interpolator blends vectors; make one with FRESHWIRE_AXES_POSE",
            )),
        }
    }
}

fn allowed(axes: usize) -> Result<usize> {
    let refuse = || bad_argument(format_args!("`axes` is {axes}; choose 1 to {MAX_AXES}"));
    (1..=MAX_AXES).contains(&axes).then_some(axes).ok_or_else(refuse)
}

fn check_axes(given: usize, axes: usize) -> Result {
    let refuse = || bad_argument(format_args!("`axes` is {given}, but the filter has {axes}"));
    (given == axes).then_some(()).ok_or_else(refuse)
}

unsafe fn padded(sample: *const f32, axes: usize) -> Result<[f32; MAX_AXES]> {
    let mut vector = [0.0; MAX_AXES];
    vector[..axes].copy_from_slice(slice(sample, axes, "sample")?);
    Ok(vector)
}

/// Makes a deadband whose radius is the share `relative` of the last value sent (0.10 is about the
/// least that a hand notices), and at least `floor`, which belongs just above the sensor's
/// noise. It sends at least every `refresh_ns`, to keep a lifetime alive; 0 means never.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_deadband_new(
    axes: usize,
    relative: f32,
    floor: f32,
    refresh_ns: i64,
    deadband: *mut *mut Deadband,
) -> Status {
    entry(|| {
        let (out, axes) = (Out::new(deadband, "deadband")?, allowed(axes)?);
        let filter = teleop::Deadband::new(threshold(relative, "relative")?)
            .floor(threshold(floor, "floor")?);
        let refresh = unless_zero(refresh_ns, "refresh_ns")?;
        let filter = crate::options::apply(filter, refresh, teleop::Deadband::refresh);
        out.put(Id::new(Type::Deadband, Deadband { filter, axes })?.pointer());
        Ok(())
    })
}

/// Tells whether a sample should be sent, and if so takes it as sent.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_deadband_offer(
    deadband: *mut Deadband,
    sample: *const f32,
    axes: usize,
    now_ns: i64,
    should_send: *mut u32,
) -> Status {
    entry(|| {
        let out = Out::new(should_send, "should_send")?;
        let mut deadband = Id::of(deadband).lock::<Deadband>()?;
        check_axes(axes, deadband.axes)?;
        out.put(deadband.filter.offer(padded(sample, axes)?, moment(now_ns)?)?.is_some().into());
        Ok(())
    })
}

/// Makes an interpolator that plays each sample when its age is `delay_ns`. For an even output,
/// make that the link's longest usual delay plus one interval between samples.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_new(
    axes: usize,
    delay_ns: i64,
    interpolator: *mut *mut Interpolator,
) -> Status {
    entry(|| {
        let (out, delay) = (Out::new(interpolator, "interpolator")?, span(delay_ns, "delay_ns")?);
        let blend = match axes {
            AXES_POSE => Blend::Poses(Box::new(teleop::Interpolator::new(delay))),
            _ => Blend::Vectors(Box::new(teleop::Interpolator::new(delay)), allowed(axes)?),
        };
        out.put(Id::new(Type::Interpolator, Interpolator(blend))?.pointer());
        Ok(())
    })
}

/// Takes the next vector, with the age that its message has at `now_ns`.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_push(
    interpolator: *mut Interpolator,
    sample: *const f32,
    axes: usize,
    age_ns: i64,
    now_ns: i64,
) -> Status {
    entry(|| {
        let mut handle = Id::of(interpolator).lock::<Interpolator>()?;
        let filter = handle.vectors(axes)?;
        Ok(filter.push(padded(sample, axes)?, duration(age_ns, "age_ns")?, moment(now_ns)?)?)
    })
}

/// Gives the vector as it was the delay before `now_ns`, or FRESHWIRE_NOT_FOUND before any sample.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_at(
    interpolator: *mut Interpolator,
    now_ns: i64,
    vector: *mut f32,
    axes: usize,
) -> Status {
    entry(|| {
        let blended =
            Id::of(interpolator).lock::<Interpolator>()?.vectors(axes)?.at(moment(now_ns)?);
        write_all(&blended.ok_or_else(no_sample)?[..axes], vector, axes)
    })
}

/// freshwire_interpolator_push for poses.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_push_pose(
    interpolator: *mut Interpolator,
    pose: *const Pose,
    age_ns: i64,
    now_ns: i64,
) -> Status {
    entry(|| {
        let mut handle = Id::of(interpolator).lock::<Interpolator>()?;
        let pose = required(pose, "pose")?.read();
        Ok(handle.poses()?.push(pose, duration(age_ns, "age_ns")?, moment(now_ns)?)?)
    })
}

/// freshwire_interpolator_at for poses.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_pose_at(
    interpolator: *mut Interpolator,
    now_ns: i64,
    pose: *mut Pose,
) -> Status {
    entry(|| {
        let out = Out::new(pose, "pose")?;
        let blended = Id::of(interpolator).lock::<Interpolator>()?.poses()?.at(moment(now_ns)?);
        out.put(Pose::new(blended.ok_or_else(no_sample)?));
        Ok(())
    })
}

/// Tells how many samples came older than the delay, and so made the output jump.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_interpolator_late(
    interpolator: *mut Interpolator,
    late: *mut u64,
) -> Status {
    entry(|| {
        Out::new(late, "late")?.put(match &Id::of(interpolator).lock::<Interpolator>()?.0 {
            Blend::Vectors(filter, _) => filter.late(),
            Blend::Poses(filter) => filter.late(),
        });
        Ok(())
    })
}
