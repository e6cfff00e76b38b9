#![no_main]

freshwire_fuzz::target!(freshwire_world::fuzzing::tab, freshwire_world::fuzzing::http);
