//! What members, relays and hubs say to each other, in postcard's encoding.
//!
//! The order of variants and fields is the format. `docs/world-protocol.md` describes it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::map::{Plan, RoomId};
use crate::name::Name;
use crate::object::{About, Value};
use crate::stream_name::StreamName;
use crate::token::PublicKey;
use crate::{Event, Quota, Refusal, RelayStats};

/// The channels' service type, which is also this format's version.
pub(crate) const SERVICE_TYPE: &str = "freshwire-world/1";

pub(crate) const MAX_CREDENTIAL_BYTES: usize = 4096;

/// The number by which one link knows an object while it is shown there.
pub(crate) type Slot = u32;

/// An item of a link's reliable log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Record {
    /// An object has come into view, or has a new owner or terms.
    Show {
        slot: Slot,
        about: Arc<About>,
        version: u64,
        value: Value,
    },
    /// The value that the next event or command must be received with.
    Pin {
        slot: Slot,
        version: u64,
        value: Value,
    },
    Hide {
        slot: Slot,
    },
    /// The parties of the channel's next command, where `None` is the hub.
    Calling {
        from: Option<Name>,
        to: Option<Name>,
    },
    /// Follows that command, which may have expired and so cannot be counted itself.
    Called,
    Event(Event),

    // Towards the hub
    /// A relay's first record.
    Register {
        name: Name,
        token: Option<Secret<String>>,
    },
    /// A member's first record, which relays pass on.
    Login(Application),
    Logout {
        member: Name,
        visit: Visit,
    },
    /// Whether a relay's member has fallen silent.
    Away {
        member: Name,
        is_away: bool,
    },
    /// All the rooms that an observer or a relay wants to see.
    Watch {
        rooms: Vec<RoomId>,
    },
    Group {
        group: Name,
        is_in: bool,
    },
    /// Asks for `Synced` once all earlier records have taken effect.
    Sync,
    HandOver {
        from: Option<Name>,
        id: Name,
        to: Option<Name>,
    },
    Report(Vec<RelayStats>),

    // Away from the hub
    Welcome(Box<Rules>),
    Admit {
        member: Name,
        visit: Visit,
    },
    /// Ends a visit, or with no `visit` the registration of a relay.
    Dismiss {
        member: Name,
        visit: Option<Visit>,
        refusal: Refusal,
    },
    Synced,
    /// The member no longer owns the object.
    Revoke {
        member: Name,
        id: Name,
    },
    Refused {
        member: Name,
        refusal: Refusal,
    },
    /// Whether the relay may deliver the vetted event that it holds.
    Verdict {
        member: Name,
        serial: u64,
        has_passed: bool,
    },
    Isolated,
    Rejoined {
        missed_events: bool,
    },

    /// Asks the neighbour, above or below, for a frame stream.
    Subscribe {
        stream: StreamName,
        is_on: bool,
    },

    // From the backbone to its hub
    /// Another hub has handed this object over to one of this hub's members.
    Adopt {
        about: Arc<About>,
        value: Value,
        /// Who gets it back if that member cannot take it.
        giver: Option<Name>,
    },
    /// The object belongs to another hub now.
    Discard {
        id: Name,
    },

    /// Tells a relay that the routers above it are others than its `Welcome` said.
    Keys(Vec<PublicKey>),
    /// An inspector's first record. Each of its commands is answered with an [`Inspection`].
    Inspect {
        token: Option<Secret<String>>,
    },
}

impl Record {
    /// A record whose first byte is this or more is skipped if it is not known.
    pub(crate) const FIRST_OPTIONAL: u8 = 64;
    /// The first bytes of `Show`, `Pin` and `Event`, which hold an application's bytes.
    pub(crate) const WITH_PAYLOAD: [u8; 3] = [0, 1, 5];
}

/// One of the values that share a key of the channel.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry<V> {
    pub(crate) slot: Slot,
    /// The records that the log must have brought before this applies.
    pub(crate) after: u64,
    pub(crate) version: u64,
    pub(crate) age_micros: i64,
    pub(crate) value: V,
}

/// One connection of one member.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Visit {
    /// Proves that a later login is the same member coming back.
    pub(crate) secret: Secret<u64>,
    pub(crate) attempt: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Application {
    pub(crate) name: Name,
    pub(crate) visit: Visit,
    pub(crate) token: Option<Secret<String>>,
    pub(crate) credential: Secret<Bytes>,
    pub(crate) is_observer: bool,
}

/// What a hub tells all below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) plan: Plan,
    pub(crate) quota: Quota,
    pub(crate) vetted_topics: Vec<Name>,
    /// The sender's, and then that of each router above it.
    pub(crate) keys: Vec<PublicKey>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Inspection {
    /// Those of [`Stats::counters`](crate::Stats::counters).
    pub(crate) counters: Vec<u64>,
    pub(crate) relays: Vec<RelayStats>,
    /// A [`freshwire::inspect::Snapshot`], as text.
    pub(crate) snapshot: String,
}

/// Never reaches a log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Secret<T>(pub(crate) T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

/// An application's bytes. Small ones, such as a pose, need no allocation.
#[derive(Default, PartialEq)]
pub(crate) struct Bytes(SmallVec<[u8; Bytes::INLINE]>);

impl Bytes {
    pub(crate) const INLINE: usize = 96;
}

impl From<&[u8]> for Bytes {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

// The derived one would copy byte by byte.
impl Clone for Bytes {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        if self.len() == source.len() {
            self.0.copy_from_slice(source);
        } else {
            *self = source.clone();
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len() {
            ..=Self::INLINE => write!(f, "b\"{}\"", self.escape_ascii()),
            bytes => write!(f, "({bytes} bytes)"),
        }
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(Self::from)
    }
}

/// Adds `item` to the end of `out`.
pub(crate) fn append(out: &mut Vec<u8>, item: &impl Serialize) {
    postcard::to_io(item, out).expect("our types can be encoded, and a vector takes any length");
}

pub(crate) fn encode(item: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    append(&mut out, item);
    out
}
