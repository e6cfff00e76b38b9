//! A vertex, and which of its attributes matter.

/// A vertex with the attributes of fixed-function OpenGL. The default has OpenGL's initial values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Vertex {
    /// x, y, z and w.
    pub position: [f32; 4],
    /// Red, green, blue and alpha.
    pub color: [f32; 4],
    /// x, y and z.
    pub normal: [f32; 3],
    /// s, t, r and q.
    pub tex_coord: [f32; 4],
}

impl Vertex {
    /// A vertex at this point, with default attributes.
    pub const fn at([x, y, z]: [f32; 3]) -> Self {
        Self {
            position: [x, y, z, 1.0],
            color: [1.0; 4],
            normal: [0.0, 0.0, 1.0],
            tex_coord: [0.0, 0.0, 0.0, 1.0],
        }
    }
}

impl Default for Vertex {
    fn default() -> Self {
        Self::at([0.0; 3])
    }
}

/// What a draw carries beside positions. The rest is not sent, and decodes as the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// [`Vertex::color`].
    pub color: bool,
    /// [`Vertex::normal`].
    pub normal: bool,
    /// [`Vertex::tex_coord`].
    pub tex_coord: bool,
}

impl Attributes {
    /// Every attribute. One that keeps its default value costs no bytes.
    pub const ALL: Self = Self { color: true, normal: true, tex_coord: true };
    /// Positions alone.
    pub const NONE: Self = Self { color: false, normal: false, tex_coord: false };

    pub(super) fn bits(self) -> u8 {
        u8::from(self.color) | u8::from(self.normal) << 1 | u8::from(self.tex_coord) << 2
    }

    pub(super) fn from_bits(bits: u8) -> Self {
        Self { color: bits & 1 != 0, normal: bits & 2 != 0, tex_coord: bits & 4 != 0 }
    }
}
