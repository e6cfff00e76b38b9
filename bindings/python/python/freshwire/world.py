"""Shared worlds: hundreds of members who each see what is near them.

`join` a hub or a relay, which `freshwire hub` and `freshwire relay` run. The `Member` owns objects,
sees those in its own room and within two doors of it, and is told of every change in an `Update`.
"""

from ._errors import DisconnectedError, FileError, RefusedError
from ._native import (
    CARRIED,
    Audience,
    Carried,
    Changed,
    Command,
    Entered,
    Granted,
    Left,
    Map,
    Member,
    Object,
    Revoked,
    invite,
    join,
    join_async,
)
from ._native import WorldEvent as Event
from ._records import Reachable, Synced, Unreachable
from ._world import (
    Connected,
    Disconnected,
    Door,
    Isolated,
    Position,
    Refused,
    Rejoined,
    Room,
    Stream,
    Transfer,
    Update,
)

__all__ = [
    "CARRIED",
    "Audience",
    "Carried",
    "Changed",
    "Command",
    "Connected",
    "Disconnected",
    "DisconnectedError",
    "Door",
    "Entered",
    "Event",
    "FileError",
    "Granted",
    "Isolated",
    "Left",
    "Map",
    "Member",
    "Object",
    "Position",
    "Reachable",
    "Refused",
    "RefusedError",
    "Rejoined",
    "Revoked",
    "Room",
    "Stream",
    "Synced",
    "Transfer",
    "Unreachable",
    "Update",
    "invite",
    "join",
    "join_async",
]
