//! Worlds on real channels, through the public API.

mod support;
mod together;
