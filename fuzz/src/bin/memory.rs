#![no_main]

freshwire_fuzz::target!(freshwire::fuzzing::memory);
