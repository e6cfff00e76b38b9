//! Pinned processes, percentiles and tables of ratios.
//!
//! A benchmark runs every contender once a round, for several rounds, and reports medians. Ratios
//! are taken within each round, so a noisy moment or an unlucky pair of cores affects both sides.

mod plan;
mod process;
mod samples;
mod table;

pub use plan::{Plan, Run, Tests};
pub use process::{Cores, Partner, pin};
pub use samples::{Samples, rate};
pub use table::{Figure, Table, Unit};
