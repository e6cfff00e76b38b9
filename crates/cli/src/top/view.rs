//! One refresh, as lines for people.

use std::collections::BTreeSet;

use anstyle::{AnsiColor, Style};
use freshwire::inspect::{Role, Row};

use super::columns::{self, amount, cut};
use super::source::{HubFigures, Report};
use crate::figures;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default();
const ALARM: Style = AnsiColor::Red.on_default();

/// From these shares on, a row stands out.
const MUCH_FILL: f64 = 0.75;
const MUCH_LOSS: f64 = 0.02;

const NOTHING_OPEN: [&str; 4] = [
    "No program of this user has a channel, listener or publisher open.",
    "Programs with another FRESHWIRE_DIR or network namespace are not seen.",
    "To see one, run `freshwire listen arm` in another terminal.",
    "For a hub on another host, run `freshwire top @FILE` with its ticket.",
];

/// How many characters and lines there is room for.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) width: usize,
    pub(super) height: usize,
}

pub(super) fn lines(report: &Report, filter: Option<&str>, room: Room) -> Vec<String> {
    let mut lines = vec![(BOLD, summary(&report.rows))];
    lines.extend(report.hub.iter().flat_map(hub_lines));
    if !report.silent.is_empty() {
        let pids: Vec<_> = report.silent.iter().map(u32::to_string).collect();
        let text = format!("No answer from PID {}: stopped, or not driven", pids.join(", "));
        lines.push((WARNING, text));
    }
    lines.push((Style::new(), String::new()));
    match (&report.rows[..], filter) {
        ([], Some(text)) => lines.push((DIM, format!("No name has {text:?} in it."))),
        ([], None) if !report.silent.is_empty() => {}
        ([], None) => lines.extend(NOTHING_OPEN.map(|line| (DIM, line.into()))),
        (rows, _) => {
            let height = room.height.saturating_sub(lines.len());
            lines.extend(table(rows, Room { height, ..room }));
        }
    }
    let styled =
        |(style, text): (Style, String)| format!("{style}{}{style:#}", cut(&text, room.width));
    lines.into_iter().take(room.height).map(styled).collect()
}

fn table(rows: &[Row], room: Room) -> Vec<(Style, String)> {
    // The headings take a line, and so does the word that there is more.
    let shown =
        if rows.len() < room.height { rows } else { &rows[..room.height.saturating_sub(2)] };
    let styles = [DIM].into_iter().chain(shown.iter().map(style));
    let mut lines: Vec<_> = styles.zip(columns::table(shown, room.width)).collect();
    if shown.len() < rows.len() {
        let more = rows.len() - shown.len();
        lines.push((DIM, format!("and {more} more; choose with --sort or --filter")));
    }
    lines
}

fn style(row: &Row) -> Style {
    if row.is_closed {
        DIM
    } else if row.is_unreachable {
        ALARM
    } else if row.queue_fill >= Some(MUCH_FILL)
        || row.loss >= Some(MUCH_LOSS)
        || row.gaps_per_second > Some(0.0)
    {
        WARNING
    } else {
        Style::new()
    }
}

fn summary(rows: &[Row]) -> String {
    let with_role = |roles: [Role; 2]| rows.iter().filter(|row| roles.contains(&row.role)).count();
    let counts = [
        counted(rows.iter().map(|row| row.pid).collect::<BTreeSet<_>>().len(), "program"),
        counted(with_role([Role::Listener, Role::Publisher]), "service"),
        counted(with_role([Role::Connected, Role::Accepted]), "channel end"),
        counted(with_role([Role::Writer, Role::Reader]), "stream end"),
    ];
    format!("freshwire top: {}", counts.join(", "))
}

fn hub_lines(hub: &HubFigures) -> Vec<(Style, String)> {
    let rate = |rate: Option<f64>| rate.map_or("-".into(), amount);
    let world = format!(
        "{}, {}, {} refused, {} closed for lagging",
        counted(hub.members, "member"),
        counted(hub.objects, "object"),
        hub.refusals,
        hub.lagged,
    );
    let traffic = format!(
        "{} updates/s in, {} updates/s out, {} events/s",
        rate(hub.updates_received_per_second),
        rate(hub.updates_sent_per_second),
        rate(hub.events_per_second),
    );
    let isolated = hub.isolated.then(|| (ALARM, "Cut off from the rest of the world".into()));
    [(Style::new(), world), (Style::new(), traffic)].into_iter().chain(isolated).collect()
}

fn counted(count: usize, noun: &str) -> String {
    figures::count(count as u64, noun)
}
