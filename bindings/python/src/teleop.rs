//! Filters that send less of a sampled signal, and rebuild it at the receiver.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use freshwire::teleop::{self, Signal};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::Object;
use crate::arguments::Seconds;
use crate::error::invalid;
use crate::memory::Data;
use crate::message::describe;

/// A vector is padded with zeros to this many axes, which changes no length or distance.
const MAX_AXES: usize = 32;
/// The furthest that a `now` or a delay may reach, so that no sum of times overflows.
const MAX_SPAN: Duration = Duration::from_secs(1 << 32);

type Axes = [f32; MAX_AXES];

fn numbers(values: &Bound<'_, PyAny>) -> PyResult<Vec<f32>> {
    values.try_iter()?.map(|value| value?.extract()).collect()
}

fn exactly<const N: usize>(what: &str, values: &Bound<'_, PyAny>) -> PyResult<[f32; N]> {
    let wrong = |found: Vec<f32>| invalid(format!("{what} has {N} numbers, not {}", found.len()));
    numbers(values)?.try_into().map_err(wrong)
}

/// Pads a sample, which must have as many axes as the filter's earlier ones, if `known`.
fn padded(sample: &Bound<'_, PyAny>, known: Option<usize>) -> PyResult<(Axes, usize)> {
    let (sample, mut axes) = (numbers(sample)?, [0.0; MAX_AXES]);
    let count = sample.len();
    if let Some(known) = known.filter(|&known| known != count) {
        return Err(invalid(format!("the sample has {count} axes, but earlier ones had {known}")));
    }
    let too_many = || invalid(format!("a sample has at most {MAX_AXES} axes, not {count}"));
    axes.get_mut(..count).ok_or_else(too_many)?.copy_from_slice(&sample);
    Ok((axes, count))
}

fn tuple(py: Python<'_>, numbers: &[f32]) -> Object {
    PyTuple::new(py, numbers)?.into_py_any(py)
}

/// The moment that `time.monotonic()` calls `now`, or the present one.
fn moment(py: Python<'_>, now: Option<Seconds>) -> PyResult<Instant> {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let present = || py.import("time")?.call_method0("monotonic")?.extract();
    Ok(*ORIGIN + now.map_or_else(present, Ok)?.0.min(MAX_SPAN))
}

fn threshold(name: &str, value: f32) -> PyResult<f32> {
    let problem = || invalid(format!("`{name}` must be zero or more, not {value}"));
    (value >= 0.0).then_some(value).ok_or_else(problem)
}

fn or_never(interval: Option<Seconds>) -> Duration {
    interval.map_or(Duration::MAX, |interval| interval.0)
}

/// A vector's axes as little-endian 32-bit floats, and nothing else.
#[pyfunction]
pub(crate) fn encode<'py>(vector: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let bytes: Vec<u8> = numbers(vector)?.into_iter().flat_map(f32::to_le_bytes).collect();
    Ok(PyBytes::new(vector.py(), &bytes))
}

/// Read what `encode` wrote for a vector of so many `axes`. It never gives a NaN or an infinity.
#[pyfunction]
#[pyo3(signature = (data, axes = 3))]
pub(crate) fn decode(py: Python<'_>, data: Data, axes: usize) -> Object {
    let (expected, found) = (axes.saturating_mul(size_of::<f32>()), data.len());
    if found != expected {
        return Err(invalid(teleop::DecodeError::Length { expected, found }));
    }
    let axis = |bytes| teleop::decode::<1>(bytes).map(|[axis]| axis).map_err(invalid);
    tuple(py, &data.chunks(size_of::<f32>()).map(axis).collect::<PyResult<Vec<_>>>()?)
}

/// A position, and an orientation as a unit quaternion `(x, y, z, w)`.
#[pyclass(frozen, eq, from_py_object, module = "freshwire.teleop")]
#[derive(Clone, PartialEq)]
pub(crate) struct Pose(teleop::Pose);

#[pymethods]
impl Pose {
    #[new]
    #[pyo3(signature = (position, orientation = None))]
    fn new(position: &Bound<'_, PyAny>, orientation: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let mut pose = teleop::Pose::at(exactly("a position", position)?);
        if let Some(orientation) = orientation {
            pose.orientation = exactly("an orientation", orientation)?;
        }
        pose.check().map(|()| Self(pose)).map_err(invalid)
    }

    /// In any unit of length.
    #[getter]
    fn position(&self, py: Python<'_>) -> Object {
        tuple(py, &self.0.position)
    }

    /// A unit quaternion, `(x, y, z, w)`.
    #[getter]
    fn orientation(&self, py: Python<'_>) -> Object {
        tuple(py, &self.0.orientation)
    }

