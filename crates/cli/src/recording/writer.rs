//! Writes a recording in small chunks, so that a kill or a full disk costs only the last.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use mcap::records::{MessageHeader, Metadata};
use mcap::write::NoSeek;
use mcap::{McapError, WriteOptions};
use serde::Serialize;

use super::entry::Key;
use super::{Entry, JSON, MAX_RECORD_BYTES, PROFILE, RAW, Source, Summary, VERSION};
use crate::figures::Millis;

/// A chunk is written once it is this old, or once it holds a share of all that came before it,
/// within these sizes. Larger chunks keep the index of a long recording small.
const CHUNK_TIME: Duration = Duration::from_millis(500);
const CHUNK_SHARE: usize = 16;
const CHUNK_BYTES: (usize, usize) = (16 << 10, 4 << 20);
/// Further keys, lanes, streams and objects share their family's topic. MCAP has room for 65,535,
/// but each costs memory for every chunk that it is in.
const MAX_TOPICS: usize = 1000;
/// The family of the topics that hold the bytes of frames.
const FRAMES: &str = "frames";

pub(crate) struct Writer {
    path: PathBuf,
    file: File,
    mcap: mcap::Writer<NoSeek<BufWriter<File>>>,
    schema: u16,
    topics: HashMap<String, u16>,
    stream_names: HashMap<usize, String>,
    /// Times are the calendar's at the start, and go on from there by the monotonic clock.
    began: (SystemTime, Instant),
    first_entry: Option<Instant>,
    sequence: u32,
    chunk_began: Option<Instant>,
    chunk_bytes: usize,
    written_bytes: usize,
    summary: Summary,
}

#[derive(Serialize)]
struct Aged<'a> {
    #[serde(flatten)]
    entry: &'a Entry,
    age_ms: Millis,
}

