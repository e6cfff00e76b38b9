//! The slow reader's experiment in words, tables and charts.

use super::paper::{self, ALLOWANCE_MS, Figures, LINK, PAUSES_MS, READS_BETWEEN_PAUSES, Run};
use super::wire::{Carrier, Route, SAMPLE_BYTES, Way};
use crate::figures::{Summary, percent, time};
use crate::report::{Block, Chart, Series, Table};

/// Keeps the columns still while their figures grow.
const FIGURE_WIDTH: usize = 9;

pub(super) fn live_title(messages: u32) -> String {
    format!("1/2  A slow reader: {messages} poses are sent at once. How old are those it reads?")
}

pub(super) fn lag_table(runs: &[Run]) -> Table {
    table("lag, with a pause of", runs, |run| match run.reading.messages_read {
        0 => "-".into(),
        _ => time(run.reading.lag_ms),
    })
}

pub(super) fn blocks(figures: &Figures) -> Vec<Block> {
    let Figures { messages, runs, .. } = figures;
    let share_read = |run: &Run| f64::from(run.reading.messages_read) / f64::from(*messages);
    let charts = [
        charts("Lag of the last message", runs, |run| run.reading.lag_ms),
        charts("Time to send all messages", runs, |run| run.send_ms),
    ];
    vec![
        Block::Heading("1. A slow reader".into()),
        Block::Paragraph(format!(
            "Kessler and Hodges's experiment of 1996. One process sends {messages} poses of \
             {SAMPLE_BYTES} B at once; another reads at most {READS_BETWEEN_PAUSES} between pauses. \
             Local is shared memory, or loopback for TCP; network is a {} Mbit/s link. Lag is the \
             age of the last pose when it is read.",
            LINK.bits_per_second / 1_000_000,
        )),
        Block::Charts(charts.into_iter().flatten().collect()),
        Block::Table(lag_table(runs)),
        Block::Table(table("time to send them all", runs, |run| time(run.send_ms))),
        Block::Table(table("share that was read", runs, |run| percent(share_read(run)))),
        Block::Paragraph(format!("{} {}", lag_verdict(figures), send_verdict(runs))),
    ]
}

fn state_runs(runs: &[Run]) -> impl Iterator<Item = &Run> {
    runs.iter().filter(|run| run.route.carrier == Carrier::State)
}

fn lag_verdict(figures: &Figures) -> String {
    let worst = state_runs(&figures.runs)
        .max_by(|a, b| a.lag_beyond_pause_ms().total_cmp(&b.lag_beyond_pause_ms()))
        .expect("state is always measured");
    let target = format!("State should never lag by more than one pause + {ALLOWANCE_MS} ms");
    let worst_lag = format!("one pause {:+.2} ms", worst.lag_beyond_pause_ms());
    match (figures.state_lag_within_pause_plus_1_ms, worst.pause_ms) {
        (true, _) => format!("{target}: met, at worst {worst_lag}."),
        (false, 0) => format!("{target}: missed in this run, with {worst_lag}."),
        (false, _) => format!(
            "{target}: missed in this run, with {worst_lag}; the system woke that reader {} late.",
            time(worst.reading.overslept_ms)
        ),
    }
}

fn send_verdict(runs: &[Run]) -> String {
    let range = |path| {
        let on_path = state_runs(runs).filter(|run| run.route.path == path);
        let times = Summary::of(&on_path.map(|run| run.send_ms).collect::<Vec<_>>());
        format!("{:.2} to {:.2} ms", times.min, times.max)
    };
    format!(
        "Its sender should not feel the pause: over all pauses it took {} (local) and {} (network).",
        range(Way::Local),
        range(Way::Network),
    )
}

fn label(route: Route) -> String {
    format!("{:<8} {}", route.path.name(), route.carrier.name())
}

fn table(title: &str, runs: &[Run], figure: impl Fn(&Run) -> String) -> Table {
    let pauses = PAUSES_MS.map(|pause| format!("{:>FIGURE_WIDTH$}", format!("{pause} ms")));
    let mut table = Table::new(&[title], &pauses);
    for route in paper::routes() {
        let cells = PAUSES_MS.map(|pause| {
            let run = runs.iter().find(|run| run.route == route && run.pause_ms == pause);
            run.map(&figure).unwrap_or_default()
        });
        table.row(route.carrier.tone(), [label(route)].into_iter().chain(cells));
    }
    table
}

/// One for each path. TCP is dashed, as it often lies on the curve of the events.
fn charts(title: &str, runs: &[Run], figure: fn(&Run) -> f64) -> [Chart; 2] {
    let series = |route: Route| {
        let on_route = runs.iter().filter(|run| run.route == route);
        let points = on_route.map(|run| (run.pause_ms as f64, figure(run)));
        let series = Series::new(route.carrier.name(), route.carrier.tone(), points);
        series.dashed(route.carrier == Carrier::Tcp)
    };
    [Way::Local, Way::Network].map(|path| Chart {
        title: format!("{title}, {} (ms)", path.name()),
        x_label: "the reader's pause (ms)",
        logarithmic: false,
        series: paper::routes().filter(|route| route.path == path).map(series).collect(),
    })
}
