#![no_main]

freshwire_fuzz::target!(freshwire_proto::fuzzing::packets, freshwire::fuzzing::channel);
