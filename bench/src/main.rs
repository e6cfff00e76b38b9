//! Freshwire's benchmarks. Run `cargo run --release -- --help` in this folder.

#[cfg(feature = "backbone")]
mod backbone;
#[cfg(feature = "cameras")]
mod cameras;
mod fan_out;
mod frames;
mod local;
mod loopback;
mod world;

use clap::Parser;

/// Measures Freshwire beside its peers. Compare ratios within one run: times differ between runs.
#[derive(Parser)]
enum Benchmark {
    /// Two processes on one host: round trips and message rates
    Local(local::Args),
    /// Frame streams on one host: hand-off by size, and cycles a frame
    Frames(frames::Args),
    /// The network path on loopback: round trips, message rates and idle cost
    Loopback(loopback::Args),
    /// Two H.264 cameras and an urgent pose over a cellular trace
    #[cfg(feature = "cameras")]
    Cameras(cameras::Args),
    /// One publisher and many subscribers
    FanOut(fan_out::Args),
    /// Shared worlds: a relay's saving, and a hub's capacity
    World(world::Args),
    /// One world on several hubs, over NATS
    #[cfg(feature = "backbone")]
    Backbone(backbone::Args),
}

fn main() -> anyhow::Result<()> {
    match Benchmark::parse() {
        Benchmark::Local(args) => local::run(&args),
        Benchmark::Frames(args) => frames::run(&args),
        Benchmark::Loopback(args) => loopback::run(&args),
        #[cfg(feature = "cameras")]
        Benchmark::Cameras(args) => cameras::run(&args),
        Benchmark::FanOut(args) => fan_out::run(&args),
        Benchmark::World(args) => world::run(&args),
        #[cfg(feature = "backbone")]
        Benchmark::Backbone(args) => backbone::run(&args),
    }
}
