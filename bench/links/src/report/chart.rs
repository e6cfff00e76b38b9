//! The freshness rows as one SVG: a panel a row, and a line a peer.

use super::{Cell, Report, Section, millis};
use crate::peers::FRESHWIRE;
use crate::rows::Table;

const COLUMNS: usize = 2;
const MARGIN: f64 = 24.0;
const HEADER_HEIGHT: f64 = 84.0;
const FOOTER_HEIGHT: f64 = 36.0;
const PANEL_WIDTH: f64 = 464.0;
const PANEL_GAP: f64 = 28.0;
const PANEL_HEADER_HEIGHT: f64 = 58.0;
const LINE_HEIGHT: f64 = 20.0;
const BAR_HEIGHT: f64 = 12.0;
/// Where a panel's columns begin.
const AGE_X: f64 = 116.0;
const EVENT_X: f64 = 232.0;
const FAULT_X: f64 = 350.0;
const BAR_WIDTH: f64 = 68.0;
/// A bar is cut off at this many times the shortest of its column.
const MAX_RATIO: f64 = 6.0;

const NOTES: [&str; 2] = [
    "Real processes over an emulated link, seeds pooled. Freshwire has its default settings \
     everywhere; a peer marked * was told the link's rate. A pointed bar is cut off.",
    "“See wrong state”: events that arrived when the state was not as it had been when they \
     were sent. Event delay counts only the events that arrived.",
];

const INK: &str = "#1f2328";
const FAINT: &str = "#656d76";
const OURS: &str = "#0969da";
const OURS_BEHIND: &str = "#e8f2ff";
const THEIRS: &str = "#aab2bb";
const GOOD: &str = "#1a7f37";
const BAD: &str = "#cf222e";

#[derive(Default)]
struct Svg(String);

pub(super) fn draw(report: &Report<'_>) -> String {
    let mut svg = Svg::default();
    svg.text((MARGIN, 38.0), 20.0, INK, true, "How old is the data when the link is bad?");
    let legend = "Age of the state that the receiver holds, and delay of events: \
                  99th percentile, in milliseconds. Shorter is better.";
    svg.text((MARGIN, 60.0), 13.0, FAINT, false, legend);

    let sections: Vec<_> = report.sections(Table::Freshness).collect();
    let mut top = HEADER_HEIGHT;
    for band in sections.chunks(COLUMNS) {
        for (column, section) in band.iter().enumerate() {
            svg.panel(section, MARGIN + column as f64 * (PANEL_WIDTH + PANEL_GAP), top);
        }
        let lines = band.iter().map(|section| section.cells.len()).max().unwrap_or(0);
        top += PANEL_HEADER_HEIGHT + lines as f64 * LINE_HEIGHT + PANEL_GAP;
    }
    for (line, note) in (0..).zip(NOTES) {
        svg.text((MARGIN, top + 16.0 * f64::from(line)), 11.0, FAINT, false, note);
    }

    let width = 2.0 * MARGIN + COLUMNS as f64 * (PANEL_WIDTH + PANEL_GAP) - PANEL_GAP;
    let height = top + FOOTER_HEIGHT;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" \
         width=\"{width}\" height=\"{height}\" font-family=\"Helvetica, Arial, sans-serif\">\n\
         <title>Freshwire and its peers on bad links</title>\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"#fff\"/>\n{}</svg>\n",
        svg.0
    )
}

