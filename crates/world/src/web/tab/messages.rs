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

use std::time::{Duration, Instant};
use std::{fmt, iter};

use freshwire::CommandError;
use serde::{Deserialize, Serialize};

use crate::{Audience, Door, Error, Object, Place, Position, Refusal, Room};

pub(super) const VERSION: u32 = 1;
const LENGTHS_BYTES: usize = 8;
/// Decoded JSON takes many times its size.
const MAX_JSON_BYTES: usize = 256 << 10;
/// The module sends far fewer. It bounds the answers to one message.
const MAX_RECORDS: usize = 4096;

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
    id: &'a str,
    owner: Option<&'a str>,
    stays: bool,
    room: usize,
    position: Position,
    born: f64,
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

/// What the module throws.
#[derive(Serialize)]
pub(super) struct Fault {
    kind: String,
    message: String,
}

#[derive(Clone, Copy)]
pub(super) struct Clock(Instant);

/// A message for the tab.
pub(super) struct Batch {
    bytes: Vec<u8>,
    clock: Clock,
    needs_credit: bool,
}

/// A request that may not be understood, with its data.
pub(super) type Record<'a> = (Result<Request, Fault>, &'a [u8]);

/// The records of a message. An outer error means that the rest cannot be read.
pub(super) fn split(mut message: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Fault>> {
    let mut count = 0;
    iter::from_fn(move || {
        count += 1;
        (!message.is_empty()).then(|| match count > MAX_RECORDS {
            true => Err(Fault::garbled("it has too many records")),
            false => take_record(&mut message).ok_or_else(|| Fault::garbled("it is cut short")),
        })
    })
}

fn take_record<'a>(message: &mut &'a [u8]) -> Option<Record<'a>> {
    let mut length = || Some(u32::from_le_bytes(message.split_off(..4)?.try_into().ok()?) as usize);
    let (json_bytes, data_bytes) = (length()?, length()?);
    let (json, data) = (message.split_off(..json_bytes)?, message.split_off(..data_bytes)?);
    let request = match json.len() > MAX_JSON_BYTES {
        true => Err("its names and lists exceed 256 KiB".into()),
        false => serde_json::from_slice(json).map_err(|error| error.to_string()),
    };
    let explain =
        |why| Fault::new("other", format!("the call is malformed: {why}; check its arguments"));
    Some((request.map_err(explain), data))
}

impl Clock {
    pub(super) fn new() -> Self {
        Self(Instant::now())
    }

    /// To a tenth of a millisecond, which keeps the JSON short.
    fn at(self, offset_seconds: f64) -> f64 {
        ((self.0.elapsed().as_secs_f64() + offset_seconds) * 1e4).round() / 10.0
    }

    pub(super) fn ago(self, age: Duration) -> f64 {
        self.at(-age.as_secs_f64())
    }

    pub(super) fn after(self, wait: Duration) -> f64 {
        self.at(wait.as_secs_f64())
    }

    pub(super) fn until(self, time: f64) -> Duration {
        Duration::try_from_secs_f64((time - self.at(0.0)).max(0.0) / 1e3).unwrap_or(Duration::MAX)
    }

    pub(super) fn seen(self, object: &Object) -> Seen<'_> {
        Seen {
            id: object.id(),
            owner: object.owner(),
            stays: object.stays(),
            room: object.room(),
            position: object.position(),
            born: self.ago(object.age()),
        }
    }
}

impl Batch {
    pub(super) fn new(clock: Clock, needs_credit: bool) -> Self {
        Self { bytes: Vec::new(), clock, needs_credit }
    }

    pub(super) fn push(&mut self, notice: &Notice, data: &[u8]) {
        if self.is_empty() {
            let (time, needs_credit) = (self.clock.at(0.0), self.needs_credit);
            self.append(&Notice::Batch { time, needs_credit }, &[]);
        }
        self.append(notice, data);
    }

    fn append(&mut self, notice: &Notice, data: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend([0; LENGTHS_BYTES]);
        serde_json::to_writer(&mut self.bytes, notice).expect("every notice is valid JSON");
        let lengths = [self.bytes.len() - start - LENGTHS_BYTES, data.len()];
        let lengths = lengths.map(|length| (length as u32).to_le_bytes());
        self.bytes[start..][..LENGTHS_BYTES].copy_from_slice(lengths.as_flattened());
        self.bytes.extend_from_slice(data);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.bytes
    }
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

impl Fault {
    pub(super) fn new(kind: &str, message: impl fmt::Display) -> Self {
        Self { kind: kind.into(), message: message.to_string() }
    }

    pub(super) fn garbled(why: &str) -> Self {
        let advice = "use the module that this gateway serves";
        Self::new("other", format!("the gateway cannot read a message, as {why}; {advice}"))
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let mut kind = format!("{:?}", refusal.kind());
        kind[..1].make_ascii_lowercase();
        Self::new(&kind, refusal)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            Error::Disconnected => Self::new("disconnected", error),
            Error::Full => Self::new("full", error),
            Error::TimedOut => Self::new("timedOut", error),
            Error::Closed => Self::new("closed", error),
            // The cause may name this host's files, and the tab has not been admitted.
            error => {
                tracing::warn!(%error, "the gateway cannot reach its world");
                Self::new("connect", "the gateway cannot reach its hub; check that it runs")
            }
        }
    }
}

impl From<&CommandError> for Fault {
    fn from(error: &CommandError) -> Self {
        let kind = match error {
            CommandError::Failed(_) => "failed",
            CommandError::NotRun(_) => "notRun",
            _ => "unknown",
        };
        Self::new(kind, error)
    }
}
