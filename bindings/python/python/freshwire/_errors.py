"""The exceptions. Each derives from `FreshwireError`, and from the built-in one that fits."""

import builtins
from typing import Literal, TypeAlias


class FreshwireError(Exception):
    """The base of every exception of this package."""

    def __str__(self) -> str:
        return str(self.args[0]) if self.args else ""


class InvalidError(FreshwireError, ValueError):
    """A name, ticket, setting or sample is not valid, or the object is used up."""


class LimitError(FreshwireError, ValueError):
    """Something is too large or too many, and waiting would not help. Nothing has changed."""


class TimeoutError(FreshwireError, builtins.TimeoutError):
    """The timeout ran out. Nothing is lost, and the call can be made again."""


class FullError(TimeoutError):
    """The queue had no room within the timeout. Nothing was sent."""


class ViewError(FreshwireError, BufferError):
    """A buffer cannot be published or released while a writable view of it is alive."""


class ForkError(FreshwireError, RuntimeError):
    """The object was made before a fork, and belongs to the parent process."""


class BindError(FreshwireError, OSError):
    """A listener could not be opened."""


class ConnectError(FreshwireError, ConnectionError):
    """A channel could not be opened."""


class NotFoundError(ConnectError):
    """No listener appeared, or answered, in time."""


class AccessError(ConnectError):
    """The listener refused this client, or is not the one that the ticket names."""


class ClosedError(FreshwireError):
    """The channel, lane, listener, publisher or member has ended.

    `reason` is "by_peer", "locally", "peer_died", "timed_out", "lagged", "aborted" or "protocol".
    Later releases may add others.
    """

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message, reason)
        self.reason = reason

    @property
    def is_clean(self) -> bool:
        """Whether one of the two sides ended it on purpose."""
        return self.reason in ("by_peer", "locally", "finished")


class StreamEndedError(ClosedError):
    """A frame stream has ended.

    `reason` is "finished", "reader_left", "refused" or "broken", or that of its channel.
    """


class CommandError(FreshwireError):
    """A command ended in something other than a reply."""


class CommandFailedError(CommandError):
    """The handler answered with the error in `data`."""

    def __init__(self, message: str, data: bytes) -> None:
        super().__init__(message, data)
        self.data = data


class CommandNotRunError(CommandError):
    """The handler never got the command, and never will. It is safe to send it again."""

    def __init__(
        self, message: str, cause: Literal["deadline", "cancelled", "declined", "closed"]
    ) -> None:
        super().__init__(message, cause)
        self.cause = cause


class CommandUnknownError(CommandError):
    """The command may have run, or may still be running."""

    def __init__(
        self, message: str, cause: Literal["deadline", "cancelled", "dropped", "closed"]
    ) -> None:
        super().__init__(message, cause)
        self.cause = cause


_RefusalKind: TypeAlias = Literal[
    "bad_token",
    "bad_name",
    "bad_place",
    "name_taken",
    "replaced",
    "not_owner",
    "not_found",
    "over_quota",
    "denied",
    "isolated",
    "other",
]


class RefusedError(FreshwireError):
    """It breaks the rule of a world that `kind` names. Nothing was changed or sent."""

    def __init__(self, message: str, kind: _RefusalKind) -> None:
        super().__init__(message, kind)
        self.kind = kind


class DisconnectedError(FreshwireError, ConnectionError):
    """The member is between two connections. Keep receiving, and try again once it is back."""


class FileError(FreshwireError, OSError):
    """A file that a member is to send or store cannot be read or written."""
