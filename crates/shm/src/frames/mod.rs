//! Frames in shared memory: a data [`Area`] that only its producer can write, divided by a
//! [`Pool`], and a control area for each reader, with a [`Feed`] and a [`Claimer`] at its ends.

mod annex;
mod area;
mod control;
mod pool;

use std::io;

pub use annex::{MAX_METADATA_BYTES, MAX_PIECES, Span};
pub use area::Area;
pub use control::{
    Claim, Claimer, Control, Descriptor, Farewell, Feed, Gap, GapCause, Gaps, Holds, Shape, Unread,
};
pub use pool::{Loan, Pool, buffer_stride};

use crate::region::Region;
pub use crate::sys::available_memory;
use crate::sys::{self, Handle, Mapping};

impl Control {
    /// Makes a control area, and returns it with the descriptor for the reader. Unless it
    /// `commits`, each page is allocated when it is first used.
    pub fn create(shape: Shape, heavy_barriers: bool, commits: bool) -> io::Result<(Self, Handle)> {
        let file = sys::create_memory(shape.bytes())?;
        if commits {
            sys::commit(&file, 0, shape.bytes())?;
        } else {
            sys::promise(&file, 0, shape.bytes())?;
        }
        let control =
            Self::new(Region::new(Mapping::new(&file, shape.bytes())?), shape, heavy_barriers);
        control.initialise();
        Ok((control, file))
    }

    /// Maps a control area that a producer has made with the same shape.
    pub fn join(file: &Handle, shape: Shape, heavy_barriers: bool) -> io::Result<Self> {
        let control =
            Self::new(Region::new(Mapping::new(file, shape.bytes())?), shape, heavy_barriers);
        control.check().map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))?;
        Ok(control)
    }
}
