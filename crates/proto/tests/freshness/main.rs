//! How fresh the engine keeps data on bad links, on virtual time and with default settings.
//!
//! Every test prints its figures: add `-- --nocapture` to see them.

mod changes;
mod cubic;
mod figures;
mod flow;
mod host;
mod load;
mod options;
mod sharing;
mod sweep;
mod table;
mod throughput;
mod world;

use std::time::Duration;

use freshwire_proto::Time;
use freshwire_sim::LinkConfig;

/// IP, UDP and QUIC.
const CARRIER_BYTES: usize = 53;
const MAX_PACKET_BYTES: usize = 1162;
const FULL_PACKET_BYTES: usize = CARRIER_BYTES + MAX_PACKET_BYTES;

fn ms(millis: f64) -> Duration {
    Duration::from_secs_f64(millis / 1e3)
}

fn at(seconds: f64) -> Time {
    Time::ZERO + Duration::from_secs_f64(seconds)
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// A clean link with a 100 ms buffer.
fn link(mbit: f64, delay_ms: f64) -> LinkConfig {
    LinkConfig::default().rate((mbit * 1e6) as u64).delay(ms(delay_ms))
}

/// The seeds of a test that runs `count` of them, unless `FRESHWIRE_SEEDS` asks for more.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("FRESHWIRE_SEEDS").map_or(count, |text| text.parse().expect("a number"))
}

/// Prints a figure, and fails unless it is in the range. The test goes on, to print the rest.
#[derive(Default)]
struct Checks {
    missed: Vec<String>,
}

impl Checks {
    fn check(
        &mut self,
        what: &str,
        figure: f64,
        range: impl std::ops::RangeBounds<f64> + std::fmt::Debug,
    ) {
        let line = format!("{what}: {figure:.1} (wanted {range:?})");
        println!("{line}");
        if !range.contains(&figure) {
            self.missed.push(line);
        }
    }
}

impl Drop for Checks {
    fn drop(&mut self) {
        assert!(self.missed.is_empty() || std::thread::panicking(), "missed {:#?}", self.missed);
    }
}
