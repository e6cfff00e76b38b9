"""An installed copy of the C library, and the examples built against it."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from programs import BUILT, CXX_WARNINGS, ROOT, WARNINGS, run, started


@pytest.fixture(autouse=True)
def private_names(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Keeps each test's services apart. pytest's own folders are too long for a socket's name."""
    with TemporaryDirectory() as folder:
        monkeypatch.setenv("FRESHWIRE_DIR", folder)
        yield


@pytest.fixture
def hub(private_names: None) -> Iterator[str]:
    """The ticket of a running hub."""
    with started([BUILT / "freshwire", "hub"]) as server:
        yield server.read_line()


@pytest.fixture(scope="session")
def prefix() -> Iterator[Path]:
    """Installed in one place and then moved, so that every test shows it to be relocatable."""
    with TemporaryDirectory() as folder:
        first = Path(folder, "first place")
        run(ROOT / "scripts/install-c", "--from", BUILT, first)
        yield first.rename(Path(folder, "moved"))


@pytest.fixture(scope="session")
def examples(prefix: Path) -> Path:
    """The build folder of the examples, as a CMake project outside the repository."""
    source = shutil.copytree(ROOT / "bindings/examples", prefix.parent / "examples")
    build = source / "build"
    settings = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_C_FLAGS={' '.join(WARNINGS)}",
        f"-DCMAKE_CXX_FLAGS={' '.join(CXX_WARNINGS)}",
    ]
    run("cmake", "-S", source, "-B", build, *settings)
    run("cmake", "--build", build)
    return build
