//! A report as text for the terminal.

use anstyle::{AnsiColor, Style};

use super::{Block, Report, Table, Tone};

const COLUMNS: usize = 80;
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

impl Report {
    pub(super) fn text(&self) -> String {
        let blocks = self.blocks.iter().filter_map(|block| match block {
            Block::Heading(text) => Some(format!("{BOLD}{text}{BOLD:#}\n")),
            Block::Paragraph(text) => Some(wrap(text, "", "")),
            Block::Table(table) => {
                Some(table.lines().iter().map(|line| format!("  {line}\n")).collect())
            }
            Block::Charts(_) => None,
            Block::Notes(notes) => Some(notes.iter().map(|note| wrap(note, "- ", "  ")).collect()),
        });
        blocks.collect::<Vec<_>>().join("\n")
    }
}

impl Table {
    pub(crate) fn lines(&self) -> Vec<String> {
        let rows = self.rows.iter().map(|row| (row.tone.style(), &row.cells));
        let rows: Vec<_> = [(DIM, &self.header)].into_iter().chain(rows).collect();
        let width = |column: usize| {
            let cells = rows.iter().filter_map(|(_, cells)| cells.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let line = |(style, cells): &(Style, &Vec<String>)| {
            let padded = cells.iter().enumerate().map(|(column, cell)| match width(column) {
                width if column < self.label_columns => format!("{cell:<width$}  "),
                width => format!("{cell:>width$}  "),
            });
            format!("{style}{}{style:#}", padded.collect::<String>().trim_end())
        };
        rows.iter().map(line).collect()
    }
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Green => AnsiColor::Green.on_default(),
            Self::Blue => AnsiColor::Cyan.on_default(),
            Self::Orange => AnsiColor::Yellow.on_default(),
        }
    }
}

/// A bar that fills `share` of `width` columns, padded to that width.
pub(crate) fn bar(share: f64, width: usize) -> String {
    let filled = (share.clamp(0.0, 1.0) * width as f64).round() as usize;
    format!("{:<width$}", "█".repeat(filled))
}

/// A dotted track of `width` columns, with a marker at `share` of its length.
pub(crate) fn marker(share: f64, width: usize) -> String {
    let at = (share.clamp(0.0, 1.0) * (width - 1) as f64).round() as usize;
    (0..width).map(|column| if column == at { '●' } else { '·' }).collect()
}

/// A number stays with the word after it, which is its unit.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    text.split(move |c| !std::mem::replace(&mut previous, c).is_ascii_digit() && c == ' ')
}

fn wrap(text: &str, first_indent: &str, indent: &str) -> String {
    let (mut lines, mut line) = (String::new(), first_indent.to_owned());
    for word in words(text) {
        if line.chars().count() + word.chars().count() > COLUMNS {
            lines += line.trim_end();
            lines.push('\n');
            line = indent.to_owned();
        }
        line += word;
        line.push(' ');
    }
    lines + line.trim_end() + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_never_ends_between_a_number_and_its_unit() {
        let start = "x".repeat(COLUMNS - 3);
        assert_eq!(
            wrap(&format!("{start} 25 ms late"), "", " "),
            format!("{start}\n 25 ms late\n")
        );
    }

    #[test]
    fn labels_stand_left_and_figures_right() {
        let mut table = Table::new(&["path"], &["lag"]);
        table.row(Tone::Green, ["network".into(), "10 ms".into()]);
        let text = table.lines().join("\n");
        let plain = anstream::adapter::strip_str(&text).to_string();
        assert_eq!(plain, "path       lag\nnetwork  10 ms");
    }
}
