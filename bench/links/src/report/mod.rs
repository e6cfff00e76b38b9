//! Tables and a chart from the kept outcomes, with each cell's seeds pooled.

mod chart;
mod tables;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::load::Stream;
use crate::peers::Peer;
use crate::rows::{Load, Row, Table};
use crate::run::Outcome;
use crate::store::Store;
use crate::times::Times;

const CHART_FILE: &str = "bad-links.svg";
const PAGE_FILE: &str = "bad-links.md";

pub(crate) struct Report<'a>(Vec<Section<'a>>);

/// A row, and the peers that have run it.
struct Section<'a> {
    row: &'a Row,
    cells: Vec<Cell>,
}

/// One peer on one row, with at least one outcome.
struct Cell {
    peer: Peer,
    outcomes: Vec<Outcome>,
}

impl<'a> Report<'a> {
    pub(crate) fn load(rows: &'a [Row], store: &Store) -> Result<Self> {
        let section = |row: &'a Row| {
            let cell = |&peer| Ok(Cell { peer, outcomes: store.load(row, peer)? });
            let mut cells = row.peers.iter().map(cell).collect::<Result<Vec<_>>>()?;
            cells.retain(|cell| !cell.outcomes.is_empty());
            Ok(Section { row, cells })
        };
        Ok(Self(rows.iter().map(section).collect::<Result<_>>()?))
    }

    /// Prints the tables, and keeps them and the chart in `folder`.
    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let text = tables::all(self).map(|(_, table)| table).join("\n");
        print!("{text}");
        fs::write(folder.join(PAGE_FILE), text)?;
        Ok(fs::write(folder.join(CHART_FILE), chart::draw(self))?)
    }

    /// Replaces what stands between each `<!-- NAME -->` and the next `<!-- end -->` of the page.
    pub(crate) fn publish(&self, docs: &Path) -> Result<()> {
        for Section { row, cells } in &self.0 {
            let runs: usize = cells.iter().map(|cell| cell.outcomes.len()).sum();
            let is_whole = runs == row.peers.len() * row.seeds as usize;
            ensure!(is_whole, "the row {} is not complete; finish it with --resume", row.name);
        }
        let mut page = fs::read_to_string(docs.join(PAGE_FILE))?;
        for (name, table) in tables::all(self) {
            let marker = format!("<!-- {name} -->\n");
            let missing = || format!("{PAGE_FILE} has no place marked for the {name} table");
            let from = page.find(&marker).with_context(missing)? + marker.len();
            let length = page[from..].find("<!-- end -->").with_context(missing)?;
            page.replace_range(from..from + length, &table);
        }
        fs::write(docs.join(PAGE_FILE), page)?;
        Ok(fs::write(docs.join(CHART_FILE), chart::draw(self))?)
    }

    fn sections(&self, table: Table) -> impl Iterator<Item = &Section<'a>> {
        self.0.iter().filter(move |section| section.row.table == table && !section.cells.is_empty())
    }
}

impl Section<'_> {
    fn link(&self) -> &str {
        &self.cells[0].outcomes[0].link
    }

    fn stream(&self) -> &Stream {
        match &self.row.load {
            Load::Stream(stream) => stream,
            Load::Floods(_) => unreachable!("only the sharing table has floods"),
        }
    }
}

impl Cell {
    fn pooled(&self, times: fn(&Outcome) -> &Times) -> Times {
        Times::pool(self.outcomes.iter().map(times))
    }

    fn total(&self, count: fn(&Outcome) -> u64) -> u64 {
        self.outcomes.iter().map(count).sum()
    }

    fn per_second(&self, count: fn(&Outcome) -> u64) -> f64 {
        self.total(count) as f64 / self.outcomes.iter().map(|outcome| outcome.seconds).sum::<f64>()
    }
}

/// Milliseconds, to about three digits.
fn millis(value: Option<f64>) -> String {
    match value {
        None => "–".into(),
        Some(value @ ..99.95) => format!("{value:.1}"),
        Some(value) => format!("{value:.0}"),
    }
}
