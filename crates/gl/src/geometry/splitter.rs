//! Cuts a draw between primitives.

use super::codec::{Encoder, MAX_VERTEX_BYTES};
use super::{Attributes, Mode, Vertex, unit};

/// A unit of this size has room for the next primitives of any draw.
pub const MIN_UNIT_BYTES: usize = unit::MAX_HEADER_BYTES + 4 * MAX_VERTEX_BYTES;

/// Cuts one draw into units that each stand alone, so that losing one leaves a clean hole.
///
/// Vertices that two units share are in both. Every primitive keeps its winding, its flat-shading
/// vertex and the exact bits of its attributes. Vertices that complete no primitive are left out,
/// as OpenGL ignores them.
///
/// ```
/// use freshwire_gl::{Attributes, Mode, Splitter, Unit, Vertex};
///
/// let cloud: Vec<_> = (0..1000).map(|n| Vertex::at([n as f32, 0.5, 2.0])).collect();
/// let mut points = 0;
/// for bytes in Splitter::new(Mode::Points, Attributes::NONE, &cloud) {
///     assert!(bytes.len() <= freshwire::MAX_LOSSY_BYTES); // ready for `send_lossy`
///     points += Unit::decode(&bytes)?.vertices.len();
/// }
/// assert_eq!(points, 1000);
/// # Ok::<(), freshwire_gl::UnitError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Splitter<'a> {
    mode: Mode,
    attributes: Attributes,
    vertices: &'a [Vertex],
    next_primitive: usize,
}

impl<'a> Splitter<'a> {
    /// Begins with the vertices between one `glBegin(mode)` and its `glEnd`.
    pub fn new(mode: Mode, attributes: Attributes, vertices: &'a [Vertex]) -> Self {
        Self { mode, attributes, vertices, next_primitive: 0 }
    }

    /// How many primitives are in no unit yet.
    pub fn remaining(&self) -> usize {
        self.mode.primitives(self.vertices.len()) - self.next_primitive
    }

    /// Appends a unit of at most `max_bytes` to `out`. Returns false, having appended nothing, if no
    /// primitive remains or the next does not fit. It always fits [`MIN_UNIT_BYTES`].
    pub fn next_unit(&mut self, max_bytes: usize, out: &mut Vec<u8>) -> bool {
        let (mode, first, start) = (self.mode, self.next_primitive, out.len());
        let end = first + self.remaining();
        if first == end {
            return false;
        }
        unit::put_header(out, mode, self.attributes, first);
        let mut encoder = Encoder::new(self.attributes);
        for nth in 0..mode.shared() {
            let at = if nth == 0 && mode.has_hub() { 0 } else { first * mode.step() + nth };
            encoder.put(&self.vertices[at], out);
        }
        let mut cut = start;
        for primitive in first..end {
            let own = mode.shared() + primitive * mode.step();
            for at in own..own + mode.step() {
                // Only a loop's last line runs past the end.
                encoder.put(self.vertices.get(at).unwrap_or(&self.vertices[0]), out);
            }
            if out.len() - start > max_bytes {
                break;
            }
            // A strip that began with an odd triangle would turn all its faces over.
            if mode != Mode::TriangleStrip || primitive % 2 == 1 || primitive + 1 == end {
                (cut, self.next_primitive) = (out.len(), primitive + 1);
            }
        }
        out.truncate(cut);
        if mode == Mode::LineLoop && self.next_primitive == end {
            unit::mark_closing(&mut out[start..]);
        }
        cut > start
    }
}

/// The remaining units, each of at most [`freshwire::MAX_LOSSY_BYTES`].
impl Iterator for Splitter<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut unit = Vec::new();
        self.next_unit(freshwire::MAX_LOSSY_BYTES, &mut unit).then_some(unit)
    }
}
