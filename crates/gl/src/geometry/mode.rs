//! The ten ways in which vertices make primitives.

/// A primitive mode. `mode as u32` is OpenGL's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Mode {
    /// Each vertex is a point.
    Points = 0,
    /// Each two vertices are a line.
    Lines = 1,
    /// A line strip that returns to its first vertex.
    LineLoop = 2,
    /// Each vertex is joined to the one before.
    LineStrip = 3,
    /// Each three vertices are a triangle.
    Triangles = 4,
    /// Each vertex makes a triangle with the two before.
    TriangleStrip = 5,
    /// Each vertex makes a triangle with the first and the one before.
    TriangleFan = 6,
    /// Each four vertices are a quadrilateral.
    Quads = 7,
    /// Each two vertices make a quadrilateral with the two before.
    QuadStrip = 8,
    /// One convex polygon. Its primitives are the triangles of a fan round its first vertex.
    Polygon = 9,
}

impl Mode {
    /// All ten, in the order of their numbers.
    pub const ALL: [Self; 10] = [
        Self::Points,
        Self::Lines,
        Self::LineLoop,
        Self::LineStrip,
        Self::Triangles,
        Self::TriangleStrip,
        Self::TriangleFan,
        Self::Quads,
        Self::QuadStrip,
        Self::Polygon,
    ];

    /// The mode that OpenGL gives this number.
    pub fn from_gl(number: u32) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    /// How many whole primitives this many vertices make.
    pub fn primitives(self, vertices: usize) -> usize {
        match self {
            Self::LineLoop if vertices >= 2 => vertices,
            _ => vertices.saturating_sub(self.shared()) / self.step(),
        }
    }

    /// The vertices that a primitive takes over from those before it.
    pub(super) fn shared(self) -> usize {
        match self {
            Self::Points | Self::Lines | Self::Triangles | Self::Quads => 0,
            Self::LineLoop | Self::LineStrip => 1,
            Self::TriangleStrip | Self::TriangleFan | Self::QuadStrip | Self::Polygon => 2,
        }
    }

    /// The vertices that each primitive adds.
    pub(super) fn step(self) -> usize {
        match self {
            Self::Lines | Self::QuadStrip => 2,
            Self::Triangles => 3,
            Self::Quads => 4,
            _ => 1,
        }
    }

    /// Whether every primitive uses the draw's first vertex.
    pub(super) fn has_hub(self) -> bool {
        matches!(self, Self::TriangleFan | Self::Polygon)
    }
}
