//! Events, and whom they are for.

use std::fmt;
use std::time::Duration;

use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::clock::Time;
use crate::name::Name;
use crate::wire::Bytes;
use crate::{Map, Refusal, RefusalKind};

const MAX_RECIPIENTS: usize = 16_384;

/// Whom an event is for. Its sender never gets it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Audience {
    /// Every member.
    Everyone,
    /// The members in this room, and the observers who watch it.
    Room(String),
    /// The members who have joined this group.
    Group(String),
    /// These members, up to 16,384.
    Members(#[serde(deserialize_with = "read_recipients")] Vec<String>),
    /// The hub's application.
    Hub,
}

impl Audience {
    /// The members in `room`, and the observers who watch it.
    pub fn room(room: impl Into<String>) -> Self {
        Self::Room(room.into())
    }

    /// The members who have joined `group`.
    pub fn group(group: impl Into<String>) -> Self {
        Self::Group(group.into())
    }

    /// One member.
    pub fn member(name: impl Into<String>) -> Self {
        Self::Members(vec![name.into()])
    }

    pub(crate) fn check(&self, map: &Map) -> Result<(), Refusal> {
        match self {
            Self::Everyone | Self::Hub => Ok(()),
            Self::Room(room) => map.id_of(&Name::new("a room's name", room)?).map(drop),
            Self::Group(group) => Name::new("a group's name", group).map(drop),
            Self::Members(names) if names.len() > MAX_RECIPIENTS => Err(RefusalKind::OverQuota
                .because(format!(
                    "an event may name {MAX_RECIPIENTS} members, not {}; send it to a group",
                    names.len()
                ))),
            Self::Members(names) => names.iter().try_for_each(|n| Name::of_member(n).map(drop)),
        }
    }

    /// What counts against a quota.
    pub(crate) fn bytes(&self) -> usize {
        if let Self::Members(names) = self { names.iter().map(String::len).sum() } else { 0 }
    }
}

/// An empty name is one byte on the wire and 24 in memory, so the limit must hold while reading.
fn read_recipients<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Recipients;

    impl<'de> Visitor<'de> for Recipients {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "at most {MAX_RECIPIENTS} names")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut names = Vec::new();
            while let Some(name) = list.next_element()? {
                if names.len() == MAX_RECIPIENTS {
                    return Err(de::Error::invalid_length(names.len() + 1, &self));
                }
                names.push(name);
            }
            Ok(names)
        }
    }

    deserializer.deserialize_seq(Recipients)
}

/// A message that is received once, in its sender's order. At that moment, those of the sender's
/// objects that are in view are exactly as they were when it was sent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub(crate) from: Option<Name>,
    /// Rises by one with each of the sender's events, from a random start. It lets a member who
    /// has changed its way into the world drop what it has had already.
    pub(crate) serial: u64,
    pub(crate) to: Audience,
    pub(crate) topic: Name,
    pub(crate) data: Bytes,
    #[serde(skip)]
    pub(crate) born: Time,
}

impl Event {
    /// The member who sent it, which cannot be forged, or `None` for the hub.
    pub fn sender(&self) -> Option<&str> {
        self.from.as_deref()
    }

    /// Whom it was sent to.
    pub fn audience(&self) -> &Audience {
        &self.to
    }

    /// What it is about, such as `chat`.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// Its bytes.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The time since it was sent, as of this call.
    pub fn age(&self) -> Duration {
        self.born.elapsed()
    }

    /// What counts against a quota.
    pub(crate) fn bytes(&self) -> usize {
        self.to.bytes() + self.data.len()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("sender", &self.sender())
            .field("audience", &self.to)
            .field("topic", &self.topic)
            .field("data", &self.data)
            .finish_non_exhaustive()
    }
}
