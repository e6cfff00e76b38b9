"""The settings of one end of a channel."""

from dataclasses import dataclass

from ._native import Memory


@dataclass(frozen=True, kw_only=True, slots=True)
class Options:
    """The settings of one end of a channel, checked when it connects or listens.

    `None` takes the default. Each end states its limits and the lesser holds, so raise a limit on
    both sides. Times are in seconds.
    """

    max_message_bytes: int | None = None
    """The largest value, event, command or reply. Default: 16 MiB."""
    max_keys: int | None = None
    """How many keys may have a value, over all lanes. Default: 65,536."""
    max_state_bytes: int | None = None
    """The sum of the keys' current values. Default: 32 MiB."""
    max_lanes: int | None = None
    """How many lanes may be open. Default: 4,096."""
    max_events: int | None = None
    """How many events of one priority may wait for the reader. Default: 4,096."""
    max_event_bytes: int | None = None
    """Their bytes, with the state that they pin. Default: 32 MiB."""
    max_backlog: float | None = None
    """A lane counts as full while its oldest unread event is older. Default: no limit."""
    spin: float | None = None
    """How long a receive polls before it sleeps. It costs a core. Default: 0."""
    fixed_gap: float | None = None
    """Send packets this far apart. Default: adapt to the link."""
    max_rate: int | None = None
    """Never send more bits a second. Default: no cap."""
    delay_target: float | None = None
    """The queuing delay that the pacer aims to stay under. Default: set from the link."""
    dscp: int | None = None
    """Mark packets with this differentiated services code point. Default: unmarked."""
    thread_priority: int | None = None
    """The real-time priority of the library's thread, 1 to 99. Default: an ordinary thread."""
    unreachable_after: float | None = None
    """The silence after which the peer counts as unreachable. Default: 2."""
    closed_after: float | None = None
    """The silence after which the channel closes. Default: 60."""
    authorities: bytes | str | None = None
    """PEM certificates of those who may vouch for a listener whose ticket has no pin."""
    max_streams: int | None = None
    """How many frame streams the peer may have open to this side. Default: 64."""
    max_stream_bytes: int | None = None
    """How much memory a network peer's streams may reserve here. Default: 2 GiB."""
    stream_memory: Memory | None = None
    """The account that frame streams reserve from. Default: `Memory.of_process()`."""
