//! Freshwire's promises, checked through the public API alone.
//!
//! A case is a function of a [`rig::Rig`], and becomes one test for each way of joining two
//! channels: `state::a_key_belongs_to_its_direction::network`, say. So `cargo test local` checks
//! one path, and `cargo test lanes::` one topic.

/// Makes a test of each case on each of the setups listed.
macro_rules! on {
    ($setups:tt: $($case:ident),+ $(,)?) => { $(on!(@case $case $setups);)+ };
    (@case $case:ident [$($test:ident $setup:ident),+]) => {
        mod $case {
            $(#[test]
            fn $test() {
                super::$case(&crate::rig::Rig::new(crate::rig::Setup::$setup));
            })+
        }
    };
}

macro_rules! on_every_path {
    ($($cases:tt)+) => {
        on!([
            local Local,
            local_threadless LocalThreadless,
            network Network,
            network_threadless NetworkThreadless,
            simulated Simulated,
            simulated_with_faults SimulatedWithFaults
        ]: $($cases)+);
    };
}

/// For cases that move much data, or that need a last packet to arrive.
macro_rules! on_clean_paths {
    ($($cases:tt)+) => { on!([local Local, network Network, simulated Simulated]: $($cases)+); };
}

/// For cases that need listeners, threads or processes.
macro_rules! on_real_paths {
    ($($cases:tt)+) => {
        on!([
            local Local,
            local_threadless LocalThreadless,
            network Network,
            network_threadless NetworkThreadless
        ]: $($cases)+);
    };
}

mod bad_links;
mod commands;
mod connecting;
#[cfg(target_os = "linux")]
mod descriptor;
mod ending;
mod events;
mod footprint;
#[cfg(target_os = "linux")]
mod forks;
mod lanes;
mod lifetimes;
mod limits;
mod processes;
mod publishing;
mod publishing_load;
mod publishing_model;
mod publishing_subscribers;
mod redial;
mod rig;
mod state;
mod streams;
mod waiting;
#[cfg(not(target_os = "linux"))]
mod without_local_path;
