"""Runs `freshwire gl` for the pixel tests, which need an X display."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pytest
from PIL import Image

HERE = Path(__file__).parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[3] / "target"))
FRESHWIRE = TARGET / "debug/freshwire"
PATIENCE_SECONDS = 60

Picture = npt.NDArray[np.uint8]
Process = subprocess.Popen[str]


def read(file: Path) -> Picture:
    with Image.open(file) as image:
        return np.asarray(image)


def share_alike(one: Picture, other: Picture) -> float:
    """The share of pixels that are exactly the same."""
    assert one.shape == other.shape
    differs = one != other
    return 1 - float((differs[..., 0] | differs[..., 1] | differs[..., 2]).mean())


def wait_until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Stage:
    """A folder, and the processes that a test has started."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self._stack = stack

    def start(self, *arguments: str | Path) -> Process:
        """Starts `freshwire`."""
        private = {name: str(self.folder) for name in ("HOME", "FRESHWIRE_DIR")}
        process = subprocess.Popen(
            [FRESHWIRE, *arguments],
            cwd=self.folder,
            env=os.environ | private,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def serve(self, *flags: str, loss: str = "0%") -> Process:
        """Serves a picture, to which the file `ticket` leads over a link with this loss."""
        server = self.start("gl", "serve", "--ticket-file", "direct", *flags)
        wait_until((self.folder / "direct").exists)
        self.start("link", "@direct", "--loss", loss, "--ticket-file", "ticket")
        wait_until((self.folder / "ticket").exists)
        return server

    def run(self, *command: str | Path, flags: tuple[str, ...] = ()) -> Process:
        """Streams a program, and keeps its own frames in `local`."""
        dial = ("@ticket", "--path", "network")
        return self.start("gl", "run", *dial, "--png-dir", "local", *flags, "--", *command)

    def frames(self, folder: str) -> list[Path]:
        return sorted((self.folder / folder).glob("*.png"))

    def pairs(self, every: int = 1) -> Iterator[tuple[Picture, Picture]]:
        """The frames as the program drew them, and as the server did in `remote`."""
        pairs = list(zip(self.frames("local"), self.frames("remote"), strict=True))
        return ((read(local), read(remote)) for local, remote in pairs[::every])


def finish(process: Process, status: int = 0) -> tuple[str, str]:
    """Waits for this exit status, and returns the output and the errors."""
    output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == status, errors
    return output, errors


@pytest.fixture
def stage(tmp_path: Path) -> Iterator[Stage]:
    with ExitStack() as stack:
        yield Stage(tmp_path, stack)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("scenes") / "scenes"
    flags = ["-Wall", "-Wextra", "-Werror", "-lGL", "-lX11", "-lm", "-ldl"]
    subprocess.run(["cc", HERE / "scenes.c", "-o", program, *flags], check=True)
    return program
