//! Freshwire's C library. `include/freshwire.h` is generated from this source, so the comments on
//! public items are written for C programmers.
//!
//! `boundary` has what every entry point is made of: handles, errors, pointers and waiting.

#![allow(unsafe_code)]
#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "all entry points have one contract, stated in the header: a pointer that is not a \
              handle is null or valid for its stated length"
)]
#![allow(unreachable_pub, reason = "the header is made of what is `pub`")]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("the C library's structs have no padding only on 64-bit targets");

// The blank lines keep this order, which is the header's.
mod status;

mod library;

mod options;

mod channel;

mod listener;

mod publisher;

mod send;

mod message;

mod receive;

mod mirror;

mod command;

mod ending;

mod stats;

mod waiting;

mod stream;

mod teleop;

mod ticket;

mod world;

mod boundary;
mod inbox;
