#![no_main]

freshwire_fuzz::target!(
    freshwire::fuzzing::ticket,
    freshwire::fuzzing::identity,
    freshwire::fuzzing::snapshot
);
