"""What `scripts/install-c` leaves behind, as build systems see it."""

import subprocess
from pathlib import Path

import pytest
from programs import BUILT, ROOT, pkg_config, run

INSTALL = ROOT / "scripts/install-c"


def needs(program: Path) -> str:
    return run("readelf", "--dynamic", program)


def test_only_the_shared_target_needs_the_library(examples: Path) -> None:
    assert "[libfreshwire.so.1]" in needs(examples / "arm")
    assert "libfreshwire" not in needs(examples / "arm_static")


def test_pkg_config_gives_the_crates_version(prefix: Path) -> None:
    (version,) = pkg_config(prefix, "--modversion")
    assert f'\nversion = "{version}"\n' in (ROOT / "Cargo.toml").read_text()


def cmake_finds(wanted: str, prefix: Path, project: Path) -> bool:
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\n"
        "project(probe NONE)\n"
        f"find_package(Freshwire {wanted} QUIET PATHS {prefix} NO_DEFAULT_PATH)\n"
        'message(STATUS "found: ${Freshwire_FOUND}")\n'
    )
    return "found: 1" in run("cmake", "-S", project, "-B", project / "build")


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("", True), ("1.0", True), ("1.99", False), ("1...<2", True), ("0...<1", False)],
)
def test_cmake_checks_the_version(prefix: Path, tmp_path: Path, wanted: str, found: bool) -> None:
    assert cmake_finds(wanted, prefix, tmp_path) == found


@pytest.mark.parametrize("later", ["1.0.1", "1.12.0", "2.0.0"])
def test_a_later_release_serves_a_project_written_for_the_first(tmp_path: Path, later: str) -> None:
    for template in (ROOT / "bindings/packaging").glob("*.cmake.in"):
        (tmp_path / template.stem).write_text(template.read_text().replace("@VERSION@", later))
    assert cmake_finds("1.0", tmp_path, tmp_path)


def test_installing_again_leaves_a_loaded_library_alone(prefix: Path) -> None:
    library = prefix / "lib/libfreshwire.so"
    with library.open("rb"):
        before = library.stat().st_ino
        run(INSTALL, "--from", BUILT, prefix)
        assert library.stat().st_ino != before


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "usage:"),
        (["out", "--from"], "usage:"),
        (["--fast", "out"], "usage:"),
        (["--from", "nowhere", "out"], "cargo build"),
    ],
)
def test_bad_arguments_install_nothing(
    tmp_path: Path, arguments: list[str], complaint: str
) -> None:
    result = subprocess.run(
        [INSTALL, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode != 0
    assert complaint in result.stderr
    assert not list(tmp_path.iterdir())
