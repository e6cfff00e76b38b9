//! Worlds on real channels, through the public API.

mod media;
mod support;
mod together;
