//! A part of a draw that stands alone.
//!
//! ```text
//! byte     version << 4 | mode
//! byte     closes a loop << 3 | texture coordinates << 2 | normals << 1 | colours
//! LEB128   the number of its first primitive in the draw
//! vertices to the end
//! ```

use thiserror::Error;

use super::{Attributes, Mode, Vertex, codec};
use crate::varint;

const VERSION: u8 = 1;
const CLOSES_LOOP: u8 = 1 << 3;
pub(super) const MAX_HEADER_BYTES: usize = 12;

/// Whole primitives of one draw, to be drawn with `glBegin(mode)` whatever else was lost.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    /// The draw's mode, except that a part of a line loop is a line strip.
    pub mode: Mode,
    /// What its vertices carry.
    pub attributes: Attributes,
    /// Its vertices, with those that it shares with its neighbours.
    pub vertices: Vec<Vertex>,
    /// How many of the draw's primitives come before it.
    pub first_primitive: usize,
    closes_loop: bool,
}

/// Why bytes are not a unit.
#[derive(Clone, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
pub enum UnitError {
    /// It is in another version of the format.
    #[error("a unit of geometry has version {0}, not {VERSION}; use one release on both sides")]
    Version(u8),
    /// It is not what a [`Splitter`](super::Splitter) writes.
    #[error("a unit of geometry is cut short or damaged; carry each unit whole")]
    Damaged,
}

impl Unit {
    /// Reads what [`Splitter::next_unit`](super::Splitter::next_unit) wrote. It holds at most one
    /// vertex for each byte.
    ///
    /// # Errors
    /// If the bytes are not whole primitives in this version of the format.
    pub fn decode(bytes: &[u8]) -> Result<Self, UnitError> {
        match bytes.first().map(|first| first >> 4) {
            Some(VERSION) | None => Self::parse(bytes).ok_or(UnitError::Damaged),
            Some(other) => Err(UnitError::Version(other)),
        }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (&[first, flags], mut rest) = bytes.split_first_chunk()?;
        let mut unit = Self {
            mode: Mode::from_gl(u32::from(first & 0xf))?,
            attributes: Attributes::from_bits(flags),
            first_primitive: varint::take_count(&mut rest)?,
            vertices: codec::decode(rest)?,
            closes_loop: flags & CLOSES_LOOP != 0,
        };
        let own = unit.vertices.len().checked_sub(unit.mode.shared())?;
        let is_whole = own > 0 && own % unit.mode.step() == 0;
        unit.restore_loop();
        is_whole.then_some(unit)
    }

    /// How many primitives it draws.
    pub fn primitives(&self) -> usize {
        self.mode.primitives(self.vertices.len())
    }

    /// Appends `next`, a later unit of the same draw, if nothing was lost between them. All the
    /// units of a draw join into that draw, so line stipple and polygon outlines are as they were.
    ///
    /// # Errors
    /// Hands `next` back if it does not follow this unit.
    pub fn join(&mut self, next: Self) -> Result<(), Self> {
        if (next.mode, next.attributes) != (self.mode, self.attributes)
            || next.first_primitive != self.first_primitive + self.primitives()
        {
            return Err(next);
        }
        self.vertices.extend(next.vertices.iter().skip(self.mode.shared()));
        self.closes_loop = next.closes_loop;
        self.restore_loop();
        Ok(())
    }

    fn restore_loop(&mut self) {
        if self.closes_loop && self.first_primitive == 0 && self.mode == Mode::LineStrip {
            self.vertices.pop();
            self.mode = Mode::LineLoop;
        }
    }
}

pub(super) fn put_header(out: &mut Vec<u8>, mode: Mode, attributes: Attributes, first: usize) {
    let mode = if mode == Mode::LineLoop { Mode::LineStrip } else { mode };
    out.extend([VERSION << 4 | mode as u8, attributes.bits()]);
    varint::put(out, first as u64);
}

/// Says that the unit's last vertex is the first of its loop.
pub(super) fn mark_closing(unit: &mut [u8]) {
    unit[1] |= CLOSES_LOOP;
}
