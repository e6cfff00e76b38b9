#![no_main]

freshwire_fuzz::target!(
    freshwire_proto::fuzzing::hello,
    freshwire::fuzzing::handshake,
    freshwire::fuzzing::greeting
);
