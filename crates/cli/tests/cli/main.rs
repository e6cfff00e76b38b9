//! Drives the built program as a user's script does.

mod bots;
mod cluster;
mod commands;
mod conventions;
mod endings;
mod experiments;
mod finding;
mod gl_view;
mod host;
mod lines;
mod link;
mod publishing;
mod recording;
mod redialling;
mod stream;
mod top;
mod worlds;
