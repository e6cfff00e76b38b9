//! Dead reckoning: the sender's half and the receiver's.

use freshwire::teleop;

use super::sample::{Motion, Pose};
use super::{moment, no_sample, threshold};
use crate::boundary::*;
use crate::options::apply;
use crate::status::Status;

/// Sends a pose only when the receiver's prediction of it has gone too far wrong.
pub struct Reckoner(pub(super) teleop::Reckoner);

/// Carries the newest motion forward to the present, and eases each correction in.
pub struct Predictor(pub(super) teleop::Predictor);

impl Object for Reckoner {
    const TYPES: &[Type] = &[Type::Reckoner];
}

impl Object for Predictor {
    const TYPES: &[Type] = &[Type::Predictor];
}

/// Makes a reckoner that sends when the prediction is off by more than this distance, or this angle
/// in radians, and at least every `refresh_ns`; 0 means never. It averages velocities over
/// `smoothing_ns`; 0 means 8 ms.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reckoner_new(
    max_distance: f32,
    max_angle: f32,
    refresh_ns: i64,
    smoothing_ns: i64,
    reckoner: *mut *mut Reckoner,
) -> Status {
    entry(|| {
        let out = Out::new(reckoner, "reckoner")?;
        let distance = threshold(max_distance, "max_distance")?;
        let mut to = teleop::Reckoner::new(distance, threshold(max_angle, "max_angle")?);
        to = apply(to, unless_zero(refresh_ns, "refresh_ns")?, teleop::Reckoner::refresh);
        to = apply(to, unless_zero(smoothing_ns, "smoothing_ns")?, teleop::Reckoner::smoothing);
        out.put(Id::new(Type::Reckoner, Reckoner(to))?.pointer());
        Ok(())
    })
}

/// Tells whether a motion should be sent, and if so gives it and takes it as sent. Velocities are
/// estimated from the poses, so offer every sample.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reckoner_offer(
    reckoner: *mut Reckoner,
    pose: *const Pose,
    now_ns: i64,
    motion: *mut Motion,
    should_send: *mut u32,
) -> Status {
    entry(|| {
        let (out, verdict) = (Out::new(motion, "motion")?, Out::new(should_send, "should_send")?);
        let pose = required(pose, "pose")?.read();
        let due = Id::of(reckoner).lock::<Reckoner>()?.0.offer(pose, moment(now_ns)?)?;
        verdict.put(due.inspect(|&motion| out.put(Motion::new(motion))).is_some().into());
        Ok(())
    })
}

/// Like freshwire_reckoner_offer, for a device that measures its own velocities.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_reckoner_offer_motion(
    reckoner: *mut Reckoner,
    motion: *const Motion,
    now_ns: i64,
    should_send: *mut u32,
) -> Status {
    entry(|| {
        let (out, motion) =
            (Out::new(should_send, "should_send")?, required(motion, "motion")?.read());
        let due = Id::of(reckoner).lock::<Reckoner>()?.0.offer_motion(motion, moment(now_ns)?)?;
        out.put(due.is_some().into());
        Ok(())
    })
}

/// Makes a predictor that looks no further than `horizon_ns` past a motion's making. It spreads a
/// correction over `easing_ns`; 0 means 20 ms, and 1 applies it at once.
/// Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_predictor_new(
    horizon_ns: i64,
    easing_ns: i64,
    predictor: *mut *mut Predictor,
) -> Status {
    entry(|| {
        let out = Out::new(predictor, "predictor")?;
        let to = teleop::Predictor::new(duration(horizon_ns, "horizon_ns")?);
        let to = apply(to, unless_zero(easing_ns, "easing_ns")?, teleop::Predictor::easing);
        out.put(Id::new(Type::Predictor, Predictor(to))?.pointer());
        Ok(())
    })
}

/// Takes a received motion, with the age that its message has at `now_ns`.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_predictor_push(
    predictor: *mut Predictor,
    motion: *const Motion,
    age_ns: i64,
    now_ns: i64,
) -> Status {
    entry(|| {
        let (motion, age) = (required(motion, "motion")?.read(), duration(age_ns, "age_ns")?);
        Ok(Id::of(predictor).lock::<Predictor>()?.0.push(motion, age, moment(now_ns)?)?)
    })
}

/// Gives the sender's likely pose at `now_ns`, or FRESHWIRE_NOT_FOUND before any motion.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_predictor_at(
    predictor: *mut Predictor,
    now_ns: i64,
    pose: *mut Pose,
) -> Status {
    entry(|| {
        let out = Out::new(pose, "pose")?;
        let predicted = Id::of(predictor).lock::<Predictor>()?.0.at(moment(now_ns)?);
        out.put(Pose::new(predicted.ok_or_else(no_sample)?));
        Ok(())
    })
}
