//! Frames and gaps.

use std::ffi::c_void;
use std::ptr;

use freshwire::stream::{self, GapCause};

use crate::boundary::*;
use crate::status::Status;

/// The frames' validity ended before they were read.
pub const GAP_EXPIRED: u32 = 1;
/// The producer needed their room for newer ones.
pub const GAP_OVERRUN: u32 = 2;
/// The producer took them back.
pub const GAP_RETRACTED: u32 = 3;
/// The reader passed over them.
pub const GAP_SKIPPED: u32 = 4;
/// They did not come through the network whole.
pub const GAP_LOST: u32 = 5;

const CAUSES: [(u32, GapCause); 5] = [
    (GAP_EXPIRED, GapCause::Expired),
    (GAP_OVERRUN, GapCause::Overrun),
    (GAP_RETRACTED, GapCause::Retracted),
    (GAP_SKIPPED, GapCause::Skipped),
    (GAP_LOST, GapCause::Lost),
];

/// A frame, read in place. Its bytes stay as they are until it is freed: past its expiry, and after
/// its stream, its channel and its producer have gone.
pub struct Frame {
    pub(super) frame: stream::Frame,
    /// Its pieces in one, if that was asked for.
    joined: Option<Vec<u8>>,
}

impl Object for Frame {
    const TYPES: &[Type] = &[Type::Frame];
}

/// A run of frames that the reader will never get. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Gap {
    /// The virtual times of the first and the last.
    first: u64,
    last: u64,
    frames: u64,
    /// A FRESHWIRE_GAP_ constant.
    cause: u32,
    reserved: u32,
}

/// What comes next in a stream: a frame or a gap. The other one's fields are zero.
#[repr(C)]
pub struct Item {
    size: usize,
    /// Yours to free; null for a gap.
    frame: *mut Frame,
    /// The frame's virtual time.
    time: u64,
    /// Its bytes, in place. Null if it has several pieces: see freshwire_frame_data.
    data: *const c_void,
    /// Its size, over all pieces.
    len: usize,
    piece_count: usize,
    metadata: *const c_void,
    metadata_len: usize,
    /// The time since the first producer in its chain made it.
    age_ns: i64,
    /// What is left of its validity, or FRESHWIRE_FOREVER.
    remaining_ns: i64,
    /// Whether it needs the frame before it. If so, that one was handed over.
    is_dependent: u32,
    /// Whether a producer on this host has retracted it since. Its bytes are intact all the same.
    is_retracted: u32,
    gap: Gap,
}

// SAFETY: a size, then numbers and pointers with no padding.
unsafe impl Record for Item {}

impl Gap {
    pub(super) fn new(stream::Gap { first, last, frames, cause, .. }: stream::Gap) -> Self {
        let cause = CAUSES.iter().find(|it| it.1 == cause).map_or(GAP_LOST, |it| it.0);
        Self { first, last, frames, cause, reserved: 0 }
    }

    pub(super) fn read(self) -> Result<stream::Gap> {
        let Self { first, last, frames, cause, .. } = self;
        let known = CAUSES.iter().find(|it| it.0 == cause);
        let unknown = || bad_argument(format_args!("{cause} is no FRESHWIRE_GAP_ constant"));
        Ok(stream::Gap::new(first, last, frames, known.ok_or_else(unknown)?.1))
    }
}

impl Item {
    pub(super) fn new(item: stream::Item) -> Result<Self> {
        match item {
            stream::Item::Gap(gap) => Ok(Self { gap: Gap::new(gap), ..Self::zeroed() }),
            stream::Item::Frame(frame) => {
                let item = Self::describe(&frame);
                let id = Id::new(Type::Frame, Frame { frame, joined: None })?;
                Ok(Self { frame: id.pointer(), ..item })
            }
        }
    }

    fn describe(frame: &stream::Frame) -> Self {
        Self {
            time: frame.time(),
            data: in_place(frame).map_or(ptr::null(), |bytes| bytes.as_ptr().cast()),
            len: frame.len(),
            piece_count: frame.pieces().count(),
            metadata: frame.metadata().as_ptr().cast(),
            metadata_len: frame.metadata().len(),
            age_ns: nanos(frame.age()),
            remaining_ns: remaining(frame.remaining()),
            is_dependent: frame.is_dependent().into(),
            is_retracted: frame.is_retracted().into(),
            ..Self::zeroed()
        }
    }
}

fn in_place(frame: &stream::Frame) -> Option<&[u8]> {
    let mut pieces = frame.pieces();
    let first = pieces.next().unwrap_or_default();
    pieces.next().is_none().then_some(first)
}

unsafe fn lend(bytes: &[u8], data: *mut *const c_void, len: *mut usize) -> Result {
    let (data, len) = (Out::new(data, "data")?, Out::new(len, "len")?);
    data.put(bytes.as_ptr().cast());
    len.put(bytes.len());
    Ok(())
}

/// Describes a frame again, as of now.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_frame_get_item(frame: *mut Frame, item: *mut Item) -> Status {
    entry(|| {
        let out = Records::one(item, "item")?;
        out.put(Item { frame, ..Item::describe(&Id::of(frame).lock::<Frame>()?.frame) });
        Ok(())
    })
}

/// Lends a frame's bytes until it is freed: in place if it has one piece, and otherwise joined in
/// a copy, which is made once.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_frame_data(
    frame: *mut Frame,
    data: *mut *const c_void,
    len: *mut usize,
) -> Status {
    entry(|| {
        let Frame { frame, joined } = &mut *Id::of(frame).lock::<Frame>()?;
        let bytes =
            in_place(frame).unwrap_or_else(|| joined.get_or_insert_with(|| frame.data().into()));
        lend(bytes, data, len)
    })
}

/// Lends one of a frame's pieces, in place, until the frame is freed.
/// Threads: any, in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn freshwire_frame_piece(
    frame: *mut Frame,
    index: usize,
    data: *mut *const c_void,
    len: *mut usize,
) -> Status {
    entry(|| {
        let handle = Id::of(frame).lock::<Frame>()?;
        let beyond =
            || bad_argument(format_args!("the frame has no piece {index}; see `piece_count`"));
        lend(handle.frame.pieces().nth(index).ok_or_else(beyond)?, data, len)
    })
}
