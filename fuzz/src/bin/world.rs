#![no_main]

freshwire_fuzz::target!(
    freshwire_world::fuzzing::links,
    freshwire_world::fuzzing::records,
    freshwire_world::fuzzing::backbone,
    freshwire_world::fuzzing::token
);
