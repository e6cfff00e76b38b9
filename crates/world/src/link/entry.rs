//! Writes and reads an [`Entry`] by hand. The bytes are postcard's, which takes several times as
//! long over them, and a crowded hub does this millions of times a second.

use crate::clock::Time;
use crate::object::Value;
use crate::wire::{Bytes, Entry};

/// Five integers, a position and a length.
const MAX_HEAD_BYTES: usize = 64;
/// No entry of a page is longer.
pub(super) const SMALL_BYTES: usize = MAX_HEAD_BYTES + Bytes::INLINE;

#[inline]
pub(super) fn write(out: &mut Vec<u8>, entry: Entry<&Value>) {
    let Entry { slot, after, version, age_micros, value } = entry;
    let start = out.len();
    out.extend_from_slice(&[0; MAX_HEAD_BYTES]);
    let (head, mut end) = (&mut out[start..], 0);
    let zigzag = (age_micros << 1 ^ age_micros >> 63) as u64;
    for number in [slot.into(), after, version, zigzag, value.room.into()] {
        end = put_number(head, end, number);
    }
    head[end..end + 12].copy_from_slice(value.position.map(f32::to_le_bytes).as_flattened());
    end = put_number(head, end + 12, value.payload.len() as u64);
    out.truncate(start + end);
    out.extend_from_slice(&value.payload);
}

#[inline(always)]
fn put_number(head: &mut [u8], mut at: usize, mut number: u64) -> usize {
    while number >= 0x80 {
        head[at] = number as u8 | 0x80;
        (at, number) = (at + 1, number >> 7);
    }
    head[at] = number as u8;
    at + 1
}

/// Takes an entry from the front of a message that was made at `sent`.
#[inline(always)]
pub(super) fn read(bytes: &mut &[u8], sent: Time) -> Option<Entry<Value>> {
    let slot = take_number(bytes)?.try_into().ok()?;
    let (after, version, zigzag) = (take_number(bytes)?, take_number(bytes)?, take_number(bytes)?);
    let age_micros = (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
    let room = take_number(bytes)?.try_into().ok()?;
    let position = bytes.split_off(..12)?.as_chunks().0.first_chunk()?.map(f32::from_le_bytes);
    let length = take_number(bytes)?.try_into().ok()?;
    let (payload, born) = (bytes.split_off(..length)?.into(), sent.plus_micros(-age_micros.max(0)));
    Some(Entry { slot, after, version, age_micros, value: Value { room, position, payload, born } })
}

#[inline(always)]
pub(super) fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire;

    #[test]
    fn entries_have_postcards_bytes_at_every_width() {
        for shift in 0..64 {
            let number = u64::MAX >> shift;
            let payload = vec![7; 5 * shift][..].into();
            let (room, born) = (number as u16, Time::default());
            let value = Value { room, position: [1.5, -2.0, 1e9], payload, born };
            for age_micros in [number as i64, !(number as i64)] {
                let (slot, after, version) = (number as u32, number, number);
                let entry = || Entry { slot, after, version, age_micros, value: &value };
                let mut bytes = Vec::new();
                write(&mut bytes, entry());
                assert_eq!(bytes, wire::encode(&entry()));

                let mut rest = &bytes[..];
                assert_eq!(wire::encode(&read(&mut rest, born).unwrap()), bytes);
                assert!(rest.is_empty());
                assert!((0..bytes.len()).all(|cut| read(&mut &bytes[..cut], born).is_none()));
            }
        }
    }
}
