#![no_main]

freshwire_fuzz::target!(
    freshwire_gl::fuzzing::picture,
    freshwire_gl::fuzzing::calls,
    freshwire_gl::fuzzing::capture
);
