//! What every entry point is made of. Nothing here appears in the header.

#![deny(unsafe_op_in_unsafe_fn)]

mod error;
mod fork;
mod handle;
mod pointer;
mod slots;
mod time;

pub(crate) use error::{
    Error, Result, bad_argument, entry, fail, last_error, note, refusal_status,
};
pub(crate) use handle::{Guard, Id, Object, Side, Type};
pub(crate) use pointer::{
    Out, Record, Records, file_path, optional_text, read, required, slice, text, texts, write_all,
    write_bytes, write_text,
};
pub(crate) use time::{
    LONG_TURN, SHORT_TURN, duration, nanos, poll, remaining, unless_zero, wait, watch,
};
