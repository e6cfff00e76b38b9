//! The bytes of a message.

use std::fmt;
use std::ops::Deref;

use bytes::Bytes;

/// This holds a pose or a joint vector.
const INLINE_BYTES: usize = 88;

/// Immutable bytes. Small ones live inline and allocate nothing; clones of large ones share.
#[derive(Clone)]
pub struct Payload(Repr);

/// The tag and the length are whole words. With bytes there, the compiler moves a message in pieces
/// at odd offsets, and each such move stalls the CPU.
#[derive(Clone)]
#[repr(u64)]
enum Repr {
    Inline { len: usize, bytes: [u8; INLINE_BYTES] },
    Shared(Bytes),
}

impl Payload {
    /// No bytes.
    pub const EMPTY: Self = Self(Repr::Inline { len: 0, bytes: [0; INLINE_BYTES] });

    /// The first `len` bytes of a small array. Copying all of it is faster than copying some.
    #[inline(always)]
    pub fn from_prefix<const N: usize>(array: &[u8; N], len: usize) -> Self {
        const { assert!(N <= INLINE_BYTES) };
        let mut bytes = [0; INLINE_BYTES];
        bytes[..N].copy_from_slice(array);
        Self(Repr::Inline { len: len.min(N), bytes })
    }

    /// Replaces the bytes, in place if they fit.
    #[inline]
    pub(crate) fn assign(&mut self, data: &[u8]) {
        match &mut self.0 {
            Repr::Inline { len, bytes } if data.len() <= INLINE_BYTES => {
                bytes[..data.len()].copy_from_slice(data);
                *len = data.len();
            }
            _ => *self = data.into(),
        }
    }
}

impl From<&[u8]> for Payload {
    #[inline]
    fn from(data: &[u8]) -> Self {
        if data.len() > INLINE_BYTES {
            return Self(Repr::Shared(Bytes::copy_from_slice(data)));
        }
        let mut bytes = [0; INLINE_BYTES];
        bytes[..data.len()].copy_from_slice(data);
        Self(Repr::Inline { len: data.len(), bytes })
    }
}

impl From<Vec<u8>> for Payload {
    fn from(data: Vec<u8>) -> Self {
        Self(Repr::Shared(data.into()))
    }
}

impl From<Bytes> for Payload {
    fn from(data: Bytes) -> Self {
        Self(Repr::Shared(data))
    }
}

impl Deref for Payload {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Inline { len, bytes } => &bytes[..*len],
            Repr::Shared(bytes) => bytes,
        }
    }
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len() {
            0..=32 => write!(f, "b\"{}\"", self.escape_ascii()),
            len => write!(f, "<{len} bytes>"),
        }
    }
}
