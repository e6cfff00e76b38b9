"""The peer's state as a dictionary."""

from collections.abc import ItemsView, Iterator, Mapping, ValuesView

from ._native import Channel, State, Table
from ._records import Key, Message


class Mirror(Mapping[Key, State]):
    """The peer's values on one lane, as of the last message taken from `channel`.

    A control loop drains, then looks up. A value that has expired is never there. Every receive on
    the channel keeps its mirrors up to date, so another thread or task can do the reading. Values
    that were received before the channel's first mirror was made are not known.
    """

    __slots__ = ("_lane", "_table")

    def __init__(self, channel: Channel, lane: int = 0) -> None:
        self._table = Table(channel)
        self._lane = lane

    def drain(self) -> Iterator[Message]:
        """Take in values, removals and stale notices, and yield every other message that waits.

        At each event the mirror shows the state that the event pins. This never waits, and does
        nothing unless it is iterated over. It raises `ClosedError` once the channel has ended.
        """
        return iter(self._table.drain, None)

    def is_stale(self, key: Key) -> bool:
        """Whether the key's last value has expired. A key that has none is not stale."""
        return self._table.is_stale(self._lane, key)

    @property
    def is_reachable(self) -> bool:
        """False from an `Unreachable` notice until the peer is heard again."""
        return self._table.is_reachable()

    @property
    def is_synced(self) -> bool:
        """Whether it has taken in a publisher's whole state."""
        return self._table.is_synced()

    def copy(self) -> dict[Key, State]:
        """The values as they are now."""
        return {state.key: state for state in self._table.values(self._lane)}

    # A value can expire between listing its key and looking it up, so these two work on a copy.
    def items(self) -> ItemsView[Key, State]:
        """The keys and values as they are now."""
        return self.copy().items()

    def values(self) -> ValuesView[State]:
        """The values as they are now."""
        return self.copy().values()

    def __getitem__(self, key: Key) -> State:
        try:
            state = self._table.get(self._lane, key)
        except (TypeError, ValueError):
            state = None
        if state is None:
            raise KeyError(key)
        return state

    def __iter__(self) -> Iterator[Key]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self._table.values(self._lane))

    def __repr__(self) -> str:
        return f"Mirror({ {key: state.data for key, state in self.items()} })"