    /// How far apart the two positions are.
    fn distance_to(&self, other: &Self) -> f32 {
        self.0.distance_to(&other.0)
    }

    /// The angle between the two orientations, from 0 to pi.
    fn angle_to(&self, other: &Self) -> f32 {
        self.0.angle_to(&other.0)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["position", "orientation"])
    }
}

/// A pose and its rates of change: what dead reckoning sends.
#[pyclass(frozen, eq, module = "freshwire.teleop")]
#[derive(PartialEq)]
pub(crate) struct Motion(teleop::Motion);

#[pymethods]
impl Motion {
    #[new]
    #[pyo3(signature = (pose, velocity = None, angular_velocity = None))]
    fn new(
        pose: Pose,
        velocity: Option<&Bound<'_, PyAny>>,
        angular_velocity: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let rate = |given: Option<_>| given.map_or(Ok([0.0; 3]), |it| exactly("a velocity", it));
        let (velocity, angular_velocity) = (rate(velocity)?, rate(angular_velocity)?);
        [velocity, angular_velocity].check().map_err(invalid)?;
        Ok(Self(teleop::Motion { pose: pose.0, velocity, angular_velocity }))
    }

    /// The pose when this was made.
    #[getter]
    fn pose(&self) -> Pose {
        Pose(self.0.pose)
    }

    /// Units of length a second.
    #[getter]
    fn velocity(&self, py: Python<'_>) -> Object {
        tuple(py, &self.0.velocity)
    }

    /// Radians a second about each axis of the world's frame.
    #[getter]
    fn angular_velocity(&self, py: Python<'_>) -> Object {
        tuple(py, &self.0.angular_velocity)
    }

    /// Where it is after `elapsed` seconds, if it keeps its velocities.
    fn predict(&self, elapsed: Seconds) -> Pose {
        Pose(self.0.predict(elapsed.0))
    }

    /// The bytes to send, the same in every language.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    /// Read what `to_bytes` wrote, and check that it is fit for use.
    #[staticmethod]
    fn from_bytes(data: Data) -> PyResult<Self> {
        teleop::Motion::from_bytes(&data).map(Self).map_err(invalid)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        describe(this, &["pose", "velocity", "angular_velocity"])
    }
}

/// Sends a force or a velocity only when a person could feel the change.
///
/// The band is the share `relative` of the last value sent, and at least `floor`. A fall to zero is
/// always sent, and something at least every `refresh` seconds.
#[pyclass(module = "freshwire.teleop")]
pub(crate) struct Deadband {
    band: teleop::Deadband<MAX_AXES>,
    axes: Option<usize>,
}

#[pymethods]
impl Deadband {
    #[new]
    #[pyo3(signature = (relative, *, floor = 0.0, refresh = None))]
    fn new(relative: f32, floor: f32, refresh: Option<Seconds>) -> PyResult<Self> {
        let band = teleop::Deadband::new(threshold("relative", relative)?);
        let band = band.floor(threshold("floor", floor)?).refresh(or_never(refresh));
        Ok(Self { band, axes: None })
    }

    /// Return the sample if it should be sent, and take it as sent. Otherwise return `None`.
    #[pyo3(signature = (sample, now = None))]
    fn offer(&mut self, sample: &Bound<'_, PyAny>, now: Option<Seconds>) -> Object {
        let (py, (sample, axes)) = (sample.py(), padded(sample, self.axes)?);
        let sent = self.band.offer(sample, moment(py, now)?).map_err(invalid)?;
        self.axes = Some(axes);
        sent.map_or_else(|| Ok(py.None()), |sent| tuple(py, &sent[..axes]))
    }

    /// Forget what was sent, so that the next sample goes.
    fn reset(&mut self) {
        self.band.reset();
    }
}

/// Dead reckoning: sends a pose only when the receiver's prediction of it has gone too far wrong.
///
/// That is by more than `max_distance`, or `max_angle` radians, and at least every `refresh`
/// seconds. Velocities are averaged over `smoothing` seconds, by default 0.008.
#[pyclass(module = "freshwire.teleop")]
pub(crate) struct Reckoner(teleop::Reckoner);

#[pymethods]
impl Reckoner {
    #[new]
    #[pyo3(signature = (max_distance, max_angle, *, refresh = None, smoothing = None))]
    fn new(
        max_distance: f32,
        max_angle: f32,
        refresh: Option<Seconds>,
        smoothing: Option<Seconds>,
    ) -> PyResult<Self> {
        let limits = (threshold("max_distance", max_distance)?, threshold("max_angle", max_angle)?);
        let reckoner = teleop::Reckoner::new(limits.0, limits.1).refresh(or_never(refresh));
        Ok(Self(smoothing.into_iter().fold(reckoner, |it, time| it.smoothing(time.0))))
    }

