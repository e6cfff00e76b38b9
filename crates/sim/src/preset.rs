//! Links by name.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::LinkConfig;

const KBIT: u64 = 1_000;
const MBIT: u64 = 1_000_000;

/// A named link. `"wifi".parse()` finds one, and [`Preset::ALL`] lists them.
///
/// `haptic`, `crowd`, `wifi` and `teleop` are the links of Freshwire's benchmark. The others are
/// typical of their kind, not measurements.
#[derive(Clone, Copy, Debug)]
pub struct Preset {
    name: &'static str,
    summary: &'static str,
    up: fn() -> LinkConfig,
    /// Where the way down is faster than the way up.
    down_rate: Option<u64>,
}

/// No preset has this name. The message lists those that exist.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no link preset {0:?}; choose one of {names}", names = Preset::names())]
pub struct UnknownPreset(String);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn link(rate: u64, delay_ms: u64) -> LinkConfig {
    LinkConfig::default().rate(rate).delay(ms(delay_ms))
}

impl Preset {
    /// Every preset.
    pub const ALL: &[Self] = &[
        Self::new("perfect", "no delay, loss or limit", LinkConfig::default),
        Self::new("lan", "a wired local network", || {
            link(1000 * MBIT, 0).delay(Duration::from_micros(200)).buffer(ms(5))
        }),
        Self::new("broadband", "a clean home line", || link(20 * MBIT, 10)).down_at(100 * MBIT),
        Self::new("haptic", "a long path with heavy random loss", || {
            link(10 * MBIT, 25).loss(0.05)
        }),
        Self::new("crowd", "a thin line with a bloated buffer", || {
            link(2 * MBIT, 20).buffer(ms(500)).loss(0.01)
        }),
        Self::new("wifi", "busy Wi-Fi, with loss in bursts", || {
            link(5 * MBIT, 10).jitter(ms(5)).loss(0.1).burst(ms(22))
        }),
        Self::new("teleop", "any delay from 1 to 100 ms, with reordering", || {
            let (middle, half_range) =
                (Duration::from_micros(50_500), Duration::from_micros(49_500));
            link(10 * MBIT, 0).delay(middle).jitter(half_range).reorder(true).loss(0.01)
        }),
        Self::new("lte", "a mobile link with a deep buffer", || {
            link(5 * MBIT, 30).jitter(ms(10)).buffer(ms(500)).loss(0.002)
        })
        .down_at(20 * MBIT),
        Self::new("3g", "a weak mobile link", || {
            link(384 * KBIT, 75).jitter(ms(25)).buffer(ms(1000)).loss(0.01)
        })
        .down_at(1500 * KBIT),
        Self::new("leo", "a low satellite, with a hand-over every 15 s", || {
            let hand_over = Duration::from_secs(15);
            link(10 * MBIT, 20).jitter(ms(8)).loss(0.005).blackout_every(
                hand_over,
                ms(100),
                hand_over,
            )
        })
        .down_at(100 * MBIT),
        Self::new("geo", "a geostationary satellite", || {
            link(3 * MBIT, 300).buffer(ms(600)).loss(0.005)
        })
        .down_at(20 * MBIT),
        Self::new("radio", "a slow telemetry radio that fades", || {
            link(64 * KBIT, 30).buffer(ms(1000)).loss(0.03).burst(ms(100))
        }),
    ];

    const fn new(name: &'static str, summary: &'static str, up: fn() -> LinkConfig) -> Self {
        Self { name, summary, up, down_rate: None }
    }

    const fn down_at(self, bits_per_second: u64) -> Self {
        Self { down_rate: Some(bits_per_second), ..self }
    }

    fn names() -> String {
        Self::ALL.iter().map(Self::name).collect::<Vec<_>>().join(", ")
    }

    /// The name that finds it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it stands for, in a few words.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// The direction from the client to the server.
    pub fn up(&self) -> LinkConfig {
        (self.up)()
    }

    /// The direction from the server to the client.
    pub fn down(&self) -> LinkConfig {
        self.down_rate.map_or_else(self.up, |rate| self.up().rate(rate))
    }
}

impl FromStr for Preset {
    type Err = UnknownPreset;

    fn from_str(name: &str) -> Result<Self, UnknownPreset> {
        let found = Self::ALL.iter().find(|preset| preset.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| UnknownPreset(name.to_owned()))
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
