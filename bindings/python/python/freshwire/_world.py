"""The plain records of `freshwire.world`."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._errors import RefusedError
from ._native import Changed, Command, Entered, Granted, Left, Reader, Revoked, WorldEvent
from ._records import Reachable, Synced, Unreachable

Position: TypeAlias = tuple[float, float, float]
"""`(x, y, z)`, where `y` is up."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Room:
    """A box with a name, from its lowest corner to its highest."""

    name: str
    min: Position
    max: Position
    spawns: tuple[Position, ...]
    """Where things appear that are put in the room by its name."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Door:
    """Joins the two rooms with these numbers, both ways."""

    between: tuple[int, int]
    position: Position


@dataclass(frozen=True, kw_only=True, slots=True)
class Transfer:
    """A file has been offered, has moved on, or has ended."""

    id: int
    """The same at both ends."""
    member: str
    """The other member."""
    is_incoming: bool
    name: str
    """The sender's name for the file. It has no path in it."""
    size: int
    received: int
    state: Literal["offered", "moving", "done", "failed"]
    """An offered file waits for `Member.accept_file` or `Member.cancel_file`."""
    sha256: bytes | None
    """Its checksum, once it is done."""
    failure: str | None
    """Why it has failed. No part of it is then left at its receiver."""


@dataclass(frozen=True, slots=True)
class Stream:
    """A frame stream that this member has subscribed to has begun to reach it."""

    sender: str
    name: str
    reader: Reader


@dataclass(frozen=True, slots=True)
class Refused:
    """The hub or relay has refused something that this member sent."""

    refusal: RefusedError


@dataclass(frozen=True, slots=True)
class Connected:
    """The member is logged in, for the first time or again. Its objects and groups are back."""


@dataclass(frozen=True, slots=True)
class Disconnected:
    """The connection has ended, and the member is looking for another.

    Everything leaves its view. Events sent or due around now may be lost.
    """


@dataclass(frozen=True, slots=True)
class Isolated:
    """This member's site is cut off from the world. Its members still see each other."""


@dataclass(frozen=True, slots=True)
class Rejoined:
    """The site is part of the world again."""

    missed_events: bool
    """Whether events between the site and the rest may have been lost in the meantime."""


Update: TypeAlias = (
    Entered
    | Changed
    | Left
    | Synced
    | WorldEvent
    | Command
    | Transfer
    | Stream
    | Granted
    | Revoked
    | Refused
    | Connected
    | Disconnected
    | Unreachable
    | Reachable
    | Isolated
    | Rejoined
)
"""What a member is handed. Later releases may add kinds."""
