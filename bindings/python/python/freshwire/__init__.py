"""Messaging for programs that must act on the present.

Data that has become obsolete is dropped wherever it waits, data that has not is never lost, and
the two stay consistent. A `Channel` joins two tasks, both ways: through shared memory on one host,
and through encrypted UDP between hosts. Start with `Listener` and `connect`.

All times are in seconds. A call that waits releases the GIL, can be interrupted with Ctrl-C, and
has an `_async` form for asyncio.
"""

import sys as _sys
from typing import TypeAlias as _TypeAlias

from . import _native, stream, teleop, world
from ._errors import (
    AccessError,
    BindError,
    ClosedError,
    CommandError,
    CommandFailedError,
    CommandNotRunError,
    CommandUnknownError,
    ConnectError,
    ForkError,
    FreshwireError,
    FullError,
    InvalidError,
    LimitError,
    NotFoundError,
    StreamEndedError,
    TimeoutError,
    ViewError,
)
from ._mirror import Mirror
from ._native import (
    MAX_LOSSY_BYTES,
    MAX_NAME_BYTES,
    Call,
    Channel,
    Command,
    Event,
    Lane,
    LaneClosed,
    Listener,
    Lossy,
    Publisher,
    PublisherLane,
    Removed,
    Reset,
    Stale,
    State,
    SubscriberId,
    Ticket,
    WaitSet,
    connect,
    connect_async,
    gather,
    services,
)
from ._options import Options
from ._records import (
    Joined,
    Key,
    LaneStats,
    Left,
    Limits,
    Message,
    Path,
    Priority,
    Reachable,
    Received,
    ServiceInfo,
    Stats,
    Synced,
    Unreachable,
)

Activity: _TypeAlias = Joined | Received | Left
"""What a publisher hears of its subscribers."""

__version__: str = _native.VERSION

__all__ = [
    "MAX_LOSSY_BYTES",
    "MAX_NAME_BYTES",
    "AccessError",
    "Activity",
    "BindError",
    "Call",
    "Channel",
    "ClosedError",
    "Command",
    "CommandError",
    "CommandFailedError",
    "CommandNotRunError",
    "CommandUnknownError",
    "ConnectError",
    "Event",
    "ForkError",
    "FreshwireError",
    "FullError",
    "InvalidError",
    "Joined",
    "Key",
    "Lane",
    "LaneClosed",
    "LaneStats",
    "Left",
    "LimitError",
    "Limits",
    "Listener",
    "Lossy",
    "Message",
    "Mirror",
    "NotFoundError",
    "Options",
    "Path",
    "Priority",
    "Publisher",
    "PublisherLane",
    "Reachable",
    "Received",
    "Removed",
    "Reset",
    "ServiceInfo",
    "Stale",
    "State",
    "Stats",
    "StreamEndedError",
    "SubscriberId",
    "Synced",
    "Ticket",
    "TimeoutError",
    "Unreachable",
    "ViewError",
    "WaitSet",
    "connect",
    "connect_async",
    "gather",
    "services",
    "stream",
    "teleop",
    "world",
]


def _present_classes() -> None:
    """Make tracebacks and pickles name a class's public module, so that private ones can move."""
    for module in (_sys.modules[__name__], stream, world):
        for item in (getattr(module, name) for name in module.__all__):
            if isinstance(item, type) and item.__module__.startswith(f"{__name__}._"):
                item.__module__ = module.__name__


_present_classes()
