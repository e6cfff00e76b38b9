//! The table's columns, and how they give way on a narrow terminal.

use std::time::Duration;

use freshwire::inspect::{Flow, Row};

use super::both_ways;

const NOTHING: &str = "-";
/// Names are cut to this before any column is left out.
const NARROW_NAME: usize = 16;

struct Column {
    heading: &'static str,
    cell: fn(&Row) -> Option<String>,
    /// The column with the lowest is the first to be left out.
    worth: u8,
}

const fn column(heading: &'static str, worth: u8, cell: fn(&Row) -> Option<String>) -> Column {
    Column { heading, cell, worth }
}

/// These stand left.
const LABELS: [Column; 5] = [
    column("PID", 5, |row| Some(row.pid.to_string())),
    column("PROGRAM", 3, |row| row.program.clone()),
    column("NAME", 16, name),
    column("ROLE", 12, |row| Some(row.role.to_string())),
    column("PATH", 8, path),
];

const FIGURES: [Column; 11] = [
    column("PEERS", 1, |row| row.peers.map(|peers| peers.to_string())),
    column("OUT/S", 13, |row| row.sent.map(messages)),
    column("IN/S", 14, |row| row.received.map(messages)),
    column("BYTES/S", 4, |row| both_ways(row, |flow| flow.bytes_per_second).map(amount)),
    column("P50", 6, |row| row.age_p50.map(time)),
    column("P99", 15, |row| row.age_p99.map(time)),
    column("REPL/S", 10, |row| both_ways(row, |flow| flow.replaced_per_second).map(amount)),
    column("QUEUE", 11, |row| row.queue_fill.map(share)),
    column("LOSS", 9, |row| row.loss.map(share)),
    column("RTT", 2, |row| row.rtt.map(time)),
    column("GAPS/S", 7, |row| row.gaps_per_second.map(amount)),
];

/// A column's heading and cells.
struct Filled {
    cells: Vec<String>,
    width: usize,
    is_label: bool,
    worth: u8,
}

impl Filled {
    fn new(column: &Column, is_label: bool, rows: &[Row]) -> Self {
        let cells = rows.iter().map(|row| (column.cell)(row).unwrap_or_else(|| NOTHING.into()));
        // Another program's words must not steer the terminal.
        let cells = cells.map(|cell| cell.replace(char::is_control, "\u{fffd}"));
        let cells: Vec<_> = [column.heading.into()].into_iter().chain(cells).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        let is_empty = cells[1..].iter().all(|cell| cell == NOTHING);
        Self { cells, width, is_label, worth: if is_empty && !is_label { 0 } else { column.worth } }
    }

