//! A seeded model of a bad network link, shared by Freshwire's tests, benchmarks and command line.
//!
//! A [`Link`] is one direction. It has no clock of its own, so it runs on virtual time as well as
//! on real time, and the same seed and packets always give the same result. A [`Proxy`] puts
//! two of them between real UDP programs.
//!
//! ```
//! use std::time::Duration;
//! use freshwire_sim::{Link, LinkConfig, Time};
//!
//! let config = LinkConfig::default().rate(1_000_000).delay(Duration::from_millis(20));
//! let mut link = Link::new(config, 1);
//! link.send(Time::ZERO, 125, "hello");
//!
//! let arrival = link.next_arrival();
//! assert_eq!(arrival - Time::ZERO, Duration::from_millis(21));
//! assert_eq!(link.receive(arrival), Some("hello"));
//! ```

mod bottleneck;
mod bursts;
mod config;
mod link;
mod policer;
mod preset;
mod proxy;
mod sys;
mod trace;

pub use config::LinkConfig;
pub use freshwire_proto::Time;
pub use link::{Counters, Link};
pub use preset::{Preset, UnknownPreset};
pub use proxy::{Proxy, ProxyCounters};
pub use trace::{Trace, TraceError};
