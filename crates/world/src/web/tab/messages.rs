//! What a tab and the gateway say to each other. `web/module/wire.js` is the other side.
//!
//! Each WebSocket message is binary, and a series of records:
//!
//! ```text
//! | length of the JSON, u32 LE | length of the data, u32 LE | JSON with a "kind" | data |
//! ```
//!
//! The tab's first record is its login, which states the version. Both sides ignore fields that
//! they do not know. Times are milliseconds on the connection's own clock.

use serde::{Deserialize, Serialize};

use super::fault::Fault;
use crate::{Audience, Door, Place, Position, Room};

pub(super) const VERSION: u32 = 1;
/// The largest whole number of JavaScript. All its 53 bits are set.
pub(super) const MAX_NUMBER: u64 = (1 << 53) - 1;

/// From the tab. Each but the first three gets one [`Notice::Done`], in order.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Request {
    /// Its data is the credential, and then the avatar's payload.
    Login(Login),
    /// The tab has taken one batch of updates.
    Credit,
    /// Lets the tab check the connection, and read its clock.
    Ping {
        sent: f64,
    },
    Avatar {
        place: Option<Whereabouts>,
        has_payload: bool,
    },
    /// With no place it is carried.
    Put {
        id: String,
        place: Option<Whereabouts>,
    },
    SetStays {
        id: String,
        stays: bool,
    },
    HandOver {
        id: String,
        to: Option<String>,
    },
    Remove {
        id: String,
    },
    Watch {
        rooms: Vec<String>,
    },
    Group {
        group: String,
        is_in: bool,
    },
    Sync,
    Send {
        to: Recipients,
        topic: String,
    },
    Command {
        id: u64,
        to: Option<String>,
        deadline: f64,
    },
    CancelCommand {
        id: u64,
    },
    Answer {
        id: u64,
        verdict: Verdict,
    },
    SendFile {
        id: u64,
        to: String,
        name: String,
        size: u64,
    },
    AcceptFile {
        id: u64,
    },
    CancelFile {
        id: u64,
    },
    Chunk {
        id: u64,
    },
    /// The tab has all of an incoming file.
    Stored {
        id: u64,
    },
    Close,
}

/// Every field has a default, so that another version's login can be told as such.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Login {
    pub(super) version: u32,
    pub(super) token: String,
    pub(super) name: String,
    /// A secret that the tab keeps from one connection to the next.
    pub(super) visit: String,
    pub(super) at: Option<Whereabouts>,
    pub(super) observer: bool,
    pub(super) credential_bytes: usize,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a place is a room's name or three numbers")]
pub(super) enum Whereabouts {
    In(String),
    /// JSON writes NaN and the infinities as `null`.
    At([Option<f32>; 3]),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Recipients {
    Everyone,
    Room(String),
    Group(String),
    Members(Vec<String>),
    Hub,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Verdict {
    Reply,
    Fail,
    Decline,
}

/// From the gateway.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Notice<'a> {
    /// Begins each message. One that holds updates is answered with a credit.
    Batch {
        time: f64,
        needs_credit: bool,
    },
    Pong {
        sent: f64,
    },
    /// With the object that the request has changed, but for its payload.
    Done {
        error: Option<Fault>,
        object: Option<Seen<'a>>,
    },
    /// Its data is the reply, or the handler's error.
    Outcome {
        id: u64,
        error: Option<Fault>,
    },
    Cancelled {
        id: u64,
    },
    Ended {
        error: Fault,
    },

    Connected {
        reach: usize,
        rooms: &'a [Room],
        doors: &'a [Door],
        owned: Vec<Seen<'a>>,
    },
    Entered(Seen<'a>),
    Changed(Seen<'a>),
    Left {
        id: &'a str,
    },
    Granted(Seen<'a>),
    Revoked(Seen<'a>),
    Event {
        sender: Option<&'a str>,
        serial: u64,
        audience: Recipients,
        topic: &'a str,
        born: f64,
    },
    Command {
        id: u64,
        sender: Option<&'a str>,
        born: f64,
        deadline: f64,
    },
    File(&'a FileNews),
    Chunk {
        id: u64,
    },
    /// All of an incoming file has been sent, and its checksum is right.
    Whole {
        id: u64,
    },
    Refused {
        error: Fault,
    },
    Synced,
    Disconnected,
    Unreachable,
    Reachable,
    Isolated,
    Rejoined {
        missed_events: bool,
    },
}

/// An object, whose payload is its record's data.
#[derive(Serialize)]
pub(super) struct Seen<'a> {
    pub(super) id: &'a str,
    pub(super) owner: Option<&'a str>,
    pub(super) stays: bool,
    pub(super) room: usize,
    pub(super) position: Position,
    pub(super) born: f64,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FileNews {
    pub(super) id: u64,
    pub(super) member: String,
    pub(super) is_incoming: bool,
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) received: u64,
    pub(super) state: &'static str,
    pub(super) sha256: Option<String>,
    pub(super) reason: Option<String>,
}

impl Whereabouts {
    pub(super) fn place(&self) -> Place<'_> {
        match self {
            Self::In(room) => Place::In(room),
            Self::At(position) => Place::At(position.map(|part| part.unwrap_or(f32::NAN))),
        }
    }
}

impl From<Recipients> for Audience {
    fn from(recipients: Recipients) -> Self {
        match recipients {
            Recipients::Everyone => Self::Everyone,
            Recipients::Room(room) => Self::Room(room),
            Recipients::Group(group) => Self::Group(group),
            Recipients::Members(names) => Self::Members(names),
            Recipients::Hub => Self::Hub,
        }
    }
}

impl From<Audience> for Recipients {
    fn from(audience: Audience) -> Self {
        match audience {
            Audience::Everyone => Self::Everyone,
            Audience::Room(room) => Self::Room(room),
            Audience::Group(group) => Self::Group(group),
            Audience::Members(names) => Self::Members(names),
            Audience::Hub => Self::Hub,
        }
    }
}
