//! What a recording holds: one JSON object for each thing that the recorder was handed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshwire::Priority;
use freshwire_world::Position;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::figures::Millis;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Entry {
    State {
        key: Key,
        #[serde(flatten)]
        data: Data,
        #[serde(skip_serializing_if = "Option::is_none")]
        lifetime_ms: Option<Millis>,
        replaced: u64,
        #[serde(flatten)]
        on: OnLane,
    },
    Remove {
        key: Key,
        #[serde(flatten)]
        on: OnLane,
    },
    Stale {
        key: Key,
        lane: u32,
    },
    Event {
        #[serde(flatten)]
        data: Data,
        #[serde(flatten)]
        on: OnLane,
    },
    Lossy {
        #[serde(flatten)]
        data: Data,
        #[serde(skip_serializing_if = "Option::is_none")]
        lifetime_ms: Option<Millis>,
        #[serde(flatten)]
        on: OnLane,
    },
    Command {
        #[serde(flatten)]
        data: Data,
        lifetime_ms: Millis,
        #[serde(flatten)]
        on: OnLane,
    },
    LaneClosed {
        #[serde(flatten)]
        on: OnLane,
    },

    /// `stream` counts the openings, as a name can be used again.
    StreamOpened {
        stream: usize,
        #[serde(flatten)]
        setup: Setup,
    },
    /// Its bytes are the raw message before it.
    Frame {
        stream: usize,
        time: u64,
        bytes: usize,
        dependent: bool,
        metadata_base64: Base64,
    },
    Gap {
        stream: usize,
        first: u64,
        last: u64,
        frames: u64,
        cause: String,
    },
    StreamClosed {
        stream: usize,
    },

    /// An object of a world has come into view, or has changed. One with no owner is the hub's.
    Object {
        id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        owner: Option<String>,
        room: String,
        position: Position,
        stays: bool,
        #[serde(flatten)]
        data: Data,
    },
    Left {
        id: String,
    },
    WorldEvent {
        #[serde(skip_serializing_if = "Option::is_none")]
        sender: Option<String>,
        #[serde(flatten)]
        audience: Audience,
        topic: String,
        #[serde(flatten)]
        data: Data,
    },

    Synced,
    Reset {
        cause: String,
    },
    Unreachable,
    Reachable,
    Isolated,
    Rejoined {
        missed_events: bool,
    },
    End {
        cause: String,
    },
    /// Written by a later release.
    #[serde(other)]
    Unknown,
}

impl Entry {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::State { .. } => "state",
            Self::Remove { .. } => "remove",
            Self::Stale { .. } => "stale",
            Self::Event { .. } => "event",
            Self::Lossy { .. } => "lossy",
            Self::Command { .. } => "command",
            Self::LaneClosed { .. } => "lane_closed",
            Self::StreamOpened { .. } => "stream_opened",
            Self::Frame { .. } => "frame",
            Self::Gap { .. } => "gap",
            Self::StreamClosed { .. } => "stream_closed",
            Self::Object { .. } => "object",
            Self::Left { .. } => "left",
            Self::WorldEvent { .. } => "world_event",
            Self::Synced => "synced",
            Self::Reset { .. } => "reset",
            Self::Unreachable => "unreachable",
            Self::Reachable => "reachable",
            Self::Isolated => "isolated",
            Self::Rejoined { .. } => "rejoined",
            Self::End { .. } => "end",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct OnLane {
    pub(crate) lane: u32,
    #[serde(with = "PriorityName")]
    pub(crate) priority: Priority,
}

/// The settings with which a frame stream was opened.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) name: String,
    pub(crate) frame_bytes: usize,
    pub(crate) depth: usize,
    pub(crate) holds: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) validity_ms: Option<Millis>,
    pub(crate) lossless: bool,
    #[serde(with = "PriorityName")]
    pub(crate) priority: Priority,
    /// The unit of virtual time: `ticks` pass in `per_ns`.
    pub(crate) ticks: u64,
    pub(crate) per_ns: u64,
    /// The virtual time at this entry.
    pub(crate) starts_at: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "audience", content = "to", rename_all = "snake_case")]
pub(crate) enum Audience {
    Everyone,
    // Lists of one, so that `to` has one type in the schema.
    Room([String; 1]),
    Group([String; 1]),
    Members(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Priority", rename_all = "snake_case")]
enum PriorityName {
    Urgent,
    High,
    Normal,
    Bulk,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Key {
    Integer(u64),
    Name(String),
}

impl From<&freshwire::Key> for Key {
    fn from(key: &freshwire::Key) -> Self {
        let name = || Self::Name(key.as_name().unwrap_or_default().into());
        key.as_integer().map_or_else(name, Self::Integer)
    }
}

impl From<&Key> for freshwire::Key {
    fn from(key: &Key) -> Self {
        match key {
            Key::Integer(integer) => (*integer).into(),
            Key::Name(name) => name.as_str().into(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Data {
    #[serde(rename = "data")]
    Text(String),
    #[serde(rename = "data_base64")]
    Bytes(Base64),
}

impl From<&[u8]> for Data {
    /// Binary data is often valid UTF-8, but JSON would spend six bytes on each of its zeros.
    fn from(bytes: &[u8]) -> Self {
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        match str::from_utf8(bytes) {
            Ok(text) if !bytes.iter().any(is_binary) => Self::Text(text.into()),
            _ => Self::Bytes(Base64(bytes.into())),
        }
    }
}

impl AsRef<[u8]> for Data {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(Base64(bytes)) => bytes,
        }
    }
}

pub(crate) struct Base64(pub(crate) Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Self).map_err(Error::custom)
    }
}
