//! Frames in shared memory: a data [`Area`] that only its producer can write, divided by a
//! [`Pool`], and a control area for each reader, with a [`Feed`] and a [`Claimer`] at its ends.

mod annex;
mod area;
mod control;
mod pool;
mod sys;

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

pub use annex::{MAX_METADATA_BYTES, MAX_PIECES, Span};
pub use area::Area;
pub use control::{
    Claim, Claimer, Control, Descriptor, Farewell, Feed, Gap, GapCause, Gaps, Holds, Shape, Unread,
};
pub use pool::{Loan, Pool, buffer_stride};
pub use sys::available_memory;

use crate::region::Region;

impl Control {
    /// Makes a control area, and returns it with the descriptor for the reader.
    pub fn create(shape: Shape, heavy_barriers: bool) -> io::Result<(Self, OwnedFd)> {
        let file = crate::sys::create_memory(shape.bytes())?;
        sys::commit(file.as_fd(), 0, shape.bytes())?;
        let control = Self::new(Region::map(file.as_fd(), shape.bytes())?, shape, heavy_barriers);
        control.initialise();
        Ok((control, file))
    }

    /// Maps a control area that a producer has made with the same shape.
    pub fn join(file: BorrowedFd<'_>, shape: Shape, heavy_barriers: bool) -> io::Result<Self> {
        let control = Self::new(Region::map(file, shape.bytes())?, shape, heavy_barriers);
        control.check().map_err(|fault| io::Error::new(io::ErrorKind::InvalidData, fault))?;
        Ok(control)
    }
}
