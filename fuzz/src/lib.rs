//! What the targets share: how an input becomes steps, the seeds, and the cap on an allocation.
//!
//! An input's first byte picks one of the target's parsers. The rest is steps with a separator
//! between them, so that a mutation can grow, drop or copy one step and leave the others whole.

mod allocator;

use std::path::Path;

const SEPARATOR: &[u8] = b"\xc1|\xc1";

/// The two functions of a `fuzzing` module.
pub struct Parser {
    pub run: fn(&[Vec<u8>]),
    pub seeds: fn() -> Vec<Vec<Vec<u8>>>,
}

/// Makes a libFuzzer program of these `fuzzing` modules.
#[macro_export]
macro_rules! target {
    ($($($module:ident)::+),+ $(,)?) => {
        const PARSERS: &[$crate::Parser] =
            &[$($crate::Parser { run: $($module)::+::run, seeds: $($module)::+::seeds }),+];
        libfuzzer_sys::fuzz_target!(
            init: $crate::write_seeds(PARSERS),
            |input: &[u8]| $crate::run(PARSERS, input)
        );
    };
}

pub fn run(parsers: &[Parser], input: &[u8]) {
    let Some((&choice, mut rest)) = input.split_first() else { return };
    let mut steps = Vec::new();
    while let Some(end) = memchr::memmem::find(rest, SEPARATOR) {
        steps.push(rest[..end].to_vec());
        rest = &rest[end + SEPARATOR.len()..];
    }
    steps.push(rest.to_vec());
    (parsers[usize::from(choice) % parsers.len()].run)(&steps);
}

/// Adds the seeds to the folder that `CORPUS` names, if it is set.
pub fn write_seeds(parsers: &[Parser]) {
    let Some(folder) = std::env::var_os("CORPUS") else { return };
    for (choice, parser) in (0..).zip(parsers) {
        for (number, steps) in (parser.seeds)().iter().enumerate() {
            let path = Path::new(&folder).join(format!("seed-{choice}-{number}"));
            std::fs::write(path, [vec![choice], steps.join(SEPARATOR)].concat()).unwrap();
        }
    }
}
