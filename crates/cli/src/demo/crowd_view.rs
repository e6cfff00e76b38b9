//! The crowd's experiment in words, tables and charts.

use super::crowd::{
    CARRIERS, EVENTS_A_SECOND, Figures, LINK, LOSS, Look, MARGIN_SECONDS, OBJECTS, Run,
    TICKS_A_SECOND,
};
use super::motion::Motion;
use super::wire::{Carrier, SAMPLE_BYTES};
use crate::figures::time;
use crate::report::{Block, Chart, Series, Table, Tone, marker};

const TRACK_COLUMNS: usize = 50;
const MEGABIT: f64 = 1e6;

fn link_megabits() -> f64 {
    LINK.bits_per_second as f64 / MEGABIT
}

fn name(carrier: Carrier) -> String {
    if carrier == Carrier::Tcp { "TCP" } else { "Freshwire" }.into()
}

pub(super) fn live_title() -> String {
    let link = link_megabits();
    format!(
        "2/2  A slow link: {OBJECTS} objects move over {link} Mbit/s. Where is the first of them?"
    )
}

/// The first object's path, along the axis on which it moves most.
pub(super) struct Track {
    motion: Motion,
    axis: usize,
    low: f64,
    high: f64,
}

impl Track {
    pub(super) fn new(motion: Motion, seconds: f64) -> Self {
        let (axis, low, high) = motion.longest_axis(seconds);
        Self { motion, axis, low, high }
    }

    pub(super) fn lines(&self, seconds: f64, looks: &[Vec<Look>]) -> Vec<String> {
        let draw = |position: [f64; 3]| {
            marker((position[self.axis] - self.low) / (self.high - self.low), TRACK_COLUMNS)
        };
        let mut table = Table::new(&["", ""], &["median age"]);
        table.row(Tone::Plain, ["in truth".into(), draw(self.motion.pose(0, seconds).position)]);
        for (carrier, looks) in CARRIERS.into_iter().zip(looks) {
            if let Some(look) = looks.last() {
                let cells = [name(carrier), draw(look.first_object), time(look.median_age_ms)];
                table.row(carrier.tone(), cells);
            }
        }
        table.lines()
    }

    fn chart(&self, runs: &[Run]) -> Chart {
        let truth = |look: &Look| self.motion.pose(0, look.seconds).position[self.axis] - self.low;
        let truth = runs[0].looks.iter().map(|look| (look.seconds, truth(look)));
        let mut series = curves(runs, |look| look.first_object[self.axis] - self.low);
        series.push(Series::new("in truth", Tone::Plain, truth).dashed(true));
        let title = "Where the reader holds the first object to be (m)".into();
        Chart { title, x_label: "time (s)", logarithmic: false, series }
    }
}

pub(super) fn blocks(figures: &Figures, track: &Track, origin: &str) -> Vec<Block> {
    let offered = f64::from(OBJECTS * TICKS_A_SECOND * u8::BITS) * SAMPLE_BYTES as f64 / MEGABIT;
    let ages = Chart {
        title: "Median age of the poses held (ms)".into(),
        x_label: "time (s)",
        logarithmic: true,
        series: curves(&figures.runs, |look| look.median_age_ms),
    };
    vec![
        Block::Heading("2. A slow link".into()),
        Block::Paragraph(format!(
            "{OBJECTS} objects move at {TICKS_A_SECOND} Hz, which takes {offered:.1} Mbit/s, with \
             {EVENTS_A_SECOND} urgent events a second. The link has {} Mbit/s, {} ms of delay, a \
             {} ms buffer and {}% loss. Age is that of the poses which the reader holds, from \
             {MARGIN_SECONDS} s to {} s. The motion is {origin}.",
            link_megabits(),
            LINK.delay.as_millis(),
            LINK.buffer.as_millis(),
            LOSS * 100.0,
            figures.seconds,
        )),
        Block::Charts(vec![ages, track.chart(&figures.runs)]),
        Block::Table(table(figures)),
    ]
}

fn curves(runs: &[Run], figure: impl Fn(&Look) -> f64) -> Vec<Series> {
    let curve = |run: &Run| {
        let points = run.looks.iter().map(|look| (look.seconds, figure(look)));
        Series::new(&name(run.carrier), run.carrier.tone(), points)
    };
    runs.iter().map(curve).collect()
}

fn table(figures: &Figures) -> Table {
    let header = ["age p50", "age p99", "mean error", "events arrived", "their worst delay"];
    let mut table = Table::new(&[""], &header);
    for Run { carrier, outcome, .. } in &figures.runs {
        let cells = [
            name(*carrier),
            outcome.age_ms.time(|age| age.p50),
            outcome.age_ms.time(|age| age.p99),
            format!("{:.3} m", outcome.error_m.mean),
            format!("{} of {}", outcome.event_delay_ms.samples, figures.events_due),
            outcome.event_delay_ms.time(|delay| delay.max),
        ];
        table.row(carrier.tone(), cells);
    }
    table
}
