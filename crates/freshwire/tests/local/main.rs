//! The local path between real processes, which are killed, stopped and confined.

mod confined;
mod crowds;
mod failures;
mod idle;
mod inspecting;
mod stage;
mod subscribers;