    fn padded(&self, line: usize) -> String {
        let (cell, width) = (cut(&self.cells[line], self.width), self.width);
        if self.is_label { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
    }
}

/// The headings, and then a line for each row, within `room` characters.
pub(super) fn table(rows: &[Row], room: usize) -> Vec<String> {
    let labels = LABELS.iter().map(|column| Filled::new(column, true, rows));
    let figures = FIGURES.iter().map(|column| Filled::new(column, false, rows));
    let mut columns: Vec<_> = labels.chain(figures).collect();
    let fits = |columns: &[Filled], gap: &str| {
        columns.iter().map(|column| column.width + gap.len()).sum::<usize>() - gap.len() <= room
    };
    if !fits(&columns, " ") {
        columns.iter_mut().for_each(|column| column.width = column.width.min(NARROW_NAME));
    }
    while columns.len() > 1 && !fits(&columns, " ") {
        let least = (0..columns.len()).min_by_key(|&index| columns[index].worth);
        columns.remove(least.unwrap_or(0));
    }
    let gap = if fits(&columns, "  ") { "  " } else { " " };
    let line =
        |line| columns.iter().map(|column| column.padded(line)).collect::<Vec<_>>().join(gap);
    (0..=rows.len()).map(|index| cut(line(index).trim_end(), room)).collect()
}

/// At most `width` characters of `text`, with a mark if there were more.
pub(super) fn cut(text: &str, width: usize) -> String {
    match text.chars().nth(width) {
        Some(_) => text.chars().take(width.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

/// A peer's name says more than that of the service, which all its channels share.
fn name(row: &Row) -> Option<String> {
    let names = [row.peer.as_deref().or(row.name.as_deref()), row.stream.as_deref()];
    names.into_iter().flatten().map(String::from).reduce(|whole, part| whole + "/" + &part)
}

fn path(row: &Row) -> Option<String> {
    match (row.is_closed, row.is_unreachable) {
        (true, _) => Some("closed".into()),
        (_, true) => Some("unreachable".into()),
        _ => row.path.map(|path| path.to_string()),
    }
}

fn messages(flow: Flow) -> String {
    amount(flow.messages_per_second)
}

pub(super) fn amount(count: f64) -> String {
    scaled(count, &["", "k", "M", "G", "T"])
}

fn time(time: Duration) -> String {
    match time.as_secs() {
        0..999 => scaled(time.as_nanos() as f64, &["ns", "µs", "ms", "s"]),
        seconds => scaled(seconds as f64 / 3600.0, &["h"]),
    }
}

fn share(share: f64) -> String {
    scaled(share * 100.0, &["%"])
}

/// Two or three digits, in the first of `units` that allows it. Each is a thousand of the last.
fn scaled(number: f64, units: &[&str]) -> String {
    match (number, units) {
        (999.5.., [_, larger @ ..]) if !larger.is_empty() => scaled(number / 1e3, larger),
        (0.0 | 9.95.., _) => format!("{number:.0}{}", units[0]),
        // What is there must not pass for nothing.
        _ => format!("{:.1}{}", number.max(0.1), units[0]),
    }
}

#[cfg(test)]
mod tests {
    use freshwire::inspect::Snapshot;

    use super::*;

    fn rows() -> Vec<Row> {
        let at = |seconds: u64| -> Snapshot {
            let (nanos, count) = (seconds * 1_000_000_000, seconds * 1500);
            let text = format!(
                "freshwire snapshot 1\nend pid=4321 id=1 role=connected opened_ns=0 watched_ns=0 \
                 read_ns={nanos} program=python3 name=left-arm-%1B[2J-of-the-robot path=network \
                 sent={count} sent_bytes={count}00 sent_replaced={seconds} received={count} \
                 gaps=0 fill_ppm=2 loss_ppm=51000 rtt_ns=20000000 ages_ns=11000000:{count}\n"
            );
            text.parse().unwrap()
        };
        at(2).since(&at(1))
    }

    #[test]
    fn eighty_columns_hold_the_main_figures() {
        assert_eq!(
            table(&rows(), 80),
            [
                "NAME             ROLE      PATH    OUT/S IN/S  P50  P99 REPL/S QUEUE LOSS GAPS/S",
                "left-arm-�[2J-o… connected network  1.5k 1.5k 11ms 11ms    1.0  0.1% 5.1%      0",
            ]
        );
    }

    #[test]
    fn no_line_is_wider_than_its_room() {
        for room in 1..200 {
            let lines = table(&rows(), room);
            assert!(lines.iter().all(|line| line.chars().count() <= room), "{lines:#?}");
        }
    }

    #[test]
    fn figures_are_short() {
        let amounts = [0.0, 0.01, 9.94, 9.96, 999.4, 999.6, 25e6].map(amount);
        assert_eq!(amounts, ["0", "0.1", "9.9", "10", "999", "1.0k", "25M"]);
        let times = [250, 1500, 2_000_000_000, 7_200_000_000_000].map(Duration::from_nanos);
        assert_eq!(times.map(time), ["250ns", "1.5µs", "2.0s", "2.0h"]);
    }
}
