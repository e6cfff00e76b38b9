//! The engine against a reference model of the promises, on virtual time.

mod counterexamples;
mod garbage;
mod pair;
mod reference;
mod session;
mod simulation;
