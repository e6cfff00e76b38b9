//! Vertices as bytes, bit for bit. Each is a reference to a recent one, or what differs from the
//! one before it.
//!
//! ```text
//! 1ddddddd                     the vertex that was spelled out d + 1 spellings ago
//! 0Mntszyx [Bqrwabgr] values   changed: x y z, s t, the normal; with M, also r g b a, w, r q
//! ```
//!
//! Values are little-endian `f32`s in the order of the bits. With B, the colours are bytes, n / 255.

use std::ops::Range;

use super::{Attributes, Vertex};

pub(super) const MAX_VERTEX_BYTES: usize = 2 + size_of::<Words>();

/// A vertex's bits, so that comparing keeps the sign of zero and finds a NaN equal to itself.
type Words = [u32; 15];

const REFERENCE: u8 = 0x80;
const REACH: usize = 128;
const MORE: u16 = 1 << 6;
const BYTE_COLORS: u16 = 1 << 15;
const COLORS: Range<usize> = 4..8;
/// Each bit of the mask, and the words that it stands for.
const FIELDS: [(u16, Range<usize>); 13] = [
    (1 << 0, 0..1),
    (1 << 1, 1..2),
    (1 << 2, 2..3),
    (1 << 3, 11..12),
    (1 << 4, 12..13),
    (1 << 5, 8..11),
    (1 << 8, 4..5),
    (1 << 9, 5..6),
    (1 << 10, 6..7),
    (1 << 11, 7..8),
    (1 << 12, 3..4),
    (1 << 13, 13..14),
    (1 << 14, 14..15),
];

fn words(vertex: &Vertex, attributes: Attributes) -> Words {
    const DEFAULT: Vertex = Vertex::at([0.0; 3]);
    let from = |is_carried| if is_carried { vertex } else { &DEFAULT };
    let [x, y, z, w] = vertex.position;
    let [red, green, blue, alpha] = from(attributes.color).color;
    let [nx, ny, nz] = from(attributes.normal).normal;
    let [s, t, r, q] = from(attributes.tex_coord).tex_coord;
    [x, y, z, w, red, green, blue, alpha, nx, ny, nz, s, t, r, q].map(f32::to_bits)
}

fn vertex(words: &Words) -> Vertex {
    let [x, y, z, w, red, green, blue, alpha, nx, ny, nz, s, t, r, q] = words.map(f32::from_bits);
    Vertex {
        position: [x, y, z, w],
        color: [red, green, blue, alpha],
        normal: [nx, ny, nz],
        tex_coord: [s, t, r, q],
    }
}

fn color_of(byte: u8) -> u32 {
    (f32::from(byte) / 255.0).to_bits()
}

fn nearest_byte(color: u32) -> u8 {
    (f32::from_bits(color) * 255.0 + 0.5) as u8
}

/// Writes the vertices of one unit.
pub(super) struct Encoder {
    attributes: Attributes,
    previous: Words,
    spelled: Vec<Words>,
    /// By hash, the low bits of a place in `spelled`. A stale or colliding entry only costs bytes.
    places: [u8; 512],
}

impl Encoder {
    pub(super) fn new(attributes: Attributes) -> Self {
        let previous = words(&Vertex::default(), attributes);
        Self { attributes, previous, spelled: Vec::with_capacity(16), places: [0; 512] }
    }

    pub(super) fn put(&mut self, vertex: &Vertex, out: &mut Vec<u8>) {
        let words = words(vertex, self.attributes);
        let hash = [0, 1, 2, 8, 11]
            .iter()
            .fold(0u32, |hash, &at| (hash.rotate_left(13) ^ words[at]).wrapping_mul(0x9e37_79b1));
        let place = &mut self.places[(hash >> 23) as usize];
        let count = self.spelled.len();
        let distance = usize::from((count as u8).wrapping_sub(*place).wrapping_sub(1));
        if distance < REACH.min(count) && self.spelled[count - 1 - distance] == words {
            out.push(REFERENCE | distance as u8);
        } else {
            *place = count as u8;
            self.spelled.push(words);
            self.spell(&words, out);
        }
        self.previous = words;
    }

    fn spell(&self, words: &Words, out: &mut Vec<u8>) {
        let differs = |at: usize| words[at] != self.previous[at];
        let changed = FIELDS.iter().filter(|(_, range)| range.clone().any(differs));
        let mut mask = changed.fold(0, |mask, (bit, _)| mask | bit);
        if mask > 0xff {
            mask |= MORE;
            let mut colors = COLORS.filter(|&at| differs(at)).map(|at| words[at]);
            if colors.all(|color| color_of(nearest_byte(color)) == color) {
                mask |= BYTE_COLORS;
            }
        }
        out.push(mask as u8);
        if mask & MORE != 0 {
            out.push((mask >> 8) as u8);
        }
        for (_, range) in FIELDS.iter().filter(|(bit, _)| mask & bit != 0) {
            for at in range.clone() {
                if mask & BYTE_COLORS != 0 && COLORS.contains(&at) {
                    out.push(nearest_byte(words[at]));
                } else {
                    out.extend_from_slice(&words[at].to_le_bytes());
                }
            }
        }
    }
}

/// The vertices of one unit, or nothing if they are cut short or refer to no vertex.
pub(super) fn decode(mut input: &[u8]) -> Option<Vec<Vertex>> {
    let mut vertices = Vec::with_capacity(input.len() / 8);
    let mut spelled = Vec::<Words>::with_capacity(input.len() / 16);
    let mut current = words(&Vertex::default(), Attributes::NONE);
    while let Some(&first) = input.split_off_first() {
        if first & REFERENCE != 0 {
            current = *spelled.iter().nth_back(usize::from(first & !REFERENCE))?;
        } else {
            let mut mask = u16::from(first);
            if mask & MORE != 0 {
                mask |= u16::from(*input.split_off_first()?) << 8;
            }
            for (_, range) in FIELDS.iter().filter(|(bit, _)| mask & bit != 0) {
                for at in range.clone() {
                    current[at] = if mask & BYTE_COLORS != 0 && COLORS.contains(&at) {
                        color_of(*input.split_off_first()?)
                    } else {
                        u32::from_le_bytes(*input.split_off(..4)?.first_chunk()?)
                    };
                }
            }
            spelled.push(current);
        }
        vertices.push(vertex(&current));
    }
    Some(vertices)
}
