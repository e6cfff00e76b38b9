//! The study of gaps in words, tables and charts.

use super::sweep::{Carrier, Figures, PERIOD, Run, VALUE_BYTES, VALUES_A_PERIOD, VOICE_CALLS};
use crate::report::{Block, Chart, Report, Series, Table, Tone, bar};

const BAR_COLUMNS: usize = 50;

pub(super) fn progress(done: f64) -> Vec<String> {
    vec![format!("{} {:.0}%", bar(done, BAR_COLUMNS), done * 100.0)]
}

pub(super) fn report(figures: &Figures) -> Report {
    let runs = &figures.runs;
    let blocks = vec![
        Block::Paragraph(format!(
            "Lee's study of 2009: {VALUES_A_PERIOD} values of {VALUE_BYTES} B every {} ms, beside \
             {VOICE_CALLS} voice calls, for {} s over {}. Times are in ms.",
            PERIOD.as_millis(),
            figures.seconds,
            figures.link,
        )),
        Block::Charts(vec![
            chart("Mean delay of the values received (ms)", runs, |run| run.flow.delay_ms.mean),
            chart("Age of the newest value held, p99 (ms)", runs, |run| run.flow.age_ms.p99),
            chart("Delivered by the link (kbit/s)", runs, |run| run.delivered_kbit_per_second),
            chart("Longest silence (ms)", runs, |run| run.flow.longest_silence_ms),
        ]),
        Block::Table(delay_table(runs)),
        Block::Table(age_table(runs)),
        Block::Notes(notes()),
    ];
    Report { title: "The gap between packets".into(), blocks }
}

fn notes() -> Vec<String> {
    [
        "UDP follows the paper: the gap lengthens the period, so it also lowers the load. Freshwire \
         is always offered the same, and sends the newest value when its gap allows.",
        "Freshwire never hands over a value that a newer one has overtaken. That lowers its mean \
         delay and its values a second, so compare the two by age. kbit/s is what the link \
         delivered, with headers and the repeats that buy Freshwire its lower age.",
        "The paper's mean delay falls from 102 ms with no gap to 74 ms at 32 ms. Its simulated \
         network is not this one: here a gap can shorten only the queue at the bottleneck. \
         docs/teleoperation.md compares the two.",
    ]
    .map(Into::into)
    .into()
}

fn style(run: &Run) -> (&'static str, Tone) {
    match (run.carrier, run.gap_ms) {
        (Carrier::Udp, _) => ("UDP", Tone::Orange),
        (Carrier::Freshwire, Some(_)) => ("Freshwire", Tone::Blue),
        (Carrier::Freshwire, None) => ("Freshwire", Tone::Green),
    }
}

fn table<const N: usize>(
    runs: &[Run],
    header: [&str; N],
    row: impl Fn(&Run) -> [String; N],
) -> Table {
    let mut table = Table::new(&["", "gap"], &header);
    for run in runs {
        let (name, tone) = style(run);
        let gap = run.gap_ms.map_or("adaptive".into(), |gap| gap.to_string());
        table.row(tone, [name.into(), gap].into_iter().chain(row(run)));
    }
    table
}

fn delay_table(runs: &[Run]) -> Table {
    table(runs, ["mean delay", "min", "max", "deviation", "values/s", "kbit/s"], |run| {
        let delay = run.flow.delay_ms;
        let [mean, min, max, deviation] =
            [delay.mean, delay.min, delay.max, delay.deviation].map(|ms| format!("{ms:.1}"));
        let [values, kilobits] = [run.flow.received_per_second, run.delivered_kbit_per_second]
            .map(|rate| format!("{rate:.0}"));
        [mean, min, max, deviation, values, kilobits]
    })
}

fn age_table(runs: &[Run]) -> Table {
    let oldest = runs.iter().map(|run| run.flow.age_ms.p99).fold(f64::MIN_POSITIVE, f64::max);
    table(runs, ["longest silence", "age p50", "age p99", ""], |Run { flow, .. }| {
        let [silence, p50, p99] = [flow.longest_silence_ms, flow.age_ms.p50, flow.age_ms.p99]
            .map(|ms| format!("{ms:.1}"));
        [silence, p50, p99, bar(flow.age_ms.p99 / oldest, BAR_COLUMNS / 3)]
    })
}

fn chart(title: &str, runs: &[Run], figure: fn(&Run) -> f64) -> Chart {
    let fixed = |name, carrier, tone| {
        let runs = runs.iter().filter(|run| run.carrier == carrier);
        Series::new(name, tone, runs.filter_map(|run| Some((run.gap_ms? as f64, figure(run)))))
    };
    let widest = runs.iter().filter_map(|run| run.gap_ms).max().unwrap_or(0) as f64;
    let adaptive = runs.iter().filter(|run| run.gap_ms.is_none());
    let level = adaptive.flat_map(|run| [0.0, widest].map(|gap| (gap, figure(run))));
    let series = vec![
        fixed("UDP", Carrier::Udp, Tone::Orange),
        fixed("Freshwire, fixed", Carrier::Freshwire, Tone::Blue),
        Series::new("Freshwire, adaptive", Tone::Green, level).dashed(true),
    ];
    Chart { title: title.into(), x_label: "gap (ms)", logarithmic: false, series }
}
