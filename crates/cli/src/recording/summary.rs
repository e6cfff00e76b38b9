//! What a recording holds, for people and for scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde_json::json;

use super::{Entry, Source};
use crate::figures::{Millis, millis, time};
use crate::json;

pub(crate) struct Summary {
    pub(crate) source: Source,
    pub(crate) is_cut_short: bool,
    /// From the first entry to the last.
    duration: Duration,
    entries: BTreeMap<&'static str, u64>,
}

impl Summary {
    pub(super) fn new(source: Source) -> Self {
        Self { source, is_cut_short: false, duration: Duration::ZERO, entries: BTreeMap::new() }
    }

    pub(super) fn count(&mut self, at: Duration, entry: &Entry) {
        self.duration = self.duration.max(at);
        *self.entries.entry(entry.kind()).or_default() += 1;
    }

    pub(crate) fn entries_of(&self, kind: &str) -> u64 {
        self.entries.get(kind).copied().unwrap_or(0)
    }

    pub(crate) fn print(&self, as_json: bool) -> io::Result<()> {
        let source = self.source.name();
        if as_json {
            let service_type = match &self.source {
                Source::Channel { service_type } => service_type.as_deref(),
                Source::World { .. } => None,
            };
            return json::print(json!({
                "source": source,
                "type": service_type,
                "duration_ms": Millis(self.duration),
                "cut_short": self.is_cut_short,
                "entries": self.entries,
            }));
        }
        let mut out = io::stdout().lock();
        writeln!(out, "a {source}, for {}", time(millis(self.duration)))?;
        self.entries.iter().try_for_each(|(kind, count)| writeln!(out, "{count:>10} {kind}"))
    }
}
