"""Each test runs in a folder of its own, where its services meet no others."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from builds import NEW, OLD


@pytest.fixture(autouse=True)
def private_folder(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    with TemporaryDirectory() as folder:
        monkeypatch.setenv("FRESHWIRE_DIR", f"{folder}/services")
        monkeypatch.chdir(folder)
        yield


@pytest.fixture(params=[(OLD, NEW), (NEW, OLD)], ids=["old-serves", "new-serves"])
def pair(request: pytest.FixtureRequest) -> tuple[Path, Path]:
    """The program that serves and the one that connects, both ways round."""
    server, client = request.param
    return server, client


@pytest.fixture(params=["local", "network"])
def path(request: pytest.FixtureRequest) -> str:
    return str(request.param)
