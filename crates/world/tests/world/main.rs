//! Worlds on real channels, through the public API.

#[cfg(feature = "nats")]
mod backbone;
mod media;
mod support;
mod together;
mod tokens;
mod waiting;
#[cfg(feature = "web")]
mod web;
