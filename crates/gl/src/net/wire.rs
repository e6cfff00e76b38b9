//! What a painter and a picture say to each other. Integers are LEB128.
//!
//! | From | As | Content |
//! |---|---|---|
//! | painter | event | 1, size, LZ4 block: more of the script; the block before is its dictionary |
//! | painter | lossy unit | a parcel: its index, its primitives, then (draw, sized unit) pairs |
//! | painter | event | 2, drawing, sized parcels: reliable delivery, or a repair |
//! | painter | event | 3, parcels, primitives: the swap that ends a new drawing |
//! | painter | event | 4: a swap that shows the last drawing again |
//! | picture | state | frames shown, and whether the last of them is whole |
//! | picture | event | drawing, then the indexes of the parcels that it lacks, rising |
//!
//! A script is sized runs of state bytes, with one draw between each two. Drawings count from 1.

use freshwire::MAX_LOSSY_BYTES;

use crate::varint::{put, put_bytes, take, take_bytes, take_count};

/// The most bytes of script and parcels in one drawing.
pub(super) const MAX_DRAWING_BYTES: usize = 256 << 20;
/// Parcels but the last are over half full.
pub(super) const MAX_PARCELS: usize = MAX_DRAWING_BYTES / (MAX_LOSSY_BYTES / 2);
/// LZ4 reaches no further back than this.
pub(super) const BLOCK_BYTES: usize = 64 << 10;
/// The most parcels in one event.
pub(super) const PARCELS_AN_EVENT: usize = 64;
/// The key of the picture's [`Progress`].
pub(super) const PROGRESS: u64 = 0;

const SCRIPT: u8 = 1;
const PARCELS: u8 = 2;
const SWAP: u8 = 3;
const AGAIN: u8 = 4;

/// An event of a painter.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Order<'a> {
    Script { size: usize, block: &'a [u8] },
    Parcels { drawing: u64, parcels: Vec<&'a [u8]> },
    Swap { parcels: usize, primitives: usize },
    Again,
}

impl<'a> Order<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        match self {
            Self::Script { size, block } => {
                out.push(SCRIPT);
                put(&mut out, *size as u64);
                out.extend_from_slice(block);
            }
            Self::Parcels { drawing, parcels } => {
                out.push(PARCELS);
                put(&mut out, *drawing);
                parcels.iter().for_each(|parcel| put_bytes(&mut out, parcel));
            }
            Self::Swap { parcels, primitives } => {
                out.push(SWAP);
                put(&mut out, *parcels as u64);
                put(&mut out, *primitives as u64);
            }
            Self::Again => out.push(AGAIN),
        }
        out
    }

    pub(super) fn decode(mut input: &'a [u8]) -> Option<Self> {
        let input = &mut input;
        Some(match *input.split_off_first()? {
            SCRIPT => {
                let size = take_count(input).filter(|&size| size <= BLOCK_BYTES)?;
                Self::Script { size, block: input }
            }
            PARCELS => {
                let drawing = take(input)?;
                Self::Parcels { drawing, parcels: all(input, PARCELS_AN_EVENT, take_bytes)? }
            }
            SWAP => Self::Swap { parcels: take_count(input)?, primitives: take_count(input)? },
            AGAIN => Self::Again,
            _ => return None,
        })
    }
}

/// The items up to the end of `input`, unless they are more than `most`.
fn all<'a, T>(
    input: &mut &'a [u8],
    most: usize,
    next: impl Fn(&mut &'a [u8]) -> Option<T>,
) -> Option<Vec<T>> {
    let items = std::iter::from_fn(|| (!input.is_empty()).then(|| next(input)));
    items.take(most).collect::<Option<_>>().filter(|_| input.is_empty())
}

/// As many units of geometry as fill a packet.
pub(super) struct Parcel<'a> {
    pub(super) index: usize,
    pub(super) primitives: usize,
    pub(super) units: &'a [u8],
}

