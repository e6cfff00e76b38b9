//! The library that is preloaded into an OpenGL program.
//!
//! Each call reaches the program's own OpenGL, which keeps its window and answers its queries, and
//! is also written to the launcher's socket. Whatever points into the program's memory (vertex
//! arrays, images) is read here; all else is the launcher's work. `build.rs` compiles this with
//! rustc alone, so it has no dependencies.

#![allow(unsafe_code, non_snake_case, unreachable_pub)]

#[allow(dead_code, clippy::enum_variant_names)] // It is public and all used in the crate itself.
#[path = "../src/call/mod.rs"]
mod call;
#[macro_use]
mod lookup;

mod arrays;
mod attributes;
mod glx;
mod images;
mod local;
mod number;
mod state;
mod stream;
mod unsupported;
