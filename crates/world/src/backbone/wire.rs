//! What hubs say to each other, in postcard's encoding. `docs/scaling.md` describes it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::map::RoomId;
use crate::name::Name;
use crate::object::{About, Owner, Value};
use crate::parcel::Parcel;
use crate::wire::{Bytes, Visit};

pub(super) const VERSION: u8 = 1;

/// Random, and new at each start.
pub(super) type HubId = u64;

/// A subject is made of numbers alone, so no name can change its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    AllHubs,
    Hub(HubId),
    Room(RoomId),
}

impl Subject {
    pub(super) fn in_world(self, world: &str) -> String {
        match self {
            Self::AllHubs => format!("freshwire.{world}.hubs"),
            Self::Hub(hub) => format!("freshwire.{world}.hub.{hub:016x}"),
            Self::Room(room) => format!("freshwire.{world}.room.{room}"),
        }
    }
}

/// Begins each message, in every version.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) version: u8,
    pub(super) hub: HubId,
    /// Of what all hubs must agree on: the map, the quota and the vetted topics.
    pub(super) rules_hash: [u8; 8],
    /// Microseconds on the sender's clock, as are all times here.
    pub(super) sent: i64,
}

/// Two hubs start afresh, in a new *epoch*, whenever one has given the other up.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Body {
    Hello,
    Bye,
    Status {
        epoch: u64,
        status: Status,
    },
    /// The rest of the message is a piece of the trunk.
    Trunk {
        epoch: u64,
        offset: u64,
    },
    /// The rest of the message is [`Entry`]s.
    Values {
        tags: Vec<Tag>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Status {
    pub(super) trunk: TrunkStatus,
    pub(super) batches_sent: u64,
    pub(super) batches_heard: u64,
    /// The send time of the last status received, and how long ago that came.
    pub(super) echo: Option<(i64, i64)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct TrunkStatus {
    pub(super) sent: u64,
    /// How often the sender has gone back.
    pub(super) round: u64,
    pub(super) received: u64,
    /// The other side's round in which bytes went missing.
    pub(super) missing_in: Option<u64>,
}

/// What a batch of values is to one of the hubs that subscribe to its room.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Tag {
    pub(super) hub: HubId,
    pub(super) epoch: u64,
    /// Counts the batches for that hub over all rooms, from 1.
    pub(super) batch: u64,
    /// The trunk's bytes that must be read first.
    pub(super) after: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Entry<V> {
    pub(super) number: u64,
    pub(super) version: u64,
    pub(super) age_micros: i64,
    pub(super) value: V,
}

/// An item of a trunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Note {
    /// This hub has the member whose avatar's id this is, or the object.
    Claim {
        id: Name,
        rank: u64,
        holder: Holder,
    },
    Release {
        id: Name,
    },
    /// A hub gives each of its objects a `number`, and never the same one twice.
    Show {
        number: u64,
        about: Arc<About>,
        version: u64,
        value: Value,
    },
    Pin {
        number: u64,
        version: u64,
        value: Value,
    },
    Hide {
        number: u64,
    },
    /// A hand-over to one of the other hub's members.
    Grant {
        about: Arc<About>,
        value: Value,
        giver: Option<Name>,
    },
    Watch {
        rooms: Vec<RoomId>,
    },
    Group {
        group: Name,
        is_in: bool,
    },
    Sync(u64),
    Synced(u64),
    /// A batch of values was lost.
    Resend,
    Event(Event),
    Parcel(Parcel),
    Call {
        call: u64,
        from: Option<Name>,
        to: Name,
        data: Bytes,
        timeout: Duration,
    },
    Cancel {
        call: u64,
    },
    Outcome {
        call: u64,
        outcome: Outcome,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Holder {
    Member { visit: Visit, is_away: bool },
    Object(Owner),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Outcome {
    Reply(Bytes),
    Failed(Bytes),
    NotRun,
    Unknown,
}
