//! What the filters ask of a sample.

use std::array;

/// A sample that a filter refused. The filter is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadSample {
    /// A component is NaN or infinite.
    #[error("the sample holds a NaN or an infinity; check the sensor or the sum that made it")]
    NotFinite,
    /// The quaternion's length is not near 1.
    #[error("the orientation is not a unit quaternion; no rotation is [0, 0, 0, 1]")]
    NotARotation,
}

/// A value that an [`Interpolator`](super::Interpolator) can blend.
pub trait Signal: Copy {
    /// The value `fraction` of the way, from 0 to 1, from `self` to `other`.
    #[must_use]
    fn blend(self, other: Self, fraction: f32) -> Self;

    /// Whether it is fit to be sent or used.
    fn check(&self) -> Result<(), BadSample>;
}

impl Signal for f32 {
    fn blend(self, other: Self, fraction: f32) -> Self {
        let (from, to) = (f64::from(self), f64::from(other));
        (from + (to - from) * f64::from(fraction)) as f32
    }

    fn check(&self) -> Result<(), BadSample> {
        if self.is_finite() { Ok(()) } else { Err(BadSample::NotFinite) }
    }
}

impl<T: Signal, const N: usize> Signal for [T; N] {
    fn blend(self, other: Self, fraction: f32) -> Self {
        array::from_fn(|axis| self[axis].blend(other[axis], fraction))
    }

    fn check(&self) -> Result<(), BadSample> {
        self.iter().try_for_each(T::check)
    }
}

/// In `f64`, where no square of an `f32` overflows or vanishes.
pub(super) fn distance<const N: usize>(a: [f32; N], b: [f32; N]) -> f64 {
    a.into_iter().zip(b).map(|(a, b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>().sqrt()
}

pub(super) fn length<const N: usize>(vector: [f32; N]) -> f64 {
    distance(vector, [0.0; N])
}

/// Settings are written by the programmer, so a bad one is a bug and panics.
#[track_caller]
pub(super) fn threshold(name: &str, value: f32) -> f32 {
    assert!(value >= 0.0, "the {name} must be zero or more, not {value}");
    value
}
