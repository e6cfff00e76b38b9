//! The network path on real sockets, all on loopback.

mod access;
mod addresses;
mod bad_links;
mod identity;
mod names;
mod process;
mod relay;
mod stored;
mod streams;
mod support;
mod threads;
