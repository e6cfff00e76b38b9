//! The fields of an MCAP record. The `mcap` crate's parser would reserve whatever length a string
//! claims, before it looks whether the bytes are there.

use std::collections::BTreeMap;

/// What is left of a record. Each method gives `None` if the field is malformed or does not fit.
pub(super) struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    pub(super) fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N as u64)?.try_into().ok()
    }

    pub(super) fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// The opcode and the length with which a record begins.
    pub(super) fn head(&mut self) -> Option<(u8, u64)> {
        Some((self.array::<1>()?[0], self.u64()?))
    }

    pub(super) fn string(&mut self) -> Option<&'a str> {
        let length = self.u32()?;
        str::from_utf8(self.bytes(length.into())?).ok()
    }

    pub(super) fn map(&mut self) -> Option<BTreeMap<&'a str, &'a str>> {
        let length = self.u32()?;
        let (mut pairs, mut map) = (Self(self.bytes(length.into())?), BTreeMap::new());
        while !pairs.0.is_empty() {
            map.insert(pairs.string()?, pairs.string()?);
        }
        Some(map)
    }
}