    /// Return the motion to send, if one is needed. Offer every sample.
    #[pyo3(signature = (pose, now = None))]
    fn offer(
        &mut self,
        py: Python<'_>,
        pose: Pose,
        now: Option<Seconds>,
    ) -> PyResult<Option<Motion>> {
        Ok(self.0.offer(pose.0, moment(py, now)?).map_err(invalid)?.map(Motion))
    }

    /// As `offer`, for a device that measures its own velocities.
    #[pyo3(signature = (motion, now = None))]
    fn offer_motion(
        &mut self,
        py: Python<'_>,
        motion: &Motion,
        now: Option<Seconds>,
    ) -> PyResult<Option<Motion>> {
        Ok(self.0.offer_motion(motion.0, moment(py, now)?).map_err(invalid)?.map(Motion))
    }

    /// Forget the past, so that the next pose goes, at rest.
    fn reset(&mut self) {
        self.0.reset();
    }
}

/// Carries the newest `Motion` forward to the present, by `horizon` seconds at most.
///
/// Each correction is spread over `easing` seconds, by default 0.02, so the pose never jumps.
#[pyclass(module = "freshwire.teleop")]
pub(crate) struct Predictor(teleop::Predictor);

#[pymethods]
impl Predictor {
    #[new]
    #[pyo3(signature = (horizon, *, easing = None))]
    fn new(horizon: Seconds, easing: Option<Seconds>) -> Self {
        Self(
            easing
                .into_iter()
                .fold(teleop::Predictor::new(horizon.0), |it, time| it.easing(time.0)),
        )
    }

    /// Take a received motion, with the `age` of its message.
    #[pyo3(signature = (motion, age, now = None))]
    fn push(
        &mut self,
        py: Python<'_>,
        motion: &Motion,
        age: Seconds,
        now: Option<Seconds>,
    ) -> PyResult<()> {
        self.0.push(motion.0, age.0, moment(py, now)?).map_err(invalid)
    }

    /// The sender's likely pose, once a motion has come.
    #[pyo3(signature = (now = None))]
    fn at(&self, py: Python<'_>, now: Option<Seconds>) -> PyResult<Option<Pose>> {
        Ok(self.0.at(moment(py, now)?).map(Pose))
    }

    /// Forget the motion. Call it on a stale notice.
    fn reset(&mut self) {
        self.0.reset();
    }
}

/// Plays vectors or poses back `delay` seconds after they were made, blending between them.
#[pyclass(module = "freshwire.teleop")]
pub(crate) struct Interpolator {
    vectors: Box<teleop::Interpolator<Axes>>,
    poses: Box<teleop::Interpolator<teleop::Pose>>,
    /// How many axes its samples have, once they are known to be vectors.
    axes: Option<usize>,
}

#[pymethods]
impl Interpolator {
    #[new]
    fn new(delay: Seconds) -> Self {
        let delay = delay.0.min(MAX_SPAN);
        let (vectors, poses) = (teleop::Interpolator::new(delay), teleop::Interpolator::new(delay));
        Self { vectors: vectors.into(), poses: poses.into(), axes: None }
    }

    /// Take the next sample, with the `age` of its message.
    #[pyo3(signature = (value, age, now = None))]
    fn push(
        &mut self,
        value: &Bound<'_, PyAny>,
        age: Seconds,
        now: Option<Seconds>,
    ) -> PyResult<()> {
        let now = moment(value.py(), now)?;
        match value.cast::<Pose>() {
            Ok(pose) if self.axes.is_none() => {
                self.poses.push(pose.get().0, age.0, now).map_err(invalid)
            }
            Err(_) if self.poses.at(now).is_none() => {
                let (vector, axes) = padded(value, self.axes)?;
                self.vectors.push(vector, age.0, now).map_err(invalid)?;
                self.axes = Some(axes);
                Ok(())
            }
            _ => {
                Err(invalid("an interpolator takes poses or vectors, not both; make one for each"))
            }
        }
    }

    /// The signal as it was `delay` ago, once a sample has come.
    #[pyo3(signature = (now = None))]
    fn at(&self, py: Python<'_>, now: Option<Seconds>) -> Object {
        let now = moment(py, now)?;
        match self.axes.zip(self.vectors.at(now)) {
            Some((axes, vector)) => tuple(py, &vector[..axes]),
            None => self.poses.at(now).map(Pose).into_py_any(py),
        }
    }

    /// How many samples came older than the delay, and so made the output jump.
    #[getter]
    fn late(&self) -> u64 {
        self.vectors.late() + self.poses.late()
    }

    /// Forget the samples. Call it on a stale notice.
    fn reset(&mut self) {
        self.vectors.reset();
        self.poses.reset();
    }
}
