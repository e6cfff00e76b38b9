//! What follows each buffer in a data area: its frame's metadata, and its list of pieces.
//!
//! ```text
//! annex  | metadata: 512 bytes | 16 pieces |
//! piece  | start: 64 bits | bytes: 32 | area: 32 |
//! ```

/// The most metadata that a frame can carry.
pub const MAX_METADATA_BYTES: usize = 512;
/// The most pieces that a frame can have.
pub const MAX_PIECES: usize = 16;

pub(super) const SPAN_BYTES: usize = 16;
pub(super) const BYTES: usize = MAX_METADATA_BYTES + MAX_PIECES * SPAN_BYTES;

/// Where one piece of a frame is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Its offset in its area.
    pub start: u64,
    /// Its size.
    pub bytes: u32,
    /// 0 for the producer's data area, 1 for that of the stage before it, and so on.
    pub area: u32,
}

impl Span {
    pub(super) fn encode(self) -> [u8; SPAN_BYTES] {
        let Self { start, bytes, area } = self;
        (u128::from(start) | u128::from(bytes) << 64 | u128::from(area) << 96).to_le_bytes()
    }

    pub(super) fn decode(bytes: [u8; SPAN_BYTES]) -> Self {
        let bits = u128::from_le_bytes(bytes);
        Self { start: bits as u64, bytes: (bits >> 64) as u32, area: (bits >> 96) as u32 }
    }
}
