"""Plain records that the library hands out. Times are in seconds."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._errors import ClosedError
from ._native import (
    Command,
    Event,
    LaneClosed,
    Lossy,
    Reader,
    Removed,
    Reset,
    Stale,
    State,
    SubscriberId,
    Timebase,
)

Key: TypeAlias = int | str
Priority: TypeAlias = Literal["urgent", "high", "normal", "bulk"]
Path: TypeAlias = Literal["local", "network"]


@dataclass(frozen=True, slots=True)
class Synced:
    """All the state that a publisher had when this side joined has been handed over."""


@dataclass(frozen=True, slots=True)
class Unreachable:
    """The peer has fallen silent. Nothing is lost yet."""


@dataclass(frozen=True, slots=True)
class Reachable:
    """The peer has been heard again, or a redialling channel has its next connection."""


Message: TypeAlias = (
    State
    | Removed
    | Stale
    | Event
    | Command
    | Lossy
    | LaneClosed
    | Reader
    | Synced
    | Unreachable
    | Reachable
    | Reset
)
"""Something that the peer sent, or a notice about it. Later releases may add kinds."""


@dataclass(frozen=True, slots=True)
class Joined:
    """A subscriber has been admitted."""

    subscriber: SubscriberId


@dataclass(frozen=True, slots=True)
class Received:
    """A subscriber sent something, fell silent, or was heard again."""

    subscriber: SubscriberId
    message: Message


@dataclass(frozen=True, slots=True)
class Left:
    """A subscriber's channel has ended, and all that it sent has been handed over."""

    subscriber: SubscriberId
    cause: ClosedError


@dataclass(frozen=True, kw_only=True, slots=True)
class ServiceInfo:
    """A service that listens on some host. One that serves only its own host has no port."""

    name: str
    service_type: str | None
    port: int | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Limits:
    """What one direction of a channel may hold. `Options` explains each."""

    max_message_bytes: int
    max_keys: int
    max_state_bytes: int
    max_lanes: int
    max_events: int
    max_event_bytes: int


@dataclass(frozen=True, kw_only=True, slots=True)
class LaneStats:
    """A snapshot of one sending lane."""

    number: int
    priority: Priority
    backlog: float
    """The age of its oldest event, command or lossy unit that the reader has not taken."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Stats:
    """A snapshot of a channel. Figures about packets are zero on the local path."""

    rtt: float
    jitter: float
    loss: float
    """The share of recent packets that were lost, from 0 to 1."""
    queuing_delay: float
    estimated_bits_per_second: int | None
    """What the link is thought to carry. `None` on the local path."""
    clock_error: float
    """The most by which a message's age can be wrong."""
    packets_sent: int
    packets_received: int
    packets_lost: int
    bytes_sent: int
    bytes_received: int
    repeated_bytes: int
    """Bytes sent again early, in case the first copy was lost."""
    replaced: int
    """Values that a newer one replaced while they waited on this side."""
    lanes: list[LaneStats]


@dataclass(frozen=True, slots=True)
class Gap:
    """A run of frames that the reader will never get, from virtual time `first` to `last`."""

    first: int
    last: int
    frames: int
    cause: Literal["expired", "overrun", "retracted", "skipped", "lost"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Info:
    """A stream's settings, as both sides see them."""

    name: str
    frame_bytes: int
    depth: int
    holds: int
    validity: float | None
    is_lossless: bool
    priority: Priority
    timebase: Timebase


@dataclass(frozen=True, kw_only=True, slots=True)
class WriterStats:
    """A snapshot of a stream's producer."""

    frames: int
    bytes: int
    taken_back: int
    """Frames that the producer took back unread, counted once for each reader."""
    readers: int
    waiting: int
    """Frames that wait for the slowest reader."""
    depth: int
    buffers: int
    free_buffers: int
    memory_bytes: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Missed:
    """Frames that became gaps, by cause."""

    expired: int
    overrun: int
    retracted: int
    skipped: int
    lost: int

    @property
    def total(self) -> int:
        """Of all causes."""
        return self.expired + self.overrun + self.retracted + self.skipped + self.lost


@dataclass(frozen=True, kw_only=True, slots=True)
class ReaderStats:
    """A snapshot of a stream's reader."""

    frames: int
    bytes: int
    missed: Missed
    held: int
