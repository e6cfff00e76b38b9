"""All C and C++ follows `.clang-format`."""

import sysconfig
from pathlib import Path

from programs import run


def test_format() -> None:
    generated = "bindings/c/include/freshwire.h"
    sources = run("git", "ls-files", "*.c", "*.h", "*.cpp", "*.hpp", f":!{generated}").split()
    assert sources
    run(Path(sysconfig.get_path("scripts"), "clang-format"), "--dry-run", "--Werror", *sources)
