"""Finishes native operations on an asyncio event loop.

A task sleeps on a future that carries no result, and takes its message itself once it is awake.
Cancellation can land only in that sleep, so it never loses anything.
"""

import asyncio
import itertools
import os
import weakref
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ._native import Doorbell, Pending

_T = TypeVar("_T")


class _Sleepers:
    """The tasks of one loop that wait for the library."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = weakref.ref(loop)
        self.doorbell = Doorbell()
        self.futures: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self.doorbell.fileno(), self._answer)

    def wake(self, token: int) -> None:
        future = self.futures.get(token)
        if future is not None and not future.done():
            future.set_result(None)

    def _answer(self) -> None:
        for token in self.doorbell.answer():
            self.wake(token)


# A loop keeps its sleepers alive through its reader, so they go when it closes.
_by_loop: "weakref.WeakValueDictionary[int, _Sleepers]" = weakref.WeakValueDictionary()
_tokens = itertools.count()
os.register_at_fork(after_in_child=_by_loop.clear)


def _sleepers_of(loop: asyncio.AbstractEventLoop) -> _Sleepers:
    sleepers = _by_loop.get(id(loop))
    if sleepers is None or sleepers.loop() is not loop:
        sleepers = _by_loop[id(loop)] = _Sleepers(loop)
    return sleepers


async def finish(pending: Pending) -> object:
    """Poll `pending` whenever the library rings for it, until it has an outcome."""
    loop = asyncio.get_running_loop()
    sleepers, token = _sleepers_of(loop), next(_tokens)
    try:
        while True:
            is_done, value = pending.poll(sleepers.doorbell, token)
            if is_done:
                return value
            future = sleepers.futures[token] = loop.create_future()
            timer = None if value is None else loop.call_later(value, sleepers.wake, token)
            try:
                await future
            finally:
                del sleepers.futures[token]
                if timer is not None:
                    timer.cancel()
    finally:
        pending.abandon()


async def ready(value: _T) -> _T:
    """Give `value` at once."""
    return value


async def and_finally(first: Awaitable[_T], then: Callable[[], None]) -> _T:
    """Await `first`, and call `then` however that ends."""
    try:
        return await first
    finally:
        then()
