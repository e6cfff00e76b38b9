"""Building and running the programs of these tests."""

import os
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]
CXX_WARNINGS = [*WARNINGS, "-Wsign-conversion", "-Wcast-qual", "-Wnon-virtual-dtor"]
PATIENCE_SECONDS = 120

Word = str | Path


def run(*command: Word, **environment: Word) -> str:
    """Runs a command that must succeed, and returns its output."""
    result = subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}"
    return result.stdout


class Process:
    """A running program that is spoken to in lines."""

    def __init__(self, child: "subprocess.Popen[str]") -> None:
        assert child.stdin and child.stdout
        self._child, self._input, self._output = child, child.stdin, child.stdout

    def read_line(self) -> str:
        line = self._output.readline()
        assert line, f"{self._child.args!r} ended early, with status {self._child.wait()}"
        return line.rstrip("\n")

    def write_line(self, line: str) -> None:
        print(line, file=self._input, flush=True)

    def finish(self) -> list[str]:
        """Waits for a clean exit, and returns the lines not yet read."""
        lines = self._output.read().splitlines()
        assert self._child.wait() == 0, f"{self._child.args!r} failed after {lines[-5:]}"
        return lines


@contextmanager
def started(command: Sequence[Word]) -> Iterator[Process]:
    """Starts a program, and kills it if it hangs or outlasts the block."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as child:
        watchdog = threading.Timer(PATIENCE_SECONDS, child.kill)
        watchdog.start()
        try:
            yield Process(child)
        finally:
            watchdog.cancel()
            child.kill()


def pkg_config(prefix: Path, *arguments: str) -> list[str]:
    search = prefix / "lib/pkgconfig"
    return run("pkg-config", *arguments, "freshwire", PKG_CONFIG_PATH=search).split()


def compile_program(prefix: Path, output: Path, sources: Sequence[Path], *flags: str) -> Path:
    """Builds C or C++ against the installed shared library, as pkg-config says."""
    if sources[0].suffix == ".c":
        compiler = [os.environ.get("CC", "cc"), "-std=c11", *WARNINGS]
    else:
        compiler = [os.environ.get("CXX", "c++"), "-std=c++17", *CXX_WARNINGS]
    library = [*pkg_config(prefix, "--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    run(*compiler, *flags, *sources, *library, "-o", output)
    return output
