//! Reads a recording's entries in the order in which they were received.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mcap::records::op;

use super::records::Records;
use super::{Entry, JSON, Moment, PROFILE, RAW, Source, Summary, VERSION};

const BEGINNING_IS_CUT: &str = "it ends before its first entry, so nothing was recorded in it";

pub(crate) struct Reader {
    path: PathBuf,
    records: Records,
    encodings: HashMap<u16, Encoding>,
    /// The last raw message, which the next entry describes.
    frame: Vec<u8>,
    first_time: Option<u64>,
    /// Of what has been read so far.
    pub(crate) summary: Summary,
}

enum Encoding {
    Json,
    Raw,
    /// What another tool or a later release has added.
    Other,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut records = Records::open(path)?;
            let mut summary = Summary::new(read_source(&mut records)?);
            summary.is_cut_short = records.is_cut_short();
            let (encodings, frame, first_time) = Default::default();
            Ok(Self { path: path.into(), records, encodings, frame, first_time, summary })
        };
        open().with_context(|| cannot_read(path))
    }

    pub(crate) fn next(&mut self) -> Result<Option<Moment<'_>>> {
        let found = self.next_entry().with_context(|| cannot_read(&self.path))?;
        let Some((entry, received, made)) = found else { return Ok(None) };
        let at = received.saturating_sub(*self.first_time.get_or_insert(received));
        let [at, age] = [at, received.saturating_sub(made)].map(Duration::from_nanos);
        self.summary.count(at, &entry);
        Ok(Some(Moment { at, age, entry, frame: &self.frame }))
    }

    /// With the times at which it was received and made.
    fn next_entry(&mut self) -> Result<Option<(Entry, u64, u64)>> {
        self.frame.clear();
        while let Some((opcode, range)) = self.records.next()? {
            let mut fields = self.records.fields(range);
            let malformed = || self.records.damage("a record is malformed");
            if opcode == op::CHANNEL {
                let mut parse =
                    || Some((fields.u16()?, fields.u16()?, fields.string()?, fields.string()?));
                let (id, _schema, _topic, encoding) = parse().ok_or_else(malformed)?;
                let encoding = match encoding {
                    JSON => Encoding::Json,
                    RAW => Encoding::Raw,
                    _ => Encoding::Other,
                };
                self.encodings.insert(id, encoding);
            } else if opcode == op::MESSAGE {
                let mut parse =
                    || Some((fields.u16()?, fields.u32()?, fields.u64()?, fields.u64()?));
                let (id, _sequence, received, made) = parse().ok_or_else(malformed)?;
                match self.encodings.get(&id).ok_or_else(malformed)? {
                    Encoding::Json => return Ok(Some((self.parse(fields.0)?, received, made))),
                    Encoding::Raw => fields.0.clone_into(&mut self.frame),
                    Encoding::Other => {}
                }
            }
        }
        Ok(None)
    }

    fn parse(&self, json: &[u8]) -> Result<Entry> {
        match serde_json::from_slice(json) {
            Ok(Entry::Frame { bytes, .. }) if bytes != self.frame.len() => {
                Err(self.records.damage("a frame lacks its bytes"))
            }
            entry => entry.map_err(|error| self.records.damage(format!("a bad entry: {error}"))),
        }
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn read_source(records: &mut Records) -> Result<Source> {
    const FOREIGN: &str = "it is MCAP, but no recording of Freshwire's; `mcap info` tells whose";
    let (opcode, range) = records.next()?.context(BEGINNING_IS_CUT)?;
    ensure!(opcode == op::HEADER && records.fields(range).string() == Some(PROFILE), FOREIGN);
    let (opcode, range) = records.next()?.context(BEGINNING_IS_CUT)?;
    let mut fields = records.fields(range);
    ensure!(
        opcode == op::METADATA && fields.string() == Some(PROFILE),
        "its metadata does not follow its header; if another tool wrote it, use the original"
    );
    let about = fields.map().ok_or_else(|| records.damage("its metadata is malformed"))?;
    let get = |name| about.get(name).copied();
    match (get("version"), get("source"), get("map")) {
        (Some(VERSION), Some("channel"), _) => {
            Ok(Source::Channel { service_type: get("type").map(Into::into) })
        }
        (Some(VERSION), Some("world"), Some(map)) => Ok(Source::World { map: map.into() }),
        (Some(VERSION) | None, ..) => Err(records.damage("its metadata is incomplete")),
        (Some(version), ..) => {
            bail!("its format is version {version:?}, not {VERSION}; use a newer freshwire")
        }
    }
}
