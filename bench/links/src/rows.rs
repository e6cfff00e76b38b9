//! The scenarios: a link, a load, and the peers that try it.

use std::time::Duration;

use freshwire_sim::{LinkConfig, Trace};

use crate::load::Stream;
use crate::peers::*;

const MBIT: u64 = 1_000_000;
/// The least time that makes a second update a batch, and so a packet, of its own.
const AT_ONCE: Duration = Duration::from_micros(1);
const LTE_BUFFER_BITS: f64 = 750e3 * 8.0;

/// For a load that the link can carry.
const WITHIN_CAPACITY: &[Peer] = &[FRESHWIRE, UDP, CUBIC, BBR_NEWEST, ENET, ZENOH_UDP];
/// For one that it cannot, where other set-ups do better.
const OVERLOADED: &[Peer] = &[FRESHWIRE, UDP, UDP_PACED, CUBIC, BBR_NEWEST, ENET_TOLD, ZENOH_TCP];
const FLOODERS: &[Peer] = &[FRESHWIRE, CUBIC, BBR];

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    /// For the chart.
    pub(crate) summary: &'static str,
    pub(crate) table: Table,
    /// From the sender, and back.
    pub(crate) links: [LinkConfig; 2],
    pub(crate) load: Load,
    pub(crate) peers: &'static [Peer],
    pub(crate) seeds: u64,
    pub(crate) warm_up: Duration,
    pub(crate) measured: Duration,
    /// How many ordinary runs one of these is worth in processor time.
    pub(crate) weight: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Freshness,
    Paper,
    Sharing,
}

#[derive(Clone, Debug)]
pub(crate) enum Load {
    Stream(Stream),
    /// Flows that each send all they can, with their starting times.
    Floods(Vec<(Flooder, Duration)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flooder {
    UnderTest,
    Cubic,
}

/// Every row. Without a trace, the LTE row can be reported from saved results but not run.
pub(crate) fn all(lte: Option<&Trace>) -> Vec<Row> {
    [freshness(lte), paper(), sharing()].concat()
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn preset(name: &str) -> LinkConfig {
    LinkConfig::preset(name).expect("the preset exists")
}

fn teleop_load(gap: Duration) -> Stream {
    let period = ms(8) + gap;
    Stream { period, second_update: Some(gap.max(AT_ONCE)), ..Stream::new(1, 500, 1, 0.0) }
}

fn freshness(lte: Option<&Trace>) -> Vec<Row> {
    let row = |name, title, link: LinkConfig, stream, peers| Row {
        name,
        title,
        summary: "",
        table: Table::Freshness,
        links: [link.clone(), link],
        load: Load::Stream(stream),
        peers,
        seeds: 3,
        warm_up: secs(2),
        measured: secs(10),
        weight: 1,
    };
    let crowd = Stream::new(200, 76, 60, 5.0);
    let unpinned = Stream { pinned: false, ..crowd };
    let plain = LinkConfig::default().delay(ms(20));
    let traced = lte.map_or(plain.clone(), |trace| {
        let buffer = Duration::from_secs_f64(LTE_BUFFER_BITS / trace.mean_rate().max(1) as f64);
        plain.clone().trace(trace.clone()).buffer(buffer)
    });
    let (haptic, wifi) = (Stream::new(1, 64, 1000, 20.0), Stream::new(20, 76, 90, 10.0));
    vec![
        Row {
            summary: "One value at 1 kHz, with events; 25 ms and 5% loss",
            weight: 2,
            ..row("haptic", "Haptic", preset("haptic"), haptic, WITHIN_CAPACITY)
        },
        // A few long bursts make this row's tail, so it takes more seeds.
        Row {
            summary: "20 values at 90 Hz, with events; 10 ± 5 ms and 10% loss in bursts",
            seeds: 6,
            ..row("wifi", "Wi-Fi", preset("wifi"), wifi, WITHIN_CAPACITY)
        },
        Row {
            summary: "200 values at 60 Hz, 3.6 times what the link carries; 20 ms and 1% loss",
            ..row("crowd", "Crowd", preset("crowd"), unpinned, OVERLOADED)
        },
        Row {
            summary: "The same, but each event must see all 200 values exactly as they were",
            ..row("crowd-pinned", "Crowd, pinned", preset("crowd"), crowd, OVERLOADED)
        },
        Row {
            summary: "One value at 250 Hz; 1 to 100 ms with reordering, and 1% loss",
            ..row("teleop", "Teleoperation", preset("teleop"), teleop_load(ms(0)), WITHIN_CAPACITY)
        },
        // Each seed takes the next stretch of the trace.
        Row {
            summary: "The crowd's load over a recorded mobile link whose rate swings; 20 ms",
            links: [traced, plain.clone()],
            seeds: 7,
            measured: secs(20),
            ..row("lte", "LTE uplink", plain, unpinned, OVERLOADED)
        },
    ]
}

/// The study in Lee's "Transport Protocols for the Internet Interactive Applications".
fn paper() -> Vec<Row> {
    let link = preset("teleop").background(25, 200, ms(20));
    let row = |name, title, gap| Row {
        name,
        title,
        summary: "",
        table: Table::Paper,
        links: [link.clone(), link.clone()],
        load: Load::Stream(teleop_load(gap)),
        peers: &[FRESHWIRE, UDP, RENO],
        seeds: 3,
        warm_up: secs(2),
        measured: secs(10),
        weight: 1,
    };
    vec![row("paper", "none", ms(0)), row("paper-gap", "4 ms", ms(4))]
}

fn sharing() -> Vec<Row> {
    use Flooder::{Cubic, UnderTest};
    let row = |name, title, link: LinkConfig, flows: &[(Flooder, u64)]| Row {
        name,
        title,
        summary: "",
        table: Table::Sharing,
        links: [link, LinkConfig::default().delay(ms(20))],
        load: Load::Floods(flows.iter().map(|&(who, start)| (who, secs(start))).collect()),
        peers: FLOODERS,
        seeds: 3,
        warm_up: secs(3 + 2 * flows.last().map_or(0, |&(_, start)| start)),
        measured: secs(if flows.len() > 1 { 12 } else { 6 }),
        weight: 1,
    };
    let link = |mbit| LinkConfig::default().delay(ms(20)).rate(mbit * MBIT);
    let bulk = |row| Row { weight: 6, warm_up: secs(2), measured: secs(4), ..row };
    let alone = &[(UnderTest, 0)];
    let four = &[(UnderTest, 0), (UnderTest, 1), (UnderTest, 2), (UnderTest, 3)];
    vec![
        row("before-cubic", "Beside Cubic, started first", link(10), &[(UnderTest, 0), (Cubic, 2)]),
        row("after-cubic", "Beside Cubic, started second", link(10), &[(Cubic, 0), (UnderTest, 2)]),
        Row { weight: 2, ..row("four", "Four flows, 1 s apart", link(10), four) },
        row("policer", "Policed to 5 Mbit/s", link(100).policer(5 * MBIT, 32_000), alone),
        row("short-buffer", "5 ms buffer", link(10).buffer(ms(5)), alone),
        bulk(row("bulk", "Bulk, 100 Mbit/s", link(100), alone)),
        bulk(row("bulk-loss", "Bulk, 100 Mbit/s, 2% loss", link(100).loss(0.02), alone)),
    ]
}