impl<'a> Parcel<'a> {
    /// A drawing has under 2^28 parcels, and a parcel under 2^14 primitives.
    pub(super) const MAX_HEADER_BYTES: usize = 4 + 2;
    /// What comes before each unit: a draw under 2^28, and a size under 2^14.
    pub(super) const MAX_LABEL_BYTES: usize = 4 + 2;

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(Self::MAX_HEADER_BYTES + self.units.len());
        put(&mut out, self.index as u64);
        put(&mut out, self.primitives as u64);
        out.extend_from_slice(self.units);
        out
    }

    /// A byte can stand for a whole vertex, so a parcel in an event may be no larger than a lossy one.
    pub(super) fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut input = Some(bytes).filter(|bytes| bytes.len() <= MAX_LOSSY_BYTES)?;
        let index = take_count(&mut input)?;
        let primitives = take_count(&mut input).filter(|&count| count <= input.len())?;
        Some(Self { index, primitives, units: input })
    }

    pub(super) fn put_unit(units: &mut Vec<u8>, draw: usize, unit: &[u8]) {
        put(units, draw as u64);
        put_bytes(units, unit);
    }

    pub(super) fn take_unit(units: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
        Some((take_count(units)?, take_bytes(units)?))
    }
}

/// How far the picture has come with one painter's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) shown: u64,
    pub(super) is_whole: bool,
}

impl Progress {
    pub(super) const START: Self = Self { shown: 0, is_whole: true };

    pub(super) fn encode(self) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, self.shown);
        out.push(self.is_whole.into());
        out
    }

    pub(super) fn decode(mut input: &[u8]) -> Option<Self> {
        Some(Self { shown: take(&mut input)?, is_whole: *input.first()? != 0 })
    }
}

/// The picture's request for a repair.
pub(super) struct Holes {
    pub(super) drawing: u64,
    pub(super) parcels: Vec<usize>,
}

impl Holes {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put(&mut out, self.drawing);
        self.parcels.iter().for_each(|&index| put(&mut out, index as u64));
        out
    }

    pub(super) fn decode(mut input: &[u8]) -> Option<Self> {
        let (drawing, parcels) = (take(&mut input)?, all(&mut input, MAX_PARCELS, take_count)?);
        // With repeats, a repair could be any number of times as large as its drawing.
        parcels.is_sorted_by(|a, b| a < b).then_some(Self { drawing, parcels })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_have_fixed_bytes() {
        let cases: [(Order, &[u8]); 4] = [
            (Order::Script { size: 300, block: b"z" }, &[1, 0xac, 2, b'z']),
            (Order::Parcels { drawing: 7, parcels: vec![b"ab", b"c"] }, b"\x02\x07\x02ab\x01c"),
            (Order::Swap { parcels: 2, primitives: 128 }, &[3, 2, 0x80, 1]),
            (Order::Again, &[4]),
        ];
        for (order, bytes) in cases {
            assert_eq!(order.encode(), bytes);
            assert_eq!(Order::decode(bytes), Some(order));
        }
    }

    #[test]
    fn no_message_stands_for_many_times_its_size() {
        let event = |count| Order::Parcels { drawing: 1, parcels: vec![b""; count] }.encode();
        assert!(Order::decode(&event(PARCELS_AN_EVENT)).is_some());
        assert!(Order::decode(&event(PARCELS_AN_EVENT + 1)).is_none());

        assert!(Parcel::decode(&[0; MAX_LOSSY_BYTES]).is_some());
        assert!(Parcel::decode(&[0; MAX_LOSSY_BYTES + 1]).is_none());

        let request = |parcels| Holes::decode(&Holes { drawing: 1, parcels }.encode());
        assert!(request(vec![0, 5]).is_some() && request(vec![5, 5]).is_none());
        assert!(request((0..=MAX_PARCELS).collect()).is_none());
    }
}
