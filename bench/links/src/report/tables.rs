//! The results as Markdown.

use super::{Cell, Report, Section, millis};
use crate::peers::FRESHWIRE;
use crate::rows::{Flooder, Load, Table};
use crate::run::Outcome;
use crate::times::Times;

/// Each part of the page, by the name of its place.
pub(super) fn all(report: &Report<'_>) -> [(&'static str, String); 4] {
    let freshness: Vec<String> = report.sections(Table::Freshness).map(freshness).collect();
    [
        ("freshness", freshness.join("\n")),
        ("paper", paper(report)),
        ("sharing", sharing(report)),
        ("conditions", conditions(report)),
    ]
}

/// The first `labels` columns are words, and the rest figures.
fn table(heads: &[&str], labels: usize, lines: impl Iterator<Item = Vec<String>>) -> String {
    let rule: String =
        (0..heads.len()).map(|index| if index < labels { "---|" } else { "--:|" }).collect();
    let body: String = lines.map(|line| format!("| {} |\n", line.join(" | "))).collect();
    if body.is_empty() { body } else { format!("| {} |\n|{rule}\n{body}", heads.join(" | ")) }
}

fn title(cell: &Cell) -> String {
    let title = cell.peer.title.replace('*', "\\*");
    if cell.peer == FRESHWIRE { format!("**{title}**") } else { title }
}

fn quantiles(times: &Times, shares: &[f64]) -> String {
    match times.count() {
        0 => millis(None),
        _ => Vec::from_iter(shares.iter().map(|&share| millis(times.quantile(share)))).join(" / "),
    }
}

/// Whether it is shown, its head, and its figure.
type Column = (bool, &'static str, fn(&Cell) -> String);

fn freshness(section: &Section<'_>) -> String {
    let stream = section.stream();
    let has_events = stream.events_per_second > 0.0;
    let columns: [Column; 7] = [
        (true, "", title),
        (true, "age p50 / p95 / p99", |cell| {
            quantiles(&cell.pooled(|run| &run.score.ages), &[0.5, 0.95, 0.99])
        }),
        (has_events, "event p50 / p99", |cell| {
            quantiles(&cell.pooled(|run| &run.score.event_delays), &[0.5, 0.99])
        }),
        (has_events, "events missing", missing),
        (has_events && stream.pinned, "saw wrong state", inconsistent),
        (true, "final values right", |cell| {
            format!(
                "{} of {}",
                cell.total(|run| (run.score.finals_wrong == 0).into()),
                cell.outcomes.len()
            )
        }),
        (true, "kB/s out + back", |cell| {
            let out = cell.per_second(|run| run.traffic.bytes_out) / 1e3;
            format!("{out:.0} + {:.0}", cell.per_second(|run| run.traffic.bytes_back) / 1e3)
        }),
    ];
    let columns = || columns.iter().filter(|(is_shown, ..)| *is_shown);
    let heads: Vec<&str> = columns().map(|(_, head, _)| *head).collect();
    let lines =
        section.cells.iter().map(|cell| columns().map(|(.., figure)| figure(cell)).collect());
    let (title, link) = (section.row.title, section.link());
    format!("### {title}\n\nLoad: {stream}. Link: {link}.\n\n{}", table(&heads, 1, lines))
}

fn missing(cell: &Cell) -> String {
    let missing = format!(
        "{} of {}",
        cell.total(|run| run.score.events_missing),
        cell.total(|run| run.score.events)
    );
    match cell.total(|run| run.score.events_disordered) {
        0 => missing,
        disordered => format!("{missing}, {disordered} out of order"),
    }
}

fn inconsistent(cell: &Cell) -> String {
    let received = cell.total(|run| run.score.event_delays.count());
    format!("{} of {received}", cell.total(|run| run.score.events_inconsistent))
}

fn paper(report: &Report<'_>) -> String {
    let line = |section: &Section<'_>, cell: &Cell| {
        let delays = cell.pooled(|run| &run.score.state_delays);
        let (mean, deviation) = delays.moments().unzip();
        let figures = [mean, delays.quantile(0.0), delays.quantile(1.0), deviation].map(millis);
        let delivered = format!("{:.0}", cell.per_second(|run| run.score.state_delays.count()));
        let ages = quantiles(&cell.pooled(|run| &run.score.ages), &[0.5, 0.99]);
        [&[section.row.title.into(), title(cell)][..], &figures, &[delivered, ages]].concat()
    };
    let lines = report
        .sections(Table::Paper)
        .flat_map(|section| section.cells.iter().map(move |cell| line(section, cell)));
    table(
        &[
            "gap",
            "",
            "mean delay",
            "min",
            "max",
            "deviation",
            "values/s delivered",
            "age p50 / p99",
        ],
        2,
        lines,
    )
}