impl Svg {
    fn panel(&mut self, section: &Section<'_>, left: f64, top: f64) {
        self.text((left, top + 14.0), 15.0, INK, true, section.row.title);
        self.text((left, top + 31.0), 11.5, FAINT, false, section.row.summary);
        let line_top = |index: usize| top + PANEL_HEADER_HEIGHT + index as f64 * LINE_HEIGHT;
        for (index, cell) in section.cells.iter().enumerate() {
            let (is_ours, y) = (cell.peer == FRESHWIRE, line_top(index));
            if is_ours {
                self.rect((left - 6.0, y), (PANEL_WIDTH + 12.0, LINE_HEIGHT), OURS_BEHIND);
            }
            self.text((left, y + 14.0), 12.0, INK, is_ours, cell.peer.title);
            let (colour, verdict) =
                fault(section, cell).map_or((GOOD, "all correct".into()), |fault| (BAD, fault));
            self.text((left + FAULT_X, y + 14.0), 11.5, colour, is_ours, &verdict);
        }
        let p99s = |times| {
            Vec::from_iter(section.cells.iter().map(|cell| cell.pooled(times).quantile(0.99)))
        };
        let columns = [
            (AGE_X, "state age", p99s(|run| &run.score.ages)),
            (EVENT_X, "event delay", p99s(|run| &run.score.event_delays)),
        ];
        for (x, head, values) in columns {
            let known = || values.iter().flatten().copied();
            let Some(least) = known().reduce(f64::min) else { continue };
            let full_scale = known().fold(0.0, f64::max).min(least * MAX_RATIO);
            self.text((left + x, line_top(0) - 6.0), 11.0, FAINT, false, head);
            for (index, (cell, value)) in section.cells.iter().zip(&values).enumerate() {
                self.bar((left + x, line_top(index)), *value, full_scale, cell.peer == FRESHWIRE);
            }
        }
    }

    fn bar(
        &mut self,
        (x, line_top): (f64, f64),
        value: Option<f64>,
        full_scale: f64,
        is_ours: bool,
    ) {
        let share = value.unwrap_or(0.0) / full_scale;
        let (width, y) = (BAR_WIDTH * share.min(1.0), line_top + (LINE_HEIGHT - BAR_HEIGHT) / 2.0);
        let (fill, half) = (if is_ours { OURS } else { THEIRS }, BAR_HEIGHT / 2.0);
        let mut end = x + width;
        if share > 1.0 {
            let outline =
                format!("M{x:.1} {y:.1}h{width:.1}l{half} {half}l-{half} {half}h-{width:.1}z");
            self.0 += &format!("<path d=\"{outline}\" fill=\"{fill}\"/>\n");
            end += half;
        } else {
            self.rect((x, y), (width, BAR_HEIGHT), fill);
        }
        self.text((end + 4.0, line_top + 14.0), 11.5, INK, is_ours, &millis(value));
    }

    fn rect(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), fill: &str) {
        self.0 += &format!(
            "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height}\" \
             fill=\"{fill}\"/>\n"
        );
    }

    fn text(&mut self, (x, y): (f64, f64), size: f64, fill: &str, is_bold: bool, text: &str) {
        let weight = if is_bold { " font-weight=\"bold\"" } else { "" };
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        self.0 += &format!(
            "<text x=\"{x:.1}\" y=\"{y:.1}\" font-size=\"{size}\" fill=\"{fill}\"{weight}>\
             {text}</text>\n"
        );
    }
}

/// The gravest way in which the peer got it wrong, if it did.
fn fault(section: &Section<'_>, cell: &Cell) -> Option<String> {
    let events = cell.total(|run| run.score.events) as f64;
    let percent = |count: u64| match count as f64 * 100.0 / events {
        ..1.0 => "<1%".into(),
        percent => format!("{percent:.0}%"),
    };
    let missing = cell.total(|run| run.score.events_missing);
    let inconsistent = cell.total(|run| run.score.events_inconsistent);
    if missing > 0 {
        Some(format!("{} events missing", percent(missing)))
    } else if cell.total(|run| run.score.events_disordered) > 0 {
        Some("events out of order".into())
    } else if section.stream().pinned && inconsistent > 0 {
        Some(format!("{} see wrong state", percent(inconsistent)))
    } else {
        (cell.total(|run| run.score.finals_wrong) > 0).then(|| "wrong final values".into())
    }
}
