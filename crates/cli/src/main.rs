//! The `freshwire` program.

fn main() {}
