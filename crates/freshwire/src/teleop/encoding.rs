//! Vectors as bytes: each axis a little-endian `f32`.

use std::array;
use std::ops::Deref;

use super::signal::{BadSample, Signal};

/// The bytes of a vector with `N` axes, on the stack. It derefs to `[u8]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded<const N: usize>([[u8; 4]; N]);

/// Why bytes are not the sample that was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// There are too few or too many bytes.
    #[error("expected {expected} bytes but got {found}; both sides must use one type for this key")]
    Length {
        /// The size of the type asked for.
        expected: usize,
        /// The size of the data.
        found: usize,
    },
    /// The [`Motion`](super::Motion) is in a format that this release does not know.
    #[error("the motion is in format {0}, which this release cannot read; update this side")]
    Version(u8),
    /// The numbers are not fit for use.
    #[error(transparent)]
    Sample(#[from] BadSample),
}

/// A vector's axes as little-endian `f32`s, and nothing else.
pub fn encode<const N: usize>(vector: [f32; N]) -> Encoded<N> {
    Encoded(vector.map(f32::to_le_bytes))
}

/// Reads what [`encode`] wrote. It never returns a NaN or an infinity.
pub fn decode<const N: usize>(bytes: &[u8]) -> Result<[f32; N], DecodeError> {
    let expected = size_of::<[f32; N]>();
    if bytes.len() != expected {
        return Err(DecodeError::Length { expected, found: bytes.len() });
    }
    let (axes, _) = bytes.as_chunks();
    let vector = array::from_fn(|axis| f32::from_le_bytes(axes[axis]));
    vector.check()?;
    Ok(vector)
}

impl<const N: usize> Deref for Encoded<N> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_flattened()
    }
}

impl<const N: usize> AsRef<[u8]> for Encoded<N> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
