import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

import freshwire

Pair = tuple[freshwire.Channel, freshwire.Channel]


class Server(NamedTuple):
    ticket: freshwire.Ticket
    process: subprocess.Popen[str]

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait() == 0


@pytest.fixture(scope="session", autouse=True)
def _private_names() -> Iterator[None]:
    """Gives the tests, and the programs that they start, their own names and this package."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FRESHWIRE_DIR"] = folder
        os.environ["PYTHONPATH"] = str(Path(freshwire.__file__).parent.parent)
        yield


@pytest.fixture(params=["local", "network"])
def path(request: pytest.FixtureRequest) -> freshwire.Path:
    return request.param


@pytest.fixture
def open_pair(path: freshwire.Path) -> Callable[..., Pair]:
    def open_pair(**settings: float) -> Pair:
        options = freshwire.Options(**{"unreachable_after": 60, **settings})
        with freshwire.Listener("pair", network="127.0.0.1:0", options=options) as listener:
            client = freshwire.connect(listener.ticket, path=path, options=options, timeout=60)
            return client, listener.accept()

    return open_pair


@pytest.fixture
def pair(open_pair: Callable[..., Pair]) -> Pair:
    return open_pair()


@pytest.fixture
def start() -> Iterator[Callable[..., subprocess.Popen[str]]]:
    """Starts a Python program, whose output can be read."""
    children = []

    def start(source: str, *arguments: object) -> subprocess.Popen[str]:
        command = [sys.executable, "-u", "-c", textwrap.dedent(source), *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        children.append(subprocess.Popen(command, text=True, **pipes))
        return children[-1]

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def serve() -> Iterator[Callable[..., Server]]:
    """Starts a command of `freshwire` that prints a ticket, such as `hub`."""
    children = []

    def serve(*arguments: object) -> Server:
        command = [sys.executable, "-m", "freshwire", *map(str, arguments)]
        children.append(child := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return Server(freshwire.Ticket(child.stdout.readline().strip()), child)

    yield serve
    for child in children:
        with child:
            child.kill()
