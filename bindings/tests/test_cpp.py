"""The C++ wrapper's own tests, and the programs in its manual."""

import re
from pathlib import Path

import pytest
from programs import ROOT, compile_program, started

# C++ has its own clock, compares keys with an operator, and copies every message.
NOT_WRAPPED = {"freshwire_now", "freshwire_key_is", "freshwire_recv_into"}


def start_hub(request: pytest.FixtureRequest) -> str:
    """Call it after compiling, which on a loaded machine can outlast a hub's watchdog."""
    return str(request.getfixturevalue("hub"))


def test_wrapper(prefix: Path, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    # One translation unit, because each would parse the standard library again.
    unit = tmp_path / "tests.cpp"
    sources = sorted((ROOT / "bindings/cpp/tests").glob("*.cpp"))
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    program = compile_program(prefix, tmp_path / "tests", [unit], "-fsanitize=address", "-pthread")
    with started([program, start_hub(request)]) as tests:
        assert tests.finish()[-1].endswith("tests passed")


def test_manual(prefix: Path, tmp_path: Path, request: pytest.FixtureRequest) -> None:
    """The first block is run, and the others are linked with it. `visit` is given a hub."""
    page = (ROOT / "docs/cpp.md").read_text()
    first, *others = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
    sources = [tmp_path / "first.cpp", tmp_path / "others.cpp"]
    sources[0].write_text(first)
    before_main = 'static const int visits = (visit(std::getenv("HUB")), 1);'
    # A second translation unit also shows that the headers define nothing twice.
    includes = ["#include <freshwire.hpp>", "#include <cstdlib>", "#include <iostream>"]
    sources[1].write_text("\n".join([*includes, *others, before_main]))
    built = compile_program(prefix, tmp_path / "manual", sources)
    with started(["env", f"HUB={start_hub(request)}", built]) as program:
        assert sorted(program.finish()) == sorted(re.findall(r"// prints: (.*)", page)) != []


def test_wrapper_covers_the_c_library() -> None:
    header = (ROOT / "bindings/c/include/freshwire.h").read_text()
    functions = set(re.findall(r"\b(freshwire_\w+)\(", header))
    kinds = set(
        re.findall(r"#define (FRESHWIRE_(?:KIND|CLOSE|GAP|UPDATE|AUDIENCE|TRANSFER)_\w+)", header)
    )
    headers = (ROOT / "bindings/cpp/include").rglob("*.hpp")
    used = set(re.findall(r"\w+", "".join(path.read_text() for path in headers)))
    assert (functions | kinds) - used == NOT_WRAPPED


def test_the_inline_namespace_names_the_release() -> None:
    (release,) = re.findall(r'^version = "(\d+)\.(\d+)\.', (ROOT / "Cargo.toml").read_text(), re.M)
    headers = ROOT / "bindings/cpp/include/freshwire"
    assert f"inline namespace v{'_'.join(release)} " in (headers / "namespace.hpp").read_text()
    outside = [it.name for it in headers.rglob("*.hpp") if "namespace freshwire" in it.read_text()]
    assert outside == ["namespace.hpp"]