impl Writer {
    /// Fails if the file exists, unless it may `overwrite` it.
    pub(crate) fn create(path: &Path, overwrite: bool, source: Source) -> Result<Self> {
        let create = || -> Result<Self, McapError> {
            let file = if overwrite { File::create(path) } else { File::create_new(path) }?;
            let options = WriteOptions::new()
                .profile(PROFILE)
                .library(concat!("freshwire ", env!("CARGO_PKG_VERSION")))
                .chunk_size(None)
                // Otherwise a chunk would lie in the file with a wrong length until it is closed.
                .disable_seeking(true);
            let mut mcap = options.create(NoSeek::new(BufWriter::new(file.try_clone()?)))?;
            mcap.write_metadata(&metadata(&source))?;
            let (name, schema) = match source {
                Source::Channel { .. } => ("freshwire.Channel", include_str!("channel.json")),
                Source::World { .. } => ("freshwire.World", include_str!("world.json")),
            };
            let schema = mcap.add_schema(name, "jsonschema", schema.as_bytes())?;
            mcap.flush()?;
            Ok(Self {
                path: path.into(),
                file,
                mcap,
                schema,
                topics: HashMap::new(),
                stream_names: HashMap::new(),
                began: (SystemTime::now(), Instant::now()),
                first_entry: None,
                sequence: 0,
                chunk_began: None,
                chunk_bytes: 0,
                written_bytes: 0,
                summary: Summary::new(source),
            })
        };
        create().map_err(plain).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Adds what has just been received, and was `age` old.
    pub(crate) fn write(&mut self, entry: &Entry, age: Duration) -> Result<()> {
        self.write_with(entry, age, &[])
    }

    /// The same, with the bytes of an [`Entry::Frame`].
    pub(crate) fn write_with(&mut self, entry: &Entry, age: Duration, frame: &[u8]) -> Result<()> {
        let (now, json) =
            (Instant::now(), serde_json::to_vec(&Aged { entry, age_ms: Millis(age) })?);
        ensure!(
            json.len() < MAX_RECORD_BYTES - 2 * CHUNK_BYTES.1,
            "a message is too large for a recording; send such data in a frame stream"
        );
        let (family, detail) = self.topic_of(entry);
        if let Entry::Frame { .. } = entry {
            self.add_message((FRAMES, &detail), now, age, frame).with_context(|| self.advice())?;
        }
        self.add_message((family, &detail), now, age, &json).with_context(|| self.advice())?;
        self.summary.count(now - *self.first_entry.get_or_insert(now), entry);
        self.chunk_began.get_or_insert(now);
        self.close_chunk_if_due()
    }

    /// Call this also while nothing comes.
    pub(crate) fn close_chunk_if_due(&mut self) -> Result<()> {
        let is_old = self.chunk_began.is_some_and(|began| began.elapsed() >= CHUNK_TIME);
        let room = (self.written_bytes / CHUNK_SHARE).clamp(CHUNK_BYTES.0, CHUNK_BYTES.1);
        if is_old || self.chunk_bytes >= room { self.close_chunk() } else { Ok(()) }
    }

    pub(super) fn close_chunk(&mut self) -> Result<()> {
        self.written_bytes = self.written_bytes.saturating_add(self.chunk_bytes);
        (self.chunk_began, self.chunk_bytes) = (None, 0);
        self.mcap.flush().map_err(plain).with_context(|| self.advice())
    }

    /// Adds the last entry and the index, and waits until the disk has them.
    pub(crate) fn finish(mut self, cause: String) -> Result<Summary> {
        self.write(&Entry::End { cause }, Duration::ZERO)?;
        let advice = self.advice();
        self.mcap.finish().map_err(plain).context(advice.clone())?;
        let flushed = io::Write::flush(&mut self.mcap.into_inner());
        match flushed.and_then(|()| self.file.sync_data()) {
            // A pipe has no disk.
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => {
                Err(plain(error.into())).context(advice)
            }
            _ => Ok(self.summary),
        }
    }

    fn advice(&self) -> String {
        format!("{} opens up to its last whole chunk, but cannot be continued", self.path.display())
    }

    /// Topics are for other tools. An entry says all that a replay needs.
    fn topic_of(&mut self, entry: &Entry) -> (&'static str, String) {
        let keyed = |lane: &u32, key: &Key| match key {
            Key::Integer(key) => ("state", format!("/{lane}/{key}")),
            Key::Name(key) => ("state", format!("/{lane}/{key}")),
        };
        match entry {
            Entry::State { key, on, .. } | Entry::Remove { key, on } => keyed(&on.lane, key),
            Entry::Stale { key, lane } => keyed(lane, key),
            Entry::Event { on, .. } | Entry::Lossy { on, .. } | Entry::Command { on, .. } => {
                (entry.kind(), format!("/{}", on.lane))
            }
            Entry::StreamOpened { stream, setup } => {
                self.stream_names.insert(*stream, format!("/{}", setup.name));
                ("stream", self.stream_names[stream].clone())
            }
            Entry::Frame { stream, .. } | Entry::Gap { stream, .. } => {
                ("stream", self.stream_names.get(stream).cloned().unwrap_or_default())
            }
            Entry::StreamClosed { stream } => {
                ("stream", self.stream_names.remove(stream).unwrap_or_default())
            }
            Entry::Object { id, .. } | Entry::Left { id } => ("object", format!("/{id}")),
            Entry::WorldEvent { topic, .. } => ("event", format!("/{topic}")),
            _ => ("notice", String::new()),
        }
    }

    fn add_message(
        &mut self,
        (family, detail): (&str, &str),
        now: Instant,
        age: Duration,
        data: &[u8],
    ) -> Result<()> {
        let received = self.began.0.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
            + (now - self.began.1);
        let header = MessageHeader {
            channel_id: self.channel(family, detail).map_err(plain)?,
            sequence: self.sequence,
            log_time: received.as_nanos() as u64,
            publish_time: received.saturating_sub(age).as_nanos() as u64,
        };
        self.sequence = self.sequence.wrapping_add(1);
        self.chunk_bytes += size_of::<MessageHeader>() + data.len();
        self.mcap.write_to_known_channel(&header, data).map_err(plain)
    }

    fn channel(&mut self, family: &str, detail: &str) -> Result<u16, McapError> {
        let topic = format!("/{family}{detail}");
        if let Some(&id) = self.topics.get(&topic) {
            return Ok(id);
        }
        if self.topics.len() >= MAX_TOPICS && !detail.is_empty() {
            return self.channel(family, "");
        }
        let (schema, encoding) = if family == FRAMES { (0, RAW) } else { (self.schema, JSON) };
        let id = self.mcap.add_channel(schema, &topic, encoding, &BTreeMap::new())?;
        self.topics.insert(topic, id);
        Ok(id)
    }
}

fn metadata(source: &Source) -> Metadata {
    let detail = match source {
        Source::Channel { service_type } => service_type.as_deref().map(|name| ("type", name)),
        Source::World { map } => Some(("map", map.as_str())),
    };
    let pairs = [("version", VERSION), ("source", source.name())].into_iter().chain(detail);
    let metadata = pairs.map(|(name, value)| (name.into(), value.into())).collect();
    Metadata { name: PROFILE.into(), metadata }
}

/// The system's own words, where they are the cause. They are kept as text, so that a pipe which
/// breaks under a recording is not taken for a closed standard output.
fn plain(error: McapError) -> anyhow::Error {
    match error {
        McapError::Io(error) => anyhow!("{error}"),
        error => error.into(),
    }
}