fn sharing(report: &Report<'_>) -> String {
    let lines = report.sections(Table::Sharing).flat_map(|section| {
        let Load::Floods(floods) = &section.row.load else { unreachable!("this table has floods") };
        let flooders: Vec<Flooder> = floods.iter().map(|&(flooder, _)| flooder).collect();
        section.cells.iter().enumerate().map(move |(index, cell)| {
            let case = if index == 0 { section.row.title } else { "" };
            [vec![case.into(), title(cell)], sharing_figures(cell, &flooders)].concat()
        })
    });
    table(
        &[
            "case",
            "",
            "Mbit/s",
            "Cubic's Mbit/s",
            "furthest from equal",
            "dropped by the link's limit",
        ],
        2,
        lines,
    )
}

fn sharing_figures(cell: &Cell, flooders: &[Flooder]) -> Vec<String> {
    let mbit = |whose: Flooder, run: &Outcome| {
        let flows = flooders.iter().zip(&run.flood_bytes).filter(|(flooder, _)| **flooder == whose);
        flows.map(|(_, &bytes)| bytes as f64).sum::<f64>() * 8.0 / 1e6 / run.seconds
    };
    let unfairness = |run: &Outcome| {
        let mean = run.flood_bytes.iter().sum::<u64>() as f64 / flooders.len() as f64;
        run.flood_bytes
            .iter()
            .map(|&bytes| (bytes as f64 / mean - 1.0).abs() * 100.0)
            .fold(0.0, f64::max)
    };
    let refused =
        |run: &Outcome| run.traffic.packets_refused as f64 * 100.0 / run.traffic.packets_out as f64;
    let has_rival = flooders.contains(&Flooder::Cubic);
    let shown_if = |is_shown: bool, text: String| if is_shown { text } else { String::new() };
    vec![
        spread(cell, "", |run| mbit(Flooder::UnderTest, run)),
        shown_if(has_rival, spread(cell, "", |run| mbit(Flooder::Cubic, run))),
        shown_if(!has_rival && flooders.len() > 1, spread(cell, "%", unfairness)),
        spread(cell, "%", refused),
    ]
}

/// The mean of the seeds, and their range if it shows.
fn spread(cell: &Cell, unit: &str, figure: impl Fn(&Outcome) -> f64) -> String {
    let mut values: Vec<f64> = cell.outcomes.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let [least, most] = [values[0], values[values.len() - 1]].map(|value| format!("{value:.1}"));
    if least == most {
        format!("{mean:.1}{unit}")
    } else {
        format!("{mean:.1}{unit} ({least}–{most})")
    }
}

fn conditions(report: &Report<'_>) -> String {
    let runs =
        || report.0.iter().flat_map(|section| &section.cells).flat_map(|cell| &cell.outcomes);
    let lateness = Times::pool(runs().map(|run| &run.traffic.lateness));
    let [p50, p99, p999, max] =
        [0.5, 0.99, 0.999, 1.0].map(|share| lateness.quantile(share).unwrap_or(0.0));
    format!(
        "{} runs on {}. The emulator delivered {} packets, late by {p50:.2} ms at the median, \
         {p99:.2} ms at p99, {p999:.2} ms at p99.9 and {max:.1} ms at worst.\n",
        runs().count(),
        crate::sys::describe_machine(),
        lateness.count(),
    )
}
