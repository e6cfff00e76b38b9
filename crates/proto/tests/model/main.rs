//! The engine against a reference model of the promises, on virtual time.

mod cadence;
mod camera;
mod counterexamples;
mod garbage;
mod pair;
mod reference;
mod session;
mod simulation;
mod stream_program;
mod streams;
mod streams_under_load;
