//! The results of an experiment, written once and shown as text, JSON or an HTML page.

mod chart;
mod html;
mod live;
mod text;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

pub(crate) use chart::{Chart, Series};
pub(crate) use live::Live;
pub(crate) use text::{bar, marker};

/// How to hand over the results.
#[derive(clap::Args)]
pub(crate) struct ReportFlags {
    /// Print the figures as a line of JSON, in place of the tables
    #[arg(long)]
    json: bool,

    /// Also write the tables and charts as one self-contained HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl ReportFlags {
    /// Fails now, not after the experiment, if the page cannot be written. Keeps an earlier page.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let existed = path.symlink_metadata().is_ok();
        File::options().append(true).create(true).open(path).with_context(|| {
            format!("cannot write {}; give --report a file in a folder of yours", path.display())
        })?;
        if !existed {
            std::fs::remove_file(path)?;
        }
        Ok(())
    }

    pub(crate) fn deliver(&self, figures: &impl Serialize, report: &Report) -> Result<()> {
        let written = self.report.as_ref().map(|path| (path, std::fs::write(path, report.html())));
        let printed = match self.json {
            true => crate::json::print(figures),
            false => write!(anstream::stdout(), "{}", report.text()),
        };
        if let Some((path, outcome)) = written {
            outcome.with_context(|| format!("cannot write {}", path.display()))?;
            status!("the charts are in {}", path.display());
        }
        Ok(printed?)
    }
}

pub(crate) struct Report {
    pub(crate) title: String,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    Heading(String),
    Paragraph(String),
    Table(Table),
    /// On the page only.
    Charts(Vec<Chart>),
    /// The small print.
    Notes(Vec<String>),
}

pub(crate) struct Table {
    header: Vec<String>,
    /// So many columns name the row and stand left; the others hold figures and stand right.
    label_columns: usize,
    rows: Vec<Row>,
}

impl Table {
    pub(crate) fn new(labels: &[&str], figures: &[impl AsRef<str>]) -> Self {
        let header = labels.iter().copied().chain(figures.iter().map(AsRef::as_ref));
        Self { header: header.map(Into::into).collect(), label_columns: labels.len(), rows: vec![] }
    }

    pub(crate) fn row(&mut self, tone: Tone, cells: impl IntoIterator<Item = String>) {
        self.rows.push(Row { tone, cells: cells.into_iter().collect() });
    }
}

struct Row {
    tone: Tone,
    cells: Vec<String>,
}

/// The colour of a row or a curve, which a contender keeps throughout.
#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Green,
    Blue,
    Orange,
}
