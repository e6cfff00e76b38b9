//! The types of arguments: their bytes, and their form in C.

use std::ops::Deref;

use super::image::MAX_IMAGE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DecodeError {
    /// The rest of the call has yet to come.
    Incomplete,
    UnknownCall(u8),
    TooLong(usize),
}

pub(crate) trait Value<'a>: Copy {
    /// What OpenGL takes for it.
    type Raw;

    fn put(&self, bytes: &mut Vec<u8>);
    fn take(bytes: &mut &'a [u8]) -> Result<Self, DecodeError>;
    fn raw(&self) -> Self::Raw;
    fn describe(&self) -> String;
}

macro_rules! numbers {
    ($($type:ty: $format:literal),*) => {$(
        impl Value<'_> for $type {
            type Raw = Self;

            fn put(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_le_bytes());
            }

            fn take(bytes: &mut &[u8]) -> Result<Self, DecodeError> {
                let (number, rest) = bytes.split_first_chunk().ok_or(DecodeError::Incomplete)?;
                *bytes = rest;
                Ok(Self::from_le_bytes(*number))
            }

            fn raw(&self) -> Self {
                *self
            }

            fn describe(&self) -> String {
                format!($format, self)
            }
        }
    )*};
}

numbers!(u8: "{}", u16: "{:#x}", u32: "{:#x}", i32: "{}", f32: "{}", f64: "{}");

/// A vector argument of up to 16 values, made from an array: `[0.0, 0.0, 1.0, 0.0].into()`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Floats {
    values: [f32; Self::MAX],
    count: u8,
}

impl Floats {
    const MAX: usize = 16;

    pub(crate) fn from_fn(count: usize, value: impl Fn(usize) -> f32) -> Self {
        let values = std::array::from_fn(|index| if index < count { value(index) } else { 0.0 });
        Self { values, count: count.min(Self::MAX) as u8 }
    }

    /// The rules count zero values for a parameter that they do not know.
    pub(crate) fn has(&self, count: usize) -> bool {
        count != 0 && self.len() == count
    }
}

impl<const COUNT: usize> From<[f32; COUNT]> for Floats {
    fn from(values: [f32; COUNT]) -> Self {
        const { assert!(COUNT <= Self::MAX) };
        Self::from_fn(COUNT, |index| values[index])
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[..self.count.into()]
    }
}

impl Value<'_> for Floats {
    type Raw = *const f32;

    fn put(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.count);
        self.iter().for_each(|value| value.put(bytes));
    }

    fn take(bytes: &mut &[u8]) -> Result<Self, DecodeError> {
        let mut floats = Self { count: u8::take(bytes)?, ..Self::default() };
        let count = usize::from(floats.count);
        for value in floats.values.get_mut(..count).ok_or(DecodeError::TooLong(count))? {
            *value = f32::take(bytes)?;
        }
        Ok(floats)
    }

    fn raw(&self) -> *const f32 {
        self.values.as_ptr()
    }

    fn describe(&self) -> String {
        format!("{:?}", &**self)
    }
}

impl<'a> Value<'a> for &'a [u8] {
    type Raw = *const u8;

    fn put(&self, bytes: &mut Vec<u8>) {
        u32::try_from(self.len()).unwrap_or(u32::MAX).put(bytes);
        bytes.extend_from_slice(self);
    }

    fn take(bytes: &mut &'a [u8]) -> Result<Self, DecodeError> {
        let length = u32::take(bytes)? as usize;
        if length > MAX_IMAGE_BYTES {
            return Err(DecodeError::TooLong(length));
        }
        bytes.split_off(..length).ok_or(DecodeError::Incomplete)
    }

    fn raw(&self) -> *const u8 {
        if self.is_empty() { std::ptr::null() } else { self.as_ptr() }
    }

    fn describe(&self) -> String {
        format!("{} bytes", self.len())
    }
}
