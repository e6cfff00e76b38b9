//! A report as one HTML page that needs no other file.

use super::{Block, Chart, Report, Table, Tone};

impl Report {
    pub(super) fn html(&self) -> String {
        let (title, style) = (escape(&self.title), include_str!("page.css"));
        let body: String = self.blocks.iter().map(Block::html).collect();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n<h1>{title}</h1>\n{body}</html>\n"
        )
    }
}

impl Block {
    fn html(&self) -> String {
        match self {
            Self::Heading(text) => format!("<h2>{}</h2>\n", escape(text)),
            Self::Paragraph(text) => format!("<p>{}</p>\n", escape(text)),
            Self::Table(table) => table.html(),
            Self::Charts(charts) => {
                let figures: String = charts.iter().map(Chart::html).collect();
                format!("<div class=\"charts\">\n{figures}</div>\n")
            }
            Self::Notes(notes) => {
                let items = notes.iter().map(|note| format!("<li>{}</li>\n", escape(note)));
                format!("<ul>\n{}</ul>\n", items.collect::<String>())
            }
        }
    }
}

impl Table {
    fn html(&self) -> String {
        let row = |tag: &str, tone: Tone, cells: &[String]| {
            let cells = cells.iter().enumerate().map(|(column, cell)| {
                let class = if column < self.label_columns { " class=\"label\"" } else { "" };
                format!("<{tag}{class}>{}</{tag}>", escape(cell))
            });
            format!("<tr class=\"{}\">{}</tr>\n", tone.class(), cells.collect::<String>())
        };
        let header = row("th", Tone::Plain, &self.header);
        let rows: String = self.rows.iter().map(|r| row("td", r.tone, &r.cells)).collect();
        format!("<table>\n{header}{rows}</table>\n")
    }
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Green => "green",
            Self::Blue => "blue",
            Self::Orange => "orange",
        }
    }
}

/// For text between tags; no text from outside goes in an attribute.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_cannot_become_markup() {
        let blocks = vec![Block::Paragraph("<b>&.csv".into())];
        let page = Report { title: String::new(), blocks }.html();
        assert!(page.contains("<p>&lt;b&gt;&amp;.csv</p>"));
    }
}
