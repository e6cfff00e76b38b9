//! Objects: what the members of a world own and see.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Position;
use crate::clock::Time;
use crate::map::RoomId;
use crate::name::Name;
use crate::wire::Bytes;

/// An object as it was at one moment. Every member but an observer has one for itself, its
/// *avatar*, whose id is `@` and the member's name.
#[derive(Clone)]
pub struct Object {
    pub(crate) about: Arc<About>,
    pub(crate) value: Value,
}

/// What changes rarely, and so travels reliably.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct About {
    pub(crate) id: Name,
    pub(crate) owner: Owner,
    pub(crate) stays: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Owner {
    Hub,
    Member(Name),
    /// The hub keeps it for a member who has left, and who may take it back.
    KeptFor(Name),
}

/// What changes often, and is replaced while it waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Value {
    pub(crate) room: RoomId,
    pub(crate) position: Position,
    pub(crate) payload: Bytes,
    /// The wire gives this as an offset, outside the value.
    #[serde(skip)]
    pub(crate) born: Time,
}

impl Value {
    /// As `clone_from`, but in place.
    #[inline]
    pub(crate) fn copy_from(&mut self, other: &Self) {
        let Self { room, position, payload, born } = other;
        (self.room, self.position, self.born) = (*room, *position, *born);
        self.payload.clone_from(payload);
    }
}

impl Owner {
    pub(crate) fn member(&self) -> Option<&Name> {
        match self {
            Self::Member(name) => Some(name),
            Self::Hub | Self::KeptFor(_) => None,
        }
    }

    /// Whether `member` has the object, or may take it back.
    pub(crate) fn yields_to(&self, member: &str) -> bool {
        matches!(self, Self::Member(name) | Self::KeptFor(name) if **name == *member)
    }
}

impl Object {
    /// Its id, which is unique in the world and does not depend on its owner.
    pub fn id(&self) -> &str {
        &self.about.id
    }

    /// The member who owns it, or `None` for the hub.
    pub fn owner(&self) -> Option<&str> {
        self.about.owner.member().map(|name| &**name)
    }

    /// The member who has left it with the hub, and who may take it back.
    pub fn kept_for(&self) -> Option<&str> {
        if let Owner::KeptFor(name) = &self.about.owner { Some(name) } else { None }
    }

    /// Whether it stands for its owner.
    pub fn is_avatar(&self) -> bool {
        self.about.id.avatar_of().is_some()
    }

    /// Whether it stays when its owner leaves.
    pub fn stays(&self) -> bool {
        self.about.stays
    }

    /// The index of its room in [`Map::rooms`](crate::Map::rooms).
    pub fn room(&self) -> usize {
        self.value.room.into()
    }

    /// Where it is.
    pub fn position(&self) -> Position {
        self.value.position
    }

    /// Its owner's bytes.
    pub fn payload(&self) -> &[u8] {
        &self.value.payload
    }

    /// The time since its owner set this position and payload, as of this call.
    pub fn age(&self) -> Duration {
        self.value.born.elapsed()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("id", &self.id())
            .field("owner", &self.owner())
            .field("room", &self.room())
            .field("position", &self.position())
            .field("payload", &self.value.payload)
            .finish_non_exhaustive()
    }
}

/// Where to put an object. A position or a room's name converts into this.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Place<'a> {
    /// This position, in the room that holds it.
    At(Position),
    /// This room, at one of its spawn points.
    In(&'a str),
    /// With its owner's avatar, wherever that goes.
    Carried,
}

impl From<Position> for Place<'_> {
    fn from(position: Position) -> Self {
        Self::At(position)
    }
}

impl<'a> From<&'a str> for Place<'a> {
    fn from(room: &'a str) -> Self {
        Self::In(room)
    }
}
