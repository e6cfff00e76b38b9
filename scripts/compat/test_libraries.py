"""The old commit's Rust, C, C++ and Python programs, on today's libraries."""

import sys
from pathlib import Path

import pytest
import test_interop
from builds import OLD_BUILT, OLD_TREE
from programs import BUILT, ROOT, Word, compile_program, run, started

EXAMPLES = OLD_TREE / "bindings/examples"
PEERS = OLD_TREE / "bindings/tests/peers"
CRATES = ["freshwire", "freshwire_gl", "freshwire_sim", "freshwire_world"]
# These need a display, or take long.
ONLY_BUILT = {"deadband", "rings"}


class Installs:
    """Each build's C library and headers."""

    def __init__(self, folder: Path) -> None:
        self.old, self.new = folder / "old", folder / "new"
        run(OLD_TREE / "scripts/install-c", "--from", OLD_BUILT, self.old)
        run(ROOT / "scripts/install-c", "--from", BUILT, self.new)

    def old_binary(self, source: Path) -> list[Word]:
        """Built with the old headers and library, but run with today's library."""
        binary = compile_program(self.old, self.old / source.stem, [source])
        environment = ["env", "LD_BIND_NOW=1", f"LD_LIBRARY_PATH={self.new}/lib"]
        assert f"{self.new}/lib/libfreshwire" in run(*environment, "ldd", binary)
        return [*environment, binary]

    def old_source(self, source: Path) -> list[Word]:
        return [compile_program(self.new, self.new / source.stem, [source])]


@pytest.fixture(scope="module")
def installs(tmp_path_factory: pytest.TempPathFactory) -> Installs:
    return Installs(tmp_path_factory.mktemp("installs"))


@pytest.mark.parametrize(
    "source", sorted(OLD_TREE.glob("crates/*/examples/*.rs")), ids=lambda it: it.stem
)
def test_rust_example(source: Path, tmp_path: Path) -> None:
    crates = [f"--extern={crate}={BUILT}/lib{crate}.rlib" for crate in CRATES]
    program = tmp_path / source.stem
    run("rustc", "--edition=2024", f"-Ldependency={BUILT}/deps", *crates, source, "-o", program)
    if source.stem not in ONLY_BUILT:
        run(program)


@pytest.mark.parametrize(
    "source", sorted(OLD_TREE.glob("bindings/python/examples/*.py")), ids=lambda it: it.stem
)
def test_python_example(source: Path) -> None:
    run(sys.executable, source)


@pytest.mark.parametrize("form", ["old_binary", "old_source"])
@pytest.mark.parametrize(
    ("source", "partner"), [("arm.c", "drive_arm.py"), ("consumer.cpp", "camera.py")]
)
def test_c_example(installs: Installs, form: str, source: str, partner: str) -> None:
    command = getattr(installs, form)(EXAMPLES / source)
    with started(command) as first, started([sys.executable, EXAMPLES / partner]) as second:
        second.finish()
        first.finish()


@pytest.mark.parametrize(
    ("listens", "dials"), [("rust", "c"), ("c", "rust"), ("rust", "python"), ("python", "rust")]
)
def test_peers(installs: Installs, listens: str, dials: str, path: str) -> None:
    """The Rust peer is wholly the old build, and the others use today's library."""
    peers: dict[str, list[Word]] = {
        "rust": [OLD_BUILT / "freshwire-peer"],
        "c": installs.old_binary(PEERS / "peer.c"),
        "python": [sys.executable, "-u", PEERS / "peer.py"],
    }
    test_interop.test_pair(peers, listens, dials, path)
