//! Snapshots as text. `docs/top.md` describes it.
//!
//! After the heading, each line is a word and its `key=value` fields. Unknown words, keys and roles
//! are skipped, so the version changes only if a field changes its meaning.

use std::fmt::{Display, Write};
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::reading::Reading;
use super::{Figures, Role, Snapshot};
use crate::Path;

const MAGIC: &str = "freshwire snapshot ";
const VERSION: u32 = 1;
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Why some text is not a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// It does not begin as one does.
    #[error("it is not a Freshwire snapshot")]
    NotASnapshot,
    /// It is in a format that this release does not know.
    #[error("the snapshot has version {0}, and this program reads {VERSION}; use a newer one")]
    Version(u32),
    /// The line of this number, counted from 1, is damaged or cut short.
    #[error("line {0} of the snapshot is damaged")]
    Damaged(usize),
}

/// A snapshot, or a part of one.
#[derive(Default)]
pub(super) struct Page {
    pub(super) snapshot: Snapshot,
    /// The id after which the next page begins.
    pub(super) more_after: Option<u64>,
}

fn counters(figures: &mut Figures) -> [(&'static str, &mut Option<u64>); 12] {
    [
        ("peers", &mut figures.peers),
        ("sent", &mut figures.sent),
        ("sent_bytes", &mut figures.sent_bytes),
        ("sent_replaced", &mut figures.sent_replaced),
        ("received", &mut figures.received),
        ("received_bytes", &mut figures.received_bytes),
        ("received_replaced", &mut figures.received_replaced),
        ("gaps", &mut figures.gaps),
        ("waiting", &mut figures.waiting),
        ("fill_ppm", &mut figures.fill_millionths),
        ("loss_ppm", &mut figures.loss_millionths),
        ("rtt_ns", &mut figures.rtt_nanos),
    ]
}

pub(super) fn request(after: u64) -> String {
    format!("snapshot after={after}")
}

pub(super) fn parse_request(line: &str) -> Option<u64> {
    Fields(line.strip_prefix("snapshot ")?).number("after")
}

pub(super) fn heading() -> String {
    format!("{MAGIC}{VERSION}\n")
}

pub(super) fn more_line(after: u64) -> String {
    format!("more after={after}\n")
}

pub(super) fn silent_line(pid: u32) -> String {
    format!("silent pid={pid}\n")
}

pub(super) fn end_line(reading: &Reading) -> String {
    let Reading { pid, id, role, opened_at, read_at, watched_since, mut figures, .. } = *reading;
    let mut line = format!(
        "end pid={pid} id={id} role={role} opened_ns={opened_at} read_ns={read_at} \
         watched_ns={watched_since}"
    );
    let mut add = |key: &str, value: &dyn Display| _ = write!(line, " {key}={value}");
    let Reading { program, name, stream, peer, ages, .. } = reading;
    for (key, text) in [("program", program), ("name", name), ("stream", stream), ("peer", peer)] {
        text.iter().for_each(|text| add(key, &utf8_percent_encode(text, ESCAPED)));
    }
    figures.path.iter().for_each(|path| add("path", path));
    for (key, holds) in [("unreachable", figures.is_unreachable), ("closed", figures.is_closed)] {
        if holds {
            add(key, &1);
        }
    }
    for (key, counter) in counters(&mut figures) {
        counter.iter().for_each(|counter| add(key, counter));
    }
    if !ages.is_empty() {
        let ages: Vec<_> = ages.iter().map(|(age, count)| format!("{age}:{count}")).collect();
        add("ages_ns", &ages.join(","));
    }
    line + "\n"
}

pub(super) fn parse(text: &str) -> Result<Page, SnapshotError> {
    let mut lines = text.trim_start_matches('\u{feff}').split_inclusive('\n');
    let version = lines.next().and_then(|line| line.strip_prefix(MAGIC)?.trim().parse().ok());
    match version.ok_or(SnapshotError::NotASnapshot)? {
        VERSION => {}
        other => return Err(SnapshotError::Version(other)),
    }
    let mut page = Page::default();
    for (line, number) in lines.zip(2..) {
        // A number that was cut short would pass for a smaller one.
        let whole = line.strip_suffix('\n');
        whole.and_then(|line| page.add(line)).ok_or(SnapshotError::Damaged(number))?;
    }
    Ok(page)
}

impl Page {
    /// `None` if the line is damaged.
    fn add(&mut self, line: &str) -> Option<()> {
        let (word, fields) = line.split_once(' ').unwrap_or((line, ""));
        let fields = Fields(fields);
        match word {
            "end" => {
                if let Some(role) = Role::named(fields.get("role")?) {
                    self.snapshot.readings.push(fields.reading(role)?);
                }
            }
            "silent" => self.snapshot.silent.push(fields.number("pid")?),
            "more" => self.more_after = Some(fields.number("after")?),
            _ => {}
        }
        Some(())
    }
}

struct Fields<'a>(&'a str);

impl Fields<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        let mut fields = self.0.split_ascii_whitespace();
        fields.find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    fn text(&self, key: &str) -> Option<String> {
        Some(percent_decode_str(self.get(key)?).decode_utf8_lossy().into())
    }

    fn reading(&self, role: Role) -> Option<Reading> {
        let is_named = |path: &Path| self.get("path") == Some(&path.to_string());
        let mut figures = Figures {
            path: [Path::Local, Path::Network].into_iter().find(is_named),
            is_unreachable: self.get("unreachable") == Some("1"),
            is_closed: self.get("closed") == Some("1"),
            ..Figures::default()
        };
        for (key, counter) in counters(&mut figures) {
            *counter = self.get(key).map(str::parse).transpose().ok()?;
        }
        let ages = self.get("ages_ns").unwrap_or_default().split_terminator(',').map(|pair| {
            let (age, count) = pair.split_once(':')?;
            Some((age.parse().ok()?, count.parse().ok()?))
        });
        Some(Reading {
            pid: self.number("pid")?,
            program: self.text("program"),
            id: self.number("id")?,
            opened_at: self.number("opened_ns")?,
            read_at: self.number("read_ns")?,
            watched_since: self.number("watched_ns")?,
            role,
            name: self.text("name"),
            stream: self.text("stream"),
            peer: self.text("peer"),
            figures,
            ages: ages.collect::<Option<_>>()?,
        })
    }
}
