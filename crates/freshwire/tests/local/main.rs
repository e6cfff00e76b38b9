//! The local path between real processes, which are killed, stopped and confined.

mod confined;
mod failures;
mod idle;
mod inspecting;
mod stage;
mod subscribers;
